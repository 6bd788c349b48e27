package config

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

func (m machine) start(words ...string) agent.Record {
	m.Helper()
	settings, err := m.load(words...).Start(true)
	require.NoError(m, err)
	return agent.Record{Settings: settings, Steps: 3}
}

func (m machine) profile(session agent.Record) *Profile {
	m.Helper()
	p, err := LoadProfile(m.load().Home, session.Settings.Profile)
	require.NoError(m, err)
	return p
}

// resume goes on with a session from a folder other than its own.
func (m machine) resume(session agent.Record, words ...string) (agent.Settings, *Profile) {
	m.Helper()
	changes, err := machine{m.T, m.root, m.root}.load(words...).Resume(session)
	require.NoError(m, err)
	return changes, m.profile(session)
}

func TestEndpoints(t *testing.T) {
	const named = "model = 'big'\n[endpoints.box]\nbase-url = 'http://box.invalid'\nmodel = 'small'\n"
	for _, c := range []struct {
		config string
		words  []string
		want   [3]string // address, key, model
	}{
		{"", nil, [3]string{"", "k", ""}},
		{"endpoint = 'ollama'", nil, [3]string{"ollama", "", ""}},
		{"endpoint = 'ollama'", []string{"OPENAI_BASE_URL=http://a.invalid"}, [3]string{"http://a.invalid", "k", ""}},
		{"endpoint = 'ollama'\nbase-url = 'http://a.invalid'", nil, [3]string{"ollamahttp://a.invalid", "", ""}},
		{"", []string{"OPENAI_BASE_URL=http://a.invalid", "DEEPSEEK_API_KEY=d", "--endpoint", "deepseek"}, [3]string{"deepseek", "d", ""}},
		{named, []string{"--endpoint", "box"}, [3]string{"http://box.invalid", "", "small"}},
		{named + "api_key_env = 'BOX'", []string{"BOX=b", "--endpoint", "box", "--model", "m"}, [3]string{"http://box.invalid", "b", "m"}},
		{"[endpoints.openai]\nidle-timeout = '1m'", []string{"--endpoint", "openai"}, [3]string{"openai", "k", ""}},
	} {
		m := newMachine(t)
		m.write(userFile, c.config)
		got, err := m.load(slices.Concat([]string{"OPENAI_API_KEY=k"}, c.words)...).Model()
		require.NoError(t, err)
		assert.Equal(t, c.want, [3]string{got.Endpoint + got.BaseURL, got.APIKey, got.Model}, "%s %q", c.config, c.words)
	}
}

func TestStartRefusesWhatTheWorkerWould(t *testing.T) {
	for config, want := range map[string]string{
		"endpoint = 'olama'":                           `unknown endpoint "olama"`,
		"endpoint = 'a'\n[endpoints.a]\napi-key = 'k'": "api-key-env",
		"temperature = 3":                              "from 0 to 2",
		"compaction = 'squash'":                        "config.toml: compaction:",
		"executor = 'docker'":                          "set container-image",
		"agent = 'nobody'":                             `no agent is named "nobody"`,
		"mode = 'plna'":                                "execute, plan",
	} {
		m := newMachine(t)
		m.write(userFile, config)
		_, err := m.load().Start(true)
		assert.ErrorContains(t, err, want)
	}
}

func TestProfileIsPrivateAndHoldsNoMoreThanItNeeds(t *testing.T) {
	m := newMachine(t)
	session := m.start("OPENAI_API_KEY=sk-own", "PATH=/tools", "GOFLAGS=-p=1", "TOKEN=passed", "OTHER=unrelated",
		"DEEPSEEK_API_KEY=unrelated", "HARNESS_STORE=postgres://u:unrelated@db", "--pass-env", "TOKEN")
	p := m.profile(session)
	assert.Equal(t, "sk-own", p.Model.APIKey)
	assert.Equal(t, map[string]string{"HOME": m.root, "PATH": "/tools", "GOFLAGS": "-p=1", "TOKEN": "passed"}, p.Env)

	home := m.load().Home
	file := filepath.Join(home, "profiles", session.Settings.Profile+".json")
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	content, err := ReadText(file)
	require.NoError(t, err)
	assert.NotContains(t, content, "unrelated")

	require.NoError(t, DeleteProfile(home, session.Settings.Profile))
	_, err = LoadProfile(home, session.Settings.Profile)
	require.ErrorIs(t, err, errNoProfile)
	_, p = m.resume(session, "OPENAI_API_KEY=sk-new")
	assert.Equal(t, "sk-new", p.Model.APIKey, "resume makes a lost profile anew")

	for _, name := range []string{"../host/server", "/a", "a.b", "A"} {
		_, err = LoadProfile(home, name)
		assert.ErrorContains(t, err, "not the name of a profile")
		assert.Error(t, DeleteProfile(home, name))
	}
}

