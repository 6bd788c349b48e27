package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Grants says, a line each, what the project's files would do if they were
// trusted. It shows no key. Its error is the one that they would cause.
func (p *Project) Grants() ([]string, error) {
	trusted := *p
	trusted.Trusted = true
	c := newConfig(Options{Dir: p.Dir})
	c.Project = &trusted
	layers, err := c.projectLayers()
	if err != nil {
		return nil, err
	}
	for _, l := range layers {
		if err := c.apply(l); err != nil {
			return nil, err
		}
	}
	var lines []string
	for _, o := range c.Origins() {
		lines = append(lines, o.Key+" = "+o.Value)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Endpoints)) {
		e := c.Endpoints[name]
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("endpoint %s: %s %s", name, bareURL(e.Endpoint+e.BaseURL), e.APIKeyEnv)))
	}
	agents, err := parseAgents(p.Dir, p.Files)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(agents)) {
		line := "agent " + name
		if allow := agents[name].Rules.Allow; len(allow) > 0 {
			line += fmt.Sprintf(", which is allowed %q", allow)
		}
		lines = append(lines, line)
	}
	servers, err := describeServers(p.Files[mcpFile])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(p.Dir, mcpFile), err)
	}
	return slices.Concat(lines, servers, c.Warnings), nil
}

// describeServers shows an MCP file as it is written, with no variable filled in.
func describeServers(content string) ([]string, error) {
	var file struct {
		MCPServers map[string]struct {
			Command, URL string
			Args         []json.RawMessage
			Env          map[string]json.RawMessage
		}
	}
	if strings.TrimSpace(content) == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(content), &file); err != nil {
		return nil, err
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(file.MCPServers)) {
		s := file.MCPServers[name]
		words := []string{"MCP server", name + ":"}
		for _, variable := range slices.Sorted(maps.Keys(s.Env)) {
			words = append(words, variable+"=...")
		}
		words = append(words, s.Command+bareURL(s.URL))
		for _, arg := range s.Args {
			words = append(words, string(arg))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	if names := references(content); len(names) > 0 {
		lines = append(lines, "MCP servers get your "+strings.Join(names, ", "))
	}
	return lines, nil
}
