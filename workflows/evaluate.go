package workflows

import (
	"cmp"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/internal/payload"
)

const defaultMaxIterations = 10

// evaluate asks the evaluators, in order, about the turn that has ended. The
// first to say "go on" wins.
func (s *session) evaluate(ctx workflow.Context) {
	evaluators := s.Outline.Evaluators
	for i, evaluator := range evaluators {
		in := payload.Evaluate{At: s.At, Index: i, Iteration: s.Turn.Repeats + 1, Tasks: s.TaskList()}
		verdict, ok := abortably[payload.Verdict](ctx, s, evaluator.Short, payload.EvaluateActivity, "until "+evaluator.Name, in)
		s.work(ctx, verdict.Took)
		switch {
		case !ok, len(s.Inbox) > 0, !slices.Equal(evaluators, s.Outline.Evaluators):
			return // the turn is no longer the last word
		case verdict.Fault != nil:
			s.onFault(ctx, verdict.Fault)
			return
		case verdict.Feedback != nil:
			s.iterate(ctx, evaluator.Name, verdict)
			return
		}
	}
	s.Unjudged, s.Retry = false, payload.Retry{}
}

// iterate sends the model back to work in a new run, unless that is past a limit.
func (s *session) iterate(ctx workflow.Context, evaluator string, verdict payload.Verdict) {
	idle := s.Turn.Idle + 1
	if s.Turn.Acted || verdict.Wait != nil {
		idle = 0
	}
	limit := cmp.Or(s.Settings.MaxIterations, defaultMaxIterations)
	switch {
	case s.Turn.Repeats+1 >= limit:
		s.pause(ctx, payload.Stop{Limit: payload.LimitIterations, Reason: fmt.Sprintf(
			"not finished: %q is still unmet after %d iterations; resume with a higher --max-iterations", evaluator, s.Turn.Repeats+1)})
		return
	case s.Settings.MaxIdle > 0 && idle >= s.Settings.MaxIdle:
		s.Turn.Idle, s.Turn.Acted = 0, true
		s.pause(ctx, payload.Stop{Limit: payload.LimitIdle, Reason: fmt.Sprintf(
			"not finished: %q is still unmet after %d iterations in a row without a tool call; send a hint, or resume", evaluator, idle)})
		return
	}
	s.Turn.Repeats++
	s.Turn.Idle, s.Turn.Acted = idle, false
	s.Unjudged, s.Retry, s.renew = false, payload.Retry{}, true
	s.enqueue(*verdict.Feedback)
	if verdict.Wait != nil {
		s.Held = &payload.Wait{Wait: *verdict.Wait}
	}
	if s.Settings.FreshContext {
		s.Cut = &payload.Cut{Fresh: true}
	}
}
