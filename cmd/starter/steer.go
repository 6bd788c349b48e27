package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

func approveCommand() *cobra.Command {
	var approval signals.Approval
	reaches := []string{string(signals.AlwaysTool), string(signals.AlwaysArgs)}
	cmd := &cobra.Command{
		Use:               "approve [flags] ID REQUEST",
		Short:             "Let a call run",
		Example:           "  starter approve ID a1\n  starter approve ID a1 --always tool",
		Args:              positional(2, 2),
		ValidArgsFunction: completeRequest,
		RunE: acting(func(ctx context.Context, a *app, args []string) error {
			approval.ID = args[1]
			return confirm(a.client.Session(args[0]).Approve(ctx, approval), "approved "+args[1])
		}),
	}
	cmd.Flags().Func("always", "also approve later calls of this tool, or those with these arguments: `tool|args`", func(reach string) error {
		if !slices.Contains(reaches, reach) {
			return errors.New("it takes tool or args")
		}
		approval.Always = signals.Always(reach)
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc("always", cobra.FixedCompletions(reaches, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func denyCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:               "deny [flags] ID REQUEST",
		Short:             "Refuse a call, or decline a question",
		Example:           `  starter deny ID a1 --reason "use the staging database"`,
		Args:              positional(2, 2),
		ValidArgsFunction: completeRequest,
		RunE: acting(func(ctx context.Context, a *app, args []string) error {
			denial := signals.Denial{ID: args[1], Reason: reason}
			return confirm(a.client.Session(args[0]).Deny(ctx, denial), "denied "+args[1])
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "tell the model why, in this `TEXT`")
	return cmd
}

func modeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "mode ID [NAME]",
		Short:             "Print or switch a session's mode",
		Example:           "  starter mode ID plan\n  starter mode ID execute   # carries out the plan",
		Args:              positional(1, 2),
		ValidArgsFunction: completeAfterSession(func(s signals.Status) []string { return s.Modes }),
		RunE: reading(func(ctx context.Context, a *app, args []string) error {
			s := a.client.Session(args[0])
			if len(args) == 1 {
				status, err := s.Status(ctx)
				return confirm(err, status.Mode)
			}
			if err := a.ensureHost(ctx); err != nil {
				return err
			}
			return confirm(s.SetMode(ctx, args[1]), s.ID()+" is in "+args[1]+" mode")
		}),
	}
}

func rulesCommand() *cobra.Command {
	var change signals.RuleChange
	cmd := withJSON(&cobra.Command{
		Use:   "rules [flags] ID",
		Short: "Print or change what a session may do without asking",
		Long: `Print or change a session's rules. A rule is a tool's name or glob, with an optional
pattern for its main argument. Deny beats ask, and ask beats allow. A new rule
also applies to the requests that are open.`,
		Example: `  starter rules ID --allow 'run_shell(go test *)' --deny 'file_access_write(go.mod)'
  starter rules ID --remove run_shell`,
		Args:              positional(1, 1),
		ValidArgsFunction: completeSession,
		RunE: reading(func(ctx context.Context, a *app, args []string) error {
			s := a.client.Session(args[0])
			if len(slices.Concat(change.Allow, change.Ask, change.Deny, change.Remove)) > 0 {
				if err := a.ensureHost(ctx); err != nil {
					return err
				}
				if err := s.ChangeRules(ctx, change); err != nil {
					return err
				}
			}
			status, err := s.Status(ctx)
			if err != nil {
				return err
			}
			return report(a, status.Rules, console.Rules, text.Safe(s.ID())+" has no rules.")
		}),
	})
	flag := func(name string, rules *[]agent.Rule, help string) {
		cmd.Flags().Func(name, help+" (repeatable)", func(list string) error {
			for _, rule := range config.SplitRules(list) {
				*rules = append(*rules, agent.Rule(rule))
			}
			return agent.Rules{Allow: *rules}.Validate()
		})
	}
	flag("allow", &change.Allow, "run calls that match this `RULE` without asking")
	flag("ask", &change.Ask, "always ask before calls that match this `RULE`")
	flag("deny", &change.Deny, "refuse calls that match this `RULE`")
	flag("remove", &change.Remove, "take this `RULE` back")
	return cmd
}

// orderCommand makes a command that gives one session an order with no details.
// done confirms it, with the session's id for %[1]s.
func orderCommand(name, short, done string, order func(*harness.Session, context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use:               name + " ID",
		Short:             short,
		Example:           "  starter " + name + " ID",
		Args:              positional(1, 1),
		ValidArgsFunction: completeSession,
		RunE: acting(func(ctx context.Context, a *app, args []string) error {
			return confirm(order(a.client.Session(args[0]), ctx), fmt.Sprintf(done, console.Quote(args[0])))
		}),
	}
}

func compactCommand() *cobra.Command {
	return orderCommand("compact", "Shorten a session's context before its next step",
		"compacting %[1]s", (*harness.Session).Compact)
}

func pauseCommand() *cobra.Command {
	return orderCommand("pause", "Hold a session and its background agents; running tools finish",
		"paused %[1]s; go on with: starter resume %[1]s", (*harness.Session).Pause)
}

func cancelCommand() *cobra.Command {
	return orderCommand("cancel", "End a session, its background agents and its running commands",
		"cancelled %[1]s", func(s *harness.Session, ctx context.Context) error {
			if err := s.Cancel(ctx); err != nil {
				return err
			}
			if record, err := s.Record(ctx); err == nil && record.Phase == agent.Done {
				warn("session " + s.ID() + " was done already")
				return exitCode(console.ExitDone)
			}
			return nil
		})
}
