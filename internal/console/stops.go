package console

import (
	"slices"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// guarded are the built-in tools that ask unless a rule decides.
var guarded = []struct {
	provider, what string
	tools          []string
}{
	{"files", "changing files", []string{"file_access_write", "file_access_replace", "file_access_replace_lines", "file_access_delete"}},
	{"shell", "running commands", []string{"run_shell"}},
	{"web", "fetching pages", []string{"web_fetch"}},
}

// Stops says what a session that nobody watches will stop to ask for, as far as
// its settings tell: a worker may have more tools and rules.
func Stops(s agent.Settings) string {
	var stops []string
	if strings.EqualFold(s.Mode, agent.ModePlan) {
		stops = append(stops, "carrying out its plan")
	}
	if s.Unattended && len(stops) == 0 {
		return "It is unattended, so it will not stop to ask: a call that needs approval is refused."
	}
	for _, group := range guarded {
		undecided := slices.ContainsFunc(group.tools, func(tool string) bool {
			_, denied := s.Denies(agent.Target{Tool: tool})
			return !denied && !s.Allows(agent.Target{Tool: tool})
		})
		if !undecided || slices.Contains(s.Disable, group.provider) || slices.Contains(s.Disable, "approvals") {
			continue
		}
		what := group.what
		if slices.ContainsFunc(s.Allow, func(r agent.Rule) bool { return slices.ContainsFunc(group.tools, r.Names) }) {
			what += " beyond its rules"
		}
		stops = append(stops, what)
	}
	for _, rule := range s.Ask {
		stops = append(stops, text.Line(string(rule), 100))
	}
	if len(stops) == 0 {
		return "Its rules cover files, commands and the web, so it will stop only for a question or a call that always asks."
	}
	return "It will stop to ask before " + strings.Join(stops, ", ") + "; `starter approvals` shows what waits."
}
