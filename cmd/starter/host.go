package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/hostctl"
	"github.com/harness/harness/internal/service"
)

func hostCommand() *cobra.Command {
	start := withJSON(&cobra.Command{
		Use: "start", Short: "Start the host, which goes on with every session that was running", Args: positional(0, 0),
		RunE: hosted(func(_ context.Context, a *app, state hostctl.State, _ []string) error {
			return report(a, state, describeHost(a.home), "")
		}),
	})
	stop := &cobra.Command{
		Use: "stop", Short: "Stop the host; its sessions go on when it next starts", Args: positional(0, 0),
		RunE: located(func(ctx context.Context, a *app, _ []string) error {
			service.MarkStopped(a.home)
			err := hostctl.Stop(ctx, a.home)
			if errors.Is(err, home.ErrNoHost) {
				return confirm(nil, "the host is not running")
			}
			return confirm(err, "stopped the host")
		}),
	}
	status := withJSON(&cobra.Command{
		Use: "status", Short: "Say whether the host runs, and where; exit 1 if it does not", Args: positional(0, 0),
		RunE: located(func(_ context.Context, a *app, _ []string) error {
			state, err := hostctl.Status(a.home)
			if err != nil {
				return fmt.Errorf("%w in %s: `starter host start` starts one", err, a.home)
			}
			return report(a, state, describeHost(a.home), "")
		}),
	})
	cmd := parentCommand("host", "Manage the background process that runs Temporal and the sessions",
		start, stop, status, installCommand(), hostRunCommand())
	cmd.Example = "  starter host status --json\n  starter host install"
	return cmd
}

func describeHost(dir home.Dir) func(hostctl.State) string {
	return func(s hostctl.State) string {
		return fmt.Sprintf("pid      %d\naddress  %s\nui       %s\nhome     %s\nlog      %s", s.PID, s.Address, s.UIURL, dir, dir.LogPath())
	}
}

// located runs a command that needs only the home, so that it works whatever
// is wrong with the settings or the store. Its app has no client.
func located(handle handler) runE {
	return func(cmd *cobra.Command, args []string) error {
		cfg, err := config.Locate(config.Options{NoProject: true})
		if err != nil {
			return err
		}
		return handle(cmd.Context(), newApp(cmd, cfg), args)
	}
}

// hosted runs a command that is about the running host.
func hosted(handle func(context.Context, *app, hostctl.State, []string) error) runE {
	return acting(func(ctx context.Context, a *app, args []string) error {
		if !a.client.Embedded() {
			return errors.New("a Temporal cluster is in use, and it has its own address and UI: unset TEMPORAL_ADDRESS or the Temporal profile to use the host")
		}
		state, err := hostctl.Status(a.home)
		if err != nil {
			return err
		}
		return handle(ctx, a, state, args)
	})
}

func installCommand() *cobra.Command {
	var show, remove bool
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Have the system start the host, so that work goes on after a reboot",
		Long:  "Write and start a systemd user unit or a launchd agent for this HARNESS_HOME.",
		Args:  positional(0, 0),
		RunE: located(func(ctx context.Context, a *app, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			s := service.Service{OS: runtime.GOOS, Executable: self, Home: a.cfg.Home, UserHome: os.Getenv("HOME"), ConfigDir: filepath.Dir(a.cfg.UserDir)}
			switch {
			case show:
				definition, err := s.Definition()
				return confirm(err, definition)
			case remove:
				return confirm(s.Remove(ctx), "removed "+s.Path())
			}
			when, err := s.Install(ctx)
			return confirm(err, "installed "+s.Path()+"\n"+when)
		}),
	}
	cmd.Flags().BoolVar(&show, "print", false, "only print the definition")
	cmd.Flags().BoolVar(&remove, "remove", false, "stop and remove the service")
	cmd.MarkFlagsMutuallyExclusive("print", "remove")
	return cmd
}

func uiCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "ui [ID]",
		Short:             "Print the address of the Temporal UI, or of a session in it",
		Long:              "Print the address of the Temporal UI, or of a session in it. The address holds a\ntoken with which calls can be approved, so keep it to yourself.",
		Example:           "  starter ui\n  starter ui ID",
		Args:              positional(0, 1),
		ValidArgsFunction: completeSession,
		RunE: hosted(func(ctx context.Context, a *app, state hostctl.State, args []string) error {
			if len(args) == 0 {
				return confirm(nil, state.UIURL)
			}
			_, err := a.client.Session(args[0]).Record(ctx)
			return confirm(err, state.WorkflowURL(args[0]))
		}),
	}
}

func envCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "env",
		Short:   "Print the variables that point the temporal CLI at the host",
		Example: "  eval \"$(starter env)\"\n  temporal workflow query --workflow-id ID --name todos",
		Args:    positional(0, 0),
		RunE: hosted(func(_ context.Context, a *app, state hostctl.State, _ []string) error {
			return console.WriteText(os.Stdout, a.home.Exports(state.Host), false)
		}),
	}
}
