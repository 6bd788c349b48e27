package activities

import (
	"context"
	"errors"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/harness/harness/agent"
)

// outlast runs work that is costly to repeat, on a context that ends only when
// the session stops wanting it. A heartbeat that fails, as under load or after a
// laptop's sleep, also ends an activity's context. Then the work goes on, and a
// retry on this worker joins it.
func outlast[T any](ctx context.Context, a *Activities, session agent.Key, work func(context.Context) (T, error)) (T, error) {
	info := activity.GetInfo(ctx)
	key := info.WorkflowExecution.RunID + " " + info.ActivityID
	flight := a.flights.DoChan(key, func() (any, error) {
		inner, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		a.cancels.Store(key, cancel)
		defer a.cancels.Delete(key)
		// A workflow that has closed cannot cancel, but it has saved why it stopped.
		defer every(inner, beatInterval, func() {
			if ctx.Err() == nil {
				return
			}
			if r, err := a.Store.Get(inner, session); errors.Is(err, agent.ErrNotFound) || err == nil && r.Phase != agent.Running {
				cancel()
			}
		})()
		return shielded(func() (T, error) { return work(inner) })
	})
	select {
	case landed := <-flight:
		return landed.Val.(T), landed.Err
	case <-ctx.Done():
		if cancel, ok := a.cancels.Load(key); ok && temporal.IsCanceledError(context.Cause(ctx)) {
			cancel.(context.CancelFunc)()
		}
		return *new(T), ctx.Err()
	}
}
