package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/console"
)

func forkCommand() *cobra.Command {
	var step uint
	var id string
	cmd := &cobra.Command{
		Use:   "fork [flags] ID",
		Short: "Branch a session, and print the new id",
		Long: `Branch a session's conversation, with its todos, mode and memory as they were at
a step. No call runs again. The workspace's files are shared, not rolled back.`,
		Example:           "  starter fork ID --at 12 --id retry\n  starter send retry \"try it without the cache\"",
		Args:              positional(1, 1),
		ValidArgsFunction: completeSession,
		RunE: acting(func(ctx context.Context, a *app, args []string) error {
			return created(a.client.Session(args[0]).Fork(ctx, int(step), id))
		}),
	}
	cmd.Flags().UintVar(&step, "at", 0, "branch after this `STEP`, as show numbers them (default: the latest)")
	cmd.Flags().StringVar(&id, "id", "", "give the fork this `ID` (default: a new one)")
	return cmd
}

func created(s *harness.Session, err error) error {
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Continue it with: starter send %s 'TEXT'\n", console.Quote(s.ID()))
	return confirm(nil, s.ID())
}

func exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "export ID",
		Short:             "Write a session to stdout as JSON",
		Example:           "  starter export ID > session.json",
		Args:              positional(1, 1),
		ValidArgsFunction: completeSession,
		RunE: reading(func(ctx context.Context, a *app, args []string) error {
			out := bufio.NewWriter(os.Stdout)
			return errors.Join(a.client.Session(args[0]).Export(ctx, out), out.Flush())
		}),
	}
}

func importCommand() *cobra.Command {
	var id string
	cmd := &cobra.Command{
		Use:     "import [flags] FILE",
		Short:   "Read a session that export wrote, and print its id",
		Example: "  starter import session.json\n  ssh build starter export ID | starter import - --id copy",
		Args:    positional(1, 1),
		RunE: reading(func(ctx context.Context, a *app, args []string) (err error) {
			in := os.Stdin
			if args[0] != "-" {
				if in, err = os.Open(args[0]); err != nil {
					return err
				}
				defer func() { _ = in.Close() }()
			}
			return created(a.client.Import(ctx, in, id))
		}),
	}
	cmd.Flags().StringVar(&id, "id", "", "give the session this `ID` (default: its own)")
	return cmd
}

func deleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "delete ID...",
		Short:   "Delete sessions and their background agents; forks are unharmed",
		Example: "  starter delete ID",
		Args:    positional(1, -1),
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
			return completeSession(cmd, nil, prefix)
		},
		RunE: acting(func(ctx context.Context, a *app, ids []string) error {
			return a.freeingProfiles(ctx, func() error {
				for _, id := range ids {
					if err := confirm(a.client.Session(id).Delete(ctx), "deleted "+id); err != nil {
						return err
					}
				}
				return nil
			})
		}),
	}
}

func pruneCommand() *cobra.Command {
	age := 30 * 24 * time.Hour
	cmd := &cobra.Command{
		Use:     "prune",
		Short:   "Delete the sessions that ended long ago",
		Example: "  starter prune --older-than 7d",
		Args:    positional(0, 0),
		RunE: acting(func(ctx context.Context, a *app, _ []string) error {
			return a.freeingProfiles(ctx, func() error {
				ids, err := a.client.Prune(ctx, time.Now().Add(-age))
				return confirm(err, "deleted "+console.Count(len(ids), "session"))
			})
		}),
	}
	cmd.Flags().Func("older-than", "only those untouched for this `AGE`, such as 7d or 12h (default 30d)", func(text string) (err error) {
		age, err = parseAge(text)
		return err
	})
	return cmd
}

func parseAge(text string) (time.Duration, error) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Duration(days) * 24 * time.Hour, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return age, nil
	}
	return 0, errors.New("an age looks like 7d or 12h")
}

// freeingProfiles runs remove, and then deletes the profiles, with their keys,
// that it left without a session or a schedule.
func (a *app) freeingProfiles(ctx context.Context, remove func() error) error {
	if !a.client.Embedded() {
		return remove()
	}
	before, err := a.profiles(ctx)
	if err != nil {
		return err
	}
	removed := remove()
	after, err := a.profiles(ctx)
	for name := range before {
		if err == nil && !after[name] {
			err = config.DeleteProfile(a.cfg.Home, name)
		}
	}
	return errors.Join(removed, err)
}

// profiles returns the names of those in use.
func (a *app) profiles(ctx context.Context) (map[string]bool, error) {
	schedules, err := a.client.Schedules(ctx)
	if err != nil {
		return nil, err
	}
	records, err := a.client.List(ctx, agent.Filter{}) // a background agent may have a profile that its root has left
	names := map[string]bool{}
	for _, s := range schedules {
		names[s.Settings.Profile] = true
	}
	for _, r := range records {
		names[r.Settings.Profile] = true
	}
	return names, err
}
