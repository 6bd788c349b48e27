package serve_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/model"
	"github.com/harness/harness/serve"
	"github.com/harness/harness/worker/embedded"
)

const (
	token    = "a-token-for-tests"
	patience = 90 * time.Second
)

// sharedHome has the Temporal server of all tests but the one that kills its own.
var sharedHome string

func TestMain(m *testing.M) {
	var err error
	if os.Args[len(os.Args)-1] == "as-server" {
		err = beServer()
	} else {
		err = withHost(m)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func withHost(m *testing.M) (err error) {
	if sharedHome, err = os.MkdirTemp("", "harness-test-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(sharedHome) }()
	host, err := embedded.Start(context.Background(), embedded.Config{Home: sharedHome})
	if err != nil {
		return err
	}
	m.Run()
	return host.Close()
}

type (
	params = responses.ResponseNewParams
	event  = responses.ResponseStreamEventUnion
	stream = ssestream.Stream[event]
)

var (
	say   = harnesstest.Say
	call  = harnesstest.Call
	calls = harnesstest.Calls
	steps = harnesstest.Steps
)

// caller is the official client.
type caller struct {
	openai.Client
	t   *testing.T
	ctx context.Context
}

func newCaller(t *testing.T, url string) caller {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return caller{openai.NewClient(option.WithBaseURL(url+"/v1"), option.WithAPIKey(token)), t, ctx}
}

// rig is an agent on a scripted model, behind a real HTTP server.
type rig struct {
	caller
	url        string
	model      *harnesstest.Server
	agent      *harness.Agent
	workspaces string
}

func newRig(t *testing.T, cfg harness.Config, served serve.Config, script harnesstest.Script) *rig {
	t.Parallel()
	r := &rig{model: harnesstest.NewServer(script), workspaces: t.TempDir()}
	t.Cleanup(r.model.Close)
	var err error
	cfg.Model, err = model.New(model.Config{BaseURL: r.model.URL, Model: harnesstest.Model})
	require.NoError(t, err)
	r.agent, err = harness.New(t.Context(), cfg,
		harness.WithHome(sharedHome), harness.WithTaskQueue(rand.Text()), harness.WithEnv(func(string) string { return "" }))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.agent.Close()) })

	served.Token, served.Workspaces = token, r.workspaces
	handler, err := serve.New(r.agent.Client, served)
	require.NoError(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	r.url, r.caller = server.URL, newCaller(t, server.URL)
	return r
}

func (r *rig) session(response string) *harness.Session {
	return r.agent.Session(strings.Split(response, "_")[1])
}

// heard joins the messages of the latest model call.
func (r *rig) heard() (all string) {
	requests := r.model.Requests()
	for _, m := range requests[len(requests)-1].Messages {
		all += m.Text + "\n"
	}
	return all
}

func ask(text string) params {
	return params{Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(text)}}
}

func after(previous *responses.Response, p params) params {
	p.PreviousResponseID = openai.String(previous.ID)
	return p
}

func inBackground(p params) params {
	p.Background = openai.Bool(true)
	return p
}

func items(list ...responses.ResponseInputItemUnionParam) params {
	return params{Input: responses.ResponseNewParamsInputUnion{OfInputItemList: list}}
}

func decision(request responses.ResponseOutputItemUnion, approve bool, reason string) responses.ResponseInputItemUnionParam {
	return responses.ResponseInputItemUnionParam{OfMcpApprovalResponse: &responses.ResponseInputItemMcpApprovalResponseParam{
		ApprovalRequestID: request.ID, Approve: approve, Reason: openai.String(reason),
	}}
}

func (c caller) create(p params) *responses.Response {
	c.t.Helper()
	response, err := c.Responses.New(c.ctx, p)
	require.NoError(c.t, err)
	return response
}

func (c caller) get(id string) *responses.Response {
	c.t.Helper()
	response, err := c.Responses.Get(c.ctx, id, responses.ResponseGetParams{})
	require.NoError(c.t, err)
	return response
}

func (c caller) attach(id string, seen []event) *stream {
	var p responses.ResponseGetParams
	if len(seen) > 0 {
		p.StartingAfter = openai.Int(seen[len(seen)-1].SequenceNumber)
	}
	return c.Responses.GetStreaming(c.ctx, id, p)
}

func (c caller) refused(p params, status int, message string) {
	c.t.Helper()
	_, err := c.Responses.New(c.ctx, p)
	var refusal *openai.Error
	require.ErrorAs(c.t, err, &refusal)
	require.Equal(c.t, status, refusal.StatusCode, refusal.Message)
	require.Contains(c.t, refusal.Message, message)
}

// readUntil returns a stream's events up to the one that completes a text.
func (c caller) readUntil(s *stream, text string) (events []event) {
	c.t.Helper()
	for sent := ""; !strings.Contains(sent, text); sent += s.Current().Delta {
		require.True(c.t, s.Next(), "the stream ended after %q: %v", sent, s.Err())
		events = append(events, s.Current())
	}
	return events
}

func (c caller) readAll(s *stream) (events []event) {
	c.t.Helper()
	for s.Next() {
		events = append(events, s.Current())
	}
	require.NoError(c.t, s.Err())
	return events
}

// whole checks all that must hold of a stream from its start to its end, and
// returns the response in its last event.
func (c caller) whole(events []event) *responses.Response {
	t := c.t
	t.Helper()
	require.Equal(t, "response.created", events[0].Type)
	final := events[len(events)-1].Response
	deltas, open, added := map[string]string{}, map[string]bool{}, 0
	for i, e := range events {
		require.EqualValues(t, i, e.SequenceNumber)
		switch e.Type {
		case "response.output_item.added":
			require.EqualValues(t, added, e.OutputIndex)
			open[e.Item.ID] = true
			added++
		case "response.output_text.delta":
			require.True(t, open[e.ItemID])
			deltas[e.ItemID] += e.Delta
		case "response.output_item.done":
			require.True(t, open[e.Item.ID])
			delete(open, e.Item.ID)
			require.JSONEq(t, e.Item.RawJSON(), final.Output[e.OutputIndex].RawJSON())
			if e.Item.Type == "message" && e.Item.Status == "completed" {
				require.Equal(t, e.Item.Content[0].Text, deltas[e.Item.ID])
			}
		}
	}
	require.Empty(t, open)
	require.Len(t, final.Output, added)

	require.JSONEq(t, final.RawJSON(), c.get(final.ID).RawJSON())
	again := c.readAll(c.attach(final.ID, nil))
	require.Len(t, again, len(events))
	for i := range again {
		require.Equal(t, events[i].RawJSON(), again[i].RawJSON())
	}
	return &final
}

func (c caller) streamed(p params) *responses.Response {
	c.t.Helper()
	return c.whole(c.readAll(c.Responses.NewStreaming(c.ctx, p)))
}

// outline returns an item's type and status, a line each.
func outline(r *responses.Response) (lines []string) {
	for _, item := range r.Output {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(item.Type, " ", item.Name, " ", item.Status)), " "))
	}
	return lines
}

// deploys is a tool that needs approval, and what it has done.
type deploys struct {
	mu   sync.Mutex
	done []string
}

type target struct {
	To string `json:"to"`
}

func (d *deploys) tool() agent.Tool {
	return agent.NewTool("deploy", "", func(_ context.Context, in target) (string, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.done = append(d.done, in.To)
		return "deployed to " + in.To, nil
	}, agent.NeedsApproval)
}

func (d *deploys) all() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Join(d.done, " ")
}
