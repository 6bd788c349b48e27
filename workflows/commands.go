package workflows

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/signals"
)

const (
	maxInbox     = 200
	maxMessageID = 100
	keptSeen     = 200
)

// onMessage steers a running session, answers its question, or sets a stopped one going.
func (s *session) onMessage(ctx workflow.Context, t signals.Text) (string, error) {
	switch {
	case slices.Contains(s.Seen, t.ID):
		return "delivered before", nil
	case strings.TrimSpace(t.Text) == "" && t.Blob == "":
		return "", errors.New("the message is empty")
	case len(t.ID) > maxMessageID:
		return "", fmt.Errorf("a message's id is at most %d bytes", maxMessageID)
	case len(s.Inbox) >= maxInbox:
		return "", fmt.Errorf("%d messages are queued already: wait until the model has read them", maxInbox)
	}
	fresh := s.unfinished() || s.Ended != "" || s.planning() && !s.MidTurn
	if t.Settings != nil {
		if _, err := s.onResume(ctx, *t.Settings); err != nil {
			return "", err
		}
	}
	m := payload.Message{Text: t.Text, Blob: t.Blob}
	if t.ID != "" {
		m.ID = "u" + t.ID // apart from the ids that enqueue makes
		s.Seen = keepLast(append(s.Seen, t.ID), keptSeen)
	}
	if fresh {
		s.Turn, s.Answer = payload.Turn{}, payload.Answer{} // a new request, with its own allowance
	}
	s.Turn.Prints, s.Turn.Stale, s.Held = nil, 0, nil
	s.proceed(ctx)
	if s.answer(m) {
		return "answered", nil
	}
	s.enqueue(m)
	return "sent", nil
}

// unfinished reports whether the session is paused because its evaluators gave up.
func (s *session) unfinished() bool {
	return s.Stop != nil && (s.Stop.Limit == payload.LimitIterations || s.Stop.Limit == payload.LimitIdle)
}

func (s *session) onMode(ctx workflow.Context, name string) (string, error) {
	if s.Parent != "" {
		return "", fmt.Errorf("a background agent follows its parent's mode: change it on %s", s.Parent)
	}
	i := slices.IndexFunc(s.Outline.Modes, func(m agent.Mode) bool { return strings.EqualFold(m.Name, strings.TrimSpace(name)) })
	if i < 0 {
		return "", fmt.Errorf("there is no mode %.40q: the modes are %s", name, strings.Join(s.status().Modes, ", "))
	}
	mode := s.Outline.Modes[i]
	if s.planning() && !mode.ReadOnly && !s.MidTurn && s.Steps > 0 {
		s.Turn, s.Answer = payload.Turn{}, payload.Answer{}
		s.note("The user has switched to " + mode.Name + " mode. Carry out the plan now.")
		s.proceed(ctx)
	}
	s.switchMode(ctx, mode.Name)
	return "mode is " + mode.Name, nil
}

func (s *session) switchMode(ctx workflow.Context, name string) {
	if name != s.Settings.Mode {
		s.Settings.Mode = name
		s.regate(ctx)
	}
}

// planning reports whether a turn that ends now waits for a person. A
// background agent's does not: its answer goes to its parent.
func (s *session) planning() bool {
	return s.Parent == "" && slices.ContainsFunc(s.Outline.Modes, func(m agent.Mode) bool { return m.ReadOnly && m.Name == s.Settings.Mode })
}

func (s *session) onRules(ctx workflow.Context, change signals.RuleChange) (string, error) {
	rules := s.Settings.Without(change.Remove).With(change.Rules)
	if err := rules.Validate(); err != nil { //workflowcheck:ignore matching a regular expression is deterministic
		return "", err
	}
	if s.Parent != "" {
		signal(ctx, s, s.Parent, signals.Rules, change) // the root keeps the tree's rules
		return "passed on to " + s.Parent, nil
	}
	present := slices.Concat(s.Settings.Allow, s.Settings.Ask, s.Settings.Deny)
	for _, rule := range change.Remove {
		if !slices.Contains(present, rule) {
			return "", fmt.Errorf("there is no rule %.100q to remove", rule)
		}
	}
	s.Settings.Rules = rules
	s.regate(ctx)
	return "rules changed", nil
}

// regate sends every open request in the tree through the gate again.
func (s *session) regate(ctx workflow.Context) {
	s.Revision++
	s.Epoch++
	s.nudgeAll(ctx, nudge{Regate: true, Mode: s.Settings.Mode})
}

func (s *session) onCompact(workflow.Context, struct{}) (string, error) {
	if s.Head == 0 {
		return "", errors.New("there is nothing to compact yet")
	}
	s.Cut = &payload.Cut{Force: true}
	return "compacting", nil
}

func (s *session) onPause(ctx workflow.Context, _ struct{}) (string, error) {
	switch {
	case s.Ended != "":
		return "", errors.New("the session has ended")
	case s.Stop == nil:
		s.pause(ctx, payload.Stop{Reason: "paused on request"})
	}
	return "paused", nil
}

// onResume goes on, with the given settings laid over the present ones.
func (s *session) onResume(ctx workflow.Context, over agent.Settings) (string, error) {
	mode := over.Mode
	over.Mode = ""
	settings := s.Settings.With(over)
	if err := settings.Validate(); err != nil { //workflowcheck:ignore matching a regular expression is deterministic
		return "", err
	}
	if mode != "" {
		if _, err := s.onMode(ctx, mode); err != nil {
			return "", err
		}
		settings.Mode = s.Settings.Mode
	}
	s.Settings = settings
	s.reassemble()
	s.regate(ctx)
	s.Retry.At = time.Time{}
	if s.Ended != agent.Done || s.MidTurn { // a fork may begin in mid-turn
		s.proceed(ctx)
	}
	return "resumed", nil
}

// pause stops the whole tree: it aborts model calls and lets running tools finish.
func (s *session) pause(ctx workflow.Context, stop payload.Stop) {
	s.Stop, s.Retry = &stop, payload.Retry{}
	s.interrupt()
	s.nudgeAll(ctx, nudge{Pause: true})
	// Nobody watches a background agent, so what only a person could mend ends
	// it, and its parent is told why. Budgets are the root's to raise.
	if s.Parent != "" && (stop.Failed || stop.Limit == payload.LimitLoop || s.unfinished()) {
		stop.Failed, s.givingUp = true, true
	}
}

func (s *session) fail(ctx workflow.Context, reason string) {
	if s.Ended == "" {
		s.pause(ctx, payload.Stop{Reason: reason, Failed: true})
	}
}

// proceed undoes a pause or an end.
func (s *session) proceed(ctx workflow.Context) {
	if s.Stop != nil || s.unfit {
		s.Turn.Steps = 0
		s.reassemble()
	}
	if s.Stop != nil || slices.ContainsFunc(s.Tasks, func(t *payload.Task) bool { return t.State == agent.TaskPaused }) {
		s.nudgeAll(ctx, nudge{Resume: true})
	}
	s.Stop, s.Ended, s.givingUp = nil, "", false
}
