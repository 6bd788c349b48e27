package harness_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/signals"
)

func delegating(tools ...agent.Tool) harness.Config {
	return harness.Config{Background: []harness.Config{{Name: "helper", Instructions: "You are the helper.", Tools: tools}}}
}

func startTask(name, input string) reply {
	return call("background_agents_start_task", fmt.Sprintf(`{"agent_name":%q,"input":%q}`, name, input))
}

func waitFor(id int) reply {
	return call("background_agents_wait_for_first_completion", fmt.Sprintf(`{"task_ids":[%d]}`, id))
}

func resultOf(id int) reply {
	return call("background_agents_get_task_results", fmt.Sprintf(`{"task_id":%d}`, id))
}

// coordinate starts a task for each input, waits for all, reads them and ends.
func coordinate(name string, inputs ...string) harnesstest.Script {
	var starts, waits, results []reply
	for i, input := range inputs {
		starts, waits, results = append(starts, startTask(name, input)), append(waits, waitFor(i+1)), append(results, resultOf(i+1))
	}
	return steps(calls(starts...), calls(waits...), calls(results...), say("all done"))
}

// team gives the helper its script, and the input that it was started with.
func team(parent harnesstest.Script, helper func(req request, input string) reply) harnesstest.Script {
	return func(req request) reply {
		if !strings.Contains(req.System, "You are the helper.") {
			return parent(req)
		}
		words := strings.Fields(req.Messages[0].Text)
		return helper(req, words[len(words)-1])
	}
}

func deploys(req request, input string) reply {
	return steps(to("deploy", input), say("deployed "+input))(req)
}

func (r *rig) child(id int) *rig {
	return &rig{t: r.t, ctx: r.ctx, Session: r.agent.Session(fmt.Sprintf("%s.%d", r.ID(), id))}
}

func TestChildrenCrossContinueAsNewAndAskAtTheRoot(t *testing.T) {
	var l ledger
	gate := newLatch()
	r := newRig(t, delegating(l.tool("deploy", agent.NeedsApproval)), team(coordinate("helper", "a", "b", "prod"), func(req request, input string) reply {
		if input != "prod" {
			_ = gate.pass(req.Context)
		}
		return deploys(req, input)
	}))
	r.start("task", agent.Settings{HistoryLimit: 60, Rules: agent.Rules{Allow: []agent.Rule{"deploy(a)", "deploy(b)"}}})
	pending := r.reaches(agent.Waiting).Pending
	require.Len(t, pending, 1)
	assert.Equal(t, r.ID()+".3", pending[0].Session)
	r.renew()
	r.restart()
	gate.open()
	r.until(func(s harness.Status) bool {
		return s.Tasks[0].State == agent.TaskCompleted && s.Tasks[1].State == agent.TaskCompleted
	})
	r.renew()
	r.ok(r.Approve(r.ctx, signals.Approval{ID: pending[0].ID}))

	status := r.reaches(agent.Done)
	assert.ElementsMatch(t, []string{"a", "b", "prod"}, l.all())
	for i, want := range []string{"deployed a", "deployed b", "deployed prod"} {
		assert.Contains(t, r.messages(agent.RoleTool)[6+i], want)
	}
	assert.Equal(t, 4, status.Steps, "a parent that waits calls no model")
	assert.Equal(t, 10, status.Usage.Steps)
}

func TestAlwaysAtTheRootSettlesRequestsAllOverTheTree(t *testing.T) {
	var l ledger
	cfg := harness.Config{Background: []harness.Config{delegating(l.tool("deploy", agent.NeedsApproval))}}
	cfg.Background[0].Name, cfg.Background[0].Instructions = "lead", "You lead."
	r := newRig(t, cfg, team(func(req request) reply {
		if strings.Contains(req.System, "You lead.") {
			return coordinate("helper", "a", "b")(req)
		}
		return coordinate("lead", "x", "y")(req)
	}, deploys))
	r.start("task", agent.Settings{})
	status := r.until(func(s harness.Status) bool { return len(s.Pending) == 4 })
	r.ok(r.Approve(r.ctx, signals.Approval{ID: status.Pending[0].ID, Always: signals.AlwaysTool}))
	r.reaches(agent.Done)
	assert.ElementsMatch(t, []string{"a", "a", "b", "b"}, l.all())
}

