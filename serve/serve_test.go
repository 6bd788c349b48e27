package serve_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/providers/files"
	"github.com/harness/harness/serve"
	"github.com/harness/harness/signals"
)

// counting answers with the number of its replies so far.
func counting(r harnesstest.Request) harnesstest.Reply {
	reply := say(fmt.Sprint("reply ", r.Step()+1))
	reply.Usage = &agent.Usage{InputTokens: 100, OutputTokens: 7}
	return reply
}

func TestConversation(t *testing.T) {
	r := newRig(t, harness.Config{}, serve.Config{}, counting)
	p := ask("apples")
	p.Metadata, p.Instructions = map[string]string{"order": "7"}, openai.String("Be brief.")
	first := r.create(p)
	assert.EqualValues(t, "completed", first.Status)
	assert.Equal(t, "reply 1", first.OutputText())
	assert.Equal(t, "7", first.Metadata["order"])
	assert.Contains(t, r.heard(), "apples\n\n<instructions>\nBe brief.")

	second := r.streamed(after(first, ask("pears")))
	assert.Equal(t, "reply 2", second.OutputText())
	assert.Equal(t, first.ID, second.PreviousResponseID)
	assert.EqualValues(t, 107, second.Usage.TotalTokens)
	assert.Equal(t, r.session(first.ID).ID(), r.session(second.ID).ID())
	assert.JSONEq(t, first.RawJSON(), r.get(first.ID).RawJSON())

	branch := r.streamed(after(first, ask("plums")))
	assert.Equal(t, "reply 2", branch.OutputText())
	assert.EqualValues(t, 107, branch.Usage.TotalTokens)
	assert.Regexp(t, "(?s)apples.*plums", r.heard())
	assert.NotContains(t, r.heard(), "pears")

	assert.Equal(t, "reply 3", r.create(after(second, ask("more"))).OutputText())
	assert.NotContains(t, r.heard(), "plums")

	require.NoError(t, r.session(first.ID).Delete(r.ctx))
	r.refused(after(first, ask("gone")), http.StatusNotFound, "no such response")
	assert.Equal(t, "reply 3", r.create(after(branch, ask("more"))).OutputText())
}

func TestRacingContinuationsEachGetTheirOwn(t *testing.T) {
	r := newRig(t, harness.Config{}, serve.Config{}, func(req harnesstest.Request) harnesstest.Reply { return say(req.Last().Text) })
	first := r.create(ask("start"))
	var wg sync.WaitGroup
	for i := range 4 {
		wg.Go(func() {
			text := fmt.Sprint("branch ", i)
			if response, err := r.Responses.New(r.ctx, after(first, ask(text))); assert.NoError(t, err) {
				assert.Equal(t, text, response.OutputText())
			}
		})
	}
	wg.Wait()
}

func TestHistoryInTheInput(t *testing.T) {
	r := newRig(t, harness.Config{}, serve.Config{}, counting)
	message := responses.ResponseInputItemParamOfMessage[string]
	r.create(items(message("one", "user"), message("two", "assistant"), message("three", "user")))
	assert.Contains(t, r.heard(), "<user>\none\n</user>\n\n<assistant>\ntwo\n</assistant>\n\n<user>\nthree\n</user>")
}

