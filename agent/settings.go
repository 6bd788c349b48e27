package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Settings are what a client chooses for a session. A zero field takes the
// agent's default. They hold names, never secrets, since they enter history.
type Settings struct {
	Agent string `json:"agent,omitempty"`
	// Model is sent to the endpoint verbatim.
	Model string `json:"model,omitempty"`
	// Dir is the workspace, as an absolute path on the worker.
	Dir  string `json:"dir,omitempty"`
	Mode string `json:"mode,omitempty"`
	Rules
	Limits
	// ContextWindow and MaxOutput are in tokens.
	ContextWindow int `json:"context_window,omitempty"`
	MaxOutput     int `json:"max_output,omitempty"`
	// Disable names providers to leave out.
	Disable []string `json:"disable,omitempty"`
	// Until adds evaluators: todos, background, marker=TEXT, judge=CRITERIA or
	// command=CMD. The word none drops the agent's own.
	Until []string `json:"until,omitempty"`
	// FreshContext starts each iteration from the requests and the feedback alone.
	FreshContext bool `json:"fresh_context,omitempty"`
	// MemoryScope shares file memory between the sessions that name it.
	MemoryScope string `json:"memory_scope,omitempty"`
	// OutputSchema makes the answer JSON of this shape.
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	// PassEnv names the secrets that commands may see.
	PassEnv   []string `json:"pass_env,omitempty"`
	NoNetwork bool     `json:"no_network,omitempty"`
	// Unattended sessions never wait for a person: a call that would ask is
	// refused, and the model can neither put a question nor switch mode.
	Unattended bool `json:"unattended,omitempty"`
	// Profile names the file in which the embedded host keeps this session's
	// endpoint, keys and PATH.
	Profile string `json:"profile,omitempty"`
	// HistoryLimit is the number of history events after which the workflow
	// continues as new. Zero means 2,000.
	HistoryLimit int `json:"history_limit,omitempty"`
}

// UntilNone in [Settings.Until] drops all evaluators that are not named beside it.
const UntilNone = "none"

// With lays other settings over s. Their lists are joined to those of s, and
// their other fields replace those of s unless they are zero. An output schema
// of null removes the schema.
func (s Settings) With(over Settings) Settings {
	if slices.Contains(over.Until, UntilNone) {
		s.Until = nil
	}
	if len(over.OutputSchema) > 0 {
		s.OutputSchema = over.OutputSchema
	}
	if string(s.OutputSchema) == "null" {
		s.OutputSchema = nil
	}
	return Settings{
		Agent: cmp.Or(over.Agent, s.Agent),
		Model: cmp.Or(over.Model, s.Model),
		Dir:   cmp.Or(over.Dir, s.Dir),
		Mode:  cmp.Or(over.Mode, s.Mode),
		Rules: s.Rules.With(over.Rules),
		Limits: Limits{
			MaxSteps:      cmp.Or(over.MaxSteps, s.MaxSteps),
			MaxTokens:     cmp.Or(over.MaxTokens, s.MaxTokens),
			MaxCost:       cmp.Or(over.MaxCost, s.MaxCost),
			MaxTime:       cmp.Or(over.MaxTime, s.MaxTime),
			MaxIterations: cmp.Or(over.MaxIterations, s.MaxIterations),
			MaxIdle:       cmp.Or(over.MaxIdle, s.MaxIdle),
		},
		ContextWindow: cmp.Or(over.ContextWindow, s.ContextWindow),
		MaxOutput:     cmp.Or(over.MaxOutput, s.MaxOutput),
		Disable:       union(s.Disable, over.Disable),
		Until:         union(s.Until, over.Until),
		FreshContext:  s.FreshContext || over.FreshContext,
		MemoryScope:   cmp.Or(over.MemoryScope, s.MemoryScope),
		OutputSchema:  s.OutputSchema,
		PassEnv:       union(s.PassEnv, over.PassEnv),
		NoNetwork:     s.NoNetwork || over.NoNetwork,
		Unattended:    s.Unattended || over.Unattended,
		Profile:       cmp.Or(over.Profile, s.Profile),
		HistoryLimit:  cmp.Or(over.HistoryLimit, s.HistoryLimit),
	}
}

// Validate reports a setting that no agent could use, by its JSON name.
func (s Settings) Validate() error {
	switch {
	case min(s.MaxSteps, s.MaxTokens, s.MaxIterations, s.MaxIdle, s.ContextWindow, s.MaxOutput) < 0, s.MaxCost < 0, s.MaxTime < 0:
		return errors.New("a limit, context_window or max_output cannot be negative")
	case s.ContextWindow > 0 && s.MaxOutput >= s.ContextWindow:
		return fmt.Errorf("max_output (%d) must be less than context_window (%d)", s.MaxOutput, s.ContextWindow)
	case len(s.OutputSchema) > MaxOutputSchema:
		return fmt.Errorf("output_schema is larger than %d bytes", MaxOutputSchema)
	}
	return s.Rules.Validate()
}

// PageSize is how many bytes of text a tool or a note should give the model at
// once: about a sixth of the context window, at three bytes a token. A window
// that is not known counts as 128,000 tokens.
func (s Settings) PageSize() int {
	window := s.ContextWindow
	if window <= 0 {
		window = 128_000
	}
	return min(max(window/6*3, 1<<10), 256<<10)
}

// MaxOutputSchema is the most bytes of [Settings.OutputSchema].
const MaxOutputSchema = 64 << 10

// union returns a, and then what b adds to it.
func union[T comparable](a, b []T) []T {
	all := slices.Clone(a)
	for _, item := range b {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

// Limits are budgets over a session and all its background agents. At a limit
// the session reports where things stand, and pauses. Zero means no limit,
// except as noted.
type Limits struct {
	// MaxSteps, if zero, leaves a limit of 1,000 steps a turn.
	MaxSteps int `json:"max_steps,omitempty"`
	// MaxTokens counts input and output.
	MaxTokens int     `json:"max_tokens,omitempty"`
	MaxCost   float64 `json:"max_cost,omitempty"`
	// MaxTime counts time at work, not time paused or waiting for a person.
	MaxTime Duration `json:"max_time,omitempty"`
	// MaxIterations is 10 if zero.
	MaxIterations int `json:"max_iterations,omitempty"`
	// MaxIdle is the most iterations in a row without a tool call.
	MaxIdle int `json:"max_idle,omitempty"`
}

// Duration is a [time.Duration] that is written as text, such as "1h30m".
type Duration time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
