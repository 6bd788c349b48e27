package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	sdk "go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/builtin"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/logs"
	"github.com/harness/harness/signals"
)

// limitCache keeps memory from growing with the sessions that wait: the SDK's
// default holds 10,000 workflows. One that was dropped is replayed when it wakes.
// The size is the whole process's, so the library leaves it alone.
func limitCache() { sdk.SetStickyWorkflowCacheSize(1024) }

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run the sessions of a task queue on a Temporal cluster",
		Long: `The worker reaches Temporal through TEMPORAL_ADDRESS or a Temporal profile. It owns
the keys, endpoint, sandbox and workspaces, and no client can loosen its --ask
and --deny rules. It logs JSON lines to stderr, and stops gracefully on SIGTERM.`,
		Example: "  TEMPORAL_ADDRESS=localhost:7233 starter worker --workspace /srv/work --deny 'run_shell(git push *)'",
		Args:    positional(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load(config.Options{Flags: cmd.Flags()})
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // a second signal ends the process at once
			return runWorker(ctx, cfg, logs.Stderr(zap.InfoLevel))
		},
	}
	config.AddFlags(cmd.Flags(), config.Worker)
	return cmd
}

func runWorker(ctx context.Context, cfg *config.Config, logger *zap.Logger) error {
	logs.CaptureGlobals(logger)
	limitCache()
	for _, pair := range cfg.Environ() { // OpenTelemetry reads the process's own
		name, value, _ := strings.Cut(pair, "=")
		_ = os.Setenv(name, value) // it fails only for a name that nothing can read
	}
	agents, err := builtin.ForWorker(cfg)
	for _, warning := range cfg.Warnings {
		logger.Warn(warning)
	}
	if err != nil {
		return err
	}
	agents.Logger = logger
	defer func() { _ = agents.Close() }()

	metrics, err := prometheusMetrics(logger)
	if err != nil {
		return err
	}
	c, err := connect(ctx, cfg, harness.WithTaskQueue(cfg.TaskQueue), harness.WithLogger(logger), harness.WithMetrics(metrics))
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	if c.Embedded() && cfg.TaskQueue == signals.DefaultTaskQueue {
		return errors.New("the embedded host serves this queue itself: set TEMPORAL_ADDRESS to reach a cluster, or give another --task-queue")
	}

	if cfg.Listen != "none" {
		listener, err := listen(cfg)
		if err != nil {
			return err
		}
		server := &http.Server{Handler: probes(ctx, c), ReadHeaderTimeout: 5 * time.Second}
		go func() { _ = server.Serve(listener) }() // it ends with Close
		defer func() { _ = server.Close() }()
		logger.Info("serving /healthz and /metrics", zap.Stringer("address", listener.Addr()))
	}
	stop, err := c.Work(ctx, agents.Resolve, harness.WorkerOptions{
		MaxActivities: cfg.MaxActivities, StopTimeout: time.Duration(cfg.StopTimeout), Notify: notifier(cfg, logger),
	})
	if err != nil {
		return err
	}
	logger.Info("the worker is ready", zap.String("task_queue", cfg.TaskQueue))
	<-ctx.Done()
	logger.Info("stopping; another worker takes over what does not finish in time")
	stop()
	return nil
}

// prometheusMetrics puts the Temporal SDK's metrics in Prometheus's default registry.
func prometheusMetrics(logger *zap.Logger) (client.MetricsHandler, error) {
	exporter, err := prometheus.New(prometheus.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	// The SDK's timers are in seconds, and OpenTelemetry's default buckets suit milliseconds.
	seconds := metric.NewView(metric.Instrument{Kind: metric.InstrumentKindHistogram}, metric.Stream{
		Aggregation: metric.AggregationExplicitBucketHistogram{Boundaries: []float64{.005, .025, .1, .25, 1, 2.5, 10, 30, 120, 600}},
	})
	return opentelemetry.NewMetricsHandler(opentelemetry.MetricsHandlerOptions{
		Meter:                metric.NewMeterProvider(metric.WithReader(exporter), metric.WithView(seconds)).Meter("temporal"),
		UseMonotonicCounters: true,
		OnError:              func(err error) { logger.Warn("a metric was dropped", zap.Error(err)) },
	}), nil
}

// listen opens the address of the probes. Only the default gives way to a free
// port, so that a second worker on one machine needs no setting.
func listen(cfg *config.Config) (net.Listener, error) {
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil && cfg.Source("listen") == "" {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: give --listen another HOST:PORT, or none", err)
	}
	return listener, nil
}

// probes serves the metrics, and a health check that passes while Temporal and
// the store answer and life has not ended. The cause of a failure is not told,
// since the port has no credential.
func probes(life context.Context, c *harness.Client) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		temporal, err := c.Temporal(ctx)
		if err == nil {
			_, err = temporal.CheckHealth(ctx, &client.CheckHealthRequest{})
		}
		if life.Err() != nil {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		} else if err != nil {
			http.Error(w, "Temporal does not answer", http.StatusServiceUnavailable)
		} else if _, err := c.List(ctx, agent.Filter{Limit: 1}); err != nil {
			http.Error(w, "the store does not answer", http.StatusServiceUnavailable)
		} else {
			_, _ = fmt.Fprintln(w, "ok")
		}
	})
	return mux
}
