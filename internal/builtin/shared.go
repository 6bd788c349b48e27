package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/model"
	"github.com/harness/harness/providers/mcp"
)

// How many distinct configurations are kept. Past that, those unused for the
// longest are dropped, and made again if a session needs them.
const (
	maxModels     = 64
	maxServerSets = 8
)

// shared holds what sessions with equal settings have in common.
type shared struct {
	mu     sync.Mutex
	models map[string]*model.Client
	// sets has the most recently used last.
	sets []*serverSet
}

// serverSet is the running MCP servers of one configuration.
type serverSet struct {
	agent.Provider
	key   string
	users int
}

// model returns the client for cfg. Sharing it shares what it has learnt of
// the endpoint, and its Entra ID token.
func (s *shared) model(cfg model.Config) (*model.Client, error) {
	key, err := json.Marshal(cfg)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if client, ok := s.models[string(key)]; ok {
		return client, nil
	}
	client, err := model.New(cfg)
	if err != nil {
		return nil, err
	}
	if s.models == nil || len(s.models) == maxModels { // a client holds nothing to close
		s.models = map[string]*model.Client{}
	}
	s.models[string(key)] = client
	return client, nil
}

// mcp returns a provider that borrows cfg's servers for each use, so that they
// can be stopped while its session waits.
func (s *shared) mcp(cfg mcp.Config) agent.Provider {
	return agent.Provider{
		Name: "mcp",
		Discover: func(ctx context.Context, session *agent.Session) (string, []agent.Tool, error) {
			set := s.borrow(cfg)
			defer s.giveBack(set)
			instructions, tools, err := set.Discover(ctx, session)
			tools = slices.Clone(tools)
			for i, tool := range tools {
				tools[i].Run = func(ctx context.Context, call *agent.Call) (agent.Result, error) {
					now := s.borrow(cfg)
					defer s.giveBack(now)
					if now == set {
						return tool.Run(ctx, call)
					}
					return now.run(ctx, tool.Name, call)
				}
			}
			return instructions, tools, err
		},
	}
}

func (set *serverSet) run(ctx context.Context, name string, call *agent.Call) (agent.Result, error) {
	_, tools, err := set.Discover(ctx, call.Session)
	if i := slices.IndexFunc(tools, func(t agent.Tool) bool { return t.Name == name }); i >= 0 {
		return tools[i].Run(ctx, call)
	}
	return agent.Result{}, errors.Join(fmt.Errorf("the server of %s is down or no longer has it", name), err)
}

func (s *shared) borrow(cfg mcp.Config) *serverSet {
	servers, _ := json.Marshal(cfg.Servers) // only strings
	set := &serverSet{key: string(servers) + cfg.Getenv("PATH")}
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.sets, func(other *serverSet) bool { return other.key == set.key }); i >= 0 {
		set = s.sets[i]
		s.sets = slices.Delete(s.sets, i, i+1)
	} else {
		set.Provider = mcp.New(cfg)
	}
	set.users++
	s.sets = append(s.sets, set)
	return set
}

func (s *shared) giveBack(set *serverSet) {
	s.mu.Lock()
	set.users--
	var surplus *serverSet
	if i := slices.IndexFunc(s.sets, func(other *serverSet) bool { return other.users == 0 }); i >= 0 && len(s.sets) > maxServerSets {
		surplus = s.sets[i]
		s.sets = slices.Delete(s.sets, i, i+1)
	}
	s.mu.Unlock()
	if surplus != nil {
		_ = surplus.Close() // it is no fault of the call that just ended
	}
}

// Close stops the MCP programs. Call it once the worker has stopped.
func (s *shared) Close() error {
	s.mu.Lock()
	sets := s.sets
	s.sets = nil
	s.mu.Unlock()
	var errs []error
	for _, set := range sets {
		errs = append(errs, set.Close())
	}
	return errors.Join(errs...)
}