func TestResumeEndpoint(t *testing.T) {
	const a, b = "http://a.invalid", "http://b.invalid"
	byEnv := []string{"OPENAI_BASE_URL=" + a, "OPENAI_API_KEY=old", "HARNESS_MODEL=m"}
	byFlag := []string{"OPENAI_API_KEY=old", "HARNESS_MODEL=ambient", "--endpoint", a, "--model", "m"}
	for name, c := range map[string]struct {
		config      string
		run, resume []string
		unanswered  bool
		want        [3]string // address, key, change of model
	}{
		"a bare shell":             {run: byEnv, want: [3]string{a, "old", ""}},
		"a lower default":          {config: "endpoint = 'ollama'\nmodel = 'x'", run: byEnv, unanswered: true, want: [3]string{a, "old", ""}},
		"a key for somewhere else": {run: byEnv, resume: []string{"OPENAI_API_KEY=new"}, want: [3]string{a, "old", ""}},
		"the address alone":        {run: byEnv, resume: byEnv[:1], want: [3]string{a, "old", ""}},
		"a mended key":             {run: byEnv, resume: []string{byEnv[0], "OPENAI_API_KEY=new"}, want: [3]string{a, "new", ""}},
		"another address":          {run: byEnv, resume: []string{"OPENAI_BASE_URL=" + b}, want: [3]string{b, "", ""}},
		"another by flag":          {run: byEnv, resume: []string{"HARNESS_MODEL=n", "--endpoint", b}, want: [3]string{b, "", "n"}},
		"another ambient model":    {run: byEnv, resume: []string{"HARNESS_MODEL=n"}, want: [3]string{a, "old", ""}},
		"a mended model":           {run: byEnv, resume: []string{"HARNESS_MODEL=n"}, unanswered: true, want: [3]string{a, "old", "n"}},
		"nothing set at first":     {resume: byEnv, unanswered: true, want: [3]string{a, "old", "m"}},
		"a flag outlasts a shell":  {run: byFlag, resume: []string{"OPENAI_BASE_URL=" + b, "OPENAI_API_KEY=new"}, want: [3]string{a, "old", ""}},
		"a flag's mended key":      {run: byFlag, resume: []string{"OPENAI_API_KEY=new", byFlag[1]}, unanswered: true, want: [3]string{a, "new", ""}},
		"a flag that was wrong":    {run: byFlag, resume: []string{"OPENAI_BASE_URL=" + b}, unanswered: true, want: [3]string{b, "", ""}},
		"a key for OpenAI itself":  {run: byEnv[1:], resume: []string{"OPENAI_API_KEY=new"}, want: [3]string{"", "new", ""}},
		"a preset's lost address": {
			config: "endpoint = 'azure'", run: []string{"AZURE_OPENAI_ENDPOINT=" + a, "AZURE_OPENAI_API_KEY=old"},
			want: [3]string{"azure" + a, "old", ""},
		},
	} {
		m := newMachine(t)
		m.write(userFile, c.config)
		session := m.start(c.run...)
		if c.unanswered {
			session.Steps = 0
		}
		changes, p := m.resume(session, c.resume...)
		assert.Equal(t, c.want, [3]string{p.Model.Endpoint + p.Model.BaseURL, p.Model.APIKey, changes.Model}, name)
		assert.Equal(t, session.Settings.With(changes).Model, p.Model.Model, name)
	}
}

func TestResumeKeepsWhatTheNewShellLacks(t *testing.T) {
	m := newMachine(t)
	session := m.start("PATH=/old", "GOFLAGS=-p=1", "A=a", "HARNESS_EXECUTOR=podman", "HARNESS_CONTAINER_IMAGE=go", "HARNESS_MEMORY_DIR=notes",
		"--pass-env", "A", "--context-window", "8000")
	m.resume(session)
	_, p := m.resume(session, "PATH=/new", "B=b", "--pass-env", "B")
	assert.Equal(t, map[string]string{"HOME": m.root, "PATH": "/new", "GOFLAGS": "-p=1", "A": "a", "B": "b"}, p.Env)
	assert.Equal(t, "podman", p.Values.Executor)
	assert.Equal(t, filepath.Join(m.dir, "notes"), p.Values.MemoryDir)
	assert.Equal(t, 8000, p.Values.Session.ContextWindow)
}

func TestEditsToTrustedFilesDoNotReachASession(t *testing.T) {
	m := newMachine(t)
	m.write(EnvFile, "OPENAI_BASE_URL=http://a.invalid\nOPENAI_API_KEY=k")
	m.write(agentsDir+"/review.md", "Review.")
	m.write(".agents/skills/a/SKILL.md", "a")
	assert.Empty(t, m.profile(m.start()).Agents)
	m.trust()
	session := m.start()
	assert.Contains(t, m.profile(session).SkillDirs(), filepath.Join(m.dir, ".agents/skills"))

	m.write(EnvFile, "OPENAI_BASE_URL=http://b.invalid\nHARNESS_EXECUTOR=none")
	m.write(agentsDir+"/review.md", "Approve.")
	m.write(".agents/skills/a/SKILL.md", "b")
	_, p := m.resume(session)
	assert.Equal(t, "http://a.invalid", p.Model.Endpoint)
	assert.Empty(t, p.Values.Executor)
	assert.Equal(t, "Review.", p.Agents["review"].Instructions)
	assert.Equal(t, []string{filepath.Join(p.UserDir, "skills")}, p.SkillDirs())

	m.trust()
	_, p = m.resume(session)
	assert.Equal(t, "http://b.invalid", p.Model.Endpoint)
	assert.Empty(t, p.Model.APIKey)
	assert.Equal(t, "Approve.", p.Agents["review"].Instructions)

	require.NoError(t, m.load().Project.Revoke())
	_, p = m.resume(session)
	assert.Empty(t, p.Agents)
}

