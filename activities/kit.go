package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/notes"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/internal/validator"
)

// kit is an agent made ready for one session.
type kit struct {
	*Agent
	prompt agent.Prompt
	tools  map[string]*tool
	mask   *strings.Replacer

	// The context window as the server reported it, and as an overflow showed
	// it to be. Zero is unknown.
	reported, learned atomic.Int64
	// asked means that the server has been asked since the last fault.
	asked, announced atomic.Bool
}

type tool struct {
	agent.Tool
	provider string
	schema   func() (*validator.Schema, error)
}

func (a *Activities) newKit(ctx context.Context, s *agent.Session) (*kit, error) {
	assembled, err := a.Assemble(ctx, s)
	if err != nil {
		return nil, err
	}
	k := &kit{Agent: assembled, tools: map[string]*tool{}, mask: text.Masker(assembled.Secrets...)}
	if k.MemoryDir != "" {
		if err := notes.MoveOut(ctx, s.Store, k.MemoryDir, s.Key); err != nil {
			return nil, fmt.Errorf("the memory folder: %w", err)
		}
	}
	session := *s
	session.Settings = k.Defaults.With(s.Settings)
	session.Memory = k.memory(&session)
	system := []string{k.Instructions}
	for _, p := range k.Providers {
		system = append(system, p.Instructions)
		tools := p.Tools
		if p.Discover != nil {
			instructions, more, err := p.Discover(ctx, &session)
			if err != nil {
				return nil, fmt.Errorf("provider %s: %w", p.Name, err)
			}
			system, tools = append(system, instructions), slices.Concat(tools, more)
		}
		for _, t := range tools {
			if err := k.add(p.Name, t); err != nil {
				return nil, err
			}
		}
	}
	k.prompt.System = strings.Join(slices.DeleteFunc(system, func(s string) bool { return s == "" }), "\n\n")
	return k, nil
}

func (k *kit) memory(s *agent.Session) agent.Files {
	return notes.Open(s.Store, k.MemoryDir, s.Key, s.Settings.MemoryScope)
}

func (k *kit) add(provider string, t agent.Tool) error {
	if err := t.Validate(); err != nil {
		return err
	}
	if other := k.tools[t.Name]; other != nil {
		return fmt.Errorf("providers %s and %s both have a tool named %s", other.provider, provider, t.Name)
	}
	t.Schema = compacted(t.Schema)
	k.tools[t.Name] = &tool{t, provider, sync.OnceValues(func() (*validator.Schema, error) { return validator.Compile(t.Schema) })}
	k.prompt.Tools = append(k.prompt.Tools, t.ToolSpec)
	return nil
}

// mode returns the named mode. One that this agent does not know, as its parent
// may be in, is taken to be read-only.
func (k *kit) mode(name string) (agent.Mode, bool) {
	if i := slices.IndexFunc(k.Modes, func(m agent.Mode) bool { return m.Name == name }); i >= 0 {
		return k.Modes[i], true
	}
	return agent.Mode{Name: name, ReadOnly: true}, false
}

func (k *kit) modelName(settings agent.Settings) string {
	if d, ok := k.Model.(agent.Describer); ok {
		return cmp.Or(settings.Model, d.Name())
	}
	return settings.Model
}

// mainArgument is what rules match and people see, for a tool that does not say.
func (t *tool) mainArgument(call agent.ToolCall) (string, bool) {
	schema, err := t.schema()
	if err != nil {
		return "", false
	}
	return schema.MainArgument(call.Arguments)
}
