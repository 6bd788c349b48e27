package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/harness/harness/agent"
)

// machine is a user's home folder with one project in it.
type machine struct {
	*testing.T
	root, dir string
}

const userFile = "../.config/harness/config.toml"

func newMachine(t *testing.T) machine {
	root := t.TempDir()
	m := machine{t, root, filepath.Join(root, "project")}
	require.NoError(t, os.Mkdir(m.dir, 0o755))
	return m
}

func (m machine) write(name, content string) {
	file := filepath.Join(m.dir, name)
	require.NoError(m, os.MkdirAll(filepath.Dir(file), 0o755))
	require.NoError(m, os.WriteFile(file, []byte(content), 0o644))
}

// try loads settings as a command line would give them: variables, then flags.
func (m machine) try(words ...string) (*Config, error) {
	environ := []string{"HOME=" + m.root}
	for len(words) > 0 && !strings.HasPrefix(words[0], "--") {
		environ, words = append(environ, words[0]), words[1:]
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags, Run)
	if err := flags.Parse(words); err != nil {
		return nil, err
	}
	return Load(Options{Flags: flags, Environ: environ, Dir: m.dir})
}

func (m machine) load(words ...string) *Config {
	m.Helper()
	c, err := m.try(words...)
	require.NoError(m, err)
	return c
}

func (m machine) trust() {
	p := m.load().Project
	digests, err := p.Digests()
	require.NoError(m, err)
	require.NoError(m, p.Trust(digests))
}

func TestEachLayerBeatsTheOnesBelow(t *testing.T) {
	m := newMachine(t)
	expect := func(model, source string, words ...string) {
		t.Helper()
		c := m.load(words...)
		assert.Equal(t, model, c.Session.Model)
		assert.Equal(t, model, c.Getenv("HARNESS_MODEL"))
		assert.Equal(t, source, c.Source("model"))
	}
	expect("", "")
	m.write(userFile, `model = "user"`)
	expect("user", filepath.Join(m.dir, userFile))
	m.write(configFile, `model = "project"`)
	expect("project", filepath.Join(m.dir, configFile))
	m.write(EnvFile, "HARNESS_MODEL=dotenv")
	expect("dotenv", filepath.Join(m.dir, EnvFile), "HARNESS_MODEL=")
	expect("env", FromEnvironment, "HARNESS_MODEL=env")
	expect("openai/gpt-oss-20b", FromFlag, "HARNESS_MODEL=env", "--model", "openai/gpt-oss-20b")
}

func TestRulesJoinAndKeepTheirCommas(t *testing.T) {
	m := newMachine(t)
	m.write(userFile, `deny = ["run_shell(cut -d, *)", "web_fetch"]`)
	m.write(configFile, `deny = "file_access_write(*.{pem,key})"`)
	c := m.load("HARNESS_DENY=a(x), b(y,z),web_fetch", "--deny", `deploy{"a":1,"b":2}`, "--deny", "run_shell(echo :), x)")
	assert.Equal(t, []agent.Rule{
		"run_shell(cut -d, *)", "web_fetch", "file_access_write(*.{pem,key})", "a(x)", "b(y,z)",
		`deploy{"a":1,"b":2}`, "run_shell(echo :), x)",
	}, c.Session.Deny)
}

func TestSplitRulesUndoesAJoin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules := rapid.SliceOfN(rapid.StringMatching(`[a-z_*]{1,8}(\([a-z*, ]{1,8}(\{a,b\}|\(x, y\))?\))?`), 1, 5).Draw(t, "rules")
		assert.Equal(t, rules, SplitRules(strings.Join(rules, ", ")))
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := func(s string) string { return "\xff\xfe" + strings.Join(strings.Split(s, ""), "\x00") + "\x00" }
	for _, file := range [][2]string{
		{configFile, "\ufeff\r\nModel = \"m\"\r\n\r\nMAX_STEPS = 7\r\n"},
		{configFile, "model = ' m '\nmaxSteps = \"7\" # few"},
		{configFile, "model = 'm'\nmax-steps = 7.0\nallow = []"},
		{configFile, "model = 'm'\rmax-steps = 7\r"},
		{configFile, utf16("model = 'm'\r\nmax-steps = 7\r\n")},
		{EnvFile, "\ufeffexport HARNESS_MODEL=\"m\"\r\n\r\n# note\r\nHARNESS_MAX_STEPS = 7\r\nOPENAI_API_KEY=\r\n"},
		{EnvFile, "harness_model=m # mine\nHarness_Max_Steps='7'"},
	} {
		m := newMachine(t)
		m.write(file[0], file[1])
		c := m.load()
		assert.Equal(t, "m", c.Session.Model, "%q", file[1])
		assert.Equal(t, 7, c.Session.MaxSteps, "%q", file[1])
		assert.Empty(t, c.Warnings)
	}
}

