// Package mode tells the model which mode its session is in, and lets it ask
// for another. The gate, not this package, enforces a read-only mode.
package mode

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/harness/harness/agent"
)

// Defaults returns execute, in which a session starts, and plan.
func Defaults() []agent.Mode {
	return []agent.Mode{{
		Name:         agent.ModeExecute,
		Instructions: "Answer a simple question directly. Otherwise do the work to its end on your own, and state what you assumed.",
	}, {
		Name: agent.ModePlan,
		Instructions: "Change nothing yet: tools that write or run commands are refused. Explore, ask about what is unclear, " +
			"one question at a time, and draft todos. Then present the plan for the user to approve.",
		ReadOnly: true,
	}}
}

var modeName = regexp.MustCompile(`^[\pL\pN_-]+$`)

// Validate reports a list of modes that is empty, or has a bad or repeated name.
func Validate(modes []agent.Mode) error {
	if len(modes) == 0 {
		return errors.New("modes: at least one is needed")
	}
	for i, m := range modes {
		if !modeName.MatchString(m.Name) || utf8.RuneCountInString(m.Name) > 64 {
			return fmt.Errorf("mode %q: a name is 1 to 64 letters, digits, _ or -", m.Name)
		}
		if _, err := Find(modes[:i], m.Name); err == nil {
			return fmt.Errorf("mode %q is listed twice", m.Name)
		}
	}
	return nil
}

// Find returns the mode with this name, whatever its letter case and the
// spaces around it. Its error lists the modes.
func Find(modes []agent.Mode, name string) (agent.Mode, error) {
	for _, m := range modes {
		if strings.EqualFold(m.Name, strings.TrimSpace(name)) {
			return m, nil
		}
	}
	return agent.Mode{}, fmt.Errorf("unknown mode %.64q; the modes are %s", name, names(modes))
}

func names(modes []agent.Mode) string {
	var all []string
	for _, m := range modes {
		all = append(all, m.Name)
	}
	return strings.Join(all, ", ")
}

// New returns the provider, named "mode". A session starts in the first of the
// modes, which must pass [Validate]. A background agent follows its root
// session's mode, and so has no mode_set; nor has an unattended session.
func New(modes []agent.Mode) agent.Provider {
	p := provider(slices.Clone(modes))
	set := agent.NewTool("mode_set", "Switch mode, if the user agrees: "+names(modes)+".", p.set,
		agent.Short, agent.Planning, agent.Idempotent, agent.Inspect(p.inspect))
	return agent.Provider{
		Name:  "mode",
		Tools: []agent.Tool{agent.NewTool("mode_get", "Get the current mode.", p.get, agent.Short, agent.ReadOnly)},
		Discover: func(_ context.Context, s *agent.Session) (string, []agent.Tool, error) {
			if err := Validate(p); err != nil || s.Depth > 0 || s.Settings.Unattended {
				return "", nil, err
			}
			return "", []agent.Tool{set}, nil
		},
		Note: p.note,
	}
}

type provider []agent.Mode

func (p provider) current(s *agent.Session) (agent.Mode, error) {
	if s.Settings.Mode == "" && len(p) > 0 {
		return p[0], nil
	}
	return Find(p, s.Settings.Mode)
}

// note carries the mode's instructions, so that a switch leaves the system
// text, and with it the cached prompt, as it is.
func (p provider) note(_ context.Context, s *agent.Session) (string, error) {
	m, err := p.current(s)
	if err != nil {
		// A background agent can inherit a mode that only its root defines.
		m = agent.Mode{Name: s.Settings.Mode}
	}
	return strings.TrimSpace("Mode: " + m.Name + ". " + m.Instructions), nil
}

func (p provider) get(ctx context.Context, _ struct{}) (string, error) {
	s := agent.CallFrom(ctx).Session
	if m, err := p.current(s); err == nil {
		return m.Name, nil
	}
	return s.Settings.Mode, nil
}

type setArgs struct {
	Mode string `json:"mode"`
}

func (p provider) set(_ context.Context, in setArgs) (agent.Result, error) {
	m, err := Find(p, in.Mode)
	if err != nil {
		return agent.Result{}, err
	}
	return agent.Result{Text: "The mode is now " + m.Name + ".", Mode: m.Name}, nil
}

func (p provider) inspect(ctx context.Context, in setArgs) (agent.Intent, error) {
	to, err := Find(p, in.Mode)
	if err != nil {
		return agent.Intent{}, err
	}
	intent := agent.Intent{Subjects: []agent.Subject{{Text: to.Name}}}
	// A mode that is no longer defined may have been read-only.
	if from, err := p.current(agent.CallFrom(ctx).Session); err != nil || from.ReadOnly && from.Name != to.Name {
		intent.Approval = agent.ApprovalAlways
	}
	return intent, nil
}
