package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

func TestUntrustedProjectSetsOnlyAFixedList(t *testing.T) {
	harmless := []string{
		"model", "mode", "ask", "deny", "disable", "no-network", "context-window", "max-output", "max-steps",
		"max-tokens", "max-cost", "max-time", "max-iterations", "max-idle", "temperature", "show-reasoning",
	}
	samples := map[string]string{
		"mode": "plan", "disable": "shell", "until": "command=make", "executor": "none", "max-time": "1s", "stop-timeout": "1s",
	}
	for _, s := range new(Values).table() {
		sample := samples[s.key]
		if sample == "" {
			sample = "1"
		}
		for file, content := range map[string]string{
			configFile: fmt.Sprintf("%s = %q", s.key, sample),
			EnvFile:    fmt.Sprintf("%s=%q", s.variable(), sample),
		} {
			m := newMachine(t)
			m.write(file, content)
			if c := m.load(); slices.Contains(harmless, s.key) {
				assert.NotEqual(t, defaults(), c.Values, content)
				assert.Empty(t, c.Warnings, content)
			} else {
				assert.Equal(t, defaults(), c.Values, content)
				assert.Empty(t, c.Getenv(s.variable()), content)
				assert.Len(t, c.Warnings, 1, content)
			}
			m.trust()
			c := m.load()
			assert.NotEqual(t, defaults(), c.Values, content)
			assert.Empty(t, c.Warnings, content)
		}
	}
}

func TestUntrustedProjectCannotLoosen(t *testing.T) {
	for _, c := range [][2]string{
		{"max-cost = 5", "max-cost = 6"},
		{"max-cost = 5", "max-cost = 0"},
		{"max-time = '1h'", "max-time = '2h'"},
		{"", "max-iterations = 51"},
		{"", "max-steps = 1001"},
		{"no-network = true", "no-network = false"},
		{"mode = 'plan'", "mode = 'execute'"},
		{"", "disable = ['web', 'approvals']"},
		{"", "disable = 'mode'"},
		{"[prices.m]\ninput = 9", "[prices.m]\ninput = 0"},
		{"", "[modes.plan]\nread-only = false"},
		{"", "[endpoints.openai]\nbase-url = 'http://other.invalid'"},
	} {
		m := newMachine(t)
		m.write(userFile, c[0])
		own := m.load().Values
		m.write(configFile, c[1])
		got := m.load()
		assert.Equal(t, own, got.Values, c[1])
		require.Len(t, got.Warnings, 1, c[1])
		assert.Contains(t, got.Warnings[0], "starter trust")
	}
}

func TestDotenvVariablesNeedTrust(t *testing.T) {
	m := newMachine(t)
	m.write(EnvFile, "OPENAI_API_KEY=sk-project\nTEMPORAL_ADDRESS=a:1\nOTEL_SERVICE_NAME=x\nHARNESS_HOME=here\nDATABASE=db")
	c := m.load()
	assert.Empty(t, c.Getenv("OPENAI_API_KEY")+c.Getenv("TEMPORAL_ADDRESS")+c.Getenv("DATABASE"))
	require.Len(t, c.Warnings, 2)
	assert.Contains(t, c.Warnings[1], "ignored OPENAI_API_KEY, OTEL_SERVICE_NAME, TEMPORAL_ADDRESS:")

	home := c.Home
	m.trust()
	c = m.load("TEMPORAL_ADDRESS=b:2")
	assert.Equal(t, "sk-project", c.Getenv("OPENAI_API_KEY"))
	assert.Equal(t, "b:2", c.Getenv("TEMPORAL_ADDRESS"))
	assert.Equal(t, "db", c.Getenv("DATABASE"))
	assert.Equal(t, home, c.Getenv("HARNESS_HOME"))
	assert.Contains(t, c.Environ(), "OTEL_SERVICE_NAME=x")
	assert.NotContains(t, c.Environ(), "DATABASE=db")
}

func TestAnotherProgramsDotenvIsSilent(t *testing.T) {
	for _, file := range [][2]string{
		{EnvFile, "DATABASE_URL=postgres://u:p@db/x\nPORT=3000\nPATH=/opt/bin"},
		{EnvFile, "source ../other.sh\nKEY='never closed"},
		{".env/bin/python", ""},
		{".harness", "a file"},
	} {
		m := newMachine(t)
		m.write(file[0], file[1])
		assert.Empty(t, m.load().Warnings, file[1])
	}
}

func TestBadDotenvIsNotQuoted(t *testing.T) {
	m := newMachine(t)
	m.write(EnvFile, "HARNESS_MODLE=m")
	assert.Contains(t, m.load().Warnings[0], "did you mean HARNESS_MODEL?")
	m.write(EnvFile, "OPENAI_API_KEY=\"sk-secret")
	warning := m.load().Warnings[0]
	assert.Contains(t, warning, "close every quote")
	assert.NotContains(t, warning, "sk-secret")
}

func TestAnyChangeVoidsTrust(t *testing.T) {
	changes := map[string]func(machine){
		"removed": func(m machine) { require.NoError(t, os.Remove(filepath.Join(m.dir, ".claude/skills/a/SKILL.md"))) },
		"revoked": func(m machine) { require.NoError(t, m.load().Project.Revoke()) },
	}
	for _, name := range []string{EnvFile, mcpFile, agentsDir + "/new.md", ".harness/skills/b/SKILL.md", ".claude/skills/a/run.sh", "../linked/SKILL.md"} {
		changes[name] = func(m machine) { m.write(name, "A=changed") }
	}
	for name, change := range changes {
		m := newMachine(t)
		m.write(configFile, "allow = 'run_shell'")
		m.write(".claude/skills/a/SKILL.md", "a")
		m.write("../linked/SKILL.md", "linked")
		require.NoError(t, os.Symlink(filepath.Join(m.root, "linked"), filepath.Join(m.dir, ".claude/skills/linked")))
		m.trust()
		m.write("main.go", "package main")
		require.Equal(t, []agent.Rule{"run_shell"}, m.load().Session.Allow)
		change(m)
		c := m.load()
		assert.Empty(t, c.Session.Allow, name)
		assert.Len(t, c.Warnings, 1, name)
	}
}