func TestBadConfigIsOneLine(t *testing.T) {
	for content, want := range map[string]string{
		`modle = "m"`:                    `unknown key "modle": did you mean "model"?`,
		`max_step = 3`:                   `did you mean "max-steps"?`,
		"[endpoints.a]\nurl = 'x'":       `did you mean "base-url"?`,
		`api_key = "sk-secret"`:          "put the key in the environment",
		"\nmodel = gpt":                  "line 2",
		`max-steps = -1`:                 `max-steps: "-1" is not a whole number`,
		`max-cost = nan`:                 "is not a number",
		`max-time = 30`:                  "such as 1h30m",
		`model = ["a", "b"]`:             "model: expected one text",
		"max-steps = 1\nmax_steps = 2":   "set twice",
		`deny = "run_shell(rm"`:          "is not TOOL or TOOL(PATTERN)",
		`disable = "shel"`:               "is not one of todo,",
		`until = "tests"`:                "is not todos, background",
		"[prices.m]\ninptu = 1":          `did you mean "input"?`,
		"[prices.m]\ninput = 'one'":      "input cannot be a string",
		"[prices.gpt-4.1]\ninput = 1":    "a name with a dot goes in quotes",
		"[modes]\ninstructions = 'look'": "must be under a line",
	} {
		m := newMachine(t)
		m.write(userFile, content)
		_, err := m.try()
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, filepath.Join(m.dir, userFile))
		assert.NotContains(t, err.Error(), "\n")
		assert.NotContains(t, err.Error(), "sk-secret")
	}
}

func TestTables(t *testing.T) {
	m := newMachine(t)
	m.write(userFile, "[Prices.\"GPT-4.1\"]\nInput = 2\noutput = 8.5\n[modes.review]\ninstructions = 'Look.'\nread-only = true")
	c := m.load()
	assert.Equal(t, map[string]agent.Price{"GPT-4.1": {Input: 2, Output: 8.5}}, c.Prices)
	assert.Equal(t, map[string]Mode{"review": {Instructions: "Look.", ReadOnly: true}}, c.Modes)
}

func TestStart(t *testing.T) {
	m := newMachine(t)
	m.write("sub/schema.json", "\ufeff"+`{"type":"object"}`)
	s, err := m.load("--dir", "sub", "--output-schema", "sub/schema.json", "--until", "command=test a,b = c", "--max-time", "90m").Start(true)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(m.dir, "sub"), s.Dir)
	assert.Equal(t, []string{"todos", "background", "command=test a,b = c"}, s.Until)
	assert.Equal(t, agent.Limits{MaxIterations: 50, MaxIdle: 3, MaxTime: agent.Duration(90 * time.Minute)}, s.Limits)
	assert.JSONEq(t, `{"type":"object"}`, string(s.OutputSchema))
	assert.NotEmpty(t, s.Profile)

	s, err = m.load("HARNESS_UNTIL=marker=DONE", "--until", "none").Start(false)
	require.NoError(t, err)
	assert.Equal(t, []string{"none"}, s.Until)
	assert.Empty(t, s.Dir, "a cluster's worker chooses the folder")
	assert.Empty(t, s.Profile)

	m.write("bad.json", `{"type":3}`)
	for want, flags := range map[string][]string{
		"not a JSON Schema": {"--output-schema", "bad.json"},
		"no such file":      {"--output-schema", "none.json"},
		"is not a folder":   {"--dir", "nowhere"},
		"own their agents":  {"--agent", "a.md", "--task-queue", "other"},
	} {
		_, err = m.load(flags...).Start(true)
		assert.ErrorContains(t, err, want)
	}
}

func TestResumeSendsOnlyFlags(t *testing.T) {
	m := newMachine(t)
	m.write(userFile, "max-steps = 5\nallow = 'run_shell'")
	changes, err := m.load("HARNESS_MODEL=other", "--max-cost", "2", "--deny", "web_fetch").Resume(agent.Record{})
	require.NoError(t, err)
	assert.Equal(t, agent.Settings{Limits: agent.Limits{MaxCost: 2}, Rules: agent.Rules{Deny: []agent.Rule{"web_fetch"}}}, changes)
}

func TestSettingsCopiedFromAWebPage(t *testing.T) {
	m := newMachine(t)
	copied := strings.NewReplacer(" ", "\u00a0").Replace
	m.write(userFile, copied(`deny = ["run_shell(git push *)"]`))
	m.write(EnvFile, copied("HARNESS_ASK=run_shell(rm *)"))
	assert.Equal(t, agent.Rules{Ask: []agent.Rule{"run_shell(rm *)"}, Deny: []agent.Rule{"run_shell(git push *)"}}, m.load().Session.Rules)
	a, err := parseAgent("a.md", copied("---\npermissions:\n  deny: [run_shell]\n---\n"))
	require.NoError(t, err)
	assert.Equal(t, []agent.Rule{"run_shell"}, a.Rules.Deny)
}
