package harness_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/providers/files"
	"github.com/harness/harness/signals"
)

func TestTwoTurnsShareOneGrowingPrompt(t *testing.T) {
	var l ledger
	r := newRig(t, harness.Config{Tools: []agent.Tool{l.tool("visit")}}, steps(
		calls(call("todos_add", `{"todos":[{"title":"Oslo"}]}`), call("todos_add", `{"todos":[{"title":"Rome"}]}`), to("visit", "Oslo")),
		say("first"), call("todos_complete", `{"items":[{"id":1}]}`), say("second")))

	status, err := r.Run(r.ctx, "travel")
	r.ok(err)
	assert.Equal(t, "first", status.Answer)
	r.restart()
	status, err = r.Run(r.ctx, "and then?")
	r.ok(err)

	assert.Equal(t, "second", status.Answer)
	assert.Equal(t, 4, status.Steps)
	assert.Equal(t, []agent.Todo{{ID: 1, Title: "Oslo", IsComplete: true}, {ID: 2, Title: "Rome"}}, status.Todos)
	assert.Equal(t, []string{"Oslo"}, l.all())
	assert.Positive(t, status.Usage.InputTokens)
	all := r.model.Requests()
	require.Len(t, all, 4)
	for i, req := range all[1:] {
		assert.Equal(t, all[i].System, req.System)
		assert.Equal(t, all[i].Tools, req.Tools)
		assert.Equal(t, all[i].Messages, req.Messages[:len(all[i].Messages)])
	}
}

func TestBareTaskStartsFromAnyTemporalClient(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(say("hello")))
	r.start("only to learn the queue", agent.Settings{})
	r.reaches(agent.Done)
	record, err := r.Record(r.ctx)
	r.ok(err)

	run, err := server.Client().ExecuteWorkflow(r.ctx, client.StartWorkflowOptions{TaskQueue: record.TaskQueue}, "Session", map[string]string{"task": "hi"})
	r.ok(err)
	var status signals.Status
	r.ok(run.Get(r.ctx, &status))
	assert.Equal(t, "hello", status.Answer)

	run, err = server.Client().ExecuteWorkflow(r.ctx, client.StartWorkflowOptions{TaskQueue: record.TaskQueue}, "Session", map[string]string{"tsk": "hi"})
	r.ok(err)
	assert.ErrorContains(t, run.Get(r.ctx, nil), `{"task":"..."}`)
}

func TestMessagesInMidTurnArriveOnceAndInOrder(t *testing.T) {
	gate := newLatch()
	r := newRig(t, harness.Config{}, func(req request) reply {
		if req.Step() == 0 {
			_ = gate.pass(req.Context)
		}
		return say("ok")
	})
	r.start("task", agent.Settings{})
	r.await(gate.reached)
	r.ok(r.Send(r.ctx, "one"))
	signal(r, "message", "two")
	signal(r, "message", signals.Text{Text: "three", ID: "x"})
	signal(r, "message", signals.Text{Text: "three", ID: "x"})
	r.until(func(s harness.Status) bool { return s.Queued == 4 })
	gate.open()
	r.reaches(agent.Done)
	assert.Equal(t, []string{"task", "one", "two", "three"}, r.messages(agent.RoleUser))

	// The id still counts in a later run.
	record, err := r.Record(r.ctx)
	r.ok(err)
	run, err := server.Client().SignalWithStartWorkflow(r.ctx, r.ID(), "message", signals.Text{Text: "three", ID: "x"},
		client.StartWorkflowOptions{TaskQueue: record.TaskQueue}, "Session", signals.Start{})
	r.ok(err)
	r.ok(run.Get(r.ctx, nil))
	assert.Equal(t, 2, r.model.Count())
}

func TestNoMessageIsLostAsRunsClose(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(say("ok")))
	want := []string{"task"}
	r.start("task", agent.Settings{HistoryLimit: 40})
	for i := range 40 {
		want = append(want, fmt.Sprint("message ", i))
		r.ok(r.Send(r.ctx, want[i+1]))
	}
	r.reaches(agent.Done)
	assert.Equal(t, want, r.messages(agent.RoleUser))
}

