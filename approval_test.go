package harness_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/signals"
)

func guarded(l *ledger, opts ...agent.ToolOption) harness.Config {
	return harness.Config{Tools: []agent.Tool{l.tool("deploy", append([]agent.ToolOption{agent.NeedsApproval}, opts...)...)}}
}

func TestAllRequestsShowAtOnceAndRunInOrder(t *testing.T) {
	var l ledger
	r := newRig(t, guarded(&l), steps(calls(to("deploy", "a"), to("deploy", "b"), to("deploy", "c")), say("done")))
	r.start("task", agent.Settings{})
	pending := r.reaches(agent.Waiting).Pending
	require.Len(t, pending, 3)
	id := map[string]string{}
	for _, request := range pending {
		id[request.Summary] = request.ID
		assert.JSONEq(t, fmt.Sprintf(`{"to":%q}`, request.Summary), string(request.Arguments))
	}

	signal(r, "approve", id["c"])
	signal(r, "deny", signals.Denial{ID: id["b"], Reason: "not on a Friday"})
	r.until(func(s harness.Status) bool { return s.State == agent.Waiting && len(s.Pending) == 1 })
	assert.Empty(t, l.all(), "c must wait for a")
	r.ok(r.Approve(r.ctx, signals.Approval{ID: id["a"], By: "ops"}))

	status := r.reaches(agent.Done)
	assert.Equal(t, []string{"a", "c"}, l.all())
	assert.Contains(t, r.messages(agent.RoleTool)[1], "not on a Friday")
	assert.Equal(t, "ops", status.Decisions[2].By)
	for entry, err := range r.Transcript(r.ctx, 2) {
		r.ok(err)
		assert.Equal(t, "ops", entry.Messages[0].Decision.By)
		assert.WithinDuration(t, time.Now(), entry.Messages[0].Decision.At, patience)
	}
}

func TestAlwaysCoversTheToolOrItsExactArguments(t *testing.T) {
	var l ledger
	r := newRig(t, guarded(&l), steps(to("deploy", "a"), to("deploy", "a"), calls(to("deploy", "b"), to("deploy", "c")), to("deploy", "d"), say("done")))
	r.start("task", agent.Settings{})
	r.ok(r.Approve(r.ctx, signals.Approval{ID: r.reaches(agent.Waiting).Pending[0].ID, Always: signals.AlwaysArgs}))
	pending := r.reaches(agent.Waiting).Pending
	require.Len(t, pending, 2)
	assert.Equal(t, []string{"a", "a"}, l.all())

	signal(r, "approve", json.RawMessage(`{"id":"`+pending[0].ID+`","always":"tool"}`))
	r.reaches(agent.Done)
	assert.Equal(t, []string{"a", "a", "b", "c", "d"}, l.all())
}

func TestAskBeatsAllowAndDenyBeatsApproval(t *testing.T) {
	var l ledger
	cfg := guarded(&l)
	cfg.Tools = append(cfg.Tools, l.tool("launch", agent.AlwaysAsk))
	cfg.Rules.Deny = []agent.Rule{"deploy(locked)"}
	r := newRig(t, cfg, steps(calls(to("deploy", "locked"), to("deploy", "dev"), to("deploy", "prod"), to("launch", "rocket")), say("done")))
	r.start("task", agent.Settings{Rules: agent.Rules{Allow: []agent.Rule{"*"}, Ask: []agent.Rule{"deploy(prod)"}}})
	pending := r.reaches(agent.Waiting).Pending
	require.Len(t, pending, 2)
	assert.Error(t, r.ChangeRules(r.ctx, signals.RuleChange{Remove: []agent.Rule{"deploy(locked)"}}))

	r.ok(r.Approve(r.ctx, signals.Approval{ID: pending[1].ID}))
	r.ok(r.ChangeRules(r.ctx, signals.RuleChange{Rules: agent.Rules{Deny: []agent.Rule{"launch"}}}))
	assert.Equal(t, pending[0].ID, r.reaches(agent.Waiting).Pending[0].ID, "a request keeps its id through the gate")
	r.ok(r.ChangeRules(r.ctx, signals.RuleChange{Remove: []agent.Rule{"deploy(prod)"}}))
	r.reaches(agent.Done)
	assert.Equal(t, []string{"dev", "prod"}, l.all())
}

func TestBadSignalsChangeNothingAndAreReported(t *testing.T) {
	var l ledger
	gate := newLatch()
	r := newRig(t, guarded(&l), func(req request) reply {
		_ = gate.pass(req.Context)
		return steps(to("deploy", "a"), to("deploy", "b"), say("done"))(req)
	})
	r.start("task", agent.Settings{})
	r.await(gate.reached)
	signal(r, "approve", "a1") // early
	r.until(func(s harness.Status) bool { return len(s.Ignored) == 1 })
	gate.open()
	r.reaches(agent.Waiting)
	for _, bad := range [][2]string{
		{"approve", `7`}, {"approve", `"a9"`}, {"approve", `{"id":"a1","always":"yes"}`}, {"approve", `{"id":"a1","allways":"tool"}`},
		{"rules", `{"allow":["deploy("]}`}, {"message", `" "`}, {"aprove", `"a1"`},
	} {
		signal(r, bad[0], json.RawMessage(bad[1]))
	}
	signal(r, "__temporal_reserved", "")
	status := r.until(func(s harness.Status) bool { return len(s.Ignored) == 8 })
	assert.Len(t, status.Pending, 1)
	assert.Empty(t, l.all())

	signal(r, "approve", "a1")
	r.until(func(s harness.Status) bool { return len(s.Pending) == 1 && s.Pending[0].ID == "a2" })
	assert.ErrorContains(t, r.Approve(r.ctx, signals.Approval{ID: "a1"}), "answered already")
	assert.Equal(t, []string{"a"}, l.all())
}

