// Package config reads the settings of the starter command from flags, the
// environment, a project's files and the user's, decides what a project that
// is not yet trusted may set, and hands the result to the embedded host.
package config

import (
	"strings"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/model"
	"github.com/harness/harness/signals"
)

// Values holds every setting. [Values.table] names and explains them.
type Values struct {
	// Session is what a client sends, as far as it is read from text.
	Session    agent.Settings
	SchemaFile string
	TaskQueue  string
	Store      string

	Endpoint        string
	BaseURL         string
	Temperature     *float64
	ReasoningEffort string
	Compaction      string
	MemoryDir       string

	Executor       string
	ContainerImage string
	SandboxWrite   []string
	Protect        []string
	FetchPrivate   []string

	ShowReasoning bool
	NotifyCommand string
	NotifyWebhook string

	Workspaces    []string
	MaxActivities int
	Listen        string
	StopTimeout   agent.Duration

	Endpoints map[string]model.Config
	Prices    map[string]agent.Price
	Modes     map[string]Mode
}

// Mode is a [modes.NAME] table.
type Mode struct {
	Instructions string `json:"instructions"`
	ReadOnly     bool   `json:"read_only"`
}

func defaults() Values {
	return Values{
		Session:     agent.Settings{Limits: agent.Limits{MaxIterations: 50, MaxIdle: 3}},
		TaskQueue:   signals.DefaultTaskQueue,
		Listen:      "127.0.0.1:9464",
		StopTimeout: agent.Duration(30 * time.Second),
	}
}

// Command is a set of commands that take a setting as a flag.
type Command int

// The commands that have flags here.
const (
	Run Command = 1 << iota
	Resume
	Worker

	fileOnly Command = 0
)

// setting defines one setting. Its key is also the name of its flag.
type setting struct {
	key   string
	value value
	flag  Command
	// harmless tells whether a project that is not trusted may change the
	// setting from was to now. Nil means never.
	harmless func(was, now *Values) bool
	// help names the flag's argument in back quotes, as pflag has it.
	help string
}

// variable returns the name of the setting's environment variable.
func (s setting) variable() string {
	if s.key == "base-url" {
		return "OPENAI_BASE_URL"
	}
	return "HARNESS_" + strings.ToUpper(strings.ReplaceAll(s.key, "-", "_"))
}

