package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/telemetry"
	"github.com/harness/harness/internal/text"
)

// invocation is one attempt at one tool call.
type invocation struct {
	*visit
	id   agent.CallID
	call *agent.Call
	// tool is nil if the agent has none of that name.
	tool     *tool
	decision *agent.Decision
	summary  string
	// span ends with the outcome's record, so a call has one however often it waits.
	span *telemetry.Span
}

// Tool brings one call to a result, or says what it needs first. The journal
// is read before anything else on every path, so the first result stands, and
// a call that has started is never gated or started again.
func (a *Activities) Tool(ctx context.Context, in payload.Tool) (payload.Progress, error) {
	defer heartbeat(ctx)()
	if in.Cancel {
		return a.cancel(ctx, in)
	}
	c, err := a.invocation(ctx, in)
	if err != nil {
		return payload.Progress{}, err
	}
	for {
		attempt, err := a.Store.Lookup(ctx, c.id)
		switch {
		case err != nil:
			return payload.Progress{}, stored(err)
		case in.Probe && (attempt.Outcome != nil || attempt.Owner != ""):
			return payload.Progress{}, nil
		case attempt.Outcome != nil:
			return c.progress(ctx, *attempt.Outcome)
		case attempt.Owner == withdrawn:
			return a.cancel(ctx, in)
		case attempt.Owner == "":
			return a.begin(ctx, c, in.Probe)
		case attempt.Owner != a.owner && alive(attempt):
			if err := sleep(ctx, joinInterval); err != nil {
				return payload.Progress{}, err
			}
		case attempt.Owner == a.owner || c.tool != nil && c.tool.Idempotent:
			c.call.Retry = attempt.Owner != a.owner
			return a.runClaimed(ctx, c, attempt.Owner)
		default:
			return a.finish(ctx, c, failure(agent.ErrOutcomeUnknown))
		}
	}
}

func (a *Activities) invocation(ctx context.Context, in payload.Tool) (*invocation, error) {
	v, err := a.visit(ctx, in.At)
	if err != nil {
		return nil, err
	}
	calls := v.view.OpenCalls()
	if in.Position >= len(calls) {
		return nil, stored(fmt.Errorf("call %d of entry %d: %w", in.Position, in.Head, agent.ErrNotFound))
	}
	for _, position := range in.Changed {
		earlier, err := a.Store.Lookup(ctx, agent.CallID{Key: in.Key, Entry: in.Head, Position: position})
		if err != nil {
			return nil, stored(err)
		}
		if earlier.Outcome != nil {
			v.State = v.State.With(earlier.Outcome.State)
		}
	}
	v.Tasks = in.Tasks
	c := &invocation{visit: v, id: callID(in), tool: v.kit.tools[calls[in.Position].Name], decision: in.Decision}
	c.call = &agent.Call{ToolCall: calls[in.Position], Session: v.Session, Key: callKey(c.id), Waited: in.Waited, Output: &liveOutput{c: c}}
	if in.Answer != nil {
		c.call.Answer, err = v.text(ctx, *in.Answer)
	}
	return c, err
}

func callID(in payload.Tool) agent.CallID {
	return agent.CallID{Key: in.Key, Entry: in.Head, Position: in.Position}
}

func callKey(id agent.CallID) string { return fmt.Sprintf("%s-%d-%d", id.Key, id.Entry, id.Position) }

// begin takes a call that has never started through the gate, and runs it.
func (a *Activities) begin(ctx context.Context, c *invocation, probe bool) (payload.Progress, error) {
	intent, ask, refusal := c.gate(ctx)
	switch {
	case ctx.Err() != nil:
		return payload.Progress{}, ctx.Err()
	case ask:
		request, err := c.request(ctx, intent)
		return payload.Progress{Request: request}, err
	case probe:
		return payload.Progress{}, nil
	case refusal != nil:
		return a.finish(ctx, c, failure(refusal))
	case intent.Slow && activity.GetInfo(ctx).IsLocalActivity:
		return payload.Progress{Slow: true}, nil
	case !c.tool.ReadOnly && !c.tool.Private:
		return a.runClaimed(ctx, c, "")
	}

	// A call without side effects needs no claim: if it is cut off, it runs again.
	outcome := c.run(ctx)
	switch {
	case ctx.Err() != nil:
		return payload.Progress{}, ctx.Err()
	case outcome.Wait != nil && outcome.Wait.Question != "":
		request, err := c.question(ctx, *outcome.Wait)
		return payload.Progress{Request: request}, err
	case outcome.Wait != nil:
		return payload.Progress{Wait: outcome.Wait}, nil
	}
	return a.finish(ctx, c, outcome)
}

func failure(err error) agent.Outcome {
	return agent.Outcome{Result: agent.Result{Text: "Error: " + err.Error(), IsError: true}}
}

