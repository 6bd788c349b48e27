package builtin

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"go.temporal.io/sdk/contrib/envconfig"
	"go.uber.org/zap"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/providers/clock"
	"github.com/harness/harness/providers/files"
	"github.com/harness/harness/providers/shell"
	"github.com/harness/harness/providers/skills"
	"github.com/harness/harness/providers/web"
)

// build assembles one agent. A toolset that it lacks is left out rather than
// disabled where it can be, since background agents inherit what is disabled.
func (a *Agents) build(p *config.Profile, d config.Agent, defaults agent.Settings) (harness.Config, error) {
	client, err := a.model(p.Model)
	if err != nil {
		return harness.Config{}, err
	}
	strategy, err := compaction.Parse(p.Values.Compaction)
	if err != nil {
		return harness.Config{}, err
	}
	search := web.FromEnv(p.Getenv)
	search.AllowPrivate = p.Values.FetchPrivate
	servers, err := p.Servers()
	if err != nil {
		return harness.Config{}, err
	}
	c := harness.Config{
		Name: d.Name, Description: d.Description, Instructions: d.Instructions,
		Model:      client,
		Modes:      p.Modes(),
		MemoryDir:  p.Values.MemoryDir,
		Providers:  []agent.Provider{instructions(p.UserDir)},
		Compaction: strategy,
		// Its rules are settings too, so that they bind its background agents.
		Settings: defaults.With(agent.Settings{Model: d.Model, Rules: d.Rules}),
		Rules:    agent.Rules{Ask: d.Rules.Ask, Deny: d.Rules.Deny},
		Prices:   p.Values.Prices,
		Secrets:  slices.Concat(client.Secrets(), search.Secrets(), servers.Secrets()),
	}
	for _, name := range p.Values.Session.PassEnv {
		c.Secrets = append(c.Secrets, p.Env[name])
	}

	protected := slices.Concat(a.protected, []string{p.UserDir}, p.Values.Protect)
	skillDirs := p.SkillDirs()
	commands := shell.Config{
		JobsDir:   home.Dir(a.cfg.Home).JobsDir(),
		Protected: append(slices.Clone(protected), config.EnvFile, filepath.Join(p.Project, config.EnvFile)),
		Readable:  skillDirs,
		Writable:  p.Values.SandboxWrite,
		Getenv:    func(_ *agent.Session, name string) string { return p.Getenv(name) },
		Executor:  Executor(p.Values),
	}
	if d.Has("files") {
		c.Files = &files.Config{Protected: protected}
	}
	if d.Has("shell") {
		c.Shell = &commands
	}
	if d.Has("web") {
		c.Web = &search
	}
	if d.Has("clock") {
		c.Providers = append(c.Providers, clock.New())
	}
	if d.Has("mcp") && len(servers.Servers) > 0 {
		c.Providers = append(c.Providers, a.mcp(servers))
	}
	if d.Has("skills") {
		library := skills.Config{Roots: skillDirs, OnInvalid: func(path string, err error) {
			a.Logger.Warn("a skill was left out", zap.String("path", path), zap.Error(err))
		}}
		if d.Has("shell") {
			library.Run = func(ctx context.Context, call *agent.Call, script string) (agent.Result, error) {
				return shell.Run(ctx, commands, call, script)
			}
			library.Abort = func(ctx context.Context, call *agent.Call) error { return shell.Abort(ctx, commands, call) }
		}
		c.Providers = append(c.Providers, stillTrusted(p, skillDirs, skills.New(library)))
	}
	if d.Has("background") {
		for _, name := range p.Delegates() {
			delegate, _ := p.Agent(name) // it was just listed
			c.Background = append(c.Background, harness.Config{Name: name, Description: delegate.Description})
		}
	}
	for _, name := range []string{"todo", "ask", "memory", "web"} {
		if !d.Has(name) {
			c.Settings = c.Settings.With(agent.Settings{Disable: []string{name}})
		}
	}
	return c, nil
}

// Executor returns where commands run under these settings.
func Executor(v config.Values) shell.Executor {
	switch v.Executor {
	case "none":
		return shell.Host{}
	case "docker", "podman":
		return shell.Container{Engine: v.Executor, Image: v.ContainerImage}
	}
	return shell.Sandbox{}
}

// secretFiles returns the paths that hold the worker's state and credentials.
// Whoever reads those for Temporal can approve their own commands.
func secretFiles(cfg *config.Config) []string {
	paths := []string{cfg.Home, cfg.UserDir, cmp.Or(cfg.Getenv("TEMPORAL_CONFIG_FILE"), envconfig.DefaultConfigFilePath())}
	// An error here is reported when the worker connects.
	if temporal, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{EnvLookup: cfg}); err == nil && temporal.TLS != nil {
		paths = append(paths, temporal.TLS.ClientCertPath, temporal.TLS.ClientKeyPath)
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	for i, path := range paths {
		if abs, err := filepath.Abs(path); err == nil {
			paths[i] = abs
		}
	}
	return paths
}

// stillTrusted checks the skills again once they have been read, since a command
// could have changed them after the first check.
func stillTrusted(p *config.Profile, dirs []string, library agent.Provider) agent.Provider {
	discover := library.Discover
	library.Discover = func(ctx context.Context, s *agent.Session) (string, []agent.Tool, error) {
		instructions, tools, err := discover(ctx, s)
		if !slices.Equal(p.SkillDirs(), dirs) {
			return "", nil, errors.New("the project's skills changed while they were being read; resume to go on without them")
		}
		return instructions, tools, err
	}
	return library
}
