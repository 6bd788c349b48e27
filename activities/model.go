package activities

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/internal/transcript"
)

const (
	// maxCalls is the most tool calls that are taken from one reply.
	maxCalls = 128
	// maxTurnSteps applies when no limit on steps is set.
	maxTurnSteps = 1000
)

// Model writes the next entry: what came in, and the model's reply to it.
func (a *Activities) Model(ctx context.Context, in payload.Step) (payload.Advance, error) {
	return a.advance(ctx, in, a.reply)
}

// writer completes the entry after the head.
type writer func(context.Context, *draft, payload.Step) (payload.Advance, error)

func (a *Activities) advance(ctx context.Context, in payload.Step, write writer) (payload.Advance, error) {
	defer heartbeat(ctx)()
	return outlast(ctx, a, in.Key, func(ctx context.Context) (payload.Advance, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(a.life, cancel)() // no other worker can join a model call
		return a.next(ctx, in, write)
	})
}

// next has write complete the entry after the head, unless an earlier attempt
// has stored it: then that one is returned, and no model is called.
func (a *Activities) next(ctx context.Context, in payload.Step, write writer) (out payload.Advance, err error) {
	start := time.Now()
	v, err := a.visit(ctx, in.At)
	if err != nil {
		return out, err
	}
	v.Tasks = in.Tasks
	if v.record.Head > in.Head {
		entry, err := transcript.Entry(ctx, a.Store, in.Key, in.Head+1)
		return v.describe(entry, v.record.Usage), stored(err)
	}
	d, err := v.draft(ctx, in)
	if err == nil {
		out, err = write(ctx, d, in)
	}
	out.Took = payload.MillisOf(time.Since(start))
	out.Fault, err = v.fault(ctx, err)
	return out, err
}

// fault turns a model's error into a result, so that the workflow waits on a
// durable timer and its status says why. Temporal retries any other error.
func (v *visit) fault(ctx context.Context, err error) (*agent.ModelError, error) {
	fault, ok := errors.AsType[*agent.ModelError](err)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case !ok:
		return nil, err
	}
	v.kit.forgetWindow()
	return &agent.ModelError{Fault: fault.Fault, RetryAfter: fault.RetryAfter, Message: text.Line(v.kit.mask.Replace(fault.Message), 600)}, nil
}

func (a *Activities) reply(ctx context.Context, d *draft, in payload.Step) (payload.Advance, error) {
	limit := d.spent(in)
	if limit != "" && (in.Reported || d.Depth > 0) {
		return payload.Advance{Limit: limit}, nil // the root reports for the tree, once
	}
	if d.needsCut() {
		return payload.Advance{Cut: &payload.Cut{}}, nil
	}
	if limit != "" {
		d.add(note("", "The limit on "+limit+" is reached. Call no more tools. Report briefly what is done, and what remains."))
	} else if n := len(d.messages); n == 0 || d.messages[n-1].Role == agent.RoleAssistant {
		d.add(note("", "Go on with the task."))
	}

	d.entry.Step++
	attempt := in.Faults + int(activity.GetInfo(ctx).Attempt)
	d.announce()
	d.publish(agent.Event{Type: agent.EventStep, Step: d.entry.Step, Attempt: attempt})
	reply, err := d.complete(ctx, d.request(attempt, limit != ""))
	if overflow, ok := errors.AsType[*agent.ModelError](err); ok && overflow.Fault == agent.FaultOverflow {
		return payload.Advance{Cut: d.overflowed(overflow)}, nil
	} else if err != nil {
		return payload.Advance{}, err
	}

	d.accept(reply, limit)
	entry, err := a.commit(d)
	if err != nil {
		return payload.Advance{}, err
	}
	usage := d.record.Usage.Add(entry.Usage)
	message, _ := transcript.Reply(entry)
	d.publish(agent.Event{
		Type: agent.EventReply, Step: entry.Step, Attempt: attempt, Text: message.Text,
		Usage: &usage, Context: d.size(), Window: d.Settings.ContextWindow,
	})
	d.announceWindow(ctx)
	return d.describe(entry, usage), nil
}

