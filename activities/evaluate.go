package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
)

// Evaluate asks one evaluator whether the work is done.
func (a *Activities) Evaluate(ctx context.Context, in payload.Evaluate) (out payload.Verdict, err error) {
	defer heartbeat(ctx)()
	start := time.Now()
	v, err := a.visit(ctx, in.At)
	if err != nil {
		return out, err
	}
	if in.Index >= len(v.kit.Evaluators) {
		return out, permanent(errors.New("the agent's evaluators have changed; resume to take up the new ones"))
	}
	v.Tasks = in.Tasks
	evaluator := v.kit.Evaluators[in.Index]
	turn := v.turn(in)
	verdict, err := outlast(ctx, a, in.Key, func(ctx context.Context) (agent.Verdict, error) { return evaluator.Evaluate(ctx, turn) })
	out.Took = payload.MillisOf(time.Since(start))
	if err != nil {
		fault := *asFault(err, agent.FaultPermanent)
		fault.Message = fmt.Sprintf("evaluator %s: %s", evaluator.Name, fault.Message)
		if fault.Fault == agent.FaultOverflow {
			fault.Fault = agent.FaultPermanent // its request is its own, so no cut of ours would help
		}
		out.Fault, err = v.fault(ctx, &fault)
		return out, err
	}
	if !verdict.Continue {
		return out, nil
	}
	feedback := v.kit.mask.Replace(cmp.Or(verdict.Feedback, "The task is not finished. Go on."))
	if out.Feedback, err = v.message(ctx, v.ID, "f"+turn.Key, feedback); err != nil {
		return out, err
	}
	out.Feedback.Kind, out.Feedback.From, out.Wait = agent.KindFeedback, evaluator.Name, verdict.Wait
	return out, nil
}

func (v *visit) turn(in payload.Evaluate) *agent.Turn {
	turn := &agent.Turn{
		Session: v.Session, Iteration: in.Iteration, Model: sideModel{v},
		Key: fmt.Sprintf("%s-%d-e%d-%d", in.Key, in.Head, in.Index, in.Edition),
	}
	for _, m := range v.view.Messages {
		switch {
		case m.IsRequest():
			turn.Task, turn.Request = cmp.Or(turn.Task, m.Text), m.Text
		case m.Role == agent.RoleAssistant:
			turn.Answer = m.Text
		}
	}
	return turn
}
