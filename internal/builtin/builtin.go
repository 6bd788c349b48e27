// Package builtin builds the agents of the starter command: the default one,
// and those that Markdown files define.
package builtin

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"go.uber.org/zap"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/config"
)

// Agents gives a worker the agent of each session. It is safe for concurrent use.
type Agents struct {
	// Logger hears of what is left out of an agent. Set it before a worker starts.
	Logger *zap.Logger

	cfg *config.Config
	// own is a cluster worker's profile, which serves every session.
	own       *config.Profile
	protected []string
	shared
}

// ForHost returns the agents of the embedded host, which are built from each
// session's profile, or from the user's config if it has none.
func ForHost(cfg *config.Config) *Agents {
	return &Agents{Logger: zap.NewNop(), cfg: cfg, protected: secretFiles(cfg)}
}

// ForWorker returns the agents of a cluster's worker. They are built from its
// own settings alone, whatever a client says.
func ForWorker(cfg *config.Config) (*Agents, error) {
	own, err := cfg.Profile()
	if err != nil {
		return nil, err
	}
	if own.Values.Session, err = cfg.Defaults(own); err != nil {
		return nil, err
	}
	if len(own.Values.Workspaces) == 0 {
		own.Values.Workspaces = []string{cmp.Or(own.Values.Session.Dir, own.Project)}
	}
	a := ForHost(cfg)
	a.own = own
	_, err = a.Resolve(context.Background(), agent.Settings{}) // so that a fault stops the start, not each session
	return a, err
}

// Resolve is a [harness.Resolver].
func (a *Agents) Resolve(_ context.Context, s agent.Settings) (harness.Config, error) {
	p, err := a.profile(s)
	if err != nil {
		return harness.Config{}, err
	}
	defaults := p.Values.Session
	if s.Agent != "" { // the model in force is the endpoint's default, unless this agent names one
		defaults.Model = ""
	}
	definition, err := p.Agent(cmp.Or(s.Agent, defaults.Agent))
	if err != nil {
		return harness.Config{}, err
	}
	c, err := a.build(p, definition, defaults)
	if err != nil || a.own == nil {
		return c, err
	}

	for _, name := range s.PassEnv {
		if !slices.Contains(defaults.PassEnv, name) {
			return c, fmt.Errorf("this worker does not pass %.40q to commands: add it to the worker's --pass-env", name)
		}
	}
	c.Workspaces = p.Values.Workspaces
	c.Rules = c.Rules.With(agent.Rules{Ask: defaults.Ask, Deny: defaults.Deny})
	return c, nil
}

func (a *Agents) profile(s agent.Settings) (*config.Profile, error) {
	switch {
	case a.own != nil:
		return a.own, nil
	case s.Profile != "":
		return config.LoadProfile(a.cfg.Home, s.Profile)
	}
	// Read anew, so that resume finds a config that was mended.
	cfg, err := config.Load(config.Options{Environ: a.cfg.Environ(), NoProject: true})
	if err != nil {
		return nil, err
	}
	cfg.Session.PassEnv = cfg.Session.With(s).PassEnv
	if cfg.Session.Dir == "" && s.Dir == "" { // the host's own working directory is no workspace
		data := cmp.Or(cfg.Getenv("XDG_DATA_HOME"), filepath.Join(cfg.Getenv("HOME"), ".local", "share"))
		cfg.Session.Dir = filepath.Join(data, "harness", "workspace")
		if err := os.MkdirAll(cfg.Session.Dir, 0o700); err != nil {
			return nil, fmt.Errorf("the session has no workspace: set dir in your config.toml, then resume: %w", err)
		}
	}
	p, err := cfg.Profile()
	if err != nil {
		return nil, err
	}
	p.Values.Session, err = cfg.Defaults(p)
	return p, err
}