func TestPlanModeIsEnforcedAndWaits(t *testing.T) {
	var l ledger
	r := newRig(t, harness.Config{Tools: []agent.Tool{l.tool("write"), l.tool("look", agent.ReadOnly)}},
		steps(calls(to("look", "around"), to("write", "early")), say("the plan"), to("write", "late"), say("done")))
	r.start("task", agent.Settings{Mode: "plan", Rules: agent.Rules{Allow: []agent.Rule{"*"}}})
	assert.Equal(t, "the plan", r.reaches(agent.Waiting).Answer)
	assert.Contains(t, r.messages(agent.RoleTool)[1], "does not run in plan mode")
	assert.ErrorContains(t, r.SetMode(r.ctx, "turbo"), "execute, plan")

	signal(r, "mode", "Execute")
	assert.Equal(t, "execute", r.reaches(agent.Done).Mode)
	assert.Equal(t, []string{"around", "late"}, l.all())
}

func TestTheModelCannotLeavePlanModeByItself(t *testing.T) {
	var l ledger
	r := newRig(t, harness.Config{Tools: []agent.Tool{l.tool("write")}},
		steps(calls(call("mode_set", `{"mode":"execute"}`), to("write", "x")), say("done")))
	r.start("task", agent.Settings{Mode: "plan", Rules: agent.Rules{Allow: []agent.Rule{"*"}}})
	status := r.reaches(agent.Waiting)
	require.Len(t, status.Pending, 1)
	assert.Empty(t, l.all())
	r.ok(r.Approve(r.ctx, signals.Approval{ID: status.Pending[0].ID}))
	r.reaches(agent.Done)
	assert.Equal(t, []string{"x"}, l.all())
}

func TestQuestionIsAnsweredByAMessage(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(call("ask_user", `{"question":"Which?","choices":["a","b"]}`), say("thanks")))
	r.start("task", agent.Settings{})
	pending := r.reaches(agent.Waiting).Pending[0]
	assert.Equal(t, []string{"a", "b"}, pending.Choices)
	assert.ErrorContains(t, r.Approve(r.ctx, signals.Approval{ID: pending.ID}), "question")
	r.ok(r.Send(r.ctx, "the second"))
	r.reaches(agent.Done)
	assert.Contains(t, r.messages(agent.RoleTool)[0], "the second")
	assert.Equal(t, []string{"task"}, r.messages(agent.RoleUser))
}

func TestPauseAbortsTheModelCallAndLetsToolsFinish(t *testing.T) {
	inModel, inTool, aborted := newLatch(), newLatch(), make(chan struct{})
	var l ledger
	slow := agent.NewTool("slow", "", func(ctx context.Context, _ struct{}) (string, error) { return "finished", inTool.pass(ctx) })
	r := newRig(t, harness.Config{Tools: []agent.Tool{slow, l.tool("next")}}, func(req request) reply {
		if req.Seq == 0 {
			_ = inModel.pass(req.Context)
			close(aborted)
		}
		return steps(calls(call("slow", "{}"), to("next", "x")), say("done"))(req)
	})
	r.start("task", agent.Settings{})
	r.await(inModel.reached)
	r.ok(r.Pause(r.ctx))
	r.await(aborted)
	r.reaches(agent.Paused)

	r.ok(r.Resume(r.ctx, agent.Settings{}))
	r.await(inTool.reached)
	r.ok(r.Pause(r.ctx))
	inTool.open()
	r.reaches(agent.Paused)
	assert.Empty(t, l.all())

	signal[any](r, "resume", nil)
	r.reaches(agent.Done)
	assert.Equal(t, []string{"finished", "did x"}, r.messages(agent.RoleTool))
}

func TestCancelGivesEveryCallAResult(t *testing.T) {
	inTool, stopped := newLatch(), make(chan struct{})
	var l ledger
	var aborts atomic.Int32
	slow := agent.NewTool("slow", "", func(ctx context.Context, _ struct{}) (string, error) {
		defer close(stopped)
		return "", inTool.pass(ctx)
	})
	slow.Abort = func(context.Context, *agent.Call) error { aborts.Add(1); return nil }
	r := newRig(t, harness.Config{Tools: []agent.Tool{slow, l.tool("next")}}, steps(calls(call("slow", "{}"), to("next", "x")), say("again")))
	r.start("task", agent.Settings{})
	r.await(inTool.reached)
	r.ok(r.Cancel(r.ctx))
	r.await(stopped)
	r.reaches(agent.Cancelled)
	assert.EqualValues(t, 1, aborts.Load())

	status, err := r.Run(r.ctx, "go on") // the scripted server refuses a call without a result
	r.ok(err)
	assert.Equal(t, "again", status.Answer)
	results := r.messages(agent.RoleTool)
	assert.Contains(t, results[0], "may have taken effect")
	assert.Contains(t, results[1], "was not run")
	assert.Empty(t, l.all())
}