// spent names the budget of the tree that is used up, if one is.
func (d *draft) spent(in payload.Step) string {
	limits, usage := d.root.Settings.Limits, d.root.Usage
	switch {
	case limits.MaxSteps > 0 && usage.Steps >= limits.MaxSteps, limits.MaxSteps == 0 && in.TurnSteps >= maxTurnSteps:
		return payload.LimitSteps
	case limits.MaxTokens > 0 && usage.InputTokens+usage.OutputTokens >= limits.MaxTokens:
		return payload.LimitTokens
	case limits.MaxCost > 0 && usage.Cost >= limits.MaxCost:
		return payload.LimitCost
	case limits.MaxTime > 0 && in.Worked.Duration() >= time.Duration(limits.MaxTime):
		return payload.LimitTime
	}
	return ""
}

func (d *draft) request(attempt int, last bool) agent.Request {
	req := agent.Request{
		Prompt: d.prompt, Messages: d.messages, Model: d.Settings.Model, Conversation: string(d.Key),
		MaxOutput: d.Settings.MaxOutput, NoTools: last,
		Stream: func(delta agent.Delta) {
			if delta.Reasoning != "" {
				d.publish(agent.Event{Type: agent.EventReasoning, Step: d.entry.Step, Attempt: attempt, Text: delta.Reasoning})
			}
			if delta.Text != "" {
				d.publish(agent.Event{Type: agent.EventText, Step: d.entry.Step, Attempt: attempt, Text: delta.Text})
			}
		},
	}
	// Many servers cannot call tools while they are held to a schema, so it is
	// imposed only to repair an answer.
	if d.messages[len(d.messages)-1].From == payload.SchemaEvaluator {
		req.Schema, req.NoTools = d.Settings.OutputSchema, true
	}
	return req
}

// accept adds the reply to the entry, with what it cost.
func (d *draft) accept(reply agent.Reply, limit string) {
	m := reply.Message
	m.Role, m.Calls = agent.RoleAssistant, slices.Clone(m.Calls[:min(len(m.Calls), maxCalls)])
	if limit != "" {
		m.Calls, m.Text = nil, cmp.Or(strings.TrimSpace(m.Text), "I stopped at the limit on "+limit+", and the task is not finished.")
	}
	for i := range m.Calls {
		call := &m.Calls[i]
		call.ID = cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", d.entry.Seq, i))
		if len(call.Arguments) > 0 && !json.Valid(call.Arguments) {
			call.Malformed = "they are not JSON"
		}
		call.Arguments = compacted(call.Arguments)
	}
	if len(m.Calls) == 0 && len(d.Settings.OutputSchema) > 0 {
		m.Text = unfence(m.Text)
	}

	// An endpoint that counts fewer tokens than we do may have dropped some, so
	// only a higher count is believed.
	counted := d.countPrompt(d.prompt) + tokens(d.messages)
	if reply.Usage.InputTokens > 0 {
		d.entry.Scale = min(max(float64(reply.Usage.InputTokens)/float64(counted), 1), 3)
	}
	d.add(m)
	d.entry.Usage = d.price(reply.Usage, counted, d.messages[len(d.messages)-1].Tokens)
	d.entry.Usage.Steps = 1
	d.entry.Limit, d.entry.Truncated = limit, reply.Truncated
}

// compacted returns JSON as the store gives it back, so that a restart does not
// change the bytes of the prompt. What is not JSON becomes {}.
func compacted(data json.RawMessage) json.RawMessage {
	var out bytes.Buffer
	if json.Compact(&out, data) != nil {
		return json.RawMessage("{}")
	}
	return out.Bytes()
}

// price completes a reply's usage: our counts where the endpoint gave none, and the cost.
func (v *visit) price(usage agent.Usage, input, output int) agent.Usage {
	usage.InputTokens, usage.OutputTokens = cmp.Or(usage.InputTokens, input), cmp.Or(usage.OutputTokens, output)
	usage.Cost = cmp.Or(usage.Cost, v.kit.Prices[v.kit.modelName(v.Settings)].Of(usage))
	return usage
}

// unfence removes the Markdown fence that models like to put around JSON.
func unfence(answer string) string {
	answer = strings.TrimSpace(answer)
	_, body, _ := strings.Cut(answer, "\n")
	if body, ok := strings.CutSuffix(body, "```"); ok && strings.HasPrefix(answer, "```") {
		return strings.TrimSpace(body)
	}
	return answer
}
