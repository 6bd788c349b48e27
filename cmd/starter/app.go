package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	enumspb "go.temporal.io/api/enums/v1"

	"github.com/harness/harness"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/hostctl"
	"github.com/harness/harness/signals"
)

// app is what a command works with: the settings, and a client made from them.
type app struct {
	cfg    *config.Config
	client *harness.Client
	home   home.Dir
	// style is that of stdout.
	style console.Style
	// json and detach are the command's flags of those names, if it has them.
	json, detach bool
	// warn tells the user of something that is no failure.
	warn func(string)
}

func newApp(cmd *cobra.Command, cfg *config.Config) *app {
	a := &app{cfg: cfg, home: home.Dir(cfg.Home), style: console.StyleFor(os.Stdout), warn: warn}
	a.json, _ = cmd.Flags().GetBool("json")
	a.detach, _ = cmd.Flags().GetBool("detach")
	return a
}

// connect opens the store and finds the Temporal that the settings name.
func connect(ctx context.Context, cfg *config.Config, more ...harness.Option) (*harness.Client, error) {
	return harness.Connect(ctx, append(more, harness.WithEnv(cfg.Getenv), harness.WithHome(cfg.Home))...)
}

type (
	handler func(ctx context.Context, a *app, args []string) error
	runE    = func(*cobra.Command, []string) error
)

// reading runs a command that does not start the host.
func reading(handle handler) runE {
	return func(cmd *cobra.Command, args []string) error {
		cfg, err := config.Load(config.Options{Flags: cmd.Flags()})
		if err != nil {
			return err
		}
		a := newApp(cmd, cfg)
		if a.client, err = connect(cmd.Context(), cfg, harness.WithTaskQueue(cfg.TaskQueue)); err != nil {
			return a.home.Explain(err)
		}
		defer func() { _ = a.client.Close() }()
		err = handle(cmd.Context(), a, args)
		if _, said := errors.AsType[exitCode](err); err == nil || said {
			return err
		}
		return a.home.Explain(err)
	}
}

// acting runs a command that needs Temporal.
func acting(handle handler) runE {
	return reading(func(ctx context.Context, a *app, args []string) error {
		if err := a.ensureHost(ctx); err != nil {
			return err
		}
		return handle(ctx, a, args)
	})
}

// ensureHost starts the background host, unless it runs or a cluster is in use.
func (a *app) ensureHost(ctx context.Context) error {
	if !a.client.Embedded() {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// The host reads no project's files, and has to open the same store.
	if err := os.Setenv("HARNESS_STORE", a.cfg.Store); err != nil {
		return err
	}
	for _, pair := range a.cfg.Environ() { // with those of a trusted .env
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OTEL_") {
			_ = os.Setenv(name, value) // it fails only for a name that nothing can read
		}
	}
	_, err = hostctl.Ensure(ctx, a.home, []string{self, "host", "run"})
	return err
}

// workerPatience is how long a worker that is just starting has to show up.
const workerPatience = 3 * time.Second

// ensureWorker refuses a queue that nothing polls, where a session would only wait.
func (a *app) ensureWorker(ctx context.Context, queue string) error {
	if a.client.Embedded() && queue == signals.DefaultTaskQueue {
		return nil
	}
	temporal, err := a.client.Temporal(ctx)
	if err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < workerPatience; time.Sleep(100 * time.Millisecond) {
		found, err := temporal.DescribeTaskQueue(ctx, queue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
		if err != nil || len(found.GetPollers()) > 0 {
			return ctx.Err() // a client may be allowed to start sessions, but not to look at queues
		}
	}
	return fmt.Errorf("no worker serves the task queue %q: start its program, or `starter worker --task-queue %s`", queue, console.Quote(queue))
}

// showWarnings says what the settings ignored.
func (a *app) showWarnings() {
	for _, warning := range a.cfg.Warnings {
		a.warn(warning)
	}
	a.cfg.Warnings = nil
}

// divertWarnings hands them to a view that has taken over the terminal, and
// drops them once ctx has ended.
func (a *app) divertWarnings(ctx context.Context) <-chan string {
	warnings := make(chan string)
	a.warn = func(warning string) {
		select {
		case warnings <- warning:
		case <-ctx.Done():
		}
	}
	return warnings
}

// withJSON gives a command the --json flag.
func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

// report prints a value as JSON, or else its view. An empty view gives way to a
// hint on stderr.
func report[T any](a *app, value T, view func(T) string, hint string) error {
	if a.json {
		return console.WriteJSON(os.Stdout, value)
	}
	shown := view(value)
	if shown == "" {
		fmt.Fprintln(os.Stderr, hint)
		return nil
	}
	_, err := fmt.Println(shown)
	return err
}

// confirm says what was done, unless it failed.
func confirm(err error, done string) error {
	if err != nil {
		return err
	}
	return console.WriteText(os.Stdout, done, true)
}
