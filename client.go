package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.uber.org/zap"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/logs"
	"github.com/harness/harness/model"
	"github.com/harness/harness/signals"
	"github.com/harness/harness/store"
)

// Client drives sessions. It is safe for concurrent use.
type Client struct {
	getenv       func(string) string
	home         home.Dir
	queue        string
	logger       *zap.Logger
	metrics      client.MetricsHandler
	store        agent.Store
	approver     func(context.Context, Request) (Decision, error)
	startHost    func(context.Context, string, *zap.Logger) (string, func() error, error)
	defaultModel func() (*model.Client, error)

	embedded bool
	// shared means that the workers are known to use this client's store.
	shared bool

	mu       sync.Mutex
	temporal client.Client
	// namespace is empty for a connection that the program brought.
	namespace string
	closers   []func() error
}

// Connect opens the store. Temporal is dialled when it is first needed: the
// cluster that Temporal's own variables or profile name, or else the host of
// the home.
func Connect(ctx context.Context, opts ...Option) (*Client, error) {
	c := &Client{getenv: os.Getenv, queue: signals.DefaultTaskQueue, logger: zap.NewNop()}
	for _, opt := range opts {
		opt(c)
	}
	c.home = cmp.Or(c.home, home.Default(c.getenv))
	c.defaultModel = sync.OnceValues(func() (*model.Client, error) { return model.New(model.FromEnv(c.getenv)) })

	// After `eval "$(starter env)"` Temporal's variables name the home's own host.
	cluster := c.getenv("TEMPORAL_ADDRESS")+c.getenv("TEMPORAL_PROFILE")+c.getenv("TEMPORAL_CONFIG_FILE") != "" &&
		c.getenv("TEMPORAL_TLS_CLIENT_CERT_PATH") != c.home.CertPath()
	c.embedded = !cluster && c.temporal == nil

	target := c.getenv("HARNESS_STORE")
	c.shared = c.embedded || c.store != nil || target != ""
	if c.store != nil {
		return c, nil
	}
	if target == "" {
		if err := c.home.Create(); err != nil {
			return nil, c.home.Explain(err)
		}
		target = c.home.StorePath()
	}
	db, err := store.Open(ctx, target)
	if err != nil {
		return nil, c.home.Explain(err)
	}
	c.store, c.closers = db, append(c.closers, db.Close)
	return c, nil
}

// Embedded reports whether Temporal is the host of the home, and not a cluster.
func (c *Client) Embedded() bool { return c.embedded }

// Store returns the client's store.
func (c *Client) Store() agent.Store { return c.store }

const dialTimeout = 5 * time.Second

// Temporal returns the client's connection to Temporal.
func (c *Client) Temporal(ctx context.Context) (client.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.temporal != nil {
		if c.embedded && !c.home.Claimed(home.Server) { // or each call would wait for its deadline
			return nil, errNoHost
		}
		return c.temporal, nil
	}
	options, err := c.dialOptions(ctx)
	if err != nil {
		return nil, err
	}
	options.Logger, options.MetricsHandler = logs.Temporal(c.logger), c.metrics
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal at %s: %w", options.HostPort, err)
	}
	c.namespace = cmp.Or(options.Namespace, client.DefaultNamespace)
	c.temporal, c.closers = temporal, append(c.closers, func() error { temporal.Close(); return nil })
	return temporal, nil
}

var errNoHost = fmt.Errorf("%w: run `starter resume` or set TEMPORAL_ADDRESS; a program can also use harness.WithHost(embedded.Host)", home.ErrNoHost)

func (c *Client) dialOptions(ctx context.Context) (client.Options, error) {
	if !c.embedded {
		return envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{EnvLookup: environment(c.getenv)})
	}
	var identity string
	if _, err := c.home.Host(); err != nil && c.startHost != nil {
		var stop func() error
		if identity, stop, err = c.startHost(ctx, string(c.home), c.logger); err != nil {
			return client.Options{}, err
		}
		c.closers = append(c.closers, stop)
	}
	options, err := c.home.ClientOptions()
	if errors.Is(err, home.ErrNoHost) {
		err = errNoHost
	}
	options.Identity = identity
	return options, err
}

// environment gives envconfig the client's variables.
type environment func(string) string

func (e environment) Environ() []string { return os.Environ() } // only for TEMPORAL_GRPC_META_*

func (e environment) LookupEnv(name string) (string, bool) { return e(name), e(name) != "" }

// Close releases what the client opened.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, closer := range slices.Backward(c.closers) {
		errs = append(errs, closer())
	}
	c.closers = nil
	return errors.Join(errs...)
}