// table defines the settings, bound to the fields of v.
func (v *Values) table() []setting {
	s := &v.Session
	return []setting{
		{"dir", path(&s.Dir), Run, nil, "work in this `FOLDER`, and read its project files (default: this one)"},
		{"agent", word(&s.Agent), Run, nil, "the agent's `NAME`, or its Markdown file"},
		{"endpoint", word(&v.Endpoint), Run | Resume | Worker, nil, "the model server: a preset's or a configured endpoint's `NAME`, or a URL"},
		{"base-url", word(&v.BaseURL), fileOnly, nil, "the model server's URL"},
		{"model", word(&s.Model), Run | Resume | Worker, always, "the model's `NAME`, sent verbatim"},
		{"mode", word(&s.Mode), Run, planOnly, "start in this `MODE`: execute, plan or one of your own"},
		{"allow", rules(&s.Allow), Run | Resume | Worker, nil, "run calls that match this `RULE` without asking (repeatable)"},
		{"ask", rules(&s.Ask), Run | Resume | Worker, always, "always ask before calls that match this `RULE` (repeatable)"},
		{"deny", rules(&s.Deny), Run | Resume | Worker, always, "refuse calls that match this `RULE` (repeatable)"},
		{"disable", names(&s.Disable, providers...), Run | Worker, fewerTools, "leave out this `PROVIDER` (repeatable)"},
		{"memory-scope", word(&s.MemoryScope), Run, nil, "share memory with the sessions that use this `NAME`"},
		{"pass-env", names(&s.PassEnv), Run | Resume | Worker, nil, "let commands see this `VARIABLE`, masked in their output (repeatable)"},
		{"unattended", toggle(&s.Unattended), Run, nil, "never wait for a person: refuse the calls that would ask"},
		{"no-network", toggle(&s.NoNetwork), Run | Worker, offline, "keep commands off the network"},
		{"context-window", count(&s.ContextWindow), Run | Resume | Worker, lower(func(s *agent.Settings) int { return s.ContextWindow }), "the model's window in `TOKENS` (default: ask the server)"},
		{"max-output", count(&s.MaxOutput), Run | Resume | Worker, lower(func(s *agent.Settings) int { return s.MaxOutput }), "cap one reply at this many `TOKENS`"},
		{"max-steps", count(&s.MaxSteps), Run | Resume | Worker, fewerSteps, "pause after `N` model calls (default: 1000 a turn)"},
		{"max-tokens", count(&s.MaxTokens), Run | Resume | Worker, lower(func(s *agent.Settings) int { return s.MaxTokens }), "pause after this many input and output `TOKENS`"},
		{"max-cost", amount(&s.MaxCost), Run | Resume | Worker, lower(func(s *agent.Settings) float64 { return s.MaxCost }), "pause at this `COST`, by the prices in your config"},
		{"max-time", duration(&s.MaxTime), Run | Resume | Worker, lower(func(s *agent.Settings) agent.Duration { return s.MaxTime }), "pause after this `DURATION` at work, such as 90m"},
		{"until", conditions(&s.Until), Run, nil, "go on until this `CONDITION` holds: todos, background, marker=TEXT, judge=CRITERIA, command=CMD or none (repeatable)"},
		{"max-iterations", count(&s.MaxIterations), Run | Resume | Worker, lower(func(s *agent.Settings) int { return s.MaxIterations }), "give up on --until after `N` turns (default 50)"},
		{"max-idle", count(&s.MaxIdle), fileOnly, lower(func(s *agent.Settings) int { return s.MaxIdle }), "give up on --until after N turns in a row without a tool call"},
		{"fresh-context", toggle(&s.FreshContext), Run, nil, "start each --until turn from the task and the feedback alone"},
		{"output-schema", path(&v.SchemaFile), Run, nil, "answer in JSON that matches the JSON Schema in this `FILE`"},
		{"task-queue", word(&v.TaskQueue), Run | Worker, nil, "the Temporal task `QUEUE` (default harness)"},
		{"store", word(&v.Store), fileOnly, nil, "a PostgreSQL URL"},

		{"temperature", optional(&v.Temperature), fileOnly, always, "the sampling temperature"},
		{"reasoning-effort", word(&v.ReasoningEffort), fileOnly, nil, "the model's reasoning effort"},
		{"show-reasoning", toggle(&v.ShowReasoning), fileOnly, always, "show the model's reasoning as it streams"},
		{"compaction", word(&v.Compaction), fileOnly, nil, "a compaction pipeline in place of the default"},
		{"memory-dir", path(&v.MemoryDir), fileOnly, nil, "keep memory files in this folder, not in the store"},
		{"executor", choice(&v.Executor, "sandbox", "none", "docker", "podman"), fileOnly, nil, "where commands run"},
		{"container-image", word(&v.ContainerImage), fileOnly, nil, "the image of the docker or podman executor"},
		{"sandbox-write", paths(&v.SandboxWrite), fileOnly, nil, "more folders that commands may write to"},
		{"protect", paths(&v.Protect), fileOnly, nil, "more files and folders that no tool may reach"},
		{"fetch-private", names(&v.FetchPrivate), fileOnly, nil, "private hosts and ranges that web_fetch may reach"},
		{"notify-command", word(&v.NotifyCommand), fileOnly, nil, "a command to run when a session needs a person or ends"},
		{"notify-webhook", word(&v.NotifyWebhook), fileOnly, nil, "a URL to post to when a session needs a person or ends"},

		{"workspace", paths(&v.Workspaces), Worker, nil, "let sessions work under this `FOLDER` (repeatable; default: this one)"},
		{"max-activities", count(&v.MaxActivities), Worker, nil, "run at most `N` model and tool calls at once"},
		{"listen", word(&v.Listen), Worker, nil, "serve /healthz and /metrics on this `ADDRESS`, or none (default 127.0.0.1:9464)"},
		{"stop-timeout", duration(&v.StopTimeout), Worker, nil, "on SIGTERM, give running calls this `DURATION` to finish (default 30s)"},
	}
}

// providers are the names that the disable setting takes.
var providers = []string{
	"todo", "mode", "ask", "memory", "recall", "files", "shell", "web", "background", "clock", "mcp", "skills",
	"approvals", "compaction", "tracing",
}