func TestStreamOutlivesItsConnection(t *testing.T) {
	release := make(chan struct{})
	lookUp := agent.NewTool("look_up", "", func(_ context.Context, in target) (string, error) {
		if <-release; in.To == "" {
			return "", errors.New("nowhere")
		}
		return "sunny", nil
	}, agent.ReadOnly)
	const answer = "It is sunny in Oslo today, so leave the coat at home."
	r := newRig(t, harness.Config{Tools: []agent.Tool{lookUp}}, serve.Config{}, steps(
		calls(say("Looking. "), call("look_up", `{"to":"Oslo"}`), call("look_up", `{"to":""}`)), say(answer).Slow(30*time.Millisecond)))

	s := r.Responses.NewStreaming(r.ctx, ask("weather?"))
	events := r.readUntil(s, "Looking. ")
	for s.Current().Type != "response.mcp_call.in_progress" {
		require.True(t, s.Next())
		events = append(events, s.Current())
	}
	require.NoError(t, s.Close())
	first := &events[0].Response
	assert.EqualValues(t, "in_progress", r.get(first.ID).Status)
	r.refused(after(first, ask("and now?")), http.StatusConflict, "still in progress")

	other := r.attach(first.ID, nil)
	var others []event
	var wg sync.WaitGroup
	wg.Go(func() {
		for other.Next() {
			others = append(others, other.Current())
		}
	})
	close(release)
	events = append(events, r.readAll(r.attach(first.ID, events))...)
	wg.Wait()
	r.whole(others)
	final := r.whole(events)
	require.ElementsMatch(t, []string{"message completed", "mcp_call look_up completed", "mcp_call look_up failed", "message completed"}, outline(final))
	assert.Equal(t, "Looking. "+answer, final.OutputText())
	for _, item := range final.Output[1:3] {
		assert.Contains(t, item.RawJSON(), map[string]string{"completed": `"output":"sunny"`, "failed": "nowhere"}[item.Status])
	}
	assert.Empty(t, r.readAll(r.attach(first.ID, events)))
}

func TestTextOfAFailedAttempt(t *testing.T) {
	for retry, want := range map[string][]string{
		"Once upon a time":   {"message completed"},
		"Something else now": {"message incomplete", "message completed"},
	} {
		t.Run(retry, func(t *testing.T) {
			r := newRig(t, harness.Config{}, serve.Config{}, steps(say("Once upon").Stall()))
			s := r.Responses.NewStreaming(r.ctx, ask("a story"))
			events := r.readUntil(s, "Once upon")
			r.model.Close()
			back := harnesstest.NewServer(steps(say(retry).Slow(60*time.Millisecond)), harnesstest.WithAddr(r.model.Addr()))
			defer back.Close()
			final := r.whole(append(events, r.readAll(s)...))
			assert.Equal(t, want, outline(final))
			assert.Equal(t, retry, final.OutputText())
		})
	}
}

func TestBackgroundAndCancel(t *testing.T) {
	r := newRig(t, harness.Config{}, serve.Config{}, func(req harnesstest.Request) harnesstest.Reply {
		if strings.Contains(req.Last().Text, "never mind") {
			return say("Fine.")
		}
		return say("Thinking").Stall()
	})
	first := r.create(inBackground(ask("think")))
	assert.EqualValues(t, "in_progress", first.Status)
	s := r.attach(first.ID, nil)
	events := r.readUntil(s, "Thinking")
	assert.Equal(t, "Thinking", r.get(first.ID).OutputText())

	cancelled, err := r.Responses.Cancel(r.ctx, first.ID)
	require.NoError(t, err)
	assert.EqualValues(t, "cancelled", cancelled.Status)
	assert.EqualValues(t, "cancelled", r.whole(append(events, r.readAll(s)...)).Status)

	next := r.create(after(first, ask("never mind")))
	assert.Equal(t, "Fine.", next.OutputText())
	again, err := r.Responses.Cancel(r.ctx, next.ID)
	require.NoError(t, err)
	assert.EqualValues(t, "completed", again.Status)
}

func TestUnwatchedResponseEndsAtItsOwnAnswer(t *testing.T) {
	release := make(chan struct{})
	r := newRig(t, harness.Config{}, serve.Config{}, func(req harnesstest.Request) harnesstest.Reply { <-release; return counting(req) })
	first := r.create(inBackground(ask("one")))
	close(release)
	session := r.session(first.ID)
	_, err := session.Wait(r.ctx)
	require.NoError(t, err)
	_, err = session.Run(r.ctx, "from elsewhere")
	require.NoError(t, err)

	first = r.get(first.ID)
	assert.Equal(t, "reply 1", first.OutputText())
	assert.EqualValues(t, 107, first.Usage.TotalTokens)
	assert.Equal(t, "reply 2", r.create(after(first, ask("two"))).OutputText())
	assert.NotContains(t, r.heard(), "from elsewhere")
}

