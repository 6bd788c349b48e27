package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/service"
	"github.com/harness/harness/signals"
)

// addViewFlags adds those of the commands that set a session going.
func addViewFlags(cmd *cobra.Command) {
	cmd.Flags().Bool("detach", false, "print the session's id and return at once")
	addEventsFlag(cmd)
}

func addEventsFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("json", false, "print one JSON event a line, in place of progress and answer")
}

func attachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "attach [flags] ID",
		Short:             "Follow a session, and answer what it asks",
		Long:              "Open a session in the chat. Without a terminal, or with --json, follow it as run does;\nCtrl-C then detaches and leaves it running.",
		Example:           "  starter attach ID\n  starter attach ID --json | jq -r 'select(.type == \"tool_call\").tool'",
		Args:              positional(1, 1),
		ValidArgsFunction: completeSession,
		RunE: reading(func(ctx context.Context, a *app, args []string) error {
			if onScreen() && !a.json {
				return a.attachChat(ctx, a.client.Session(args[0]))
			}
			return a.attach(ctx, a.client.Session(args[0]), false)
		}),
	}
	addEventsFlag(cmd)
	return cmd
}

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "wait [flags] ID",
		Short:             "Block until a session stops running, then print its answer",
		Long:              "Block until a session stops running, then print its answer. It never asks: it exits 3\nif the session waits for a person, and otherwise as run does.",
		Example:           "  id=$(starter run --detach \"write the report\")\n  starter wait \"$id\" > report.md",
		Args:              positional(1, 1),
		ValidArgsFunction: completeSession,
		RunE: reading(func(ctx context.Context, a *app, args []string) error {
			return a.attach(ctx, a.client.Session(args[0]), true)
		}),
	}
	addEventsFlag(cmd)
	return cmd
}

// recapEvents is enough for a long reply, token by token.
const recapEvents = 2000

func (a *app) attach(ctx context.Context, s *harness.Session, quiet bool) error {
	cursor, err := s.Cursor(ctx)
	if err != nil {
		return err
	}
	f := a.follower(s)
	if f.Seen, err = s.Status(ctx); err != nil {
		return err
	}
	if !f.Seen.State.Ended() {
		if err := a.ensureHost(ctx); err != nil {
			return err
		}
	}
	if quiet {
		f.Quiet, f.Keyboard = true, nil
	} else if !a.json {
		fmt.Fprintln(os.Stderr, f.Style.Heading(f.Seen))
		if !f.Seen.State.Ended() {
			f.Recap = recapEvents
		}
	}
	return a.follow(ctx, f, cursor, nil)
}

// firstCallPatience is how long --detach watches a session's first model call.
const firstCallPatience = 300 * time.Millisecond

// launch returns the status of a session once it is under way, so that the next
// command finds it in the store, and a fault in its settings is not left for later.
func launch(ctx context.Context, s *harness.Session) signals.Status {
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		status, _ := s.Status(ctx)
		patience := firstCallPatience
		if status.Model == "" { // it has yet to be assembled, or is about to fail
			patience = workerPatience
		}
		if status.State != agent.Running || status.Steps > 0 || time.Since(start) > patience {
			return status
		}
	}
}

// detached prints the id of a session that nobody will follow.
func (a *app) detached(ctx context.Context, s *harness.Session) (err error) {
	status := launch(ctx, s)
	if a.json {
		err = console.WriteStarted(os.Stdout, s.ID())
	} else {
		_, err = fmt.Println(s.ID())
	}
	if status.Failed {
		fmt.Fprintln(os.Stderr, console.StyleFor(os.Stderr).Outcome(status))
		return exitCode(console.ExitError)
	}
	return err
}

func (a *app) follower(s *harness.Session) *console.Follower {
	f := console.NewFollower(s, os.Stdout, os.Stderr)
	f.JSON, f.Reasoning = a.json, a.cfg.ShowReasoning
	return f
}

// interruption is what Ctrl-C does to a session, and the status that it leaves.
type interruption func(context.Context) (signals.Status, error)

// drive follows a session that this command set going, so Ctrl-C pauses it.
func (a *app) drive(ctx context.Context, s *harness.Session, f *console.Follower, cursor int64) error {
	if !a.json {
		fmt.Fprintln(os.Stderr, f.Style.Dim("session "+s.ID()))
	}
	return a.follow(ctx, f, cursor, func(ctx context.Context) (signals.Status, error) {
		if err := s.Pause(ctx); err != nil {
			return signals.Status{}, fmt.Errorf("%s was not paused: %w", s.ID(), err)
		}
		return s.Status(ctx)
	})
}

// pausePatience bounds the pause that Ctrl-C asks for.
const pausePatience = 10 * time.Second

// follow shows a session until it stops, and returns the exit code as an error.
func (a *app) follow(ctx context.Context, f *console.Follower, cursor int64, interrupt interruption) error {
	watching, stop := context.WithCancelCause(ctx)
	if a.client.Embedded() {
		a.keepHost(watching, f, stop)
	}
	status, err := f.Follow(watching, cursor)
	stop(nil)
	code := console.ExitCode(status)
	if ctx.Err() != nil && interrupt != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), pausePatience)
		defer cancel()
		code = console.ExitInterrupted
		if status, err = interrupt(ctx); err != nil {
			warn(err.Error())
			return exitCode(code)
		}
	}
	if err == nil {
		err = f.Finish(ctx, status)
	}
	if err != nil || code == console.ExitDone {
		return err
	}
	return exitCode(code)
}

// keepHost starts the host again if it dies before ctx ends, and tells of that.
func (a *app) keepHost(ctx context.Context, f *console.Follower, fail context.CancelCauseFunc) {
	f.Notices = a.divertWarnings(ctx)
	f.HostAway = func() bool {
		_, err := a.home.Host()
		return err != nil
	}
	go func() { fail(service.Keep(ctx, a.home, a.ensureHost, a.warn)) }()
}
