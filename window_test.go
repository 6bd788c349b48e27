package harness_test

// These tests open the windows in which a crash would do harm. An RPC that is
// lost leaves the server exactly where a worker killed at that moment would.

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

type (
	taskCompletion     = *workflowservice.RespondWorkflowTaskCompletedRequest
	activityCompletion = *workflowservice.RespondActivityTaskCompletedRequest
	beat               = *workflowservice.RecordActivityTaskHeartbeatRequest
)

func TestStoredReplyIsReusedWhenItsCompletionIsLost(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(say("once")))
	lost := loseOnce(r, func(activityCompletion) bool { return r.model.Count() == 1 })
	r.start("task", agent.Settings{})
	assert.Equal(t, "once", r.reaches(agent.Done).Answer)
	assert.True(t, lost.Load())
	assert.Equal(t, 1, r.model.Count())
}

func TestToolDoesNotRunAgainWhenItsCompletionIsLost(t *testing.T) {
	var l ledger
	r := newRig(t, harness.Config{Tools: []agent.Tool{l.tool("pay")}}, steps(to("pay", "a"), say("done")))
	lost := loseOnce(r, func(activityCompletion) bool { return len(l.all()) == 1 })
	r.start("task", agent.Settings{})
	r.reaches(agent.Done)
	assert.True(t, lost.Load())
	assert.Equal(t, []string{"a"}, l.all())
	assert.Equal(t, []string{"did a"}, r.messages(agent.RoleTool))
}

func TestLocalToolWhoseMarkerIsLostKeepsItsResultDespiteANewDenyRule(t *testing.T) {
	var l ledger
	r := newRig(t, harness.Config{Tools: []agent.Tool{l.tool("pay", agent.Short)}},
		steps(calls(to("pay", "a"), call("todos_add", `{"todos":[{"title":"once"}]}`)), say("done")))
	lost := loseOnce(r, func(taskCompletion) bool { return len(l.all()) == 1 })
	r.start("task", agent.Settings{})
	assert.Eventually(t, lost.Load, patience, time.Millisecond)
	signal(r, "rules", agent.Rules{Deny: []agent.Rule{"*"}})
	assert.Len(t, r.reaches(agent.Done).Todos, 1)
	assert.Equal(t, []string{"a"}, l.all())
	assert.Equal(t, "did a", r.messages(agent.RoleTool)[0])
}

func TestApprovedCallWaitsForItsApprovalToCommit(t *testing.T) {
	var l ledger
	r := newRig(t, guarded(&l, agent.Short), steps(to("deploy", "a"), say("done")))
	r.start("task", agent.Settings{})
	r.reaches(agent.Waiting)
	var ranEarly atomic.Bool
	lost := loseOnce(r, func(done taskCompletion) bool {
		if len(done.Messages) > 0 && !ranEarly.Load() && r.model.Count() == 1 {
			ranEarly.Store(len(l.all()) > 0)
		}
		return len(done.Messages) > 0
	})
	r.ok(r.Approve(r.ctx, signals.Approval{ID: "a1"}))
	r.reaches(agent.Done)
	assert.True(t, lost.Load())
	assert.False(t, ranEarly.Load())
	assert.Equal(t, []string{"a"}, l.all())
}

func TestShortToolThatTakesLongIsJoinedAndBlocksNoQuery(t *testing.T) {
	gate := newLatch()
	slow := agent.NewTool("slow", "", func(ctx context.Context, _ struct{}) (string, error) { return "finished", gate.pass(ctx) }, agent.Short)
	r := newRig(t, harness.Config{Tools: []agent.Tool{slow}}, steps(call("slow", "{}"), say("done")))
	r.start("task", agent.Settings{})
	r.await(gate.reached)
	r.ok(r.Send(r.ctx, "heard while the tool runs"))
	gate.open()
	r.reaches(agent.Done)
	assert.Empty(t, gate.reached, "it started once")
	assert.Equal(t, []string{"finished"}, r.messages(agent.RoleTool))
}

// retried reports whether the session's one running activity is past its first attempt.
func (r *rig) retried() bool {
	run, err := server.Client().DescribeWorkflowExecution(r.ctx, r.ID(), "")
	return err == nil && len(run.PendingActivities) == 1 && run.PendingActivities[0].Attempt > 1
}

// timeOut loses heartbeats until the running activity is tried again.
func (r *rig) timeOut() {
	r.lose.Store(new(func(req any) bool { _, ok := req.(beat); return ok }))
	assert.Eventually(r.t, r.retried, patience, 50*time.Millisecond)
	r.lose.Store(nil)
}