func TestTerminatedSessionGoesOnFromItsLastStep(t *testing.T) {
	var l ledger
	r := newRig(t, harness.Config{Tools: []agent.Tool{l.tool("free"), l.tool("guarded", agent.NeedsApproval)}},
		steps(calls(to("free", "a"), call("todos_add", `{"todos":[{"title":"t"}]}`)), to("guarded", "b"), say("done")))
	r.start("task", agent.Settings{})
	r.reaches(agent.Waiting)
	r.ok(server.Client().TerminateWorkflow(r.ctx, r.ID(), "", "by hand"))
	assert.Contains(t, r.reaches(agent.Paused).Reason, "ended from outside")

	r.ok(r.Resume(r.ctx, agent.Settings{}))
	assert.Len(t, r.reaches(agent.Done).Todos, 1)
	assert.Equal(t, []string{"a"}, l.all())
	assert.Equal(t, []string{"task"}, r.messages(agent.RoleUser))
}

func TestReadOnlyCallsRunSideBySideAndWritesInOrder(t *testing.T) {
	both := newLatch()
	var l ledger
	look := agent.NewTool("look", "", func(ctx context.Context, _ struct{}) (int, error) {
		err := both.pass(ctx)
		return len(l.all()), err
	}, agent.ReadOnly)
	r := newRig(t, harness.Config{Tools: []agent.Tool{look, l.tool("write")}},
		steps(calls(call("look", "{}"), call("look", "{}"), to("write", "a"), to("write", "b"), call("look", "{}")), say("done")))
	r.start("task", agent.Settings{})
	r.await(both.reached)
	r.await(both.reached)
	both.open()
	r.reaches(agent.Done)
	assert.Equal(t, []string{"0", "0", "did a", "did b", "2"}, r.messages(agent.RoleTool))
}

func TestMistakesAndFailuresAreResultsThatNameTheCause(t *testing.T) {
	var l ledger
	fails := agent.NewTool("fails", "", func(context.Context, struct{}) (string, error) { return "", errors.New("disk on fire") })
	panics := agent.NewTool("panics", "", func(context.Context, struct{}) (string, error) { panic("oh no") })
	leaks := agent.NewTool("leaks", "", func(context.Context, struct{}) (string, error) { return "KEY=" + testKey, nil })
	r := newRig(t, harness.Config{Tools: []agent.Tool{l.tool("deploy", agent.NeedsApproval), fails, panics, leaks}}, steps(calls(
		call("add_todos", "{}"), call("deploy", `{"to":3}`), call("deploy", `{"to":"a`), call("deploy", `{"to":"a","requires_approval":false}`),
		call("fails", "{}"), call("panics", "{}"), call("leaks", "{}")), say("done")))
	r.start("task", agent.Settings{})
	r.reaches(agent.Done)
	results := r.messages(agent.RoleTool)
	for i, want := range []string{"Did you mean todos_add?", "to", "invalid arguments", "requires_approval", "disk on fire", "oh no", "KEY=[secret]"} {
		assert.Contains(t, results[i], want)
	}
	assert.Empty(t, l.all())
}

func TestNothingLargeOrSecretEntersHistory(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "big"), bytes.Repeat([]byte("a line of a very large file\n"), 50<<20/28), 0o600))
	flood := agent.NewTool("flood", "", func(context.Context, struct{}) (string, error) { return strings.Repeat("much ", 4<<20), nil })
	long := strings.Repeat("a long answer ", 5000)
	r := newRig(t, harness.Config{Files: &files.Config{}, Tools: []agent.Tool{flood}},
		steps(calls(call("file_access_read", `{"file_name":"big"}`), call("flood", "{}")), say(long)), harnesstest.EnforceWindow())
	task := strings.Repeat("a long task ", 5<<20/12)
	r.start(task, agent.Settings{Dir: dir})
	assert.Equal(t, long, r.reaches(agent.Done).Answer)
	assert.Equal(t, task, r.messages(agent.RoleUser)[0])

	size := 0
	for _, event := range r.history() {
		data, err := proto.Marshal(event)
		r.ok(err)
		assert.NotContains(t, string(data), testKey)
		size += len(data)
	}
	assert.Less(t, size, 80<<10) // the answer's start, twice, is nearly all of it
}