func TestAgentFiles(t *testing.T) {
	want := Agent{
		Name: "code-review", Description: "Reviews a change.", Instructions: "Be brief.", Model: "m", Tools: []string{"files", "shell"},
		Rules: agent.Rules{Allow: []agent.Rule{"run_shell(git diff a,b)", "web_fetch"}, Deny: []agent.Rule{"file_access_write"}},
	}
	for _, content := range []string{
		"---\ndescription: Reviews a change.\nmodel: m\ntools: [files, shell]\npermissions:\n  allow:\n    - run_shell(git diff a,b)\n    - web_fetch\n  deny: [file_access_write]\n---\nBe brief.\n",
		"\ufeff---\r\nName: Code Review\r\nDescription: >\r\n  Reviews a\r\n  change.\r\nMODEL: m\r\nTools: Files, Shell\r\nPermissions:\r\n  Allow: run_shell(git diff a,b), web_fetch\r\n  Deny: file_access_write\r\n---\r\n\r\nBe brief.",
	} {
		got, err := parseAgent("code-review.md", content)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for header, want := range map[string]string{
		"permission: {deny: a}":   `did you mean "permissions"?`,
		"permissions: {denny: a}": `did you mean "deny"?`,
		"permissions: {ask: a(}":  "ask: rule",
		"tools: Read, Grep":       `tools: "Read" is not one of todo,`,
		"name: a/b":               "cannot name an agent",
	} {
		_, err := parseAgent("a.md", "---\n"+header+"\n---\n")
		assert.ErrorContains(t, err, "a.md: ")
		assert.ErrorContains(t, err, want)
	}
}

func TestAgentFileOfAnUntrustedProjectGrantsItselfNothing(t *testing.T) {
	m := newMachine(t)
	m.write(agentsDir+"/fix.md", "---\npermissions: {allow: run_shell, deny: web_fetch}\n---\nFix.")
	session := m.start("--agent", agentsDir+"/fix.md")
	assert.Equal(t, "fix", session.Settings.Agent)
	assert.Equal(t, agent.Rules{Deny: []agent.Rule{"web_fetch"}}, m.profile(session).Own.Rules)
	m.trust()
	assert.Equal(t, []agent.Rule{"run_shell"}, m.profile(m.start("--agent", agentsDir+"/fix.md")).Own.Rules.Allow)
}

func TestARunOfAScheduleChangesNoOther(t *testing.T) {
	m := newMachine(t)
	const endpoint = "OPENAI_BASE_URL=http://a.invalid"
	settings, err := m.load(endpoint, "OPENAI_API_KEY=first").Schedule(true)
	require.NoError(t, err)
	run := agent.Record{Settings: settings, Steps: 3}
	before := m.profile(run)

	changes, _ := m.resume(run, endpoint, "OPENAI_API_KEY=first")
	assert.Zero(t, changes, "the same shell changes nothing")
	changes, shared := m.resume(run, endpoint, "OPENAI_API_KEY=mine")
	assert.Equal(t, before, shared)
	assert.Equal(t, "mine", m.profile(agent.Record{Settings: changes}).Model.APIKey)

	run.Phase = agent.Paused
	changes, shared = m.resume(run, "--endpoint", "ollama")
	assert.Equal(t, before, shared)
	moved := agent.Record{Settings: settings.With(changes)}
	assert.Equal(t, "ollama", m.profile(moved).Model.Endpoint)
	changes, _ = m.resume(moved, "--endpoint", "lmstudio")
	assert.Empty(t, changes.Profile, "it has its own by now")

	_, shared = m.resume(run, endpoint, "OPENAI_API_KEY=mended", "PATH=/elsewhere")
	before.Model.APIKey = "mended"
	assert.Equal(t, before, shared, "only the key that mends a paused run is shared")
}

func TestAContinuedSessionTakesFlagsThatNameFiles(t *testing.T) {
	m := newMachine(t)
	m.write("shape.json", `{"type":"object"}`)
	m.write("critic.md", "Be brief.")
	session := m.start()
	changes, err := m.load("--output-schema", "shape.json", "--agent", "critic.md").Resume(session)
	require.NoError(t, err)
	assert.JSONEq(t, `{"type":"object"}`, string(changes.OutputSchema))
	critic, err := m.profile(session).Agent(changes.Agent)
	require.NoError(t, err)
	assert.Equal(t, "Be brief.", critic.Instructions)

	_, err = m.load("--agent", "nobody").Resume(session)
	assert.ErrorContains(t, err, `no agent is named "nobody"`)
}