func TestFalseHeartbeatTimeoutIsHarmless(t *testing.T) {
	gate := newLatch()
	slow := agent.NewTool("slow", "", func(ctx context.Context, _ struct{}) (string, error) { return "finished", gate.pass(ctx) })
	r := newRig(t, harness.Config{Tools: []agent.Tool{slow}}, steps(call("slow", "{}"), say("done")))
	r.start("task", agent.Settings{})
	r.await(gate.reached)
	r.timeOut()
	gate.open()
	r.reaches(agent.Done)
	assert.Empty(t, gate.reached, "it started once")
	assert.Equal(t, []string{"finished"}, r.messages(agent.RoleTool))
}

func TestCallOfAWorkerThatIsGone(t *testing.T) {
	for name, want := range map[string]string{"side effect": "outcome unknown", "idempotent": "retry=true"} {
		t.Run(name, func(t *testing.T) {
			gate := newLatch()
			defer gate.open()
			var keys ledger
			tool := agent.NewTool("slow", "", func(ctx context.Context, _ struct{}) (string, error) {
				keys.add(agent.CallFrom(ctx).Key)
				if agent.CallFrom(ctx).Retry {
					return "retry=true", nil
				}
				return "", gate.pass(ctx)
			})
			tool.Idempotent = name == "idempotent"
			r := newRig(t, harness.Config{Tools: []agent.Tool{tool}}, steps(call("slow", "{}"), say("done")))
			r.start("task", agent.Settings{})
			r.await(gate.reached)
			r.restart()
			r.reaches(agent.Done)
			assert.Contains(t, r.messages(agent.RoleTool)[0], want)
			if all := keys.all(); tool.Idempotent {
				assert.Equal(t, []string{all[0], all[0]}, all)
			} else {
				assert.Len(t, all, 1)
			}
		})
	}
}

func TestSignalThatArrivesAsTheRunClosesIsHeard(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(say("first"), say("second")))
	var sent atomic.Bool
	r.lose.Store(new(func(req any) bool {
		if done, ok := req.(taskCompletion); ok && len(done.Commands) > 0 {
			if done.Commands[len(done.Commands)-1].GetCompleteWorkflowExecutionCommandAttributes() != nil && !sent.Swap(true) {
				assert.NoError(t, server.Client().SignalWorkflow(r.ctx, r.ID(), "", "message", "one more thing"))
			}
		}
		return false
	}))
	r.start("task", agent.Settings{})
	assert.Equal(t, "second", r.reaches(agent.Done).Answer)
}

func TestNewWorkerTakesOverFromADeadProcessAtOnce(t *testing.T) {
	gate := newLatch()
	r := newRig(t, harness.Config{}, func(req request) reply {
		if req.Seq == 0 {
			_ = gate.pass(req.Context)
		}
		return say("done")
	})
	gone := exec.Command("true")
	r.ok(gone.Run())
	machine, err := os.Hostname()
	r.ok(err)
	work := func(identity string) *harness.Client {
		c, err := harness.Connect(r.ctx, harness.WithHome(string(testHome)), harness.WithStore(db), harness.WithTaskQueue(r.ID()), harness.WithEnv(func(string) string { return "" }))
		r.ok(err)
		resolve, err := c.Agents(r.cfg)
		r.ok(err)
		stop, err := c.Work(r.ctx, resolve, harness.WorkerOptions{Identity: identity})
		r.ok(err)
		t.Cleanup(func() {
			gate.open()
			stop()
			r.ok(c.Close())
		})
		return c
	}
	// The first worker goes on beating, so no timeout can explain the second attempt.
	r.Session = work(fmt.Sprintf("%d@%s@", gone.Process.Pid, machine)).Session(r.ID())
	r.start("task", agent.Settings{})
	r.await(gate.reached)
	work("")
	assert.Eventually(t, func() bool { return r.retried() || r.model.Count() > 1 }, patience, 20*time.Millisecond)
	gate.open()
	assert.Equal(t, "done", r.reaches(agent.Done).Answer)
}

func TestModelCallOutlastsAFalseTimeoutButNotACancel(t *testing.T) {
	first, second, aborted := newLatch(), newLatch(), make(chan struct{})
	r := newRig(t, harness.Config{}, func(req request) reply {
		if req.Step() == 0 {
			_ = first.pass(req.Context)
			return call("todos_get_all", "{}")
		}
		_ = second.pass(req.Context)
		close(aborted)
		return say("too late")
	})
	r.start("task", agent.Settings{})
	r.await(first.reached)
	r.timeOut()
	first.open()
	r.await(second.reached)
	assert.Equal(t, 2, r.model.Count(), "one call a step")
	r.ok(r.Cancel(r.ctx))
	r.await(aborted)
}
