package harness_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/signals"
)

// busy calls a tool until it has made n steps, or may call none.
func busy(n int) harnesstest.Script {
	return func(req request) reply {
		switch {
		case req.NoTools:
			return say("report")
		case req.Step() >= n:
			return say("done")
		}
		return to("work", fmt.Sprint(req.Step()))
	}
}

func TestBudgetEndsInOneReportAndAPause(t *testing.T) {
	for limit, limits := range map[string][2]agent.Limits{
		"steps":  {{MaxSteps: 2}, {MaxSteps: 100}},
		"tokens": {{MaxTokens: 10}, {MaxTokens: 1e9}},
		"cost":   {{MaxCost: 1e-9}, {MaxCost: 1e9}},
		"time":   {{MaxTime: agent.Duration(30 * time.Millisecond)}, {MaxTime: agent.Duration(time.Hour)}},
	} {
		t.Run(limit, func(t *testing.T) {
			work := agent.NewTool("work", "", func(_ context.Context, in target) (string, error) {
				time.Sleep(40 * time.Millisecond)
				return in.To, nil
			})
			r := newRig(t, harness.Config{Tools: []agent.Tool{work}, Prices: map[string]agent.Price{harnesstest.Model: {Input: 1, Output: 2}}}, busy(6))
			r.start("task", agent.Settings{Limits: limits[0]})
			status := r.reaches(agent.Paused)
			assert.Equal(t, limit, status.Limit)
			assert.Equal(t, "report", status.Answer)

			before := r.model.Count()
			r.ok(r.Resume(r.ctx, agent.Settings{}))
			r.reaches(agent.Paused)
			assert.Equal(t, before, r.model.Count(), "the same limit buys nothing")
			r.ok(r.Resume(r.ctx, agent.Settings{Limits: limits[1]}))
			assert.Equal(t, "done", r.reaches(agent.Done).Answer)
		})
	}
}

func TestWaitingForAPersonIsNotWorkingTime(t *testing.T) {
	var l ledger
	r := newRig(t, guarded(&l), steps(to("deploy", "a"), say("done")))
	r.start("task", agent.Settings{Limits: agent.Limits{MaxTime: agent.Duration(5 * time.Second)}})
	r.reaches(agent.Waiting)
	time.Sleep(5100 * time.Millisecond)
	r.ok(r.Approve(r.ctx, signals.Approval{ID: "a1"}))
	r.reaches(agent.Done)
}

func TestCostLimitWithoutAPriceIsRefused(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(say("done")))
	r.start("task", agent.Settings{Limits: agent.Limits{MaxCost: 1}})
	assert.Contains(t, r.reaches(agent.Paused).Reason, "price")
	assert.Zero(t, r.model.Count())

	r.Session = r.agent.Session("")
	_, err := r.Run(r.ctx, "task")
	r.ok(err)
	r.ok(r.Resume(r.ctx, agent.Settings{Limits: agent.Limits{MaxCost: 1}}))
	r.reaches(agent.Done)
	_, err = r.Run(r.ctx, "more")
	assert.ErrorContains(t, err, "price", "also when it was set on an ended session")
}

func TestLoopGuardWarnsThenPausesOnACycle(t *testing.T) {
	var l ledger
	r := newRig(t, harness.Config{Tools: []agent.Tool{l.tool("work", agent.Short)}}, func(req request) reply { return to("work", fmt.Sprint(req.Step()%2)) })
	r.start("task", agent.Settings{})
	assert.Equal(t, "loop", r.reaches(agent.Paused).Limit)
	assert.Len(t, l.all(), 8)
	assert.Contains(t, r.model.Requests()[5].Last().Text, "repeating")
}

func TestHonestPollingIsLeftAlone(t *testing.T) {
	var polls atomic.Int32
	poll := agent.NewTool("poll", "", func(context.Context, struct{}) (string, error) {
		if n := polls.Add(1); n > 5 {
			return fmt.Sprint(n, "%"), nil
		}
		time.Sleep(time.Second)
		return "pending", nil
	})
	r := newRig(t, harness.Config{Tools: []agent.Tool{poll}}, func(req request) reply {
		if req.Step() == 15 {
			return say("done")
		}
		return call("poll", "{}")
	})
	r.start("task", agent.Settings{})
	r.reaches(agent.Done)
	assert.NotContains(t, said(r.lastRequest()), "repeating")
}

