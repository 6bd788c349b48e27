package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/frontmatter"
)

// toolsets are the names that an agent file's tools key takes.
var toolsets = []string{"todo", "ask", "memory", "files", "shell", "web", "background", "clock", "mcp", "skills"}

// Agent is what a Markdown file defines.
type Agent struct {
	Name, Description, Instructions, Model string
	// Tools are among toolsets. Nil means all of them.
	Tools []string
	Rules agent.Rules
}

// Has reports whether the agent has this toolset.
func (a Agent) Has(toolset string) bool { return a.Tools == nil || slices.Contains(a.Tools, toolset) }

// header is an agent file's front matter. Any other key is an error, since it
// may be another tool's way to restrict the agent.
type header struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Model       string         `json:"model"`
	Tools       any            `json:"tools"`
	Permissions map[string]any `json:"permissions"`
	Color       string         `json:"color"` // common elsewhere, and harmless to ignore
}

type permissions struct {
	Allow any `json:"allow"`
	Ask   any `json:"ask"`
	Deny  any `json:"deny"`
}

var agentName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

// parseAgent reads an agent file. Its error names the file.
func parseAgent(file, content string) (a Agent, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", file, err)
		}
	}()
	fields, body, err := frontmatter.Parse[map[string]any]([]byte(plainSpaces(content)))
	if err != nil {
		return a, err
	}
	h, err := decode[header](fields)
	if err != nil {
		return a, err
	}
	p, err := decode[permissions](h.Permissions)
	if err != nil {
		return a, fmt.Errorf("permissions: %w", err)
	}
	name := cmp.Or(h.Name, strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))
	a = Agent{
		Name:         strings.ToLower(strings.Join(strings.Fields(name), "-")),
		Description:  strings.Join(strings.Fields(h.Description), " "),
		Instructions: body,
	}
	if h.Model != "inherit" {
		a.Model = h.Model
	}
	if !agentName.MatchString(a.Name) {
		return a, fmt.Errorf("%.40q cannot name an agent: give it a name of letters, digits, - and _", name)
	}
	for _, field := range []struct {
		key   string
		raw   any
		value value
	}{
		{"tools", h.Tools, names(&a.Tools, toolsets...)},
		{"allow", p.Allow, rules(&a.Rules.Allow)},
		{"ask", p.Ask, rules(&a.Rules.Ask)},
		{"deny", p.Deny, rules(&a.Rules.Deny)},
	} {
		if field.raw == nil {
			continue
		}
		all, err := texts(field.raw, true)
		if err == nil {
			err = field.value.set(all, "")
		}
		if err != nil {
			return a, fmt.Errorf("%s: %w", field.key, err)
		}
	}
	if h.Tools != nil && a.Tools == nil {
		a.Tools = []string{}
	}
	return a, nil
}

// parseAgents reads the Markdown among files, whose paths start from root.
func parseAgents(root string, files map[string]string) (map[string]Agent, error) {
	all := map[string]Agent{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.EqualFold(filepath.Ext(name), ".md") || strings.EqualFold(filepath.Base(name), "README.md") {
			continue
		}
		a, err := parseAgent(filepath.Join(root, name), files[name])
		if err != nil {
			return nil, err
		}
		if _, taken := all[a.Name]; taken {
			return nil, fmt.Errorf("%s: another file there also defines the agent %s: rename one", filepath.Join(root, name), a.Name)
		}
		all[a.Name] = a
	}
	return all, nil
}

// agents reads the user's agents and then a trusted project's, which replace
// those of the same name.
func (c *Config) agents() (map[string]Agent, error) {
	files, err := readAgents(c.UserDir, "agents")
	if err != nil {
		return nil, err
	}
	all, err := parseAgents(c.UserDir, files)
	if err != nil || !c.Project.Trusted {
		return all, err
	}
	more, err := parseAgents(c.Project.Dir, c.Project.Files)
	maps.Copy(all, more)
	return all, err
}

// agentFile returns the file that the agent setting names, if it is not a name.
func (c *Config) agentFile() string {
	name := c.Session.Agent
	if !strings.EqualFold(filepath.Ext(name), ".md") && !strings.ContainsRune(name, filepath.Separator) {
		return ""
	}
	file, _ := absolute(name, c.agentDir) // a bad path shows when it is read
	return file
}

// readAgentFile reads an agent that the user named by its path. One that lies
// in an untrusted project is as good as asked for, but grants itself nothing.
func (c *Config) readAgentFile(file string) (Agent, error) {
	content, err := ReadText(file)
	if err != nil {
		return Agent{}, fmt.Errorf("agent: %w", err)
	}
	a, err := parseAgent(file, content)
	name, _ := filepath.Rel(c.Project.Dir, file)
	trusted := c.Project.Trusted && c.Project.Files[filepath.ToSlash(name)] == content
	if filepath.IsLocal(name) && !trusted && len(a.Rules.Allow) > 0 {
		a.Rules.Allow = nil
		c.Warnings = append(c.Warnings, fmt.Sprintf("ignored the allow rules of %s: keep it in %s and run `starter trust`, or pass them with --allow", name, agentsDir))
	}
	return a, err
}

// The agents that need no file.
const (
	DefaultAgent = "default"
	generalAgent = "general"
)

// Agent returns the agent with this name, or the default one for "".
func (p *Profile) Agent(name string) (Agent, error) {
	name = cmp.Or(strings.ToLower(name), DefaultAgent)
	if p.Own.Name == name {
		return p.Own, nil
	}
	if a, ok := p.Agents[name]; ok {
		return a, nil
	}
	switch name {
	case DefaultAgent:
		return Agent{Name: name}, nil
	case generalAgent:
		return Agent{Name: name, Description: "for any task"}, nil
	}
	return Agent{}, fmt.Errorf("no agent is named %.40q: use one of %s, or add %s/NAME.md and run `starter trust`",
		name, strings.Join(append([]string{DefaultAgent}, p.Delegates()...), ", "), agentsDir)
}

// Delegates names the agents that can be given a background task.
func (p *Profile) Delegates() []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(p.Agents)), func(name string) bool {
		return name == DefaultAgent || name == generalAgent
	})
	return append([]string{generalAgent}, names...)
}
