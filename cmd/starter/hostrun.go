package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/builtin"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/hostctl"
	"github.com/harness/harness/internal/logs"
	"github.com/harness/harness/internal/notify"
	"github.com/harness/harness/internal/service"
	"github.com/harness/harness/signals"
	"github.com/harness/harness/worker/embedded"
)

// hostStopTimeout is how long running calls have when the host is stopped. It
// is short, since the next host takes them up.
const hostStopTimeout = time.Second

func hostRunCommand() *cobra.Command {
	return &cobra.Command{
		Use: "run", Short: "Be the host, in the foreground", Hidden: true, Args: positional(0, 0),
		RunE: located(func(ctx context.Context, a *app, _ []string) error {
			err := runHost(ctx, a.home)
			if errors.Is(err, embedded.ErrLocked) { // no failure, or a service manager would try without end
				return confirm(nil, "the host is running already")
			} else if err != nil {
				hostctl.Report(a.home, err)
			}
			return err
		}),
	}
}

func runHost(ctx context.Context, dir home.Dir) error {
	cfg, err := config.Load(config.Options{NoProject: true})
	if err != nil {
		return err
	}
	logger, closeLog, err := logs.File(dir.LogPath(), zap.InfoLevel)
	if err != nil {
		return err
	}
	defer func() { _ = closeLog() }()
	logs.CaptureGlobals(logger)
	limitCache()
	agents := builtin.ForHost(cfg)
	agents.Logger = logger
	defer func() { _ = agents.Close() }()

	return embedded.Run(ctx, cfg.Home, logger, func(temporal client.Client, identity string) (func(), error) {
		c, err := connect(ctx, cfg, harness.WithTemporal(temporal), harness.WithLogger(logger))
		if err != nil {
			return nil, err
		}
		stop, err := c.Work(ctx, agents.Resolve, harness.WorkerOptions{Identity: identity, StopTimeout: hostStopTimeout, Notify: notifier(cfg, logger)})
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		return func() {
			service.MarkStopped(dir)
			stop()
			_ = c.Close()
		}, service.MarkRunning(dir)
	})
}

// notifier sends a session's notices where its profile says, or else where the
// worker's own settings do.
func notifier(cfg *config.Config, logger *zap.Logger) func(context.Context, agent.Settings, signals.Status) {
	return func(ctx context.Context, settings agent.Settings, status signals.Status) {
		values := cfg.Values
		if profile, err := config.LoadProfile(cfg.Home, settings.Profile); err == nil {
			values = profile.Values
		}
		to := notify.Config{Command: values.NotifyCommand, Webhook: values.NotifyWebhook}
		if err := to.Send(ctx, status); err != nil {
			logger.Warn("a notice was not delivered", zap.String("session", status.ID), zap.Error(err))
		}
	}
}
