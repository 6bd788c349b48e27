package activities

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
)

// complete calls the model between its hooks. Every error is a *agent.ModelError.
func (v *visit) complete(ctx context.Context, req agent.Request) (agent.Reply, error) {
	hooks := v.kit.Hooks
	if hooks.BeforeModel != nil {
		req.Messages, req.Tools = slices.Clone(req.Messages), slices.Clone(req.Tools)
		if _, err := shielded(func() (bool, error) { return true, hooks.BeforeModel(ctx, v.Session, &req) }); err != nil {
			return agent.Reply{}, asFault(err, agent.FaultPermanent)
		}
	}
	reply, err := shielded(func() (agent.Reply, error) { return v.trace.Chat(ctx, v.kit.Model, req) })
	if err != nil {
		return reply, asFault(err, agent.FaultTransient)
	}
	if hooks.AfterModel != nil {
		if _, err := shielded(func() (bool, error) { return true, hooks.AfterModel(ctx, v.Session, &reply) }); err != nil {
			return reply, asFault(err, agent.FaultPermanent)
		}
	}
	if m := reply.Message; strings.TrimSpace(m.Text) == "" && len(m.Calls) == 0 && !reply.Truncated && !req.NoTools {
		return reply, &agent.ModelError{Fault: agent.FaultEmpty, Message: "the model's reply was empty"}
	}
	if reply.Notice != "" {
		v.notice(reply.Notice)
	}
	return reply, nil
}

func asFault(err error, otherwise agent.Fault) *agent.ModelError {
	if fault, ok := errors.AsType[*agent.ModelError](err); ok {
		return fault
	}
	return &agent.ModelError{Fault: otherwise, Message: err.Error()}
}

// sideModel is the session's model as a summariser or a judge uses it: with
// the session's hooks, at the session's expense.
type sideModel struct{ *visit }

func (s sideModel) Complete(ctx context.Context, req agent.Request) (agent.Reply, error) {
	req.Model = cmp.Or(req.Model, s.Settings.Model)
	reply, err := s.complete(ctx, req)
	if err != nil {
		return reply, err
	}
	input, output := 0, 0
	if reply.Usage.InputTokens == 0 {
		input, output = compaction.CountPrompt(req.Prompt), compaction.CountMessage(reply.Message)
		for _, m := range req.Messages {
			input += compaction.CountMessage(m)
		}
	}
	if err := s.Store.Charge(context.WithoutCancel(ctx), s.Key, s.price(reply.Usage, input, output)); err != nil {
		return reply, asFault(err, agent.FaultTransient)
	}
	return reply, nil
}
