package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/internal/transcript"
	"github.com/harness/harness/signals"
)

// Load returns the state that a session starts from: a new one, or the one
// that its last workflow saved.
func (a *Activities) Load(ctx context.Context, in payload.Load) (state payload.State, err error) {
	defer heartbeat(ctx)()
	record, err := a.Store.Find(ctx, in.ID)
	switch {
	case errors.Is(err, agent.ErrNotFound) && in.Title == "":
		return state, permanent(fmt.Errorf(`this worker's store has no session %s; a new one needs an input such as {"task":"..."}`, in.ID))
	case errors.Is(err, agent.ErrNotFound):
		record, err = a.create(ctx, in)
	}
	if err != nil {
		return state, stored(err)
	}
	if in.Parent != "" && record.Parent != in.Parent {
		return state, permanent(fmt.Errorf("the id %s belongs to another session", in.ID))
	}
	if state, err = payload.Checkpoint(record); err != nil {
		return state, permanent(err)
	}
	return state, stored(a.catchUp(ctx, &state, record))
}

func (a *Activities) create(ctx context.Context, in payload.Load) (agent.Record, error) {
	record := agent.Record{
		ID: in.ID, Title: in.Title, Settings: in.Settings, Parent: in.Parent,
		TaskQueue: activity.GetInfo(ctx).TaskQueue, Progress: agent.Progress{Phase: agent.Running},
	}
	if in.Parent != "" {
		parent, err := a.Store.Get(ctx, in.Parent)
		if err != nil {
			return record, err
		}
		record.Root, record.Depth = cmp.Or(parent.Root, parent.Key), parent.Depth+1
	}
	record, err := a.Store.Create(ctx, record)
	if errors.Is(err, agent.ErrExists) { // by an earlier attempt
		return record, nil
	}
	return record, err
}

// catchUp brings a checkpoint level with the transcript, which is ahead of it
// if the workflow was terminated, or a cancelled model call got to finish.
func (a *Activities) catchUp(ctx context.Context, s *payload.State, record agent.Record) error {
	s.Pending = nil
	for _, t := range s.Tasks {
		t.Sent = t.Nudges
		if t.Input != nil && t.State.Open() {
			t.State = agent.TaskQueued
		}
	}
	if record.Head == s.Head {
		return nil
	}
	next, err := transcript.Entry(ctx, a.Store, s.Key, s.Head+1)
	if err != nil {
		return err
	}
	s.Inbox = slices.DeleteFunc(s.Inbox, func(queued payload.Message) bool {
		return slices.ContainsFunc(next.Messages, func(m agent.Message) bool { return m.ID == queued.ID })
	})
	view, err := transcript.Load(ctx, a.Store, s.Key, record.Head, transcript.View{}, nil)
	s.Head, s.Steps, s.Providers, s.MidTurn = record.Head, record.Steps, view.State, true
	s.Edition = max(s.Edition, view.Last.Edition)
	return err
}

// Configure stores the settings, and says what the agent makes of them.
func (a *Activities) Configure(ctx context.Context, in payload.Configure) (out payload.Configured, err error) {
	defer heartbeat(ctx)()
	v, err := a.session(ctx, in.At)
	if err != nil {
		return out, err
	}
	settings := in.Settings
	v.use(settings)
	if err := a.equip(ctx, v); err != nil {
		problem, ok := errors.AsType[*temporal.ApplicationError](err)
		if !ok {
			return out, err
		}
		out.Problem = lineOfProblem(problem.Message())
	} else {
		if in.First {
			out.Defaults, settings = &v.kit.Defaults, v.kit.Defaults.With(settings)
			v.use(settings)
		}
		out.Outline = v.outline()
		out.Indexed = a.hasAttribute(ctx)
		if err := v.checkSettings(); err != nil {
			out.Problem = lineOfProblem(err.Error())
		}
	}
	return out, stored(a.Store.Configure(ctx, in.Key, in.Revision, settings))
}

func lineOfProblem(s string) string { return text.Line(s, 600) }

func (v *visit) outline() payload.Outline {
	out := payload.Outline{Model: v.kit.modelName(v.Settings), MemoryDir: v.kit.MemoryDir}
	for _, mode := range v.kit.Modes {
		out.Modes = append(out.Modes, agent.Mode{Name: mode.Name, ReadOnly: mode.ReadOnly})
	}
	for _, evaluator := range v.kit.Evaluators {
		out.Evaluators = append(out.Evaluators, payload.Evaluator{Name: evaluator.Name, Short: evaluator.Short})
	}
	return out
}

