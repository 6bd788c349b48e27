package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/model"
	"github.com/harness/harness/providers/mcp"
	"github.com/harness/harness/providers/mode"
)

// errNoProfile means that the home has no profile of that name.
var errNoProfile = errors.New("this session's endpoint and keys are not on this machine: run `starter resume` on it from a shell that has them")

// Profile is what a worker needs to build a session's agent. The embedded host
// has one for each session, from the shell that ran or resumed it. It holds keys.
type Profile struct {
	Values Values
	Model  model.Config
	// Env has the variables that commands, search and MCP servers are to get.
	Env map[string]string
	// Agents are by name. Own is the one that the session was given as a file.
	Agents map[string]Agent
	Own    Agent
	// MCP is the user's mcp.json and then a trusted project's.
	MCP              []File
	Project, UserDir string
	// Trusted has the digests of the project's files, if they were trusted.
	Trusted map[string]string

	// What the next shell is compared with, and what stands in where it is silent.
	EndpointSaid, ModelSaid said
	FromShell               map[string][]string
}

// File is a copy of a file's text.
type File struct{ Path, Text string }

// Profile gathers what a worker needs from these settings, and checks it.
func (c *Config) Profile() (*Profile, error) {
	endpoint, err := c.Model()
	if err != nil {
		return nil, err
	}
	return c.profileFor(endpoint)
}

func (c *Config) profileFor(endpoint model.Config) (*Profile, error) {
	if _, err := compaction.Parse(c.Compaction); err != nil {
		return nil, fmt.Errorf("%s: compaction: %w", c.Source("compaction"), err)
	}
	if (c.Executor == "docker" || c.Executor == "podman") && c.ContainerImage == "" {
		return nil, fmt.Errorf("%s: the %s executor needs an image: set container-image", c.Source("executor"), c.Executor)
	}
	p := &Profile{
		Values: c.Values, Model: endpoint, Project: c.Project.Dir, UserDir: c.UserDir,
		Env: map[string]string{}, FromShell: map[string][]string{},
		EndpointSaid: c.endpointSaid, ModelSaid: c.modelSaid,
	}
	p.Values.Store, p.Values.Endpoints = "", nil // they may hold secrets that no agent needs
	if err := mode.Validate(p.Modes()); err != nil {
		return nil, fmt.Errorf("%s: modes: %w", c.Source("modes"), err)
	}
	for _, s := range c.table() {
		if s.flag == fileOnly && s.key != "store" && s.key != "base-url" && slices.Contains(c.sources[s.key], FromEnvironment) {
			p.FromShell[s.key] = s.value.texts()
		}
	}
	if c.Project.Trusted {
		p.Trusted = c.Project.Accepted
	}
	var err error
	if p.Agents, err = c.agents(); err != nil {
		return nil, err
	}
	if err := c.capture(p); err != nil {
		return nil, err
	}
	_, err = p.Servers()
	return p, err
}

// Getenv returns one of the variables that the profile has kept.
func (p *Profile) Getenv(name string) string { return p.Env[name] }

// Servers returns the MCP servers. A project's replace the user's of the same name.
func (p *Profile) Servers() (mcp.Config, error) {
	all := mcp.Config{Servers: map[string]mcp.Server{}, Getenv: p.Getenv}
	for _, file := range p.MCP {
		more, err := mcp.Parse(file.Path, []byte(file.Text), p.Getenv)
		if err != nil {
			return all, err
		}
		maps.Copy(all.Servers, more.Servers)
	}
	return all, nil
}

// Modes returns the default modes and the user's, which replace those of the same name.
func (p *Profile) Modes() []agent.Mode {
	modes := mode.Defaults()
	for _, name := range slices.Sorted(maps.Keys(p.Values.Modes)) {
		own := agent.Mode{Name: strings.ToLower(name), Instructions: p.Values.Modes[name].Instructions, ReadOnly: p.Values.Modes[name].ReadOnly}
		if i := slices.IndexFunc(modes, func(m agent.Mode) bool { return m.Name == own.Name }); i >= 0 {
			own.ReadOnly = own.ReadOnly || modes[i].ReadOnly
			modes[i] = own
		} else {
			modes = append(modes, own)
		}
	}
	return modes
}

// SkillDirs returns the folders of skills: the project's, for as long as they
// are as they were trusted, and the user's. Skills are too large to copy.
func (p *Profile) SkillDirs() []string {
	var dirs []string
	accepted := maps.Clone(p.Trusted)
	maps.DeleteFunc(accepted, func(name, _ string) bool {
		return !slices.ContainsFunc(skillDirs, func(dir string) bool { return strings.HasPrefix(name, dir+"/") })
	})
	if len(accepted) > 0 {
		if present, err := skillDigests(p.Project); err == nil && maps.Equal(present, accepted) {
			for _, dir := range skillDirs {
				dirs = append(dirs, filepath.Join(p.Project, dir))
			}
		}
	}
	return append(dirs, filepath.Join(p.UserDir, "skills"))
}

func (p *Profile) save(dir, name string) error {
	file, err := home.Dir(dir).ProfilePath(name)
	if err != nil {
		return err
	}
	return save(home.Dir(dir), file, p)
}

// LoadProfile reads from the home the profile that a session's settings name.
func LoadProfile(dir, name string) (*Profile, error) {
	file, err := home.Dir(dir).ProfilePath(name)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoProfile
	} else if err != nil {
		return nil, err
	}
	p := &Profile{}
	if json.Unmarshal(data, p) != nil {
		return nil, errNoProfile
	}
	return p, nil
}

// DeleteProfile removes a profile, if there is one. Background agents and a
// schedule's runs share theirs, so call it once none of them is left.
func DeleteProfile(dir, name string) error {
	if name == "" {
		return nil
	}
	file, err := home.Dir(dir).ProfilePath(name)
	if err != nil {
		return err
	}
	return os.RemoveAll(file)
}
