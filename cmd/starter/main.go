// Command starter runs durable agent sessions, and reads and steers them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/text"
)

func main() { os.Exit(execute(os.Args[1:])) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "starter",
		Short: "Run AI agents that survive crashes, restarts and long waits",
		Example: `  starter                                              # a chat in this folder
  starter demo                                         # needs no key and no network
  starter run "summarise sales.csv into summary.md"
  starter list`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	cobra.EnableCommandSorting = false
	group("Run", demoCommand(), runCommand(), attachCommand(), waitCommand(), resumeCommand(), sendCommand(), scheduleCommand())
	group("Steer", approveCommand(), denyCommand(), modeCommand(), rulesCommand(), compactCommand(), pauseCommand(), cancelCommand())
	group("Read", listCommand(), statusCommand(), todosCommand(), showCommand(), memoryCommand(), approvalsCommand())
	group("Keep", forkCommand(), exportCommand(), importCommand(), deleteCommand(), pruneCommand())
	group("Set up", doctorCommand(), trustCommand(), hostCommand(), uiCommand(), envCommand(), workerCommand(), serveCommand())
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Args: positional(0, 0),
		Run: func(*cobra.Command, []string) { fmt.Println("starter version " + root.Version) },
	})
	addChat(root)
	return root
}

func version() string {
	v := "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		v = info.Main.Version
	}
	return fmt.Sprintf("%s (%s, %s/%s)", v, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// exitCode ends a command that has already said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// usageError is a mistake on the command line that cobra cannot see.
type usageError string

func (e usageError) Error() string { return string(e) }

// execute runs one command line and returns its exit code.
func execute(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once

	root, parsed := rootCommand(), false
	root.SetArgs(args)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	code, said := errors.AsType[exitCode](err)
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil || said:
		return int(code)
	case ctx.Err() != nil:
		return console.ExitInterrupted
	case misused || !parsed:
		mistake, suggestions, _ := strings.Cut(err.Error(), "\n\nDid you mean this?") // cobra's suggestions take several lines
		if near := strings.Fields(suggestions); len(near) > 0 {
			mistake += " (did you mean " + strings.Join(near, " or ") + "?)"
		}
		warn(fmt.Sprintf("%s; see `%s --help`", mistake, cmd.CommandPath()))
		return console.ExitUsage
	}
	warn(err.Error())
	return console.ExitError
}

// warn writes one safe line to stderr.
func warn(message string) { fmt.Fprintln(os.Stderr, "starter: "+text.Line(message, 2000)) }

// positional checks the number of arguments, and names them if it is wrong.
// A negative most means any number.
func positional(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// parentCommand only holds others.
func parentCommand(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}
