package harness

import (
	"context"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/signals"
)

// Option changes how a program reaches its sessions.
type Option func(*Client)

// WithEnv replaces [os.Getenv] as the source of HARNESS_, OPENAI_ and TEMPORAL_
// variables, and of the OTEL_ variables that switch telemetry on and say where it goes.
func WithEnv(getenv func(string) string) Option { return func(c *Client) { c.getenv = getenv } }

// WithHome replaces HARNESS_HOME.
func WithHome(dir string) Option { return func(c *Client) { c.home = home.Dir(dir).Abs() } }

// WithStore replaces the store: PostgreSQL at HARNESS_STORE, or else SQLite in
// the home. The caller closes it.
func WithStore(store agent.Store) Option { return func(c *Client) { c.store = store } }

// WithTemporal uses a client that the program has. The caller closes it.
func WithTemporal(temporal client.Client) Option { return func(c *Client) { c.temporal = temporal } }

// WithTaskQueue sets the queue on which sessions are started and worked on.
func WithTaskQueue(name string) Option {
	return func(c *Client) {
		if name != "" {
			c.queue = name
		}
	}
}

// WithLogger sets where the worker and Temporal log. By default they do not.
func WithLogger(logger *zap.Logger) Option { return func(c *Client) { c.logger = logger } }

// WithMetrics sets where the Temporal SDK's metrics go. It has no effect
// beside [WithTemporal].
func WithMetrics(handler client.MetricsHandler) Option {
	return func(c *Client) { c.metrics = handler }
}

// WithHost lets the program run Temporal itself, if TEMPORAL_ADDRESS is not set
// and the home has no host. Pass it embedded.Host.
func WithHost(start func(ctx context.Context, home string, logger *zap.Logger) (identity string, stop func() error, err error)) Option {
	return func(c *Client) { c.startHost = start }
}

// WithApprover has [Session.Run] and [Session.Wait] put requests for approval
// to a function, one at a time, instead of returning. If it fails, the request
// stays open.
func WithApprover(decide func(context.Context, Request) (Decision, error)) Option {
	return func(c *Client) { c.approver = decide }
}

// Decision is an approver's answer. Its zero value denies.
type Decision struct {
	Approve bool
	Always  signals.Always
	// Reason tells the model why it was denied.
	Reason string
}
