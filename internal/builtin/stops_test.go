package builtin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

func TestWhatADetachedSessionWillAsk(t *testing.T) {
	home := t.TempDir()
	assert.Contains(t, Stops(home, agent.Settings{}), "before changing files, running commands, fetching pages;")
	assert.Contains(t, Stops(home, agent.Settings{Rules: agent.Rules{Allow: []agent.Rule{"*"}}}), "only for a question")
	rules := agent.Rules{Allow: []agent.Rule{"run_shell(go test *)"}, Ask: []agent.Rule{"deploy"}, Deny: []agent.Rule{"file_*"}}
	assert.Contains(t, Stops(home, agent.Settings{Mode: "plan", Rules: rules, Disable: []string{"web"}}),
		"before carrying out its plan, running commands beyond its rules, deploy;")
}

func TestStopsTakeInServersSkillsAndTheAgentsFile(t *testing.T) {
	m := machine{t, t.TempDir()}
	m.write(".config/harness/mcp.json", `{"mcpServers":{"notes":{"command":"true"},"my.tracker":{"command":"true"}}}`)
	m.write(".config/harness/skills/ship/SKILL.md", "---\ndescription: Ships.\n---\n")
	m.write(".config/harness/agents/narrow.md", "---\ntools: files, shell\npermissions:\n  allow: [run_shell]\n  ask: [deploy]\n---\n")
	for variable, want := range map[string]string{
		"HARNESS_ALLOW=": "fetching pages, running a skill's script, calling mcp__my_tracker__*, calling mcp__notes__*;",
		"HARNESS_ALLOW=mcp__notes__read,mcp__my_t*":   "script, calling mcp__notes__* beyond its rules;",
		"HARNESS_ALLOW=file_*,run_*,web_*,mcp__my_t*": "before calling mcp__notes__*;",
		"HARNESS_ALLOW=*":            "only for a question",
		"HARNESS_DENY=mcp__*":        "script;",
		"HARNESS_DISABLE=mcp,skills": "fetching pages;",
		"HARNESS_AGENT=narrow":       "before changing files, deploy;",
	} {
		cfg := m.shell(variable)
		settings, err := cfg.Start(true)
		require.NoError(t, err)
		assert.Contains(t, Stops(cfg.Home, settings), want, variable)
	}
}
