package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/signals"
)

// phase is derived from the state, so the two cannot disagree.
func (s *session) phase() agent.Phase {
	switch {
	case s.Ended != "" && s.Cut == nil && s.abort == nil:
		return s.Ended
	case s.cancel.Err() != nil, s.givingUp, s.calling > 0, s.abort != nil, !s.settingsStored():
		return agent.Running
	case s.Stop != nil:
		return agent.Paused
	case len(s.Pending) > 0 && s.blocked && s.caughtUp():
		return agent.Waiting
	case s.planning() && !s.MidTurn && len(s.Inbox) == 0 && s.Cut == nil:
		return agent.Waiting
	}
	return agent.Running
}

func (s *session) reason(phase agent.Phase) string {
	switch {
	case s.Stop != nil && phase != agent.Running:
		return s.Stop.Reason
	case phase == agent.Running && s.Stop != nil && s.calling > 0:
		return "pausing once its running tools have finished"
	case phase == agent.Running:
		return s.Retry.Reason
	case phase != agent.Waiting:
		return ""
	case len(s.Pending) == 0:
		return "its plan needs approval"
	case isQuestion(s.Pending[0].Request):
		return "it has a question"
	case len(s.Pending) == 1:
		return s.Pending[0].Tool + " needs approval"
	}
	return fmt.Sprintf("%d calls need approval", len(s.Pending))
}

// status answers queries. A session has ended only once its run is closing,
// since until then a message can still set it going.
func (s *session) status() signals.Status {
	phase := s.phase()
	if phase.Ended() && !s.closed {
		phase = agent.Running
	}
	return s.Status(phase, s.reason(phase))
}

func (s *session) shown() payload.Shown {
	phase := s.phase()
	shown := payload.Shown{
		Phase: phase, Reason: s.reason(phase), Requests: s.Requests, Open: len(s.Pending),
		Tasks: s.TaskChanges, Queued: s.Messages, Stored: s.Stored, Nudged: s.Shown.Nudged,
	}
	if s.caughtUp() {
		shown.Nudged = s.Nudged
	}
	return shown
}

// publish runs beside the loop. It keeps the store, the Temporal UI and the
// parent up to date, also while a model call or a tool is running.
func (s *session) publish(ctx workflow.Context) {
	for {
		s.await(ctx, func() bool { return !s.settingsStored() || s.Shown != s.shown() })
		s.saving = true
		if s.settingsStored() {
			s.save(ctx)
		} else {
			s.configure(ctx, false)
		}
		s.saving = false
	}
}

func (s *session) save(ctx workflow.Context) {
	before, now := s.Shown, s.shown()
	s.Shown = now
	s.Version++
	s.describe(ctx)
	s.index(ctx, now.Phase)
	stopped := now.Phase != before.Phase && before.Phase != "" && now.Phase != agent.Running
	asks := now.Requests > before.Requests && now.Open > 0
	alert := s.Parent == "" && (stopped && now.Open == 0 || asks)
	// A local activity would show a request's id before it is committed, and after
	// a crash the id could be another call's.
	// A session whose store is gone cannot go on, and its next step says so.
	usage, err := execute[agent.Usage](ctx, !asks, payload.SaveActivity, string(now.Phase), payload.Save{State: s.snapshot(), Alert: alert})
	if err == nil && usage.Steps >= s.Usage.Steps {
		s.Usage = usage
	}
	s.report(ctx, before, s.Shown)
}

// snapshot copies the state. A local activity is handed its input as it is,
// and reads it while the workflow goes on.
func (s *session) snapshot() payload.State {
	state := s.State
	state.Calls, state.Held = nil, nil // a checkpoint never resumes a batch
	state.Inbox, state.Turn.Prints = slices.Clone(s.Inbox), slices.Clone(s.Turn.Prints)
	state.Pending, state.Tasks = cloneEach(s.Pending), cloneEach(s.Tasks)
	return state
}

func cloneEach[T any](list []*T) []*T {
	clones := make([]*T, len(list))
	for i, item := range list {
		clones[i] = new(*item)
	}
	return clones
}

// index lets the Temporal UI list the sessions that need a person. Most never
// do, and are spared the write.
func (s *session) index(ctx workflow.Context, phase agent.Phase) {
	key := temporal.NewSearchAttributeKeyKeyword(signals.StateAttribute)
	if phase != agent.Paused && len(s.Pending) > 0 {
		phase = agent.Waiting
	}
	current, set := workflow.GetTypedSearchAttributes(ctx).GetKeyword(key)
	if s.Outline.Indexed && current != string(phase) && (set || phase == agent.Waiting || phase == agent.Paused) {
		_ = workflow.UpsertTypedSearchAttributes(ctx, key.ValueSet(string(phase))) // fails only for a reserved key
	}
}
