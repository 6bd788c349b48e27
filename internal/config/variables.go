package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/model"
	"github.com/harness/harness/providers/shell"
)

// searchPrefixes start the names of the variables that set up web search.
var searchPrefixes = []string{"TAVILY_", "TINYFISH_", "SEARXNG_"}

func hasPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// ours reports whether the product reads this variable.
func ours(name string) bool {
	return hasPrefix(name, "HARNESS_", "OPENAI_API_KEY", "OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT", "TEMPORAL_", "OTEL_") ||
		hasPrefix(name, searchPrefixes...) || hasPrefix(name, model.KeyVariables()...)
}

func mentionsOurs(content string) bool { return slices.ContainsFunc(strings.Fields(content), ours) }

// Environ returns the environment with what a trusted .env adds for this
// product and the store in effect, for a process that is to act on them.
func (c *Config) Environ() []string {
	environ := []string{home.Variable + "=" + c.Home}
	if c.Store != "" {
		environ = append(environ, "HARNESS_STORE="+c.Store)
	}
	for name, value := range c.env {
		if name != home.Variable && name != "HARNESS_STORE" && (!c.dotenv[name] || ours(name)) {
			environ = append(environ, name+"="+value)
		}
	}
	slices.Sort(environ)
	return environ
}

// LookupEnv is [Config.Getenv] in the form that Temporal's envconfig takes.
func (c *Config) LookupEnv(name string) (string, bool) {
	value := c.Getenv(name)
	return value, value != ""
}

var reference = regexp.MustCompile(`\$\{(\w+)`)

// references names the variables that an MCP file uses.
func references(content string) []string {
	var found []string
	for _, match := range reference.FindAllStringSubmatch(content, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// capture copies into p the MCP files, and the variables that an agent needs
// of this shell. It leaves out all others, which may be secrets too.
func (c *Config) capture(p *Profile) error {
	own := filepath.Join(c.UserDir, "mcp.json")
	content, err := ReadText(own)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !slices.Contains(c.Session.Disable, "mcp") {
		p.MCP = []File{{own, content}}
		if c.Project.Trusted {
			p.MCP = append(p.MCP, File{filepath.Join(c.Project.Dir, mcpFile), c.Project.Files[mcpFile]})
		}
	}
	wanted := slices.Concat(shell.BaseEnv(), c.Session.PassEnv)
	for _, file := range p.MCP {
		wanted = append(wanted, references(file.Text)...)
	}
	for name, value := range c.env {
		if value != "" && (slices.Contains(wanted, name) || hasPrefix(name, searchPrefixes...)) {
			p.Env[name] = value
		}
	}
	for _, name := range c.Session.PassEnv {
		if p.Env[name] == "" {
			c.Warnings = append(c.Warnings, fmt.Sprintf("pass-env: %s is not set here, so commands will not see it", name))
		}
	}
	return nil
}
