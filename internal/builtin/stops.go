package builtin

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/text"
)

// guarded is a group of tools that ask unless a rule decides. A tool that ends
// in * stands for all whose names start that way.
type guarded struct {
	toolset, what string
	tools         []string
}

// Stops says what a session that nobody watches will stop to ask for. It goes
// by the settings and the profile that they name in home. Without a profile,
// the worker may have more tools and rules than it knows of.
func Stops(home string, s agent.Settings) string {
	var stops []string
	if strings.EqualFold(s.Mode, agent.ModePlan) {
		stops = append(stops, "carrying out its plan")
	}
	if s.Unattended && len(stops) == 0 {
		return "It is unattended, so it will not stop to ask: a call that needs approval is refused."
	}
	groups := []guarded{
		{"files", "changing files", []string{"file_access_write", "file_access_replace", "file_access_replace_lines", "file_access_delete"}},
		{"shell", "running commands", []string{"run_shell"}},
		{"web", "fetching pages", []string{"web_fetch"}},
	}
	var own config.Agent
	if p, err := config.LoadProfile(home, s.Profile); err == nil {
		own, _ = p.Agent(s.Agent) // it was checked when the profile was made
		groups = append(groups, extensions(p)...)
	}
	rules := own.Rules.With(s.Rules)
	for _, g := range groups {
		reached := own.Has(g.toolset) || own.Has("background") && !slices.Contains(s.Disable, "background")
		if reached && !slices.Contains(s.Disable, g.toolset) && !slices.Contains(s.Disable, "approvals") {
			stops = append(stops, g.stops(rules)...)
		}
	}
	for _, rule := range rules.Ask {
		stops = append(stops, text.Line(string(rule), 100))
	}
	if len(stops) == 0 {
		return "Its rules cover its tools, so it will stop only for a question or a call that always asks."
	}
	return "It will stop to ask before " + strings.Join(stops, ", ") + "; `starter approvals` shows what waits."
}

var notInToolName = regexp.MustCompile(`[^\w-]`)

// extensions returns a group for the skills, if there are any, and one for each
// MCP server. No server is started to learn its tools.
func extensions(p *config.Profile) (groups []guarded) {
	filled := func(dir string) bool {
		entries, _ := os.ReadDir(dir)
		return len(entries) > 0
	}
	if slices.ContainsFunc(p.SkillDirs(), filled) {
		groups = append(groups, guarded{"skills", "running a skill's script", []string{"run_skill_script"}})
	}
	servers, _ := p.Servers() // they were checked when the profile was made
	for _, name := range slices.Sorted(maps.Keys(servers.Servers)) {
		tools := "mcp__" + notInToolName.ReplaceAllString(name, "_") + "__*"
		groups = append(groups, guarded{"mcp", "calling " + tools, []string{tools}})
	}
	return groups
}

// stops returns what the group does, unless the rules decide all its calls.
func (g guarded) stops(rules agent.Rules) []string {
	undecided, partly := false, false
	for _, tool := range g.tools {
		_, denied := rules.Denies(agent.Target{Tool: tool})
		undecided = undecided || !denied && !rules.Allows(agent.Target{Tool: tool})
		prefix, many := strings.CutSuffix(tool, "*")
		partly = partly || slices.ContainsFunc(rules.Allow, func(r agent.Rule) bool {
			return r.Names(tool) || many && strings.HasPrefix(string(r), prefix)
		})
	}
	switch {
	case !undecided:
		return nil
	case partly:
		return []string{g.what + " beyond its rules"}
	}
	return []string{g.what}
}
