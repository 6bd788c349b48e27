package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

const (
	// maxPendingBytes keeps the state well under Temporal's payload limit,
	// however many requests are open. Arguments past it are in the store only.
	maxPendingBytes = 256 << 10
	keptDecisions   = 20
)

func (s *session) openRequest(ctx workflow.Context, r *payload.Request) {
	size := len(r.Arguments)
	for _, open := range s.Pending {
		size += len(open.Arguments)
	}
	if size > maxPendingBytes && len(r.Arguments) > 200 {
		r.Arguments, _ = json.Marshal(text.Head(string(r.Arguments), 100))
		r.Cut = true
	}
	s.Requests++
	r.ID, r.Since = fmt.Sprintf("a%d", s.Requests), workflow.Now(ctx).UTC()
	s.Pending = append(s.Pending, r)
}

func (s *session) closeRequest(r *payload.Request) {
	s.Pending = slices.DeleteFunc(s.Pending, func(open *payload.Request) bool { return open == r })
}

func (s *session) request(id string) (*payload.Request, error) {
	id = strings.ToLower(strings.TrimSpace(id))
	if r := s.findRequest(func(r *payload.Request) bool { return r.ID == id }); r != nil {
		return r, nil
	}
	if slices.ContainsFunc(s.Decisions, func(d signals.Decided) bool { return d.ID == id }) {
		return nil, fmt.Errorf("request %s has been answered already", id)
	}
	var open []string
	for _, r := range s.Pending {
		open = append(open, r.ID)
	}
	if len(open) == 0 {
		return nil, fmt.Errorf("there is no request %.20q: none is open", id)
	}
	return nil, fmt.Errorf("there is no request %.20q: open are %s", id, strings.Join(open, ", "))
}

func (s *session) onApprove(ctx workflow.Context, a signals.Approval) (string, error) {
	r, err := s.request(a.ID)
	if err != nil {
		return "", err
	}
	if isQuestion(r.Request) {
		return "", fmt.Errorf("request %s is a question: answer it with a message", r.ID)
	}
	var rule agent.Rule
	switch a.Always {
	case signals.Once:
	case signals.AlwaysTool:
		rule = agent.Rule(r.Tool)
	case signals.AlwaysArgs:
		rule = r.Exact
	default:
		return "", errors.New(`"always" is "tool" or "args"`)
	}
	if rule != "" {
		if _, err := s.onRules(ctx, signals.RuleChange{Rules: agent.Rules{Allow: []agent.Rule{rule}}}); err != nil {
			return "", err
		}
	}
	s.decide(ctx, r, agent.Decision{Approved: true, By: a.By})
	return "approved " + r.ID, nil
}

func (s *session) onDeny(ctx workflow.Context, d signals.Denial) (string, error) {
	r, err := s.request(d.ID)
	if err != nil {
		return "", err
	}
	if len(d.Reason) > signals.MaxInline {
		return "", fmt.Errorf("a reason is at most %d bytes: send the rest as a message", signals.MaxInline)
	}
	s.decide(ctx, r, agent.Decision{Reason: d.Reason, By: d.By})
	return "denied " + r.ID, nil
}

// decide closes a request, and hands the decision to the call that made it.
func (s *session) decide(ctx workflow.Context, r *payload.Request, d agent.Decision) {
	d.By, d.At = text.Line(d.By, 100), workflow.Now(ctx).UTC()
	s.closeRequest(r)
	s.Decisions = keepLast(append(s.Decisions, signals.Decided{ID: r.ID, Tool: r.Tool, Decision: d}), keptDecisions)
	if r.Task == 0 {
		s.Calls[r.Position].Decision = &d
		return
	}
	s.nudge(ctx, s.task(r.Task), nudge{Request: r.Theirs, Decision: &d})
}

// answer gives a message to the oldest open question, and reports whether there was one.
func (s *session) answer(m payload.Message) bool {
	r := s.findRequest(func(r *payload.Request) bool { return r.Task == 0 && isQuestion(r.Request) })
	if r == nil {
		return false
	}
	s.closeRequest(r)
	s.Calls[r.Position].Waited, s.Calls[r.Position].Answer = true, &m
	return true
}
