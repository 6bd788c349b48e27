package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// A short history replays quickly after a crash. The floor leaves a run room
// to get something done.
const (
	defaultHistoryLimit = 2000
	minHistoryLimit     = 40
)

// open takes over the state of the run before, or else loads it from the store.
func (s *session) open(ctx workflow.Context, in payload.Input) error {
	if in.State != nil {
		s.State = *in.State
	} else if err := s.load(ctx, in); err != nil {
		return err
	}
	s.opened, s.blocked = true, s.Shown.Phase == agent.Waiting
	s.lastWork = workflow.Now(ctx).UnixMilli()
	s.watchTasks(ctx)
	workflow.Go(ctx, s.publish)
	workflow.Go(ctx, func(ctx workflow.Context) {
		s.cancel.Done().Receive(ctx, nil)
		s.interrupt()
	})
	// What came with the start must be heard before the loop finds nothing to do.
	s.await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) })
	s.drain()
	s.describe(ctx)
	return nil
}

func (s *session) load(ctx workflow.Context, in payload.Input) (err error) {
	s.ID = workflow.GetInfo(ctx).WorkflowExecution.ID
	load := payload.Load{ID: s.ID, Title: text.Line(in.Task, 200), Settings: in.Settings}
	if in.Parent != nil {
		load.Parent = in.Parent.Key
	}
	if s.State, err = quickly[payload.State](ctx, payload.LoadActivity, "", load); err != nil {
		return err
	}
	if p := in.Parent; p != nil {
		s.Parent, s.Worked, s.Nudged = p.ID, p.Worked, 0
		s.Answered = cmp.Or(s.Answered, p.Answered)
	}
	s.Settings = s.Settings.With(in.Settings)
	s.Shown = payload.Shown{}
	s.reassemble()
	s.regate(ctx)
	if load.Title != "" {
		if _, err := s.onMessage(ctx, signals.Text{Text: in.Task, ID: in.TaskID, Blob: in.TaskBlob}); err != nil {
			return temporal.NewNonRetryableApplicationError(err.Error(), "", nil)
		}
	}
	s.configure(ctx, true)
	return nil
}

// reassemble has the worker build the agent afresh, with its keys and files as they now are.
func (s *session) reassemble() {
	s.Edition++
	s.Revision++
}

func (s *session) settingsStored() bool { return s.Stored >= s.Revision }

// configure puts the settings where the gates of the whole tree read them.
// A local activity could store a rule whose update is then never committed, so
// only settings that came with the workflow's input may take that short cut.
func (s *session) configure(ctx workflow.Context, fromInput bool) {
	in := payload.Configure{At: s.At, Revision: s.Revision, Settings: s.Settings, First: !s.Defaulted}
	out, err := execute[payload.Configured](ctx, fromInput, payload.ConfigureActivity, "", in)
	if err != nil {
		out.Problem = cause(err)
	}
	if out.Defaults != nil {
		s.Settings, s.Defaulted = out.Defaults.With(s.Settings), true
	}
	if len(out.Modes) > 0 {
		s.Outline = out.Outline
	}
	s.Stored, s.unfit = in.Revision, out.Problem != ""
	if out.Problem != "" && in.Edition == s.Edition {
		s.fail(ctx, out.Problem)
	}
	s.changes++
}

func (s *session) dueForNewRun(ctx workflow.Context) bool {
	if s.calling > 0 || s.Ended != "" {
		return false
	}
	info := workflow.GetInfo(ctx)
	limit := max(cmp.Or(s.Settings.HistoryLimit, defaultHistoryLimit), minHistoryLimit)
	return s.renew || info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > limit
}

// settle waits until nothing is in flight and all is saved, and reports
// whether the run may end: it may not if anything happened meanwhile.
func (s *session) settle(ctx workflow.Context) bool {
	before := s.changes
	s.await(ctx, func() bool {
		return s.sending == 0 && !s.saving && s.settingsStored() && s.Shown == s.shown() && workflow.AllHandlersFinished(ctx)
	})
	return !s.drain() && s.changes == before
}

func (s *session) result() (signals.Status, error) {
	s.closed = true
	status := s.status()
	if s.cancel.Err() != nil && s.Ended == agent.Cancelled {
		return status, temporal.NewCanceledError(status)
	}
	return status, nil
}

// idle sleeps until something happens or a deadline passes. Time spent waiting
// for background agents is time at work.
func (s *session) idle(ctx workflow.Context) {
	seen, since := s.changes, workflow.Now(ctx)
	s.blocked = true
	working := s.phase() == agent.Running && len(s.waits()) > 0
	timer, stop := workflow.WithCancel(ctx)
	defer stop()
	if deadline := s.nextDeadline(ctx); !deadline.IsZero() {
		workflow.Go(timer, func(timer workflow.Context) {
			if workflow.Sleep(timer, deadline.Sub(since)) == nil {
				s.changes++
			}
		})
	}
	s.await(ctx, func() bool { return s.changes != seen })
	if working {
		s.work(ctx, payload.MillisOf(workflow.Now(ctx).Sub(since)))
	}
}

// nextDeadline returns when the loop must wake at the latest. The clock of a
// wait stops while a person is needed, so that such a session costs nothing.
func (s *session) nextDeadline(ctx workflow.Context) (next time.Time) {
	var deadlines []time.Time
	if s.backingOff(ctx) {
		deadlines = append(deadlines, s.Retry.At)
	}
	for _, wait := range s.waits() {
		switch {
		case wait.Timeout == 0 || len(s.Pending) > 0 || s.Stop != nil:
			wait.Deadline = time.Time{}
			continue
		case wait.Deadline.IsZero():
			wait.Deadline = workflow.Now(ctx).Add(wait.Timeout)
		}
		if wait.Deadline.After(workflow.Now(ctx)) {
			deadlines = append(deadlines, wait.Deadline)
		}
	}
	if len(deadlines) > 0 {
		next = slices.MinFunc(deadlines, time.Time.Compare)
	}
	return next
}

// work counts time at work as activities measured it, so a crash is not
// billed, but never faster than the clock, so calls side by side count once.
func (s *session) work(ctx workflow.Context, took payload.Millis) {
	now := workflow.Now(ctx).UnixMilli()
	s.Worked += max(0, min(took, payload.Millis(now-s.lastWork)))
	s.lastWork = now
}

// await blocks on a context that is never cancelled, so it cannot fail.
func (s *session) await(ctx workflow.Context, condition func() bool) {
	_ = workflow.Await(ctx, condition)
}

// interrupt wakes the loop, even from a model call.
func (s *session) interrupt() {
	s.changes++
	if s.abort != nil {
		s.abort()
	}
}

func (s *session) hasLongMessage() bool { return slices.ContainsFunc(s.Inbox, isLong) }

func isLong(m payload.Message) bool { return len(m.Text) > signals.MaxInline }

// stashMessage moves a long message, as a signal may bring, into the store, so
// that it is not copied into further events.
func (s *session) stashMessage(ctx workflow.Context) {
	i := slices.IndexFunc(s.Inbox, isLong)
	m := s.Inbox[i]
	if m.Blob == "" {
		m.Blob = fmt.Sprintf("%s-%s", workflow.GetInfo(ctx).WorkflowExecution.RunID, m.ID)
		if _, err := quickly[struct{}](ctx, payload.StashActivity, "", payload.Stash{Session: s.ID, Name: m.Blob, Text: m.Text}); err != nil {
			s.fail(ctx, cause(err))
		}
	}
	m.Text = ""
	s.Inbox[i] = m
}
