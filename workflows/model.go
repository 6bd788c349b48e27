package workflows

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
)

// callModel asks for the next reply. The activity first appends the results of
// the last reply's calls, and then the inbox.
func (s *session) callModel(ctx workflow.Context) {
	s.Held = nil
	s.advance(ctx, payload.ModelActivity, fmt.Sprintf("step %d", s.Steps+1), s.step())
}

// compact replaces the model's context with a shorter one.
func (s *session) compact(ctx workflow.Context) {
	in := s.step()
	in.Cut, in.Tasks, s.Cut = s.Cut, s.TaskList(), nil
	if s.Ended != "" {
		in.Inbox = nil
	}
	if !s.advance(ctx, payload.CompactActivity, "compact the context", in) && s.backingOff(ctx) {
		s.Cut = in.Cut
	}
}

func (s *session) step() payload.Step {
	return payload.Step{
		At: s.At, Inbox: slices.Clone(s.Inbox), Faults: s.Retry.Faults,
		TurnSteps: s.Turn.Steps, Worked: s.Worked, Reported: s.Turn.Reported,
	}
}

// advance runs an activity that writes the next entry, and reports whether it did.
func (s *session) advance(ctx workflow.Context, activity, summary string, in payload.Step) bool {
	out, ok := abortably[payload.Advance](ctx, s, false, activity, summary, in)
	s.work(ctx, out.Took)
	switch {
	case !ok:
	case out.Fault != nil:
		s.onFault(ctx, out.Fault)
	case out.Cut != nil:
		s.Cut = out.Cut
	case out.Head > 0:
		s.onEntry(ctx, out)
	}
	if out.Limit != "" {
		s.Turn.Reported, s.MidTurn = true, true
		s.pause(ctx, payload.Stop{Limit: out.Limit, Reason: fmt.Sprintf("reached its limit on %s; resume with a higher --max-%[1]s", out.Limit)})
	}
	return out.Head > 0
}

func (s *session) onEntry(ctx workflow.Context, out payload.Advance) {
	s.Inbox = slices.DeleteFunc(s.Inbox, func(m payload.Message) bool { return slices.Contains(out.Taken, m.ID) })
	s.MidTurn = s.MidTurn || len(out.Taken) > 0
	s.Head, s.Usage, s.Retry = out.Head, out.Usage, payload.Retry{}
	if out.Steps == s.Steps {
		return // a cut
	}
	s.Steps, s.Answered = out.Steps, s.model()
	s.Turn.Steps++
	s.Turn.Reported = false
	switch {
	case out.Answer != nil:
		s.Answer, s.MidTurn, s.Unjudged, s.Turn.Steps = *out.Answer, false, true, 0
	case out.Truncated:
		s.note("Your reply was cut off at the output limit. Give it again in fewer words, or in several smaller tool calls.")
		s.guard(ctx, 1)
	default:
		s.Turn.Acted = true
		for _, call := range out.Calls {
			s.Calls = append(s.Calls, &payload.OpenCall{Call: call})
		}
	}
}

// model names the session's model. It is never empty, even for one without a name.
func (s *session) model() string { return "model " + s.Outline.Model }

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// fewRetries is the benefit of the doubt, for a fault that may never pass.
	fewRetries = 4
)

// onFault waits out a fault that time can mend, and pauses on any other. A
// model that has answered this session is retried without end: after a reboot
// it may simply start later than we do.
func (s *session) onFault(ctx workflow.Context, fault *agent.ModelError) {
	proven, retry := s.Answered == s.model(), s.Retry
	hopeless := fault.Fault == agent.FaultPermanent
	switch fault.Fault {
	case agent.FaultUnreachable:
		hopeless = !proven
	case agent.FaultTransient:
		hopeless = !proven && retry.Faults >= fewRetries
	case agent.FaultEmpty: // each one is billed, and the same request may well get another
		if retry.Empty++; retry.Empty == 1 && (s.MidTurn || len(s.Inbox) > 0) {
			s.note("Your reply was empty. Call a tool, or give your answer.")
		}
		hopeless = retry.Empty > fewRetries
	}
	if hopeless {
		s.fail(ctx, fault.Message)
		return
	}
	delay := max(fault.RetryAfter, min(firstBackoff<<min(retry.Faults, 10), maxBackoff))
	at := workflow.Now(ctx).Add(delay).UTC()
	s.Retry = payload.Retry{
		Faults: retry.Faults + 1, Empty: retry.Empty, At: at,
		Reason: fmt.Sprintf("%s; trying again at %s", fault.Message, at.Format("2006-01-02 15:04:05 MST")),
	}
}

func (s *session) backingOff(ctx workflow.Context) bool {
	return s.Stop == nil && s.cancel.Err() == nil && s.Retry.At.After(workflow.Now(ctx))
}

// note queues a message from the harness itself.
func (s *session) note(text string) {
	s.enqueue(payload.Message{Text: text, Kind: agent.KindNote})
}

func (s *session) enqueue(m payload.Message) {
	s.Messages++
	if m.ID == "" {
		m.ID = fmt.Sprintf("m%d", s.Messages)
	}
	s.Inbox = append(s.Inbox, m)
}

// The loop guard remembers enough steps to see a cycle. It warns after a few
// steps in a row that brought nothing new, and pauses after a few more.
const (
	guardMemory = 12
	guardWarns  = 3
	guardPauses = 6
)

// guard takes the print of a finished step: zero if the step was honest waiting.
func (s *session) guard(ctx workflow.Context, print uint32) {
	turn := &s.Turn
	if print == 0 || !slices.Contains(turn.Prints, print) {
		turn.Stale, turn.Prints = 0, keepLast(append(turn.Prints, print), guardMemory)
		return
	}
	switch turn.Stale++; turn.Stale {
	case guardWarns:
		s.note("You are repeating the same calls and getting the same results. Try something else, or say what blocks you.")
	case guardPauses:
		turn.Stale = 0
		s.pause(ctx, payload.Stop{Limit: payload.LimitLoop, Reason: "the model keeps repeating itself with no new results; send it a hint, or resume"})
	}
}

func keepLast[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }
