package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

const keptIgnored = 10

// command is something that a session can be told, by signal or by update. It
// never blocks, and changes nothing if it returns an error.
type command struct {
	name    string
	example string // shown in the Temporal UI; commands between sessions have none
	handle  func(workflow.Context, json.RawMessage) (note string, err error)
}

func on[T any](name, example string, handle func(workflow.Context, T) (string, error)) command {
	return command{name, example, func(ctx workflow.Context, data json.RawMessage) (string, error) {
		var value T
		if err := signals.Decode(data, &value); err != nil {
			return "", fmt.Errorf("cannot read the payload (%w); it looks like %s", err, example)
		}
		return handle(ctx, value)
	}}
}

// commands are in the order in which signals that arrive together are handled,
// since the SDK keeps their order only within a name: what restricts comes first.
func (s *session) commands() []command {
	return []command{
		on(nudgeSignal, "", s.onNudge),
		on(reportSignal, "", s.onReport),
		on(signals.Rules, `{"allow":["run_shell(go test *)"],"ask":[],"deny":[],"remove":[]}`, s.onRules),
		on(signals.Mode, `"execute"`, s.onMode),
		on(signals.Deny, `"a1" or {"id":"a1","reason":"..."}`, s.onDeny),
		on(signals.Approve, `"a1" or {"id":"a1","always":"tool","by":"name"}`, s.onApprove),
		on(signals.Message, `"text"`, s.onMessage),
		on(signals.Compact, "nothing", s.onCompact),
		on(signals.Pause, "nothing", s.onPause),
		on(signals.Resume, `nothing, or {"max_steps":500}`, s.onResume),
	}
}

// listen registers the queries, signals and updates.
func (s *session) listen(ctx workflow.Context) error {
	commands := s.commands()
	channels := make([]workflow.ReceiveChannel, len(commands))
	for i, c := range commands {
		channels[i] = workflow.GetSignalChannelWithOptions(ctx, c.name, workflow.SignalChannelOptions{Description: c.example})
	}
	s.drain = func() bool { return s.drainSignals(ctx, commands, channels) }
	workflow.Go(ctx, func(ctx workflow.Context) {
		for {
			s.await(ctx, func() bool {
				return s.opened && len(unhandled(ctx)) > 0
			})
			s.drainSignals(ctx, commands, channels)
		}
	})

	errs := []error{
		query(ctx, s, signals.QueryStatus, func(st signals.Status) signals.Status { return st }),
		query(ctx, s, signals.QueryTodos, func(st signals.Status) []agent.Todo { return st.Todos }),
		query(ctx, s, signals.QueryMode, func(st signals.Status) string { return st.Mode }),
		query(ctx, s, signals.QueryApprovals, func(st signals.Status) []signals.Request { return st.Pending }),
		query(ctx, s, signals.QueryTasks, func(st signals.Status) []agent.Task { return st.Tasks }),
	}
	for _, c := range commands {
		if c.example != "" {
			errs = append(errs, workflow.SetUpdateHandlerWithOptions(ctx, c.name, s.update(c), workflow.UpdateHandlerOptions{Description: c.example}))
		}
	}
	return errors.Join(errs...)
}

// unhandled returns the names of the signals that wait, but for those reserved
// by the SDK, which panics if asked for their channel.
func unhandled(ctx workflow.Context) []string {
	names := workflow.GetUnhandledSignalNames(ctx) //workflowcheck:ignore sorted below
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "__temporal_") })
}

func query[T any](ctx workflow.Context, s *session, name string, part func(signals.Status) T) error {
	return workflow.SetQueryHandler(ctx, name, func() (T, error) { return part(s.status()), nil })
}

// update answers once the command holds for the whole tree.
func (s *session) update(c command) func(workflow.Context, json.RawMessage) (signals.Ack, error) {
	return func(ctx workflow.Context, data json.RawMessage) (signals.Ack, error) {
		ctx, _ = workflow.NewDisconnectedContext(ctx)
		s.await(ctx, func() bool { return s.opened })
		note, err := c.handle(ctx, data)
		if err != nil {
			return signals.Ack{}, temporal.NewApplicationErrorWithOptions(err.Error(), signals.Rejected,
				temporal.ApplicationErrorOptions{NonRetryable: true, Category: temporal.ApplicationErrorCategoryBenign})
		}
		s.changes++
		s.await(ctx, s.settingsStored)
		return signals.Ack{Note: note}, nil
	}
}

func (s *session) drainSignals(ctx workflow.Context, commands []command, channels []workflow.ReceiveChannel) bool {
	before := s.changes
	ignore := func(name string, err error) {
		s.Ignored = keepLast(append(s.Ignored, text.Line(name+": "+err.Error(), 300)), keptIgnored)
	}
	for i, c := range commands {
		for raw := (converter.RawValue{}); channels[i].ReceiveAsync(&raw); raw = (converter.RawValue{}) {
			s.changes++
			if _, err := c.handle(ctx, raw.Payload().GetData()); err != nil {
				ignore(c.name, err)
			}
		}
	}
	for _, name := range unhandled(ctx) {
		for workflow.GetSignalChannel(ctx, name).ReceiveAsync(nil) {
			s.changes++
			ignore(name, errors.New("there is no such signal"))
		}
	}
	if s.changes == before {
		return false
	}
	s.describe(ctx)
	return true
}
