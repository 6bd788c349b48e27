package workflows

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// task returns the task with this id, or nil.
func (s *session) task(id int) *payload.Task {
	if i := slices.IndexFunc(s.Tasks, func(t *payload.Task) bool { return t.ID == id }); i >= 0 {
		return s.Tasks[i]
	}
	return nil
}

// started reports whether a task has a workflow that is open.
func started(t *payload.Task) bool { return t.State.Open() && t.State != agent.TaskQueued }

// orderTask carries out a tool's order. One that does not fit the task's state does nothing.
func (s *session) orderTask(ctx workflow.Context, order payload.TaskOrder) {
	t := s.task(order.Task.ID)
	switch {
	case t == nil && order.Action == agent.TaskStart:
		order.Task.State = agent.TaskQueued
		s.Tasks = append(s.Tasks, &payload.Task{Task: order.Task, Input: order.Input})
	case t == nil:
	case order.Action == agent.TaskCancel:
		s.cancelTask(ctx, t)
	case order.Action == agent.TaskContinue && t.State == agent.TaskPaused:
		signal(ctx, s, t.Session, signals.Message, inputOf(order.Input))
		s.nudge(ctx, t, nudge{Resume: true})
	case t.State.Open():
	case order.Action == agent.TaskContinue:
		t.State, t.Reason = agent.TaskQueued, ""
		*t = payload.Task{Task: t.Task, Input: order.Input}
	case order.Action == agent.TaskClear:
		s.Tasks = slices.DeleteFunc(s.Tasks, func(other *payload.Task) bool { return other == t })
	}
	s.TaskChanges++
}

// startTasks starts queued tasks, as far as there is room.
func (s *session) startTasks(ctx workflow.Context) {
	if s.Stop != nil || s.Ended != "" || s.cancel.Err() != nil {
		return
	}
	room := agent.MaxRunningTasks
	for _, t := range s.Tasks {
		if started(t) {
			room--
		}
	}
	for _, t := range s.Tasks {
		if room > 0 && t.State == agent.TaskQueued {
			room--
			s.startTask(ctx, t)
		}
	}
}

// startTask runs a task as a child workflow. The child is abandoned, or this
// session's continue-as-new would terminate it; stopTasks ends it instead.
func (s *session) startTask(ctx workflow.Context, t *payload.Task) {
	message := inputOf(t.Input)
	in := payload.Input{
		Start: signals.Start{Task: message.Text, TaskID: message.ID, TaskBlob: message.Blob, Settings: agent.Settings{
			Agent: t.Agent, Mode: s.Settings.Mode, Dir: s.Settings.Dir, Disable: s.Settings.Disable,
			MemoryScope: s.Settings.MemoryScope, PassEnv: s.Settings.PassEnv, NoNetwork: s.Settings.NoNetwork,
			Profile: s.Settings.Profile, HistoryLimit: s.Settings.HistoryLimit,
		}},
		Parent: &payload.Parent{ID: s.ID, Key: s.Key, Worked: s.Worked, Answered: s.Answered},
	}
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:            t.Session,
		WorkflowTaskTimeout:   TaskTimeout,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		ParentClosePolicy:     enums.PARENT_CLOSE_POLICY_ABANDON,
		StaticSummary:         literal(t.Agent + ": " + t.Description),
	}), signals.Workflow, in)
	t.State = agent.TaskRunning
	s.TaskChanges++
	s.sending++
	workflow.Go(ctx, func(ctx workflow.Context) {
		err := child.GetChildWorkflowExecution().Get(ctx, nil)
		s.sending--
		t.Input = nil
		if temporal.IsWorkflowExecutionAlreadyStartedError(err) { // a person is talking to it
			signal(ctx, s, t.Session, signals.Message, message)
			s.watchTask(ctx, t)
			return
		}
		var status signals.Status
		err = child.Get(ctx, &status)
		s.onTaskEnd(t, status, err)
	})
}

func inputOf(m *payload.Message) signals.Text {
	return signals.Text{Text: m.Text, ID: m.ID, Blob: m.Blob}
}

// watchTasks follows the children of earlier runs, which report their end to
// a run that is gone.
func (s *session) watchTasks(ctx workflow.Context) {
	for _, t := range s.Tasks {
		if started(t) {
			workflow.Go(ctx, func(ctx workflow.Context) { s.watchTask(ctx, t) })
		}
	}
}

