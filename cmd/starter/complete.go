package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// completion offers what find returns. A shell has no place for an error.
func completion(find func(ctx context.Context, a *app, args []string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) (found []string, _ cobra.ShellCompDirective) {
		_ = reading(func(ctx context.Context, a *app, args []string) error {
			for _, choice := range find(ctx, a, args) {
				if strings.HasPrefix(choice, prefix) {
					found = append(found, choice)
				}
			}
			return nil
		})(cmd, args)
		return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// completeAfterSession completes a session's id, and then what its status offers.
func completeAfterSession(offer func(signals.Status) []string) cobra.CompletionFunc {
	return completion(func(ctx context.Context, a *app, args []string) (choices []string) {
		switch {
		case len(args) == 0:
			records, _ := a.client.List(ctx, agent.Filter{Limit: 1000})
			for _, r := range records {
				choices = append(choices, cobra.CompletionWithDesc(r.ID, string(r.Phase)+": "+text.Line(r.Title, 50)))
			}
		case len(args) == 1 && offer != nil:
			status, _ := a.client.Session(args[0]).Status(ctx)
			choices = offer(status)
		}
		return choices
	})
}

var (
	completeSession = completeAfterSession(nil)
	completeRequest = completeAfterSession(func(s signals.Status) (choices []string) {
		for _, r := range s.Pending {
			choices = append(choices, cobra.CompletionWithDesc(r.ID, text.Line(r.Tool+" "+r.Summary, 70)))
		}
		return choices
	})
)
