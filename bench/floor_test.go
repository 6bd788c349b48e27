package bench

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"

	"github.com/harness/harness/worker"
	"github.com/harness/harness/worker/embedded"
	"github.com/harness/harness/workflows"
)

func nothing(context.Context) error { return nil }

// emptySteps has the activities of a session's steps, with nothing in them.
func emptySteps(ctx workflow.Context, steps int, short bool) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Hour, HeartbeatTimeout: 3 * time.Second})
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Second})
	tool := workflow.ExecuteActivity
	if short {
		tool = workflow.ExecuteLocalActivity
	}
	for range steps {
		if err := workflow.ExecuteActivity(ctx, "nothing").Get(ctx, nil); err != nil {
			return err
		}
		if err := tool(ctx, "nothing").Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// BenchmarkFloor is what Temporal alone takes for a step whose model call is an
// activity: no model, tool, store or payload.
func BenchmarkFloor(b *testing.B) {
	for _, c := range []struct {
		name            string
		sessions, steps int
		short           bool
	}{{"short", 1, 300, true}, {"open-ended", 1, 150, false}, {"sessions", 50, 40, true}} {
		b.Run(c.name, func(b *testing.B) {
			server, err := embedded.Start(b.Context(), embedded.Config{Home: b.TempDir()})
			require.NoError(b, err)
			defer func() { require.NoError(b, server.Close()) }()
			w := sdk.New(server.Client(), "floor", worker.Tune(sdk.Options{}))
			w.RegisterWorkflow(emptySteps)
			w.RegisterActivity(nothing)
			require.NoError(b, w.Start())
			defer w.Stop()
			start := client.StartWorkflowOptions{TaskQueue: "floor", WorkflowTaskTimeout: workflows.TaskTimeout}
			for b.Loop() {
				var group errgroup.Group
				for range c.sessions {
					group.Go(func() error {
						run, err := server.Client().ExecuteWorkflow(b.Context(), start, emptySteps, c.steps, c.short)
						if err != nil {
							return err
						}
						return run.Get(b.Context(), nil)
					})
				}
				require.NoError(b, group.Wait())
			}
			steps := float64(b.N * c.sessions * c.steps)
			b.ReportMetric(ms(b.Elapsed())/steps, "ms/step")
			b.ReportMetric(steps/b.Elapsed().Seconds(), "steps/s")
		})
	}
}
