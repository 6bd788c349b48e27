package workflows

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/internal/text"
)

// TaskTimeout is the workflow task timeout that sessions are started with. With
// the heartbeat timeout, it bounds how long a dead worker holds a session up.
const TaskTimeout = 3 * time.Second

const (
	heartbeatTimeout = 3 * time.Second
	// restingTimeout replaces it in an activity that waits, perhaps for weeks, on a person.
	restingTimeout = 15 * time.Minute
	// localDeadline is short because a local activity holds up signals and queries.
	localDeadline = time.Second
	// forever stands in for a timeout that Temporal requires. Heartbeats do its job.
	forever = 365 * 24 * time.Hour
)

// execute runs an activity until it succeeds, or fails for good. Every one of
// ours is safe to repeat. A short one gets one try as a local activity first.
func execute[Out, In any](ctx workflow.Context, short bool, name, summary string, in In) (out Out, err error) {
	if short {
		local := workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
			StartToCloseTimeout: localDeadline,
			RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
			Summary:             summary,
		})
		err = workflow.ExecuteLocalActivity(local, name, in).Get(ctx, &out)
		if err == nil || ctx.Err() != nil {
			return out, err
		}
	}
	err = schedule(ctx, heartbeatTimeout, name, summary, in).Get(ctx, &out)
	return out, err
}

// schedule starts a regular activity, which is retried if it falls silent for so long.
func schedule[In any](ctx workflow.Context, silence time.Duration, name, summary string, in In) workflow.Future {
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: forever,
		HeartbeatTimeout:    silence,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 50 * time.Millisecond, MaximumInterval: time.Second},
		Summary:             summary,
	}), name, in)
}

// quickly runs an activity that only touches the store.
func quickly[Out, In any](ctx workflow.Context, name, summary string, in In) (Out, error) {
	return execute[Out](ctx, true, name, summary, in)
}

// abortably runs an activity that a pause or a cancel cuts short. It reports
// false if that happened, or if the activity failed and so paused the session.
func abortably[Out, In any](ctx workflow.Context, s *session, short bool, name, summary string, in In) (Out, bool) {
	inner, abort := workflow.WithCancel(ctx)
	s.abort, s.blocked = abort, false
	out, err := execute[Out](inner, short, name, summary, in)
	s.abort = nil
	if err != nil && inner.Err() == nil {
		s.fail(ctx, cause(err))
	}
	return out, err == nil
}

// cause returns an error's own words, without Temporal's wrapping.
func cause(err error) string {
	if app, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return text.Line(app.Message(), 500)
	}
	return text.Line(err.Error(), 500)
}
