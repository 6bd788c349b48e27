package harness_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/model"
	"github.com/harness/harness/store"
	"github.com/harness/harness/worker/embedded"
)

// All tests share one real Temporal server, and each has a task queue of its own.
var (
	testHome home.Dir
	server   *embedded.Server
	db       *store.DB
)

func TestMain(m *testing.M) {
	if err := withServer(m); err != nil {
		log.Fatal(err)
	}
}

func withServer(m *testing.M) error {
	dir, err := os.MkdirTemp("", "harness-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	testHome = home.Dir(dir)
	if server, err = embedded.Start(context.Background(), embedded.Config{Home: dir}); err != nil {
		return err
	}
	defer server.Close()
	if db, err = store.Open(context.Background(), testHome.StorePath()); err != nil {
		return err
	}
	defer db.Close()
	m.Run()
	return nil
}

const patience = 90 * time.Second

type (
	request = harnesstest.Request
	reply   = harnesstest.Reply
)

var (
	say   = harnesstest.Say
	call  = harnesstest.Call
	calls = harnesstest.Calls
	steps = harnesstest.Steps
)

// rig is an agent on a scripted model, and one session of it.
type rig struct {
	*harness.Session
	t     *testing.T
	ctx   context.Context
	model *harnesstest.Server
	agent *harness.Agent
	cfg   harness.Config
	opts  []harness.Option
	// lose, if set, picks the worker's RPCs that never reach the server, as in a crash.
	lose atomic.Pointer[func(request any) bool]
}

func newRig(t *testing.T, cfg harness.Config, script harnesstest.Script, options ...harnesstest.Option) *rig {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, cfg: cfg, model: harnesstest.NewServer(script, options...)}
	t.Cleanup(func() { r.model.Close() })
	r.cfg.Model = modelAt(t, r.model.URL)

	dial, err := testHome.ClientOptionsAt(server.Address(), grpc.WithChainUnaryInterceptor(r.intercept))
	require.NoError(t, err)
	temporal, err := client.Dial(dial)
	require.NoError(t, err)
	t.Cleanup(temporal.Close)
	r.opts = []harness.Option{
		harness.WithHome(string(testHome)), harness.WithStore(db), harness.WithTemporal(temporal),
		harness.WithTaskQueue(rand.Text()[:8]), harness.WithEnv(func(string) string { return "" }),
	}
	r.open("")
	t.Cleanup(func() {
		_ = server.Client().TerminateWorkflow(context.Background(), r.ID(), "", "test over") // most have ended
		require.NoError(t, r.agent.Close())
	})
	return r
}

const testKey = "sk-test-0123456789"

func modelAt(t *testing.T, url string) agent.Model {
	m, err := model.New(model.Config{BaseURL: url, Model: harnesstest.Model, APIKey: testKey})
	require.NoError(t, err)
	return m
}

func (r *rig) open(id string, more ...harness.Option) {
	a, err := harness.New(r.ctx, r.cfg, append(r.opts, more...)...)
	require.NoError(r.t, err)
	r.agent, r.Session = a, a.Session(id)
}

// restart replaces the worker by one that remembers nothing.
func (r *rig) restart(more ...harness.Option) {
	require.NoError(r.t, r.agent.Close())
	r.open(r.ID(), more...)
}

func (r *rig) intercept(ctx context.Context, method string, req, res any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if lose := r.lose.Load(); lose != nil && (*lose)(req) {
		return status.Error(codes.FailedPrecondition, "lost on its way")
	}
	return invoke(ctx, method, req, res, cc, opts...)
}

// loseOnce drops the first RPC of type T for which when is true, and reports later whether it did.
func loseOnce[T any](r *rig, when func(T) bool) *atomic.Bool {
	lost := new(atomic.Bool)
	r.lose.Store(new(func(req any) bool {
		typed, ok := req.(T)
		return ok && when(typed) && lost.CompareAndSwap(false, true)
	}))
	return lost
}

