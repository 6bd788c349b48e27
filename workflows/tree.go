package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// A parent nudges a child, and a child reports to its parent. Both are sent to
// a session's id, so they reach whichever run is current. Each level mirrors
// the requests of the one below, so the root shows them all.
const (
	nudgeSignal  = "__nudge"
	reportSignal = "__report"
)

type nudge struct {
	// Number lets the parent tell a report that has heard this nudge from one that crossed it.
	Number   int             `json:"number"`
	Pause    bool            `json:"pause,omitempty"`
	Resume   bool            `json:"resume,omitempty"`
	Regate   bool            `json:"regate,omitempty"`
	Mode     string          `json:"mode,omitempty"`
	Request  string          `json:"request,omitempty"`
	Decision *agent.Decision `json:"decision,omitempty"`
}

type report struct {
	Session string            `json:"session"`
	Heard   int               `json:"heard,omitempty"`
	Paused  bool              `json:"paused,omitempty"`
	Reason  string            `json:"reason,omitempty"`
	Pending []signals.Request `json:"pending,omitempty"`
}

func (s *session) nudgeAll(ctx workflow.Context, n nudge) {
	for _, t := range s.Tasks {
		if started(t) {
			s.nudge(ctx, t, n)
		}
	}
}

// nudge sends once the child has started, the store has the settings that it
// will read, and the nudge before has arrived.
func (s *session) nudge(ctx workflow.Context, t *payload.Task, n nudge) {
	t.Nudges++
	n.Number = t.Nudges
	if n.Resume && t.State == agent.TaskPaused {
		t.State, t.Reason = agent.TaskRunning, ""
		s.TaskChanges++
	}
	s.sending++
	workflow.Go(ctx, func(ctx workflow.Context) {
		s.await(ctx, func() bool { return !started(t) || t.Input == nil && s.settingsStored() && t.Sent == n.Number-1 })
		if started(t) {
			_ = workflow.SignalExternalWorkflow(ctx, t.Session, "", nudgeSignal, n).Get(ctx, nil) // fails only if it has ended
			t.Sent = n.Number
		}
		s.sending--
	})
}

func (s *session) onNudge(ctx workflow.Context, n nudge) (string, error) {
	s.Nudged = n.Number
	switch {
	case s.Ended != "":
	case n.Pause && s.Stop == nil:
		s.pause(ctx, payload.Stop{Reason: "paused with its parent"})
	case n.Resume:
		s.proceed(ctx)
	case n.Regate:
		s.Settings.Mode = n.Mode
		s.regate(ctx)
	case n.Decision != nil:
		if r, err := s.request(n.Request); err == nil {
			s.decide(ctx, r, *n.Decision)
		}
	}
	return "", nil
}

// caughtUp reports whether the open requests are what the latest rules and
// decisions leave, here and below.
func (s *session) caughtUp() bool {
	return !slices.ContainsFunc(s.Tasks, func(t *payload.Task) bool { return started(t) && t.Heard < t.Nudges }) &&
		(s.Stop != nil || !slices.ContainsFunc(s.Pending, func(r *payload.Request) bool {
			return r.Task == 0 && !isQuestion(r.Request) && s.Calls[r.Position].Gated != s.Epoch
		}))
}

// report tells the parent what it does not learn from this workflow's result.
func (s *session) report(ctx workflow.Context, before, now payload.Shown) {
	same := now.Reason == before.Reason && now.Nudged == before.Nudged && now.Open == before.Open && (now.Open == 0 || now.Requests == before.Requests)
	if s.Parent == "" || now.Phase.Ended() || same {
		return
	}
	r := report{Session: s.ID, Heard: now.Nudged, Paused: now.Phase == agent.Paused, Reason: now.Reason, Pending: s.status().Pending}
	_ = workflow.SignalExternalWorkflow(ctx, s.Parent, "", reportSignal, r).Get(ctx, nil) // fails only if it has ended
}

func (s *session) onReport(ctx workflow.Context, r report) (string, error) {
	i := slices.IndexFunc(s.Tasks, func(t *payload.Task) bool { return t.Session == r.Session && started(t) })
	if i < 0 || r.Heard < s.Tasks[i].Nudges || s.Tasks[i].Cancelled {
		return "", nil // out of date, and another will follow
	}
	t := s.Tasks[i]
	t.Heard, t.State, t.Reason = r.Heard, agent.TaskRunning, text.Line(r.Reason, 300)
	if r.Paused {
		t.State = agent.TaskPaused
	}
	s.TaskChanges++
	s.Pending = slices.DeleteFunc(s.Pending, func(mine *payload.Request) bool {
		return mine.Task == t.ID && !slices.ContainsFunc(r.Pending, func(theirs signals.Request) bool { return theirs.ID == mine.Theirs })
	})
	for _, theirs := range r.Pending {
		if s.findRequest(func(mine *payload.Request) bool { return mine.Task == t.ID && mine.Theirs == theirs.ID }) == nil {
			s.openRequest(ctx, &payload.Request{Request: theirs, Task: t.ID, Theirs: theirs.ID})
		}
	}
	return "", nil
}

// signal sends to another session, which may have ended.
func signal[T any](ctx workflow.Context, s *session, id, name string, value T) {
	s.send(ctx, func(ctx workflow.Context) workflow.Future {
		return workflow.SignalExternalWorkflow(ctx, id, "", name, value)
	})
}

// send keeps this run open until a message to another workflow has arrived.
func (s *session) send(ctx workflow.Context, start func(workflow.Context) workflow.Future) {
	s.sending++
	workflow.Go(ctx, func(ctx workflow.Context) {
		_ = start(ctx).Get(ctx, nil) // fails only if the other has ended
		s.sending--
	})
}
