package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

var openPhases = []agent.Phase{agent.Running, agent.Waiting, agent.Paused}

func listCommand() *cobra.Command {
	var filter agent.Filter
	var open, here bool
	cmd := withJSON(&cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List sessions, latest first, with background agents under their parent",
		Example: "  starter list --open\n  starter list --limit 0 --json | jq -r '.[].id'",
		Args:    positional(0, 0),
		RunE: reading(func(ctx context.Context, a *app, _ []string) error {
			hint := "No sessions yet. Start one with: starter run \"TASK\""
			if open {
				filter.Phases, hint = openPhases, "No session is open."
			}
			if here {
				filter.Dir, hint = filepath.Clean(a.cfg.Project.Dir), "No such session has run in this folder."
			}
			return a.list(ctx, filter, hint)
		}),
	})
	cmd.Flags().BoolVar(&open, "open", false, "only those that are running, waiting or paused")
	cmd.Flags().BoolVar(&here, "here", false, "only those that work in this folder")
	cmd.Flags().IntVar(&filter.Limit, "limit", 200, "at most `N` sessions; 0 for all")
	return cmd
}

func (a *app) list(ctx context.Context, filter agent.Filter, hint string) error {
	records, err := a.client.List(ctx, filter)
	if err != nil {
		return err
	}
	err = report(a, console.Rows(records), func(rows []console.Row) string { return a.style.List(rows, time.Now()) }, hint)
	if filter.Limit > 0 && len(records) == filter.Limit {
		warn("there may be older sessions; --limit 0 lists all")
	}
	running := slices.ContainsFunc(records, func(r agent.Record) bool { return r.Phase == agent.Running })
	if _, down := a.home.Host(); running && down != nil && a.client.Embedded() {
		warn("the host is not running, so nothing makes progress; `starter resume` starts it")
	}
	return err
}

// readingStatus runs a command that shows a part of one session's status.
func readingStatus(show func(*app, signals.Status) error) runE {
	return reading(func(ctx context.Context, a *app, args []string) error {
		status, err := a.client.Session(args[0]).Status(ctx)
		if err != nil {
			return err
		}
		return show(a, status)
	})
}

func statusCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:               "status [flags] ID",
		Short:             "Say where a session stands",
		Example:           "  starter status ID\n  starter status ID --json | jq .pending",
		Args:              positional(1, 1),
		ValidArgsFunction: completeSession,
		RunE: readingStatus(func(a *app, status signals.Status) error {
			return report(a, status, a.style.Status, "")
		}),
	})
}

func todosCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:               "todos [flags] ID",
		Short:             "Print a session's todos",
		Example:           "  starter todos ID",
		Args:              positional(1, 1),
		ValidArgsFunction: completeSession,
		RunE: readingStatus(func(a *app, status signals.Status) error {
			return report(a, status.Todos, a.style.Todos, text.Safe(status.ID)+" has no todos.")
		}),
	})
}

func showCommand() *cobra.Command {
	var markdown bool
	var tail uint
	cmd := withJSON(&cobra.Command{
		Use:               "show [flags] ID",
		Short:             "Print a session's transcript",
		Long:              "Print a session's transcript, with who approved what and where the context was cut.\nThe plain form shortens tool calls and results; Markdown and JSON hold all of them.",
		Example:           "  starter show ID --tail 5\n  starter show ID --markdown > session.md",
		Args:              positional(1, 1),
		ValidArgsFunction: completeSession,
		RunE: reading(func(ctx context.Context, a *app, args []string) error {
			s := a.client.Session(args[0])
			record, err := s.Record(ctx)
			if err != nil {
				return err
			}
			from, format := 1, console.Text
			if tail > 0 && tail < uint(record.Head) {
				from = record.Head - int(tail) + 1
			}
			if a.json {
				format = console.JSON
			} else if markdown {
				format = console.Markdown
			}
			out := bufio.NewWriter(os.Stdout)
			return errors.Join(a.style.WriteTranscript(out, format, s.Transcript(ctx, from)), out.Flush())
		}),
	})
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print Markdown")
	cmd.Flags().UintVar(&tail, "tail", 0, "only the last `N` entries; an entry is a step or a cut")
	cmd.MarkFlagsMutuallyExclusive("json", "markdown")
	return cmd
}

func approvalsCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:     "approvals",
		Short:   "List every request that waits for a person, in all sessions",
		Example: "  starter approvals",
		Args:    positional(0, 0),
		RunE: reading(func(ctx context.Context, a *app, _ []string) error {
			waiting, err := a.client.Approvals(ctx)
			if err != nil {
				return err
			}
			return report(a, waiting, func(waiting []signals.Status) string {
				var blocks []string
				for _, status := range waiting {
					block := a.style.Bold(text.Safe(status.ID)) + " " + text.Line(status.Title, 100)
					for _, r := range status.Pending {
						block += "\n" + a.style.Pending(ctx, a.client.Session(status.ID), r)
					}
					if len(status.Pending) == 0 {
						block += "\n" + text.Safe(status.Answer) + "\n" + a.style.Outcome(status)
					}
					blocks = append(blocks, block)
				}
				return strings.Join(blocks, "\n\n")
			}, "Nothing waits for a person.")
		}),
	})
}
