package harness

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/internal/validator"
	"github.com/harness/harness/providers/files"
	"github.com/harness/harness/providers/shell"
	"github.com/harness/harness/providers/web"
)

// Config describes an agent. Its zero value is an agent with todos, modes,
// questions, memory, recall, approvals, compaction and tracing, and with web
// search if the environment has a key. Settings.Disable switches those off.
type Config struct {
	// Name selects the agent among those of a worker. Description tells an agent
	// that may delegate to this one what it is for.
	Name, Description string
	// Instructions follow the harness's own, which HarnessInstructions replaces.
	Instructions, HarnessInstructions string
	// Model is, if nil, the one that HARNESS_MODEL, OPENAI_BASE_URL and
	// OPENAI_API_KEY name; for a background agent, its parent's.
	Model agent.Model

	Tools     []agent.Tool
	Providers []agent.Provider
	// Modes are execute and plan if nil. A session starts in the first.
	Modes []agent.Mode
	// Files and Shell, if set, give the agent its workspace, Settings.Dir, which
	// is the working directory by default. The harness's own state is always
	// out of their reach.
	Files *files.Config
	Shell *shell.Config
	// Web, if set, adds web_fetch and configures web_search.
	Web *web.Config
	// MemoryDir, if set, keeps memory files out of the store, in a folder below it:
	// one named by the session's key, or "scope-" and the scope's name.
	MemoryDir string
	// Background are the agents that this one can give tasks to. Each has its
	// own tools, and works under this one's rules, mode and limits.
	Background []Config

	// Until are the loop evaluators, such as [Marker] and [Judge].
	Until []agent.Evaluator
	// Compaction is [compaction.Default] if nil.
	Compaction compaction.Strategy
	Hooks      agent.Hooks

	// Settings are the defaults that a client's settings are laid over.
	Settings agent.Settings
	// Rules hold for every session. No client can remove them, and their deny
	// and ask rules beat whatever a client allows.
	Rules agent.Rules
	// Workspaces are the folders within which a client may choose a workspace.
	// If there are none, it may choose any.
	Workspaces []string
	// Prices, by model name, give usage a cost.
	Prices map[string]agent.Price
	// Secrets are masked in what tools return, as the model's own keys are.
	Secrets []string
}

// Resolver returns the agent that a session's settings name. A worker calls it
// when it takes a session up, and again whenever the session is resumed or
// continued. An error pauses the session, with its text as the reason.
type Resolver func(context.Context, agent.Settings) (Config, error)

// Agents checks agents, and returns a resolver for them and their background
// agents. A session that names no agent gets the first.
func (c *Client) Agents(configs ...Config) (Resolver, error) {
	var all []Config
	for _, cfg := range configs {
		all = append(all, cfg.family()...)
	}
	byName := map[string]Config{}
	for i, cfg := range all {
		name := strings.ToLower(cfg.Name)
		if _, taken := byName[name]; taken || name == "" && i > 0 {
			return nil, fmt.Errorf("harness: Config.Name: every agent needs a name of its own, and %q is none", cfg.Name)
		}
		if err := c.check(cfg); err != nil {
			return nil, fmt.Errorf("harness: agent %q: %w", cfg.Name, err)
		}
		byName[name] = cfg
	}
	return func(_ context.Context, s agent.Settings) (Config, error) {
		if cfg, ok := byName[strings.ToLower(s.Agent)]; ok {
			return cfg, nil
		}
		if s.Agent == "" && len(all) > 0 {
			return all[0], nil
		}
		return Config{}, fmt.Errorf("this worker has no agent named %q; it has %q", s.Agent, slices.Sorted(maps.Keys(byName)))
	}, nil
}

// family returns an agent and all below it, each with what it inherits.
func (cfg Config) family() []Config {
	all := []Config{cfg}
	for _, child := range cfg.Background {
		if own, ok := child.Model.(agent.Describer); ok {
			// Without a name, it would be sent the one that was chosen for its parent.
			child.Settings.Model = cmp.Or(child.Settings.Model, own.Name())
		} else if child.Model == nil {
			child.Model = cfg.Model
		}
		if child.Prices == nil {
			child.Prices = cfg.Prices
		}
		child.Modes, child.Workspaces = cfg.Modes, cfg.Workspaces
		child.Rules, child.Secrets = cfg.Rules.With(child.Rules), slices.Concat(cfg.Secrets, child.Secrets)
		all = append(all, child.family()...)
	}
	return all
}

// check finds at construction what would otherwise pause the first session.
func (c *Client) check(cfg Config) error {
	if err := cfg.Rules.Validate(); err != nil {
		return fmt.Errorf("Config.Rules: %w", err)
	}
	if err := cfg.checkSettings(); err != nil {
		return err
	}
	assembled, err := c.assemble(cfg, &agent.Session{})
	if err != nil {
		return err
	}
	first := &agent.Session{ID: "first", Settings: assembled.Defaults}
	if err := cfg.accepts(first.Settings, first); err != nil && cfg.Settings.Dir != "" {
		return fmt.Errorf("Config.Settings.Dir: %w", err)
	}
	providers, tools := map[string]bool{}, map[string]bool{}
	for _, p := range assembled.Providers {
		field := "Config.Providers"
		if p.Name == ownTools {
			field = "Config.Tools"
		}
		if providers[p.Name] || p.Name == "" {
			return fmt.Errorf("%s: every provider needs a name of its own, and %q is none", field, p.Name)
		}
		providers[p.Name] = true
		if slices.Contains([]string{"ask", "mode", "background"}, p.Name) && p.Discover != nil { // these do no I/O
			_, discovered, err := p.Discover(context.Background(), first)
			if err != nil {
				return fmt.Errorf("Config.Background: %w", err)
			}
			p.Tools = slices.Concat(p.Tools, discovered)
		}
		for _, t := range p.Tools {
			if err := t.Validate(); err != nil {
				return fmt.Errorf("%s: %w", field, err)
			}
			if tools[t.Name] {
				return fmt.Errorf("%s: there are two tools named %q", field, t.Name)
			}
			tools[t.Name] = true
		}
	}
	for _, e := range cfg.Until {
		if e.Name == "" || e.Evaluate == nil {
			return fmt.Errorf("Config.Until: evaluator %q needs both a Name and an Evaluate function", e.Name)
		}
	}
	return nil
}

// checkSettings names the field of a default that a client could also get wrong.
func (cfg Config) checkSettings() error {
	if err := cfg.accepts(cfg.Settings, &agent.Session{}); err != nil {
		return fmt.Errorf("Config.Settings.Disable: %w", err)
	}
	if _, err := cfg.evaluators(cfg.Settings); err != nil {
		return fmt.Errorf("Config.Settings.Until: %w", err)
	}
	if schema := cfg.Settings.OutputSchema; len(schema) > 0 {
		if _, err := validator.Compile(schema); err != nil {
			return fmt.Errorf("Config.Settings.OutputSchema: %w", err)
		}
	}
	return nil
}