func (r *rig) start(task string, settings agent.Settings) {
	r.t.Helper()
	require.NoError(r.t, r.Start(r.ctx, task, settings))
}

// reaches waits until the session stops running, and requires that phase.
func (r *rig) reaches(phase agent.Phase) harness.Status {
	r.t.Helper()
	status, err := r.Wait(r.ctx)
	if phase != agent.Paused && phase != agent.Cancelled {
		require.NoError(r.t, err)
	} else {
		require.ErrorIs(r.t, err, harness.ErrStopped)
	}
	require.Equal(r.t, phase, status.State, status.Reason)
	return status
}

// until waits for a status that satisfies the condition.
func (r *rig) until(condition func(harness.Status) bool) harness.Status {
	r.t.Helper()
	for {
		status, err := r.Status(r.ctx)
		require.NoError(r.t, err, "last status: %+v", status)
		if condition(status) {
			return status
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (r *rig) ok(err error) {
	r.t.Helper()
	require.NoError(r.t, err)
}

func signal[T any](r *rig, name string, value T) {
	r.t.Helper()
	r.ok(server.Client().SignalWorkflow(r.ctx, r.ID(), "", name, value))
}

func (r *rig) runID() string {
	run, err := server.Client().DescribeWorkflowExecution(r.ctx, r.ID(), "")
	r.ok(err)
	return run.GetWorkflowExecutionInfo().GetExecution().GetRunId()
}

// renew fills the history until the session has continued as new.
func (r *rig) renew() {
	for first := r.runID(); r.runID() == first; {
		signal(r, "padding", "")
	}
}

func (r *rig) history() (events []*history.HistoryEvent) {
	for it := server.Client().GetWorkflowHistory(r.ctx, r.ID(), "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); it.HasNext(); {
		event, err := it.Next()
		r.ok(err)
		events = append(events, event)
	}
	return events
}

// messages returns the transcript's messages that have this role, notes aside.
func (r *rig) messages(role agent.Role) (texts []string) {
	for entry, err := range r.Transcript(r.ctx, 1) {
		r.ok(err)
		for _, m := range entry.Messages {
			if m.Role == role && m.Kind != agent.KindNote {
				texts = append(texts, m.Text)
			}
		}
	}
	return texts
}

// ledger records what tools did.
type ledger struct {
	mu      sync.Mutex
	entries []string
}

func (l *ledger) add(entry string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, entry)
}

func (l *ledger) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]string{}, l.entries...)
}

type target struct {
	To string `json:"to"`
}

// tool returns a tool whose one side effect is an entry in the ledger.
func (l *ledger) tool(name string, opts ...agent.ToolOption) agent.Tool {
	return agent.NewTool(name, "", func(_ context.Context, in target) (string, error) {
		l.add(in.To)
		return "did " + in.To, nil
	}, opts...)
}

func to(tool, where string) reply { return call(tool, fmt.Sprintf(`{"to":%q}`, where)) }

// latch holds whoever passes it until it is opened.
type latch struct {
	reached chan struct{}
	opened  chan struct{}
	open    func()
}

func newLatch() *latch {
	l := &latch{reached: make(chan struct{}, 1000), opened: make(chan struct{})}
	l.open = sync.OnceFunc(func() { close(l.opened) })
	return l
}

func (l *latch) pass(ctx context.Context) error {
	l.reached <- struct{}{}
	select {
	case <-l.opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *rig) await(signal <-chan struct{}) {
	r.t.Helper()
	select {
	case <-signal:
	case <-r.ctx.Done():
		r.t.Fatal("it never happened")
	}
}

// said joins the texts of a request's messages.
func said(req request) string {
	var all strings.Builder
	for _, m := range req.Messages {
		all.WriteString(m.Text + "\n")
	}
	return all.String()
}

func (r *rig) lastRequest() request {
	all := r.model.Requests()
	return all[len(all)-1]
}