func (v *visit) checkSettings() error {
	if _, ok := v.kit.mode(v.Settings.Mode); !ok && v.Depth == 0 {
		var names []string
		for _, mode := range v.kit.Modes {
			names = append(names, mode.Name)
		}
		return fmt.Errorf("there is no mode %q; switch the session to one of %s", v.Settings.Mode, strings.Join(names, ", "))
	}
	name := v.kit.modelName(v.Settings)
	if _, priced := v.kit.Prices[name]; !priced && cmp.Or(v.Settings.MaxCost, v.root.Settings.MaxCost) > 0 {
		return fmt.Errorf("--max-cost needs the price of model %q; add it to the prices in the configuration, then resume", name)
	}
	return v.Settings.Validate()
}

// hasAttribute reports whether the cluster has our search attribute. Setting
// one that it lacks would fail every workflow task from then on.
func (a *Activities) hasAttribute(ctx context.Context) bool {
	namespace := activity.GetInfo(ctx).Namespace
	if has, ok := a.indexed.Load(namespace); ok {
		return has.(bool)
	}
	_, err := activity.GetClient(ctx).CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{
		Query: fmt.Sprintf("WorkflowId = '' AND %s = 'waiting'", signals.StateAttribute),
	})
	if ctx.Err() == nil {
		a.indexed.Store(namespace, err == nil)
	}
	return err == nil
}

const notifyTimeout = 30 * time.Second

// Save stores a checkpoint, and returns the usage of the session's tree.
func (a *Activities) Save(ctx context.Context, in payload.Save) (agent.Usage, error) {
	defer heartbeat(ctx)()
	s := in.State
	checkpoint, saved, err := a.Telemetry.Checkpoint(ctx, s)
	if err != nil {
		return agent.Usage{}, stored(err)
	}
	progress := agent.Progress{Version: s.Version, Phase: s.Shown.Phase, Reason: s.Shown.Reason, Checkpoint: checkpoint}
	if err := a.Store.Save(ctx, s.Key, progress); err != nil {
		return agent.Usage{}, stored(err)
	}
	saved()
	a.Store.Publish(s.Key, agent.Event{Type: agent.EventState, Step: s.Steps, Phase: progress.Phase, Text: progress.Reason})
	if progress.Phase != agent.Running {
		a.cache.Remove(s.Key)
	}
	if in.Alert && a.Notify != nil {
		go func() {
			ctx, cancel := context.WithTimeout(a.life, notifyTimeout)
			defer cancel()
			a.Notify(ctx, s.Settings, s.Status(progress.Phase, progress.Reason))
		}()
	}
	record, err := a.Store.Get(ctx, s.Key)
	return record.Usage, stored(err)
}

// Stash keeps a long message in the store.
func (a *Activities) Stash(ctx context.Context, in payload.Stash) (struct{}, error) {
	defer heartbeat(ctx)()
	return struct{}{}, a.Store.PutBlob(ctx, in.Session, in.Name, in.Text)
}

// Watch waits for the end of a background agent that an earlier run started.
func (a *Activities) Watch(ctx context.Context, session string) (status signals.Status, err error) {
	defer heartbeat(ctx)()
	err = activity.GetClient(ctx).GetWorkflow(ctx, session, "").Get(ctx, &status)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone { // longer ago than Temporal remembers
		record, err := a.Store.Find(ctx, session)
		if err != nil {
			return status, stored(err)
		}
		state, err := payload.Checkpoint(record)
		if err == nil && record.Phase.Ended() {
			return state.Status(record.Phase, record.Reason), nil
		}
		return signals.Status{Failed: true, Reason: "its workflow is gone"}, nil
	}
	if _, ended := errors.AsType[*temporal.WorkflowExecutionError](err); !ended {
		return status, err
	}
	if temporal.IsCanceledError(err) {
		return signals.Status{State: agent.Cancelled}, nil
	}
	return signals.Status{Failed: true, Reason: "its workflow was ended from outside: " + errors.Unwrap(err).Error()}, nil
}