// watchTask waits in an activity for a task's end. Each heartbeat is a write, so
// while the task needs a person the activity is swapped for one that seldom beats.
func (s *session) watchTask(ctx workflow.Context, t *payload.Task) {
	silence := func() time.Duration {
		if !t.Cancelled && (t.State == agent.TaskPaused || s.findRequest(func(r *payload.Request) bool { return r.Task == t.ID }) != nil) {
			return restingTimeout
		}
		return heartbeatTimeout
	}
	for {
		inner, stop := workflow.WithCancel(ctx)
		chosen := silence()
		watch := schedule(inner, chosen, payload.WatchActivity, fmt.Sprintf("watch task %d", t.ID), t.Session)
		s.await(ctx, func() bool { return watch.IsReady() || silence() != chosen })
		if watch.IsReady() {
			var status signals.Status
			err := watch.Get(ctx, &status)
			s.onTaskEnd(t, status, err)
			return
		}
		stop()
	}
}

func (s *session) onTaskEnd(t *payload.Task, status signals.Status, err error) {
	_, terminated := errors.AsType[*temporal.TerminatedError](err)
	switch {
	case terminated:
		t.State, t.Reason = agent.TaskFailed, "its workflow was terminated"
	case status.Failed:
		t.State, t.Reason = agent.TaskFailed, text.Line(status.Reason, 300)
	case temporal.IsCanceledError(err), status.State == agent.Cancelled:
		t.State, t.Reason = agent.TaskCancelled, ""
	case err != nil:
		t.State, t.Reason = agent.TaskFailed, cause(err)
	default:
		t.State, t.Reason = agent.TaskCompleted, ""
	}
	s.Pending = slices.DeleteFunc(s.Pending, func(r *payload.Request) bool { return r.Task == t.ID })
	s.TaskChanges++
	s.changes++
}

func (s *session) cancelTask(ctx workflow.Context, t *payload.Task) {
	switch {
	case t.State == agent.TaskQueued:
		t.State, t.Input = agent.TaskCancelled, nil
		s.TaskChanges++
	case started(t) && !t.Cancelled:
		t.Cancelled = true
		s.Pending = slices.DeleteFunc(s.Pending, func(r *payload.Request) bool { return r.Task == t.ID })
		s.send(ctx, func(ctx workflow.Context) workflow.Future {
			s.await(ctx, func() bool { return t.Input == nil })
			return workflow.RequestCancelExternalWorkflow(ctx, t.Session, "")
		})
	}
}

// stopTasks cancels the open tasks and waits for their end, so that nothing
// outlives a session. It reports whether there were none.
func (s *session) stopTasks(ctx workflow.Context) bool {
	open := func(t *payload.Task) bool { return t.State.Open() }
	if !slices.ContainsFunc(s.Tasks, open) {
		return true
	}
	for _, t := range s.Tasks {
		s.cancelTask(ctx, t)
	}
	s.await(ctx, func() bool { return !slices.ContainsFunc(s.Tasks, open) })
	return false
}

// waits returns what is waiting for tasks.
func (s *session) waits() (waits []*payload.Wait) {
	if s.Held != nil {
		waits = append(waits, s.Held)
	}
	for _, call := range s.Calls {
		if call.Wait != nil {
			waits = append(waits, call.Wait)
		}
	}
	return waits
}

// waitIsOver reports whether a wait has timed out, or one of its tasks has
// stopped. A message ends it too, so that a person can always steer.
func (s *session) waitIsOver(ctx workflow.Context, wait *payload.Wait) bool {
	if s.Stop != nil {
		return false
	}
	return len(wait.Tasks) == 0 && wait.Timeout == 0 ||
		!wait.Deadline.IsZero() && !workflow.Now(ctx).Before(wait.Deadline) ||
		slices.ContainsFunc(s.Inbox, func(m payload.Message) bool { return m.Kind == agent.KindRequest }) ||
		slices.ContainsFunc(wait.Tasks, func(id int) bool {
			t := s.task(id)
			return t == nil || !t.State.Open() || t.State == agent.TaskPaused
		})
}