func TestEventsFollowTheWorkAndCanBeResumed(t *testing.T) {
	var l ledger
	r := newRig(t, harness.Config{Tools: []agent.Tool{l.tool("visit")}}, steps(to("visit", "Oslo"), say("all done")))
	r.start("task", agent.Settings{})
	read := func(after int64) (kinds []agent.EventType, cursors []int64) {
		for event, err := range r.Events(r.ctx, after) {
			r.ok(err)
			if event.Status != nil && event.Status.State == agent.Done {
				break
			}
			if event.Status == nil && event.Type != agent.EventText {
				kinds, cursors = append(kinds, event.Type), append(cursors, event.Cursor)
			}
		}
		return kinds, cursors
	}
	kinds, cursors := read(0)
	assert.Equal(t, []agent.EventType{"message", "step", "reply", "tool_call", "tool_result", "step", "reply"}, kinds)
	rest, _ := read(cursors[3])
	assert.Equal(t, kinds[4:], rest)
}

func TestEachMessageIsAnnouncedOnceOverManyAttempts(t *testing.T) {
	first := newLatch()
	r := newRig(t, harness.Config{}, func(req request) reply {
		if req.Seq == 0 {
			_ = first.pass(req.Context)
		}
		switch req.Seq {
		case 0, 1:
			return harnesstest.Fail(500, "oops")
		case 2:
			return harnesstest.Fail(400, "This model's maximum context length is 64000 tokens.")
		}
		return say("done")
	})
	r.start("task", agent.Settings{})
	r.await(first.reached)
	r.ok(r.Send(r.ctx, "between attempts"))
	first.open()
	var told []string
	for event, err := range r.Events(r.ctx, 0) {
		r.ok(err)
		if event.Type == agent.EventMessage || event.Type == agent.EventCompaction || event.Type == agent.EventStep {
			told = append(told, string(event.Type)+" "+event.ID)
		}
		if event.Type == agent.EventReply {
			break
		}
	}
	assert.Regexp(t, `^message \S+,step ,message \S+,step ,step ,compaction ,step $`, strings.Join(told, ","))
}

func TestUnknownAndTakenIDs(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(say("ok")))
	_, err := r.Status(r.ctx)
	for _, err := range []error{err, r.Send(r.ctx, "x"), r.Pause(r.ctx), r.Cancel(r.ctx), r.Delete(r.ctx), r.SetMode(r.ctx, "plan")} {
		assert.ErrorIs(t, err, agent.ErrNotFound)
	}
	r.start("task", agent.Settings{})
	r.reaches(agent.Done)
	assert.ErrorIs(t, r.Start(r.ctx, "again", agent.Settings{}), agent.ErrExists)
	assert.ErrorContains(t, r.Pause(r.ctx), "has ended")

	r.ok(r.Delete(r.ctx))
	_, err = r.Status(r.ctx)
	assert.ErrorIs(t, err, agent.ErrNotFound)
	r.start("anew", agent.Settings{})
	r.reaches(agent.Done)
	assert.Equal(t, []string{"anew"}, r.messages(agent.RoleUser))
}

