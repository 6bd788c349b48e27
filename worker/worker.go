// Package worker puts sessions on a Temporal worker.
package worker

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/activities"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/signals"
	"github.com/harness/harness/workflows"
)

// Register adds the session workflow and its activities to a worker.
func Register(w sdk.Registry, a *activities.Activities) {
	go compaction.Count("warm") // so that the first step need not wait for the vocabulary
	w.RegisterWorkflowWithOptions(workflows.Session, workflow.RegisterOptions{Name: signals.Workflow})
	w.RegisterActivityWithOptions(a.Load, activity.RegisterOptions{Name: payload.LoadActivity})
	w.RegisterActivityWithOptions(a.Configure, activity.RegisterOptions{Name: payload.ConfigureActivity})
	w.RegisterActivityWithOptions(a.Save, activity.RegisterOptions{Name: payload.SaveActivity})
	w.RegisterActivityWithOptions(a.Stash, activity.RegisterOptions{Name: payload.StashActivity})
	w.RegisterActivityWithOptions(a.Model, activity.RegisterOptions{Name: payload.ModelActivity})
	w.RegisterActivityWithOptions(a.Compact, activity.RegisterOptions{Name: payload.CompactActivity})
	w.RegisterActivityWithOptions(a.Tool, activity.RegisterOptions{Name: payload.ToolActivity})
	w.RegisterActivityWithOptions(a.Evaluate, activity.RegisterOptions{Name: payload.EvaluateActivity})
	w.RegisterActivityWithOptions(a.Watch, activity.RegisterOptions{Name: payload.WatchActivity})
}

// Tune returns options with the values that suit sessions in place of zeros.
// Any worker can run sessions, but these make a takeover and a pause quick.
func Tune(o sdk.Options) sdk.Options {
	// Most activities only wait, for a model or a command.
	o.MaxConcurrentActivityExecutionSize = cmp.Or(o.MaxConcurrentActivityExecutionSize, 4000)
	o.MaxConcurrentWorkflowTaskPollers = cmp.Or(o.MaxConcurrentWorkflowTaskPollers, 8)
	o.MaxConcurrentActivityTaskPollers = cmp.Or(o.MaxConcurrentActivityTaskPollers, 4)
	// A cancel reaches an activity in the answer to a heartbeat.
	o.MaxHeartbeatThrottleInterval = cmp.Or(o.MaxHeartbeatThrottleInterval, 900*time.Millisecond)
	o.StickyScheduleToStartTimeout = cmp.Or(o.StickyScheduleToStartTimeout, time.Second)
	// A loaded or suspended machine must not pass for a deadlock.
	o.DeadlockDetectionTimeout = cmp.Or(o.DeadlockDetectionTimeout, 10*time.Second)
	o.DisableRegistrationAliasing = true
	return o
}