// run calls the tool between its hooks. Whatever goes wrong is a result.
func (c *invocation) run(ctx context.Context) agent.Outcome {
	if !c.call.Waited {
		c.publish(c.event(agent.EventToolCall))
	}
	ctx = c.traced(ctx)
	start, hooks := time.Now(), c.kit.Hooks
	result, err := shielded(func() (result agent.Result, err error) {
		if hooks.BeforeTool != nil {
			if err := hooks.BeforeTool(ctx, c.call); err != nil {
				return result, err
			}
		}
		if result, err = c.tool.Run(ctx, c.call); err != nil {
			result = failure(err).Result
		}
		if hooks.AfterTool != nil && result.Wait == nil {
			if err := hooks.AfterTool(ctx, c.call, &result); err != nil {
				return result, err
			}
		}
		return result, c.check(result)
	})
	if err != nil {
		result = failure(err).Result
	}
	return agent.Outcome{Result: result, Took: time.Since(start)}
}

func (c *invocation) traced(ctx context.Context) context.Context {
	var spec agent.ToolSpec
	if c.tool != nil {
		spec = c.tool.ToolSpec
	}
	ctx, c.span = c.trace.Tool(ctx, c.call.ToolCall, spec)
	return ctx
}

// check refuses effects that the session could not carry.
func (c *invocation) check(result agent.Result) error {
	if _, known := c.kit.mode(result.Mode); result.Mode != "" && !known {
		return fmt.Errorf("there is no mode %q", result.Mode)
	}
	if result.Wait != nil && !c.tool.ReadOnly && !c.tool.Private {
		return fmt.Errorf("%s cannot wait, since it is neither read-only nor private", c.tool.Name)
	}
	if len(result.State) == 0 {
		return nil
	}
	state, err := json.Marshal(c.State.With(result.State))
	if err != nil {
		return fmt.Errorf("the tool's state is not JSON: %w", err)
	}
	if len(state) > agent.MaxState {
		return fmt.Errorf("the session's state would pass its limit of %d bytes", agent.MaxState)
	}
	return nil
}

func (a *Activities) finish(ctx context.Context, c *invocation, outcome agent.Outcome) (payload.Progress, error) {
	outcome, err := a.record(c, outcome)
	if err != nil {
		return payload.Progress{}, stored(err)
	}
	return c.progress(ctx, outcome)
}

// record journals an outcome, and returns the one that stands.
func (a *Activities) record(c *invocation, outcome agent.Outcome) (agent.Outcome, error) {
	outcome.Decision = c.decision
	outcome.Text = cmp.Or(strings.ToValidUTF8(c.kit.mask.Replace(outcome.Text), "\uFFFD"), "(no output)")
	if over := len(outcome.Text) - agent.MaxResult; over > 0 {
		const half = agent.MaxResult/2 - 100
		outcome.Text = fmt.Sprintf("%s\n[about %d bytes were dropped here]\n%s", text.Head(outcome.Text, half), over, text.Tail(outcome.Text, half))
	}
	outcome, err := keep(a, func(ctx context.Context) (agent.Outcome, error) { return a.Store.Finish(ctx, c.id, outcome) })
	if err != nil {
		return outcome, err
	}
	if c.span == nil { // the call never ran
		c.traced(a.life)
	}
	c.span.EndTool(outcome)
	event := c.event(agent.EventToolResult)
	event.Text, event.IsError = preview(outcome.Text), outcome.IsError
	c.publish(event)
	for key := range outcome.State {
		if agent.IsTodoKey(key) {
			c.publish(agent.Event{Type: agent.EventTodos, Step: event.Step, Todos: c.State.With(outcome.State).Todos()})
			break
		}
	}
	return outcome, nil
}

// A call that succeeds after this long has been waiting for something, so the
// loop guard takes its repetition for honest polling.
const pollingTime = time.Second

// progress tells the workflow that the call is done, and its effects.
func (c *invocation) progress(ctx context.Context, o agent.Outcome) (out payload.Progress, err error) {
	out = payload.Progress{Done: true, State: o.State, Mode: o.Mode, Took: payload.MillisOf(o.Took)}
	if o.IsError || o.Took < pollingTime && !c.call.Waited {
		out.Print = hash(c.call.Name, string(c.call.Arguments), o.Text)
	}
	if order := o.Task; order != nil {
		task := agent.Task{ID: order.ID, Agent: order.Agent, Description: lineOf(order.Description), Session: fmt.Sprintf("%s.%d", c.ID, order.ID)}
		out.Task = &payload.TaskOrder{Action: order.Action, Task: task}
		if order.Action == agent.TaskStart || order.Action == agent.TaskContinue {
			out.Task.Input, err = c.message(ctx, task.Session, c.call.Key, cmp.Or(strings.TrimSpace(order.Input), "Go on."))
		}
	}
	return out, err
}

func (c *invocation) event(kind agent.EventType) agent.Event {
	summary := cmp.Or(c.summary, c.kit.outline(c.call.ToolCall).Summary)
	return agent.Event{Type: kind, Step: c.view.Last.Step, Position: c.id.Position, Tool: text.Line(c.call.Name, 64), Summary: summary}
}