func TestRequestMessageAndRuleCrossContinueAsNew(t *testing.T) {
	var l ledger
	r := newRig(t, guarded(&l), steps(to("deploy", "a"), to("deploy", "b"), say("done")))
	r.start("task", agent.Settings{HistoryLimit: 40})
	pending := r.reaches(agent.Waiting).Pending
	r.ok(r.Send(r.ctx, "queued"))
	signal(r, "message", strings.Repeat("long ", 100_000))
	r.ok(r.ChangeRules(r.ctx, signals.RuleChange{Rules: agent.Rules{Allow: []agent.Rule{"deploy(b)"}}}))
	r.renew()
	r.restart()

	assert.Equal(t, pending, r.reaches(agent.Waiting).Pending)
	assert.Less(t, len(r.history()[0].String()), 10_000, "the long message has moved to the store")
	r.ok(r.Approve(r.ctx, signals.Approval{ID: pending[0].ID}))
	r.reaches(agent.Done)
	assert.Equal(t, []string{"a", "b"}, l.all())
	assert.Equal(t, []string{"task", "queued", strings.Repeat("long ", 100_000)}, r.messages(agent.RoleUser))
}

func TestManyLargeRequestsStayWithinTemporalsLimits(t *testing.T) {
	var l ledger
	var batch []reply
	for i := range 100 {
		batch = append(batch, to("deploy", fmt.Sprint(i, strings.Repeat(" x", 7000+i*100))))
	}
	r := newRig(t, guarded(&l), steps(calls(batch...), say("done")), harnesstest.WithWindow(2_000_000))
	r.start("task", agent.Settings{})
	pending := r.reaches(agent.Waiting).Pending
	require.Len(t, pending, 100)
	assert.False(t, pending[0].Cut)
	assert.True(t, pending[99].Cut)
	whole, err := r.Preview(r.ctx, pending[99])
	r.ok(err)
	assert.Greater(t, len(whole), 14_000)
	r.ok(r.Approve(r.ctx, signals.Approval{ID: "a1", Always: signals.AlwaysTool}))
	r.reaches(agent.Done)
	assert.Len(t, l.all(), 100)
}

func TestWaitingSessionIsListedAndCostsNothing(t *testing.T) {
	var l ledger
	r := newRig(t, guarded(&l), steps(to("deploy", "a"), say("done")))
	r.start("task", agent.Settings{})
	r.reaches(agent.Waiting)
	require.Eventually(t, func() bool {
		list, err := server.Client().ListWorkflow(r.ctx, &workflowservice.ListWorkflowExecutionsRequest{
			Query: fmt.Sprintf("HarnessState = 'waiting' AND WorkflowId = '%s'", r.ID())})
		return err == nil && len(list.Executions) == 1
	}, patience, 20*time.Millisecond)

	run, err := server.Client().DescribeWorkflowExecution(r.ctx, r.ID(), "")
	r.ok(err)
	assert.Empty(t, run.PendingActivities)
	for _, event := range r.history() {
		assert.Nil(t, event.GetTimerStartedEventAttributes())
	}
}

func TestApproverAnswersForRun(t *testing.T) {
	var l, asked ledger
	r := newRig(t, guarded(&l), steps(to("deploy", "no"), calls(to("deploy", "a"), to("deploy", "b")), to("deploy", "c"), say("done")))
	r.restart(harness.WithApprover(func(_ context.Context, req harness.Request) (harness.Decision, error) {
		asked.add(req.Summary)
		return harness.Decision{Approve: req.Summary != "no", Always: signals.AlwaysTool}, nil
	}))
	_, err := r.Run(r.ctx, "task")
	r.ok(err)
	assert.Equal(t, []string{"no", "a"}, asked.all())
	assert.Equal(t, []string{"a", "b", "c"}, l.all())
}

// Until its workflow task is committed, a crash can give a request's id to
// another call. Whoever had read it from the store would approve that one.
func TestTheStoreShowsOnlyCommittedRequests(t *testing.T) {
	var l ledger
	r := newRig(t, guarded(&l, agent.Short), steps(to("deploy", "a"), say("done")))
	shown := make(chan agent.Phase, 2)
	loseOnce(r, func(*workflowservice.RespondWorkflowTaskCompletedRequest) bool {
		record, _ := db.Find(r.ctx, r.ID()) // at first there is none
		if record.Steps > 0 && len(shown) == 0 {
			shown <- record.Phase
		}
		return record.Steps > 0
	})
	r.start("task", agent.Settings{})
	r.reaches(agent.Waiting)
	assert.Equal(t, agent.Running, <-shown)
}