func TestApprovals(t *testing.T) {
	var d deploys
	r := newRig(t, harness.Config{Tools: []agent.Tool{d.tool()}}, serve.Config{}, steps(
		calls(call("todos_get_all", `{}`), call("deploy", `{"to":"staging"}`), call("deploy", `{"to":"production"}`)), say("Staging only.")))
	asked := r.streamed(ask("deploy"))
	require.Equal(t, []string{"mcp_call todos_get_all completed", "mcp_approval_request deploy", "mcp_approval_request deploy"}, outline(asked))
	staging, production := asked.Output[1], asked.Output[2]
	assert.JSONEq(t, `{"to":"staging"}`, staging.AsMcpApprovalRequest().Arguments)

	yes, no := decision(staging, true, ""), decision(production, false, "not on a Friday")
	r.refused(items(yes), http.StatusBadRequest, "previous_response_id")
	r.refused(after(asked, ask("just do it")), http.StatusBadRequest, staging.ID)
	r.refused(after(asked, items(yes)), http.StatusBadRequest, production.ID)
	r.refused(after(asked, items(yes, no, decision(asked.Output[0], true, ""))), http.StatusBadRequest, "no request")
	assert.Empty(t, d.all())

	answers := after(asked, items(yes, no, responses.ResponseInputItemParamOfMessage("and be quick", "user")))
	done := r.streamed(answers)
	require.Equal(t, []string{"mcp_call deploy completed", "mcp_call deploy failed", "message completed"}, outline(done))
	assert.Equal(t, staging.ID, done.Output[0].ApprovalRequestID)
	assert.Regexp(t, "(?s)not on a Friday.*and be quick", r.heard())

	assert.Equal(t, done.ID, r.create(answers).ID, "a repeated request gets the same response")
	r.refused(after(asked, items(yes, decision(production, true, ""))), http.StatusConflict, "answered already")
	assert.Equal(t, "staging", d.all())
}

func TestPersonAnswersFirst(t *testing.T) {
	var d deploys
	r := newRig(t, harness.Config{Tools: []agent.Tool{d.tool()}}, serve.Config{}, steps(call("deploy", `{"to":"staging"}`), say("Not deployed.")))
	asked := r.create(ask("deploy"))
	require.NoError(t, r.session(asked.ID).Deny(r.ctx, signals.Denial{ID: "a1"}))
	_, err := r.session(asked.ID).Wait(r.ctx)
	require.NoError(t, err)
	late := r.streamed(after(asked, items(decision(asked.Output[0], true, ""))))
	assert.Equal(t, []string{"mcp_call deploy failed", "message completed"}, outline(late))
	assert.Positive(t, late.Usage.TotalTokens)

	asked = r.create(ask("deploy"))
	require.NoError(t, r.session(asked.ID).Cancel(r.ctx))
	assert.EqualValues(t, "cancelled", r.streamed(after(asked, items(decision(asked.Output[0], true, "")))).Status)
	assert.Empty(t, d.all())
}

func TestBackgroundAgentsApproval(t *testing.T) {
	var d deploys
	cfg := harness.Config{Background: []harness.Config{{Name: "ops", Instructions: "You are ops.", Tools: []agent.Tool{d.tool()}}}}
	lead := steps(call("background_agents_start_task", `{"agent_name":"ops","input":"go"}`),
		call("background_agents_wait_for_first_completion", `{"task_ids":[1]}`), say("Shipped."))
	r := newRig(t, cfg, serve.Config{}, func(req harnesstest.Request) harnesstest.Reply {
		if strings.Contains(req.System, "You are ops.") {
			return steps(call("deploy", `{"to":"staging"}`), say("done"))(req)
		}
		return lead(req)
	})
	asked := r.streamed(ask("ship"))
	request := asked.Output[len(asked.Output)-1]
	require.Equal(t, "mcp_approval_request", request.Type)
	assert.Equal(t, "Shipped.", r.streamed(after(asked, items(decision(request, true, "")))).OutputText())
	assert.Equal(t, "staging", d.all())
}

func TestQuestion(t *testing.T) {
	r := newRig(t, harness.Config{}, serve.Config{}, steps(call("ask_user", `{"question":"Which?","choices":["red","blue"]}`), say("Blue it is.")))
	asked := r.streamed(ask("paint it"))
	assert.Equal(t, "Which?\n- red\n- blue", asked.OutputText())
	assert.Equal(t, "Blue it is.", r.streamed(after(asked, ask("blue"))).OutputText())
	assert.Contains(t, r.heard(), "The user answered: blue")
}