func TestEvaluatorsSendTheModelBackInANewRun(t *testing.T) {
	r := newRig(t, harness.Config{Until: []agent.Evaluator{harness.Marker("DONE")}}, steps(
		call("todos_add", `{"todos":[{"title":"the last bit"}]}`), say("done"), say("DONE"), call("todos_complete", `{"items":[{"id":1}]}`), say("DONE")))
	r.start("task", agent.Settings{Until: []string{"todos"}})
	assert.Equal(t, 3, r.reaches(agent.Done).Iteration)
	feedback := r.messages(agent.RoleUser)
	require.Len(t, feedback, 3)
	assert.Contains(t, feedback[1], "DONE")
	assert.Contains(t, feedback[2], "the last bit")
	assert.NotEmpty(t, r.history()[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId())
}

func TestApprovalDoesNotResetTheIterationCount(t *testing.T) {
	var l ledger
	r := newRig(t, guarded(&l), steps(say("1"), say("2"), to("deploy", "a"), say("3"), say("4"), say("DONE")))
	r.start("task", agent.Settings{Until: []string{"marker=DONE"}, Limits: agent.Limits{MaxIterations: 4}})
	assert.Equal(t, 3, r.reaches(agent.Waiting).Iteration)
	r.ok(r.Approve(r.ctx, signals.Approval{ID: "a1"}))
	status := r.reaches(agent.Paused)
	assert.Equal(t, "iterations", status.Limit)
	assert.Equal(t, "4", status.Answer)
	r.ok(r.Resume(r.ctx, agent.Settings{Limits: agent.Limits{MaxIterations: 5}}))
	assert.Equal(t, 5, r.reaches(agent.Done).Iteration)
}

func TestIterationsStopAtTenOrWhenIdle(t *testing.T) {
	for maxIdle, want := range map[int]int{0: 10, 3: 3} {
		t.Run(fmt.Sprint(maxIdle), func(t *testing.T) {
			r := newRig(t, harness.Config{}, steps(say("no")))
			r.start("task", agent.Settings{Until: []string{"marker=DONE"}, Limits: agent.Limits{MaxIdle: maxIdle}})
			assert.Equal(t, map[int]string{0: "iterations", 3: "idle"}[maxIdle], r.reaches(agent.Paused).Limit)
			assert.Equal(t, want, r.model.Count())
		})
	}
}

func TestJudgeWithFreshContext(t *testing.T) {
	r := newRig(t, harness.Config{}, func(req request) reply {
		switch {
		case len(req.Tools) > 0 && strings.Contains(said(req), "add a rhyme"):
			return say("second draft")
		case len(req.Tools) > 0:
			return say("first draft")
		case strings.Contains(said(req), "second draft") && strings.Contains(said(req), "must rhyme"):
			return say("**Verdict:** done")
		}
		return say("add a rhyme. VERDICT: DONE, no, VERDICT: MORE")
	})
	r.start("a poem", agent.Settings{Until: []string{"judge=must rhyme"}, FreshContext: true})
	status := r.reaches(agent.Done)
	assert.Equal(t, "second draft", status.Answer)
	second := r.model.Requests()[2]
	assert.Contains(t, said(second), "a poem")
	assert.NotContains(t, said(second), "first draft")
	total := 0
	for _, req := range r.model.Requests() {
		total += req.Tokens()
	}
	assert.Equal(t, total, status.Usage.InputTokens, "the judge is paid for too")
}

func TestFaultsThatWaitingMends(t *testing.T) {
	faults := []reply{harnesstest.Fail(500, "oops"), say("half an ans").Cut(), {}, harnesstest.Fail(429, "slow down").WithHeader("Retry-After", "7200")}
	r := newRig(t, harness.Config{}, func(req request) reply {
		if req.Seq < len(faults) {
			return faults[req.Seq]
		}
		return say("whole")
	})
	r.start("task", agent.Settings{})
	status := r.until(func(s harness.Status) bool { return time.Until(s.RetryAt) > time.Hour })
	assert.Equal(t, agent.Running, status.State)
	assert.Contains(t, status.Reason, "trying again at")
	assert.Equal(t, len(faults), r.model.Count(), "retries happen in one place")
	r.ok(r.Resume(r.ctx, agent.Settings{}))
	assert.Equal(t, "whole", r.reaches(agent.Done).Answer)
}

func TestWrongKeyPausesUntilItIsMended(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(say("done")), harnesstest.WithKey("another"))
	r.start("task", agent.Settings{})
	status := r.reaches(agent.Paused)
	assert.True(t, status.Failed)
	assert.Contains(t, status.Reason, "key")
	r.model.SetKey(testKey)
	r.ok(r.Resume(r.ctx, agent.Settings{}))
	r.reaches(agent.Done)
}

func TestEndpointIsWaitedForOnlyIfItHasAnswered(t *testing.T) {
	script := steps(say("first"), say("second"))
	r := newRig(t, harness.Config{}, script)
	addr := r.model.Addr()
	r.model.Close()
	r.start("task", agent.Settings{})
	assert.Contains(t, r.reaches(agent.Paused).Reason, addr)

	r.model = harnesstest.NewServer(script, harnesstest.WithAddr(addr))
	r.ok(r.Resume(r.ctx, agent.Settings{}))
	r.reaches(agent.Done)

	r.model.Close()
	r.ok(r.Send(r.ctx, "more"))
	assert.Equal(t, agent.Running, r.until(func(s harness.Status) bool { return s.Reason != "" }).State)
	r.model = harnesstest.NewServer(script, harnesstest.WithAddr(addr))
	assert.Equal(t, "second", r.reaches(agent.Done).Answer)
}

func TestTruncatedReplyIsNoAnswer(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(say("half").Truncated(), say("whole")))
	r.start("task", agent.Settings{})
	assert.Equal(t, "whole", r.reaches(agent.Done).Answer)
}

func TestEmptyRepliesAreNudgedAndNotBoughtWithoutEnd(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(call("todos_get_all", "{}"), reply{}))
	r.start("task", agent.Settings{})
	assert.Contains(t, r.reaches(agent.Paused).Reason, "empty")
	assert.Equal(t, 6, r.model.Count())
	assert.Contains(t, r.lastRequest().Last().Text, "Your reply was empty")
}
