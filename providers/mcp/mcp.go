// Package mcp offers an agent the tools of Model Context Protocol servers.
//
// A tool is named mcp__SERVER__TOOL, and needs approval unless a rule allows
// it: a server's own hints waive nothing. A server is reached when a session
// first needs it, is shared by all sessions, and is reached anew after it fails.
package mcp

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/harness/harness/agent"
)

// New returns the provider "mcp". Its Close ends the programs that it started.
func New(cfg Config) agent.Provider {
	cfg.StartTimeout = cmp.Or(cfg.StartTimeout, 30*time.Second)
	cfg.CallTimeout = cmp.Or(cfg.CallTimeout, 10*time.Minute)
	if cfg.Getenv == nil {
		cfg.Getenv = os.Getenv
	}
	var servers []*server
	for _, name := range slices.Sorted(maps.Keys(cfg.Servers)) {
		servers = append(servers, &server{name: name, spec: cfg.Servers[name], cfg: cfg})
	}
	return agent.Provider{
		Name: "mcp",
		Discover: func(ctx context.Context, _ *agent.Session) (string, []agent.Tool, error) {
			lines, tools := make([][]string, len(servers)), make([][]agent.Tool, len(servers))
			each(servers, func(i int, s *server) { lines[i], tools[i] = s.discover(ctx) })
			// A cancelled look says nothing about the servers, and must not become the prompt.
			return strings.Join(slices.Concat(lines...), "\n"), slices.Concat(tools...), ctx.Err()
		},
		Close: func() error {
			each(servers, func(_ int, s *server) { s.close() })
			return nil
		},
	}
}

// each serves all servers at once, so that slow ones do not add up.
func each(servers []*server, do func(int, *server)) {
	var wg sync.WaitGroup
	for i, s := range servers {
		wg.Go(func() { do(i, s) })
	}
	wg.Wait()
}