func TestTypedAnswerHoldsForOneResponse(t *testing.T) {
	r := newRig(t, harness.Config{}, serve.Config{}, steps(say("four"), say(`{"n":4}`), say("plain"), say(`{"n":5}`)))
	typed := ask("2+2")
	typed.Text.Format = responses.ResponseFormatTextConfigParamOfJSONSchema("sum", map[string]any{"type": "object", "required": []string{"n"}})
	first := r.streamed(typed)
	assert.Equal(t, `{"n":4}`, first.OutputText())
	second := r.streamed(after(first, ask("thanks")))
	assert.Equal(t, "plain", second.OutputText())
	assert.Equal(t, `{"n":5}`, r.streamed(after(second, typed)).OutputText())
}

func TestFailureAndLimit(t *testing.T) {
	agents := map[string]agent.Settings{"free": {}, "capped": {Limits: agent.Limits{MaxSteps: 1}}}
	r := newRig(t, harness.Config{}, serve.Config{Agents: agents}, func(req harnesstest.Request) harnesstest.Reply {
		switch {
		case req.Seq == 0:
			return harnesstest.Fail(http.StatusUnauthorized, `{"error":{"message":"bad key"}}`)
		case strings.Contains(req.Last().Text, "again"), req.NoTools:
			return say("Here.")
		}
		return call("todos_get_all", `{}`)
	})
	models, err := r.Models.List(r.ctx)
	require.NoError(t, err)
	assert.Equal(t, "capped", models.Data[0].ID)
	r.refused(ask("which?"), http.StatusNotFound, "capped, free")

	p := ask("work")
	p.Model = "free"
	failed := r.streamed(p)
	assert.EqualValues(t, "failed", failed.Status)
	assert.Contains(t, failed.Error.Message, "bad key")
	assert.Equal(t, "Here.", r.streamed(after(failed, ask("again"))).OutputText())

	p.Model = "capped"
	r.refused(after(failed, p), http.StatusBadRequest, `with "free"`)
	capped := r.streamed(p)
	assert.EqualValues(t, "incomplete", capped.Status)
	assert.Equal(t, "steps", capped.IncompleteDetails.Reason)
}

func TestCallerChoosesNeitherWorkspaceNorRules(t *testing.T) {
	cfg := harness.Config{Files: &files.Config{}, Rules: agent.Rules{Allow: []agent.Rule{"file_access_write"}}}
	r := newRig(t, cfg, serve.Config{}, steps(
		call("file_access_write", `{"file_name":"a.txt","content":"mine"}`), call("file_access_delete", `{"file_name":"a.txt"}`)))
	elsewhere := t.TempDir()
	for range 2 {
		response, err := r.Responses.New(r.ctx, ask("write"), option.WithJSONSet("dir", elsewhere), option.WithJSONSet("allow", []string{"*"}))
		require.NoError(t, err)
		assert.Equal(t, []string{"mcp_call file_access_write completed", "mcp_approval_request file_access_delete"}, outline(response))
		assert.FileExists(t, filepath.Join(r.workspaces, r.session(response.ID).ID(), "a.txt"))
	}
	assert.NoFileExists(t, filepath.Join(elsewhere, "a.txt"))
}

