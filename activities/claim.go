package activities

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/process"
)

// A call with side effects is claimed in the journal before it starts, and its
// claim is renewed while it runs. A retry that finds a live claim waits for the
// result; one that finds a dead claim knows that the outcome is unknown.
const (
	claimLife    = 3 * beatInterval
	joinInterval = 100 * time.Millisecond
)

// newOwner names this worker in claims.
func newOwner() string { return process.Identity(rand.Text()[:8]) }

// alive reports whether another worker may still be running a call. A process
// that has died on this machine need not be waited for. A mistake either way
// is safe: the call is not run again unless it is idempotent.
func alive(attempt agent.Attempt) bool {
	return attempt.Age < claimLife && !process.Dead(attempt.Owner)
}

var errClaimLost = errors.New("another worker has taken the call")

// runClaimed runs a call with side effects. The run belongs to the worker, not
// to this activity: when the activity times out, as after a laptop's sleep or
// at a local activity's deadline, it goes on, and the retry joins it.
func (a *Activities) runClaimed(ctx context.Context, c *invocation, previous string) (payload.Progress, error) {
	flight := a.flights.DoChan(c.call.Key, func() (any, error) { return a.fly(context.WithoutCancel(ctx), c, previous) })
	select {
	case landed := <-flight:
		if landed.Err != nil {
			return payload.Progress{}, stored(landed.Err)
		}
		return c.progress(ctx, landed.Val.(agent.Outcome))
	case <-ctx.Done():
		return payload.Progress{}, ctx.Err()
	}
}

func (a *Activities) fly(ctx context.Context, c *invocation, previous string) (agent.Outcome, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a.cancels.Store(c.call.Key, cancel)
	defer a.cancels.Delete(c.call.Key)

	attempt, err := a.Store.Claim(ctx, c.id, a.owner, previous)
	switch {
	case err != nil:
		return agent.Outcome{}, err
	case attempt.Outcome != nil:
		return *attempt.Outcome, nil
	case attempt.Owner != a.owner:
		return agent.Outcome{}, errClaimLost
	}
	defer every(a.life, beatInterval, func() {
		// A result from elsewhere means that the call was cancelled, or given up.
		if held, err := a.Store.Renew(a.life, c.id, a.owner); err == nil && !held {
			if attempt, err := a.Store.Lookup(a.life, c.id); err == nil && attempt.Outcome != nil {
				cancel()
			}
		}
	})()
	return a.record(c, c.run(ctx))
}

// withdrawn is the owner of a call that was withdrawn before it started.
const withdrawn = "withdrawn"

// withdraw gives a call its result without running it, unless it has one. The
// claim makes "was not run" true: no late attempt can start the call after it.
func withdraw(ctx context.Context, journal agent.Journal, id agent.CallID) (o agent.Outcome, started bool, err error) {
	attempt, err := journal.Claim(ctx, id, withdrawn, "")
	if err != nil {
		return o, false, err
	}
	o = failure(errors.New("the session was stopped, and this call was not run"))
	if started = attempt.Owner != "" && attempt.Owner != withdrawn; started {
		o = failure(errors.New("the session was stopped while this call was running, so it may have taken effect in part"))
	}
	o, err = journal.Finish(ctx, id, o)
	return o, started, err
}

// cancel records that a call is cancelled, and then stops it wherever it runs.
func (a *Activities) cancel(ctx context.Context, in payload.Tool) (payload.Progress, error) {
	outcome, started, err := withdraw(ctx, a.Store, callID(in))
	if err != nil || !started {
		return payload.Progress{Done: true, State: outcome.State}, stored(err)
	}
	if cancel, ok := a.cancels.Load(callKey(callID(in))); ok {
		cancel.(context.CancelFunc)()
	}
	c, err := a.invocation(ctx, in)
	if err == nil && c.tool != nil && c.tool.Abort != nil {
		_, err = shielded(func() (bool, error) { return true, c.tool.Abort(ctx, c.call) })
		if err != nil && activity.GetInfo(ctx).Attempt >= maxAborts {
			err = permanent(err)
		}
	}
	return payload.Progress{Done: true, State: outcome.State}, err
}

// maxAborts keeps a clean-up that always fails from holding a cancel up for good.
const maxAborts = 8

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
