package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/builtin"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/console"
)

func runCommand() *cobra.Command {
	var id string
	var latest bool
	cmd := &cobra.Command{
		Use:   "run [flags] TASK",
		Short: "Start a session and follow it",
		Long: `Start a session and follow it. The answer goes to stdout and progress to stderr.
Piped input, up to 16 MB, joins the task. Ctrl-C pauses the session; closing the
terminal only detaches from it.

Exit codes: 0 done, 1 error or cancelled, 2 usage, 3 waiting for a person with no
terminal to ask on, 4 stopped at a limit, 130 Ctrl-C.`,
		Example: `  starter run "summarise sales.csv into summary.md"
  git diff | starter run "review this change" > review.md
  starter run --mode plan "move the tests to testify"
  starter run --detach --allow 'file_access_*' --allow 'run_shell(go test *)' "fix the failing tests"
  starter run --continue "now add a chart"`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: reading(func(ctx context.Context, a *app, args []string) error {
			task, err := message(ctx, args)
			if err != nil {
				return err
			}
			if err := a.ensureHost(ctx); err != nil {
				return err
			}
			if !latest {
				return a.start(ctx, a.client.Session(id), task)
			}
			if id, err = a.latest(ctx); err != nil {
				return err
			}
			return a.carryOn(ctx, a.client.Session(id), task)
		}),
	}
	cmd.Flags().StringVar(&id, "id", "", "give the session this `ID` (default: a new one)")
	cmd.Flags().BoolVar(&latest, "continue", false, "send the task to this folder's latest session")
	addViewFlags(cmd)
	config.AddFlags(cmd.Flags(), config.Run)
	cmd.MarkFlagsMutuallyExclusive("id", "continue")
	return cmd
}

// begin starts a session with this command's settings and chosen laid over them,
// and returns those. A start that fails leaves no key behind.
func (a *app) begin(ctx context.Context, s *harness.Session, task string, chosen agent.Settings) (agent.Settings, error) {
	if err := a.ensureWorker(ctx, a.cfg.TaskQueue); err != nil {
		return chosen, err
	}
	settings, err := a.cfg.Start(a.client.Embedded())
	if a.showWarnings(); err != nil {
		return chosen, err
	}
	settings = settings.With(chosen)
	if err = s.Start(context.WithoutCancel(ctx), task, settings); err != nil { // Ctrl-C pauses it afterwards
		_ = config.DeleteProfile(a.cfg.Home, settings.Profile)
	}
	return settings, err
}

func (a *app) start(ctx context.Context, s *harness.Session, task string) error {
	settings, err := a.begin(ctx, s, task, agent.Settings{})
	if errors.Is(err, agent.ErrExists) {
		return fmt.Errorf("session %s exists already: continue it with `starter send %[1]s TEXT`, or choose another --id", console.Quote(s.ID()))
	} else if err != nil {
		return err
	}
	if a.detach {
		if err := a.detached(ctx, s); err != nil {
			return err
		}
		fmt.Fprintln(os.Stderr, builtin.Stops(a.cfg.Home, settings))
		return nil
	}
	f := a.follower(s)
	f.Sent = true
	return a.drive(ctx, s, f, 0)
}

// latest returns the id of this folder's latest session.
func (a *app) latest(ctx context.Context) (string, error) {
	found, err := a.client.List(ctx, agent.Filter{Dir: a.cfg.Project.Dir, Roots: true, Limit: 1})
	if err != nil {
		return "", err
	}
	if len(found) == 0 {
		return "", fmt.Errorf("no session has run in %s: leave out --continue to start one", a.cfg.Project.Dir)
	}
	return found[0].ID, nil
}

// inputPatience is how long a pipe has to send its first byte, if the command
// line has a text of its own.
const inputPatience = 3 * time.Second

// message joins the words of a command line and what is piped in. The word -
// waits for the pipe however long it takes.
func message(ctx context.Context, args []string) (string, error) {
	wait := slices.Contains(args, "-")
	words := strings.Join(slices.DeleteFunc(args, func(arg string) bool { return arg == "-" }), " ")
	piped := ""
	if wait || !console.IsTerminal(os.Stdin) {
		var idle <-chan time.Time
		if !wait {
			idle = time.After(inputPatience)
		}
		var err error
		if piped, err = console.ReadInput(ctx, os.Stdin, idle); errors.Is(err, console.ErrIdle) {
			warn(fmt.Sprintf("nothing came on stdin within %s; add - to wait for it, or </dev/null to skip it", inputPatience))
		} else if err != nil {
			return "", err
		}
	}
	whole := strings.TrimSpace(words + "\n\n" + piped)
	if whole == "" {
		return "", usageError("there is nothing to send: give the text as an argument, or pipe it in")
	}
	return whole, nil
}
