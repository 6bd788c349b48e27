package chat

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
)

// send starts, steers or continues the session. With no message it ends a pause.
// A message that cannot be delivered goes back into the editor.
func (m *model) send(message string) {
	w, resting := m.watch, m.resting()
	if !w.working() {
		w.since = m.now()
	}
	if message != "" {
		w.sent = append(w.sent, message)
	}
	undo := func() {
		if i := slices.Index(w.sent, message); i >= 0 {
			w.sent = slices.Delete(w.sent, i, i+1)
		}
		if m.input.empty() { // otherwise the history has it
			m.input.set(message)
		}
	}
	m.jobs = append(m.jobs, func() work {
		started, chosen, refresh := w.started, w.chosen, resting || !w.refreshed
		delivered := func() {
			w.status.Mode, w.status.Model = cmp.Or(chosen.Mode, w.status.Mode), cmp.Or(chosen.Model, w.status.Model)
			if w.refreshed = true; reflect.DeepEqual(w.chosen, chosen) {
				w.chosen = agent.Settings{}
			}
			if !started && w == m.watch {
				m.follow()
			}
		}
		return m.awake(func(ctx context.Context) (outcome, error) {
			if !started {
				return delivered, m.Starter.Start(ctx, w.session, message, chosen)
			}
			return delivered, m.carryOn(ctx, w.session, message, chosen, refresh)
		}, undo)
	})
}

func (c Config) carryOn(ctx context.Context, s *harness.Session, message string, chosen agent.Settings, refresh bool) (err error) {
	var changes agent.Settings
	if refresh {
		if changes, err = c.Starter.Refresh(ctx, s); err != nil {
			return err
		}
	}
	changes.Mode, changes.Model = cmp.Or(chosen.Mode, changes.Mode), cmp.Or(chosen.Model, changes.Model)
	return s.Continue(ctx, message, changes)
}

func (m *model) mode() string { return cmp.Or(m.chosen.Mode, m.status.Mode, m.Mode) }

func (m *model) modelName() string { return cmp.Or(m.chosen.Model, m.status.Model, m.Model) }

func (m *model) modes() []string {
	if len(m.status.Modes) > 0 {
		return m.status.Modes
	}
	return m.Modes
}

func (m *model) setMode(name string) {
	modes := m.modes()
	i := slices.IndexFunc(modes, func(mode string) bool { return strings.EqualFold(mode, name) })
	switch {
	case name == "":
		m.note("The mode is " + m.mode() + ". The modes are " + strings.Join(modes, ", ") + ".")
	case i < 0:
		m.fail("there is no mode " + name + ": the modes are " + strings.Join(modes, ", "))
	case m.resting() && len(m.sent) == 0:
		m.chosen.Mode = modes[i]
	default:
		w := m.watch
		if m.prompt != nil && m.prompt.matter != "" && len(w.status.Pending) == 0 && modes[i] != m.mode() {
			w.settled[m.prompt.matter], m.prompt = true, nil // this answers the plan
		}
		m.do(func(ctx context.Context) (outcome, error) {
			return func() { w.status.Mode, w.chosen.Mode = modes[i], "" }, w.session.SetMode(ctx, modes[i])
		})
	}
}

func (m *model) setModel(name string) {
	switch w := m.watch; {
	case name == "":
		m.note("The model is " + cmp.Or(m.modelName(), "the endpoint's default") + ". /model NAME switches to another of the same endpoint.")
	case m.resting() && len(m.sent) == 0:
		m.chosen.Model = name
	default:
		m.do(func(ctx context.Context) (outcome, error) {
			return func() { w.status.Model, w.chosen.Model = name, "" }, w.session.Resume(ctx, agent.Settings{Model: name})
		})
	}
}