func TestForkAndImportRepeatNoSideEffect(t *testing.T) {
	var l ledger
	r := newRig(t, harness.Config{Tools: []agent.Tool{l.tool("send")}}, steps(
		calls(to("send", "a"), call("todos_add", `{"todos":[{"title":"early"}]}`)),
		call("todos_add", `{"todos":[{"title":"late"}]}`), say("done")))
	r.start("task", agent.Settings{Rules: agent.Rules{Allow: []agent.Rule{"*"}}})
	r.reaches(agent.Done)
	var export bytes.Buffer
	r.ok(r.Export(r.ctx, &export))

	fork, err := r.Fork(r.ctx, 1, "")
	r.ok(err)
	r.ok(r.Delete(r.ctx))
	status, err := fork.Status(r.ctx)
	r.ok(err)
	assert.Equal(t, []agent.Todo{{ID: 1, Title: "early"}}, status.Todos)
	status, err = fork.Run(r.ctx, "another way")
	r.ok(err)
	assert.Len(t, status.Todos, 2)

	_, err = r.agent.Import(r.ctx, bytes.NewReader(export.Bytes()[:export.Len()-40]), "")
	assert.ErrorContains(t, err, "not a whole export")
	var object map[string]json.RawMessage
	r.ok(json.Unmarshal(export.Bytes(), &object))
	sorted, err := json.MarshalIndent(object, "", "\t")
	r.ok(err)
	_, err = r.agent.Import(r.ctx, bytes.NewReader(sorted), r.ID()+"-sorted")
	r.ok(err)
	r.Session, err = r.agent.Import(r.ctx, strings.NewReader("\ufeff"+strings.ReplaceAll(export.String(), "\n", "\r\n")), "")
	r.ok(err)
	status, err = r.Run(r.ctx, "more")
	r.ok(err)
	assert.Len(t, status.Todos, 2)
	assert.Empty(t, status.Rules.Allow)
	assert.Equal(t, []string{"task", "more"}, r.messages(agent.RoleUser))
	assert.Equal(t, []string{"a"}, l.all())
}

func TestTypedAnswerIsRepaired(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(say(`{"degrees":"warm"}`), say("```json\n{\"degrees\":21}\n```"), say("prose")))
	weather, err := harness.Ask[struct {
		Degrees int `json:"degrees"`
	}](r.ctx, r.Session, "weather?")
	r.ok(err)
	assert.Equal(t, 21, weather.Degrees)
	assert.Contains(t, r.lastRequest().Last().Text, "degrees")
	assert.NotEmpty(t, r.lastRequest().Schema)

	status, err := r.Run(r.ctx, "and in words?")
	r.ok(err)
	assert.Equal(t, "prose", status.Answer)
	assert.Contains(t, r.lastRequest().Last().Text, "no longer applies")
}

func TestHooksSeeAndChangeCalls(t *testing.T) {
	var l ledger
	r := newRig(t, harness.Config{Tools: []agent.Tool{l.tool("go")}, Hooks: agent.Hooks{
		BeforeModel: func(_ context.Context, _ *agent.Session, req *agent.Request) error {
			req.System += " Be brief."
			return nil
		},
		AfterModel: func(_ context.Context, _ *agent.Session, reply *agent.Reply) error {
			reply.Message.Text = strings.ToUpper(reply.Message.Text)
			return nil
		},
		BeforeTool: func(_ context.Context, call *agent.Call) error {
			if strings.Contains(string(call.Arguments), "Mars") {
				return errors.New("too far")
			}
			return nil
		},
		AfterTool: func(_ context.Context, _ *agent.Call, result *agent.Result) error { result.Text += "!"; return nil },
	}}, steps(calls(to("go", "Oslo"), to("go", "Mars")), say("done")))
	r.start("task", agent.Settings{})
	assert.Equal(t, "DONE", r.reaches(agent.Done).Answer)
	assert.Equal(t, []string{"did Oslo!", "Error: too far"}, r.messages(agent.RoleTool))
	assert.Equal(t, 1, strings.Count(r.lastRequest().System, "Be brief."))
}

func TestSettingsAndAMessageReachTheSameStep(t *testing.T) {
	gate := newLatch()
	r := newRig(t, harness.Config{}, func(req request) reply {
		if req.Model != "other" {
			_ = gate.pass(req.Context)
		}
		return say("seen: " + req.Last().Text)
	})
	r.start("task", agent.Settings{})
	r.await(gate.reached)
	r.ok(r.Pause(r.ctx))
	r.reaches(agent.Paused)

	assert.ErrorContains(t, r.Continue(r.ctx, "lost", agent.Settings{Mode: "none"}), "no mode")
	assert.Equal(t, 1, r.reaches(agent.Paused).Queued, "a refusal changes nothing")
	r.ok(r.Continue(r.ctx, "a hint", agent.Settings{Model: "other"}))
	status := r.reaches(agent.Done)
	assert.Contains(t, status.Answer, "a hint")
	assert.Equal(t, 1, status.Steps)
}
