package workflows

import (
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/signals"
)

// runTools starts every call of the batch that can start, and waits for
// something to change. A pause starts none, and lets the running ones finish.
func (s *session) runTools(ctx workflow.Context) {
	if !slices.ContainsFunc(s.Calls, func(c *payload.OpenCall) bool { return !c.Done }) {
		s.guard(ctx, batchPrint(s.Calls))
		s.Calls = nil
		return
	}
	for i, call := range s.Calls {
		if call.Wait != nil && s.waitIsOver(ctx, call.Wait) {
			call.Wait, call.Waited = nil, true
		}
		if call.Done || call.Busy || call.Wait != nil || s.Stop != nil {
			continue
		}
		request, stale := s.requestOf(i), call.Gated != s.Epoch
		switch {
		case request != nil:
			if stale && request.Question == "" {
				s.startCall(ctx, i, true) // a new rule or mode may have settled it
			}
		case !s.heldBack(i):
			s.startCall(ctx, i, false)
		case stale && len(s.Pending) > 0 && call.Decision == nil:
			s.startCall(ctx, i, true) // so that a person sees all requests at once
		}
	}
	s.idle(ctx)
}

// heldBack reports whether an earlier call that is not done could affect this
// one, or be affected by it.
func (s *session) heldBack(i int) bool {
	call := s.Calls[i]
	return slices.ContainsFunc(s.Calls[:i], func(earlier *payload.OpenCall) bool {
		return !earlier.Done && earlier.Lane == call.Lane && (!earlier.ReadOnly || !call.ReadOnly)
	})
}

// startCall runs a call or, as a probe, only takes it to the gate.
func (s *session) startCall(ctx workflow.Context, i int, probe bool) {
	call, epoch := s.Calls[i], s.Epoch
	in := payload.Tool{At: s.At, Position: i, Probe: probe, Reply: call.Reply}
	for j, other := range s.Calls {
		if other.Changed {
			in.Changed = append(in.Changed, j)
		}
	}
	if call.Short {
		in.Tasks = s.TaskList()
	}
	// What a person said is committed only when this workflow task ends. A local
	// activity would act on it before that, and its effect could outlive it.
	local := probe || call.Short && call.Decision == nil && call.Answer == nil

	call.Busy = true
	s.calling++
	workflow.Go(ctx, func(ctx workflow.Context) {
		out, err := execute[payload.Progress](ctx, local, payload.ToolActivity, summary(call), in)
		call.Busy, call.Gated = false, epoch
		s.calling--
		s.changes++
		switch {
		case call.Done: // cancelled meanwhile
		case err != nil:
			s.fail(ctx, cause(err))
		default:
			s.onProgress(ctx, i, out)
		}
	})
}

func summary(call *payload.OpenCall) string { return strings.TrimSpace(call.Tool + " " + call.Summary) }

func (s *session) onProgress(ctx workflow.Context, i int, out payload.Progress) {
	call := s.Calls[i]
	switch {
	case out.Done:
		s.closeRequest(s.requestOf(i))
		s.onResult(ctx, call, out)
	case out.Slow:
		call.Short = false
	case out.Wait != nil:
		call.Wait = &payload.Wait{Wait: *out.Wait}
	case out.Request == nil:
		s.closeRequest(s.requestOf(i))
	case s.requestOf(i) == nil && (call.Decision == nil || out.Request.Question != ""):
		s.openRequest(ctx, &payload.Request{Request: *out.Request, Position: i})
	}
}

// onResult applies a finished call's effects. They are journaled with its
// result, so a crash before this commits only brings them here again.
func (s *session) onResult(ctx workflow.Context, call *payload.OpenCall, out payload.Progress) {
	call.Done, call.Print, call.Changed = true, out.Print, len(out.State) > 0
	s.Providers = s.Providers.With(out.State)
	s.work(ctx, out.Took)
	if out.Mode != "" && s.Parent == "" {
		s.switchMode(ctx, out.Mode)
	}
	if out.Task != nil {
		s.orderTask(ctx, *out.Task)
	}
	if call.Changed {
		s.describe(ctx)
	}
}

func batchPrint(calls []*payload.OpenCall) (print uint32) {
	for _, call := range calls {
		if call.Print == 0 {
			return 0
		}
		print += call.Print
	}
	return print
}

// abandonTurn ends the work of a session that is cancelled or gives up. Every call still gets a result,
// or the transcript could never be sent to a model again. The activity that
// records it also stops the call if it is running.
func (s *session) abandonTurn(ctx workflow.Context) {
	s.blocked, s.Pending = false, nil
	s.stopTasks(ctx)
	wg := workflow.NewWaitGroup(ctx)
	for i, call := range s.Calls {
		if call.Done {
			continue
		}
		call.Done = true
		wg.Go(ctx, func(ctx workflow.Context) {
			in := payload.Tool{At: s.At, Position: i, Cancel: true}
			// If even this fails, the next model call supplies the result.
			out, _ := execute[payload.Progress](ctx, false, payload.ToolActivity, "cancel "+summary(call), in)
			s.Providers = s.Providers.With(out.State)
		})
	}
	wg.Wait(ctx)
	s.Calls, s.Pending, s.Cut, s.Held, s.Retry = nil, nil, nil, nil, payload.Retry{}
	if !s.givingUp {
		s.Stop = nil
	}
	s.Ended = agent.Cancelled
}

// requestOf returns the open request of one of this session's own calls, or nil.
func (s *session) requestOf(position int) *payload.Request {
	return s.findRequest(func(r *payload.Request) bool { return r.Task == 0 && r.Position == position })
}

func (s *session) findRequest(match func(*payload.Request) bool) *payload.Request {
	if i := slices.IndexFunc(s.Pending, match); i >= 0 {
		return s.Pending[i]
	}
	return nil
}

func isQuestion(r signals.Request) bool { return r.Question != "" }