func TestBadRequests(t *testing.T) {
	r := newRig(t, harness.Config{}, serve.Config{MaxBody: 1000}, counting)
	for _, c := range []struct {
		route, token, body string
		status             int
		says               string
	}{
		{"POST /v1/responses", "", `{"input":"x"}`, 401, "token"},
		{"GET /v1/models", "wrong", ``, 401, "token"},
		{"POST /v1/chat/completions", token, `{}`, 404, "Responses protocol"},
		{"GET /v1/responses/nonsense", token, ``, 404, "no such response"},
		{"GET /v1/responses/resp_abc_1?stream=true", token, ``, 404, "no such response"},
		{"POST /v1/responses/resp_abc_1/cancel", token, ``, 404, "no such response"},
		{"GET /v1/responses/resp_abc_1?starting_after=x", token, ``, 400, "sequence number"},
		{"POST /v1/responses", token, `{"input":"` + strings.Repeat("x", 1000) + `"}`, 413, "1000 bytes"},
		{"POST /v1/responses", token, `{"input":`, 400, "not a JSON object"},
		{"POST /v1/responses", token, "\uFEFF{\r\n\"input\":\" \"}\r\n", 400, "input is empty"},
		{"POST /v1/responses", token, `{"input":7}`, 400, "input cannot be a JSON number"},
		{"POST /v1/responses", token, `{"input":"x","tools":[{"type":"function"}]}`, 400, "own tools"},
		{"POST /v1/responses", token, `{"input":"x","store":false}`, 400, "is stored"},
		{"POST /v1/responses", token, `{"input":"x","conversation":"c"}`, 400, "previous_response_id"},
		{"POST /v1/responses", token, `{"input":[{"type":"function_call_output"}]}`, 400, "function_call_output"},
		{"POST /v1/responses", token, `{"input":[{"role":"user","content":[{"type":"input_image"}]}]}`, 400, "only text"},
		{"POST /v1/responses", token, `{"input":[{"type":"mcp_approval_response"}]}`, 400, "needs approve"},
		{"POST /v1/responses", token, `{"input":"x","text":{"format":{"type":"json_schema"}}}`, 400, "must be an object"},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		req, err := http.NewRequestWithContext(r.ctx, method, r.url+path, strings.NewReader(c.body))
		require.NoError(t, err)
		req.Header.Set("Authorization", "bearer "+c.token)
		res, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		body, err := io.ReadAll(res.Body)
		require.NoError(t, errors.Join(err, res.Body.Close()))
		assert.Equal(t, c.status, res.StatusCode, c.body)
		assert.Contains(t, string(body), c.says)
	}
	made, err := os.ReadDir(r.workspaces)
	require.NoError(t, err)
	assert.Empty(t, made)
}

func TestTooManyRequests(t *testing.T) {
	r := newRig(t, harness.Config{}, serve.Config{MaxRequests: 1}, steps(say("Thinking").Stall()))
	s := r.Responses.NewStreaming(r.ctx, ask("think"))
	id := r.readUntil(s, "Thinking")[0].Response.ID
	_, err := r.Models.List(r.ctx, option.WithMaxRetries(0))
	var refusal *openai.Error
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, http.StatusTooManyRequests, refusal.StatusCode)
	require.NoError(t, r.session(id).Cancel(r.ctx))
	r.readAll(s)
}

func TestTerminatedWorkflow(t *testing.T) {
	r := newRig(t, harness.Config{}, serve.Config{}, steps(say("Thinking").Stall()))
	temporal, err := r.agent.Temporal(r.ctx)
	require.NoError(t, err)
	for _, want := range []string{"cancelled", "failed"} {
		s := r.Responses.NewStreaming(r.ctx, ask("think"))
		events := r.readUntil(s, "Thinking")
		id := events[0].Response.ID
		require.NoError(t, temporal.TerminateWorkflow(r.ctx, r.session(id).ID(), "", "test"))
		if want == "cancelled" {
			_, err = r.Responses.Cancel(r.ctx, id)
			require.NoError(t, err)
		}
		assert.EqualValues(t, want, r.whole(append(events, r.readAll(s)...)).Status)
	}
}

func TestConfigMistakesNameTheField(t *testing.T) {
	dir := t.TempDir()
	for field, cfg := range map[string]serve.Config{
		"Config.Token":       {Workspaces: dir},
		"Config.NoToken":     {Workspaces: dir, Token: token, NoToken: true},
		"Config.Workspaces":  {Token: token},
		"Config.MaxBody":     {Workspaces: dir, Token: token, MaxBody: -1},
		`Config.Agents["a"]`: {Workspaces: dir, Token: token, Agents: map[string]agent.Settings{"a": {MaxOutput: -1}}},
	} {
		_, err := serve.New(nil, cfg)
		assert.ErrorContains(t, err, field)
	}
}
