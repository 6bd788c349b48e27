// Package workflows is the deterministic control of a session: the loop,
// waiting for people, background agents and continue-as-new. It runs no user
// code and holds no content; activities do both.
package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/signals"
)

// Session is the workflow of one conversation.
func Session(ctx workflow.Context, in payload.Input) (signals.Status, error) {
	// A cancel is one more thing for the loop to notice, since it has calls to
	// answer and children to stop. So nothing else runs on the cancellable context.
	s := &session{cancel: ctx}
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if err := s.listen(ctx); err != nil {
		return signals.Status{}, err
	}
	if err := s.open(ctx, in); err != nil {
		return signals.Status{}, err
	}
	return s.run(ctx)
}

// run is the loop. Each pass does the most urgent thing that the state calls
// for, so a new run can take over between any two passes.
func (s *session) run(ctx workflow.Context) (signals.Status, error) {
	for {
		s.startTasks(ctx)
		switch {
		case s.Stored < s.Revision:
			s.await(ctx, s.settingsStored) // the gate must see new rules before anything runs
		case s.Ended == "" && (s.cancel.Err() != nil || s.givingUp):
			s.abandonTurn(ctx)
		case s.hasLongMessage():
			s.stashMessage(ctx)
		case s.dueForNewRun(ctx):
			if s.settle(ctx) {
				return signals.Status{}, workflow.NewContinueAsNewError(ctx, signals.Workflow, payload.Input{State: &s.State})
			}
		case len(s.Calls) > 0:
			s.runTools(ctx)
		case s.backingOff(ctx):
			s.idle(ctx)
		case s.Cut != nil:
			s.compact(ctx)
		case s.Ended != "":
			if s.stopTasks(ctx) && s.settle(ctx) {
				return s.result()
			}
		case s.Stop != nil, s.Held != nil && !s.waitIsOver(ctx, s.Held):
			s.idle(ctx)
		case s.MidTurn || len(s.Inbox) > 0:
			s.callModel(ctx)
		case s.planning():
			s.idle(ctx) // until a person approves the plan, or asks for another
		case s.Unjudged:
			s.evaluate(ctx)
		default:
			s.Ended = agent.Done
		}
	}
}

// session is the state, and what lasts for one run only.
type session struct {
	payload.State

	cancel workflow.Context // ends when the workflow is asked to cancel
	abort  func()           // cuts short the model call or evaluation in flight
	drain  func() bool      // handles the signals that have arrived, and reports whether any had

	opened   bool  // the state is loaded, so handlers may run
	closed   bool  // the workflow is returning
	blocked  bool  // the loop has nothing to do
	givingUp bool  // this background agent has failed
	unfit    bool  // the worker has found fault with the settings
	renew    bool  // an iteration has ended, so the next begins in a new run
	saving   bool  // a checkpoint is on its way
	changes  int   // counts whatever may give the loop something to do
	calling  int   // tool activities in flight
	sending  int   // starts, signals and cancels on their way to other workflows
	lastWork int64 // when work was last counted, in Unix milliseconds
}
