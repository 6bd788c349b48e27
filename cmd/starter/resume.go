package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/signals"
)

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [flags] [ID]",
		Short: "Go on after a crash, a pause or a limit",
		Long: `Go on with a session after a crash, a pause or a limit, and follow it. It takes up
the endpoint, key and PATH of this shell. With no id, start the host, which goes
on with every session that was running, and list those that are open.`,
		Example: `  starter resume
  starter resume ID --max-steps 500
  starter resume ID --endpoint ollama --model qwen3`,
		Args:              positional(0, 1),
		ValidArgsFunction: completeSession,
		RunE: acting(func(ctx context.Context, a *app, args []string) error {
			if len(args) == 0 {
				return a.list(ctx, agent.Filter{Phases: openPhases}, "No session is open.")
			}
			return a.carryOn(ctx, a.client.Session(args[0]), "")
		}),
	}
	addViewFlags(cmd)
	config.AddFlags(cmd.Flags(), config.Resume)
	return cmd
}

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send [flags] ID TEXT",
		Short: "Steer a session, answer its question, or continue it",
		Long: `Send a message and follow the session. A running session sees it at its next
step, a question takes it as its answer, and a paused or finished session goes on
from it. Piped input joins the text.`,
		Example: `  starter send ID "leave the tests as they are"
  go test ./... 2>&1 | starter send --detach ID "these still fail" -`,
		Args:              positional(1, -1),
		ValidArgsFunction: completeSession,
		RunE: acting(func(ctx context.Context, a *app, args []string) error {
			text, err := message(ctx, args[1:])
			if err != nil {
				return err
			}
			return a.carryOn(ctx, a.client.Session(args[0]), text)
		}),
	}
	addViewFlags(cmd)
	return cmd
}

// carryOn sets a session going with this shell's settings, and with a message
// if there is one.
func (a *app) carryOn(ctx context.Context, s *harness.Session, text string) error {
	record, _ := s.Record(ctx) // a cluster's client may have no store; Status reports an unknown id
	if record.TaskQueue != "" {
		if err := a.ensureWorker(ctx, record.TaskQueue); err != nil {
			return err
		}
	}
	f := a.follower(s)
	var err error
	if f.Seen, err = s.Status(ctx); err != nil {
		return err
	}
	changes, err := a.changesFor(record)
	a.showWarnings()
	if err != nil {
		return err
	}
	cursor, err := s.Cursor(ctx)
	if err != nil {
		return err
	}
	// Ctrl-C pauses it afterwards.
	if err := s.Continue(context.WithoutCancel(ctx), text, changes); err != nil {
		return err
	}
	f.Sent = text != ""
	if a.detach {
		return a.detached(ctx, s)
	}
	return a.drive(ctx, s, f, cursor)
}

// changesFor returns what this shell changes in a session's settings. On the
// host, an imported session gets a profile, and this folder as its workspace.
func (a *app) changesFor(record agent.Record) (agent.Settings, error) {
	var adopted agent.Settings
	if s := record.Settings; a.client.Embedded() && record.TaskQueue == signals.DefaultTaskQueue && s.Profile == "" && s.Dir == "" {
		adopted = agent.Settings{Profile: home.NewProfileName(), Dir: a.cfg.Project.Dir}
		record.Settings = s.With(adopted)
	}
	changes, err := a.cfg.Resume(record)
	return changes.With(adopted), err
}