func TestRequestAnsweredOnTheChildLeavesTheRoot(t *testing.T) {
	var l ledger
	r := newRig(t, delegating(l.tool("deploy", agent.NeedsApproval)), team(coordinate("helper", "a"), deploys))
	r.start("task", agent.Settings{})
	r.reaches(agent.Waiting)
	r.ok(r.child(1).Approve(r.ctx, signals.Approval{ID: "a1", Always: signals.AlwaysTool}))
	assert.Equal(t, []agent.Rule{"deploy"}, r.until(func(s harness.Status) bool { return s.State == agent.Done }).Rules.Allow)
	assert.Equal(t, []string{"a"}, l.all())
}

func TestChildWorksUnderItsParentsMode(t *testing.T) {
	var l ledger
	r := newRig(t, delegating(l.tool("deploy")), team(coordinate("helper", "a"), deploys))
	r.start("task", agent.Settings{Mode: "plan"})
	r.reaches(agent.Waiting)
	assert.Empty(t, l.all())
	assert.Contains(t, r.child(1).messages(agent.RoleTool)[0], "plan mode")
	assert.ErrorContains(t, r.child(1).SetMode(r.ctx, "execute"), "parent")
}

func TestFailedChildGivesItsErrorAndPartialWork(t *testing.T) {
	var l ledger
	r := newRig(t, delegating(l.tool("deploy")), team(coordinate("helper", "a"), func(req request, input string) reply {
		return steps(calls(say("I got halfway"), to("deploy", input)), harnesstest.Fail(402, `{"error":{"message":"out of credit"}}`))(req)
	}))
	r.start("task", agent.Settings{})
	assert.Equal(t, agent.TaskFailed, r.reaches(agent.Done).Tasks[0].State)
	result := r.messages(agent.RoleTool)[2]
	assert.Contains(t, result, "out of credit")
	assert.Contains(t, result, "I got halfway")
}

func stuck(gate *latch) func(request, string) reply {
	return func(req request, input string) reply {
		_ = gate.pass(req.Context)
		return say("finished " + input)
	}
}

func TestTerminatedChildIsReportedAsFailed(t *testing.T) {
	for _, inherited := range []bool{false, true} {
		t.Run(fmt.Sprint("inherited=", inherited), func(t *testing.T) {
			gate := newLatch()
			r := newRig(t, delegating(), team(coordinate("helper", "a"), stuck(gate)))
			r.start("task", agent.Settings{HistoryLimit: 60})
			r.await(gate.reached)
			if inherited {
				r.renew()
			}
			r.ok(server.Client().TerminateWorkflow(r.ctx, r.child(1).ID(), "", "by hand"))
			task := r.reaches(agent.Done).Tasks[0]
			assert.Equal(t, agent.TaskFailed, task.State)
			assert.Contains(t, task.Reason, "terminated")
		})
	}
}

func TestPauseAndCancelReachTheChildren(t *testing.T) {
	gate := newLatch()
	r := newRig(t, delegating(), team(coordinate("helper", "a", "b"), stuck(gate)))
	r.start("task", agent.Settings{})
	r.await(gate.reached)
	r.await(gate.reached)
	r.ok(r.Pause(r.ctx))
	r.child(1).reaches(agent.Paused)
	r.child(2).reaches(agent.Paused)

	r.ok(r.Resume(r.ctx, agent.Settings{}))
	r.await(gate.reached)
	r.await(gate.reached)
	r.ok(r.Cancel(r.ctx))
	for _, task := range r.reaches(agent.Cancelled).Tasks {
		assert.Equal(t, agent.TaskCancelled, task.State)
		r.child(task.ID).reaches(agent.Cancelled)
	}
}

func TestWaitTimesOutAndNoChildOutlivesItsParent(t *testing.T) {
	r := newRig(t, delegating(), team(steps(startTask("helper", "a"),
		call("background_agents_wait_for_first_completion", `{"task_ids":[1],"timeout_seconds":1}`), say("giving up")), stuck(newLatch())))
	r.start("task", agent.Settings{})
	r.reaches(agent.Done)
	assert.Contains(t, strings.ToLower(r.messages(agent.RoleTool)[1]), "timed out")
	r.child(1).reaches(agent.Cancelled)
}

func TestBackgroundEvaluatorHoldsTheParentWithoutModelCalls(t *testing.T) {
	gate := newLatch()
	r := newRig(t, delegating(), team(steps(startTask("helper", "a"), say("too early"), resultOf(1), say("done")), stuck(gate)))
	r.start("task", agent.Settings{Until: []string{"background"}})
	r.until(func(s harness.Status) bool { return s.Iteration == 2 })
	gate.open()
	assert.Equal(t, 4, r.reaches(agent.Done).Steps)
	assert.Contains(t, r.messages(agent.RoleTool)[1], "finished a")
}

