package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/harness/harness"
	"github.com/harness/harness/internal/builtin"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/text"
)

func scheduleCommand() *cobra.Command {
	list := withJSON(&cobra.Command{
		Use: "list", Short: "List the schedules, with their next and latest runs", Args: positional(0, 0),
		RunE: acting(func(ctx context.Context, a *app, _ []string) error {
			schedules, err := a.client.Schedules(ctx)
			if err != nil {
				return err
			}
			return report(a, schedules, listSchedules, "No schedules yet. Add one with: starter schedule add CRON \"TASK\"")
		}),
	})
	remove := &cobra.Command{
		Use: "remove ID", Short: "Remove a schedule; its sessions stay", Args: positional(1, 1),
		RunE: acting(func(ctx context.Context, a *app, args []string) error {
			return a.freeingProfiles(ctx, func() error {
				return confirm(a.client.RemoveSchedule(ctx, args[0]), "removed "+args[0])
			})
		}),
	}
	return parentCommand("schedule", "Run a task on a schedule", scheduleAddCommand(), list, remove)
}

func scheduleAddCommand() *cobra.Command {
	var s harness.Schedule
	cmd := &cobra.Command{
		Use:   "add [flags] CRON TASK",
		Short: "Start a session whenever a cron spec says so",
		Long: `Start a session whenever a cron spec says so, with the flags of run. A time is
skipped while the session before is still open. The host must be running then:
see starter host install.`,
		Example: `  starter schedule add --id digest "0 9 * * MON-FRI" --allow 'file_access_write(digest.md)' "summarise yesterday's commits"
  starter schedule add "@every 2h" "check the error log"`,
		Args: positional(2, -1),
		RunE: acting(func(ctx context.Context, a *app, args []string) (err error) {
			s.Cron, s.Task = args[0], strings.Join(args[1:], " ")
			s.Settings, err = a.cfg.Schedule(a.client.Embedded())
			if a.showWarnings(); err != nil {
				return err
			}
			added, err := a.client.AddSchedule(ctx, s)
			if err != nil {
				_ = config.DeleteProfile(a.cfg.Home, s.Settings.Profile)
				return err
			}
			fmt.Fprintf(os.Stderr, "First run: %s. %s\n", when(added.Next), builtin.Stops(a.cfg.Home, s.Settings))
			return confirm(nil, added.ID)
		}),
	}
	cmd.Flags().StringVar(&s.ID, "id", "", "give the schedule this `ID`, which its sessions' ids start with (default: a new one)")
	cmd.Flags().StringVar(&s.TimeZone, "time-zone", localZone(), "read the cron spec in this `ZONE`")
	config.AddFlags(cmd.Flags(), config.Run)
	return cmd
}

// localZone returns the name that [time.Local] keeps to itself.
func localZone() string {
	zone := cmp.Or(strings.TrimPrefix(os.Getenv("TZ"), ":"), "/etc/localtime")
	if filepath.IsAbs(zone) {
		link, _ := os.Readlink(zone)
		if !strings.Contains(zone, "zoneinfo/") {
			zone = link
		}
		_, zone, _ = strings.Cut(zone, "zoneinfo/")
	}
	return cmp.Or(zone, "UTC")
}

func when(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Local().Format("Mon 2006-01-02 15:04 MST")
}

func listSchedules(schedules []harness.Schedule) string {
	if len(schedules) == 0 {
		return ""
	}
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprint(w, "ID\tCRON\tNEXT\tLATEST SESSION\tTASK")
	for _, s := range schedules {
		_, _ = fmt.Fprintf(w, "\n%s\t%s\t%s\t%s\t%s",
			text.Line(s.ID, 200), text.Line(s.Cron, 60), when(s.Next), cmp.Or(text.Line(s.Latest, 200), "-"), text.Line(s.Task, 60))
	}
	_ = w.Flush()
	return table.String()
}
