// Package activities is where a session meets the world: it calls the model,
// runs tools, compacts and evaluates. All user code runs here.
//
// Every activity may be repeated, at any time and even beside an earlier
// attempt. The store makes that harmless: an entry and a tool's result are each
// written once, and every later attempt returns what the first one wrote.
package activities

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"golang.org/x/sync/singleflight"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/internal/telemetry"
	"github.com/harness/harness/signals"
)

// Agent is an assembled agent: all that a session needs from its worker.
type Agent struct {
	Description  string
	Instructions string
	Model        agent.Model
	Providers    []agent.Provider
	Modes        []agent.Mode
	Evaluators   []agent.Evaluator
	// Compaction may be nil: then a full window pauses the session.
	Compaction compaction.Strategy
	Hooks      agent.Hooks
	// Defaults lie under a client's settings. Rules apply whatever a client says.
	Defaults agent.Settings
	Rules    agent.Rules
	Prices   map[string]agent.Price
	// Secrets are masked in what tools return.
	Secrets []string
	// MemoryDir is the absolute path below which memory is kept, if not in the store.
	MemoryDir string
}

// Config is what the activities of a worker share.
type Config struct {
	Store agent.Store
	// Assemble returns the agent for a session. An error pauses the session.
	Assemble func(context.Context, *agent.Session) (*Agent, error)
	// Notify, if set, is told when a session needs a person or has ended.
	Notify func(context.Context, agent.Settings, signals.Status)
	// Telemetry is nil if there is none.
	Telemetry *telemetry.Telemetry
}

// cachedSessions is how many sessions a worker keeps ready. One that stops
// running is dropped at once.
const cachedSessions = 2048

// Activities are the activities of one worker.
type Activities struct {
	Config
	owner   string
	cache   *lru.Cache[agent.Key, *resident]
	flights singleflight.Group // work that is running here and outlasts its activity
	cancels sync.Map           // its context.CancelFunc, by the same key
	indexed sync.Map           // whether a namespace has the search attribute

	// life outlasts any one activity, and ends with the worker.
	life context.Context
	end  context.CancelFunc
}

// New returns a worker's activities.
func New(cfg Config) *Activities {
	a := &Activities{Config: cfg, owner: newOwner()}
	a.cache, _ = lru.New[agent.Key, *resident](cachedSessions) // fails only for a size below 1
	a.life, a.end = context.WithCancel(context.Background())
	return a
}

// Close stops claiming the tool calls that are still running, so that another
// worker takes them over. It does not cancel them. It flushes the telemetry.
func (a *Activities) Close() {
	a.end()
	a.Telemetry.Close()
}

// beatInterval is how often running work shows the store that it is alive, or looks there.
const beatInterval = time.Second

// heartbeat beats three times a timeout, until the function that it returns is
// called. It beats on a timer, since a model may think for minutes before its first token.
func heartbeat(ctx context.Context) (stop func()) {
	timeout := activity.GetInfo(ctx).HeartbeatTimeout
	if timeout == 0 { // a local activity
		return func() {}
	}
	return every(ctx, timeout/3, func() { activity.RecordHeartbeat(ctx) })
}

func every(ctx context.Context, interval time.Duration, do func()) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				do()
			case <-ctx.Done():
				return
			}
		}
	}()
	return stop
}

// keep records finished work, and insists: the work cannot be done again, so
// neither a store that is down nor the end of the activity may lose it.
func keep[T any](a *Activities, write func(context.Context) (T, error)) (T, error) {
	for {
		value, err := write(context.WithoutCancel(a.life))
		if err == nil || errors.Is(err, agent.ErrNotFound) {
			return value, err
		}
		select {
		case <-time.After(250 * time.Millisecond):
		case <-a.life.Done():
			return value, err
		}
	}
}

// permanent marks an error that no retry can mend. It pauses the session.
func permanent(err error) error {
	return temporal.NewNonRetryableApplicationError(err.Error(), "Permanent", nil)
}

// stored sorts a store's error. What is missing stays missing; anything else is retried.
func stored(err error) error {
	if errors.Is(err, agent.ErrNotFound) {
		return permanent(fmt.Errorf("this worker's store lacks the session's data (%w): "+
			"give the clients and all workers of a task queue the same HARNESS_STORE, then resume", err))
	}
	return err
}

// shielded calls user code, and turns its panic into an error.
func shielded[T any](call func() (T, error)) (value T, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return call()
}