func TestExtraTasksQueue(t *testing.T) {
	gate := newLatch()
	r := newRig(t, delegating(), team(coordinate("helper", strings.Fields("a b c d e f g h i j k")...), stuck(gate)))
	r.start("task", agent.Settings{})
	for range agent.MaxRunningTasks {
		r.await(gate.reached)
	}
	tasks := r.until(func(s harness.Status) bool { return len(s.Tasks) == 11 }).Tasks
	assert.Len(t, slices.DeleteFunc(tasks, func(t agent.Task) bool { return t.State != agent.TaskQueued }), 3)
	gate.open()
	for _, task := range r.reaches(agent.Done).Tasks {
		assert.Equal(t, agent.TaskCompleted, task.State)
	}
}

func TestTaskCanBeContinuedCancelledAndCleared(t *testing.T) {
	order := func(name string, id int) reply {
		return call("background_agents_"+name, fmt.Sprintf(`{"task_id":%d}`, id))
	}
	long := strings.Repeat("much ", 2000) + "a"
	r := newRig(t, delegating(), team(steps(
		calls(startTask("helper", long), startTask("helper", "stuck")), waitFor(1),
		call("background_agents_continue_task", `{"task_id":1,"text":"and more"}`), waitFor(1), resultOf(1),
		order("cancel_task", 2), waitFor(2), order("clear_completed_task", 1), say("done"),
	), func(req request, input string) reply {
		if input == "stuck" {
			<-req.Context.Done()
		}
		return steps(say("first"), say("second"))(req)
	}))
	r.start("task", agent.Settings{})
	tasks := r.reaches(agent.Done).Tasks
	require.Len(t, tasks, 1)
	assert.Equal(t, agent.TaskCancelled, tasks[0].State)
	assert.Contains(t, r.messages(agent.RoleTool)[5], "second")
	assert.Equal(t, []string{long, "and more"}, r.child(1).messages(agent.RoleUser))
}

func TestBudgetCoversTheWholeTree(t *testing.T) {
	work := agent.NewTool("work", "", func(_ context.Context, in target) (string, error) { return in.To, nil })
	r := newRig(t, delegating(work), team(func(req request) reply {
		switch {
		case req.NoTools:
			return say("report")
		case req.Step() == 0:
			return startTask("helper", "a")
		case strings.Contains(req.Last().Text, "completed"):
			return say("all done")
		}
		return waitFor(1)
	}, func(req request, _ string) reply { return busy(20)(req) }))
	r.start("task", agent.Settings{Limits: agent.Limits{MaxSteps: 10}})
	status := r.reaches(agent.Paused)
	assert.Equal(t, "steps", status.Limit)
	assert.LessOrEqual(t, status.Usage.Steps, 12)

	r.ok(r.Resume(r.ctx, agent.Settings{Limits: agent.Limits{MaxSteps: 100}}))
	assert.Equal(t, agent.TaskCompleted, r.reaches(agent.Done).Tasks[0].State)
}

func TestAnInheritedChildThatWaitsIsWatchedWithoutBeats(t *testing.T) {
	var l ledger
	gate := newLatch()
	r := newRig(t, delegating(l.tool("deploy", agent.NeedsApproval)), team(coordinate("helper", "prod"), func(req request, input string) reply {
		if req.Step() > 0 {
			_ = gate.pass(req.Context)
		}
		return deploys(req, input)
	}))
	watched := func(timeout time.Duration) func(harness.Status) bool {
		return func(harness.Status) bool {
			run, err := server.Client().DescribeWorkflowExecution(r.ctx, r.ID(), "")
			r.ok(err)
			return slices.ContainsFunc(run.GetPendingActivities(), func(a *workflowpb.PendingActivityInfo) bool {
				return a.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED && a.GetActivityOptions().GetHeartbeatTimeout().AsDuration() == timeout
			})
		}
	}
	r.start("task", agent.Settings{HistoryLimit: 60})
	pending := r.reaches(agent.Waiting).Pending
	r.renew()
	r.until(watched(15 * time.Minute))
	r.ok(r.Approve(r.ctx, signals.Approval{ID: pending[0].ID}))
	r.await(gate.reached)
	r.until(watched(3 * time.Second))
	gate.open()
	assert.Equal(t, agent.TaskCompleted, r.reaches(agent.Done).Tasks[0].State)
}
