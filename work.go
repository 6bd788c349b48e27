package harness

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/activities"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/process"
	"github.com/harness/harness/internal/telemetry"
	"github.com/harness/harness/signals"
	"github.com/harness/harness/worker"
	"github.com/harness/harness/workflows"
)

// WorkerOptions tune a worker. The zero value suits most.
type WorkerOptions struct {
	// Identity is how the worker shows in Temporal.
	Identity string
	// MaxActivities is how many model and tool calls run at once: 4,000 if zero.
	MaxActivities int
	// StopTimeout is how long a stop lets running calls finish: 5 s if zero.
	StopTimeout time.Duration
	// Notify, if set, is told when a session needs a person or has ended. After
	// a crash it may be told twice, or not at all.
	Notify func(context.Context, agent.Settings, Status)
}

// Work starts a worker for the client's task queue.
func (c *Client) Work(ctx context.Context, resolve Resolver, o WorkerOptions) (stop func(), err error) {
	temporal, err := c.Temporal(ctx)
	if err != nil {
		return nil, err
	}
	w := sdk.New(temporal, c.queue, worker.Tune(sdk.Options{
		Identity:                           o.Identity,
		MaxConcurrentActivityExecutionSize: o.MaxActivities,
		WorkerStopTimeout:                  cmp.Or(o.StopTimeout, 5*time.Second),
	}))
	release := c.register(w, resolve, o.Notify)
	if err := w.Start(); err != nil {
		release()
		return nil, err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var takeover sync.WaitGroup
	takeover.Go(func() { c.takeOver(life, temporal) })
	return sync.OnceFunc(func() {
		end()
		takeover.Wait()
		w.Stop()
		release()
	}), nil
}

// takeOver has the activities of workers that died on this machine tried again
// now, not when their heartbeats time out. That is also all that an error costs.
func (c *Client) takeOver(ctx context.Context, temporal client.Client) {
	if c.namespace == "" {
		return
	}
	records, _ := c.store.List(ctx, agent.Filter{Phases: []agent.Phase{agent.Running}, Limit: 200})
	for _, r := range records {
		if r.TaskQueue != c.queue {
			continue
		}
		run, _ := temporal.DescribeWorkflowExecution(ctx, r.ID, "")
		execution := run.GetWorkflowExecutionInfo().GetExecution()
		for _, a := range run.GetPendingActivities() {
			if a.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED && process.Dead(a.GetLastWorkerIdentity()) {
				_, _ = temporal.WorkflowService().ResetStickyTaskQueue(ctx, &workflowservice.ResetStickyTaskQueueRequest{Namespace: c.namespace, Execution: execution})
				_ = temporal.CompleteActivityByID(ctx, c.namespace, r.ID, execution.GetRunId(), a.GetActivityId(), nil, errors.New("its worker has died"))
			}
		}
	}
}

// Register adds sessions to a worker that the program has; see [worker.Tune]
// for its options. Call release once that worker has stopped.
func (c *Client) Register(w sdk.Registry, resolve Resolver) (release func()) {
	return c.register(w, resolve, nil)
}

func (c *Client) register(w sdk.Registry, resolve Resolver, notify func(context.Context, agent.Settings, Status)) func() {
	acts := activities.New(activities.Config{
		Store: c.store, Notify: notify, Telemetry: telemetry.Start(c.getenv, c.store),
		Assemble: func(ctx context.Context, s *agent.Session) (*activities.Agent, error) {
			cfg, err := resolve(ctx, s.Settings)
			if err != nil {
				return nil, err
			}
			return c.assemble(cfg, s)
		},
	})
	worker.Register(w, acts)
	return acts.Close
}

// TraceIDs is for a program that installs its own tracer provider: pass it to
// [sdktrace.WithIDGenerator]. It gives an invoke_agent span the id that its
// children, on any worker, have named as their parent. Other ids are random.
func TraceIDs() sdktrace.IDGenerator { return telemetry.IDs{} }

// RunChild runs a session as a child of the program's own workflow, and waits
// for its end, through any approvals and pauses. The child's id and task queue
// come from the context's child options, as for any child. An answer is cut at
// 32 KB; [Session.Status] gives it whole.
func RunChild(ctx workflow.Context, task string, settings agent.Settings) (status Status, err error) {
	options := workflow.GetChildWorkflowOptions(ctx)
	options.WorkflowTaskTimeout, options.WaitForCancellation = workflows.TaskTimeout, true
	start := signals.Start{Task: task, Settings: settings}
	err = workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), signals.Workflow, start).Get(ctx, &status)
	return status, err
}
