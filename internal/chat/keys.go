package chat

import (
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/harness/harness/agent"
)

// keys is what /help says of them.
var keys = [][2]string{
	{"Enter", "send; while the agent works, this steers it"},
	{"Ctrl+J", `new line (also Shift+Enter, Alt+Enter, or \ and Enter)`},
	{"Up, Down", "earlier messages, or the options of a prompt"},
	{"Esc", "pause; Enter goes on"},
	{"Shift+Tab", "next mode"},
	{"Ctrl+T", "hide or show the todos"},
	{"Ctrl+C", "clear the input, or pause; twice to leave"},
	{"Ctrl+D", "leave"},
}

const leaveHint = "Press Ctrl+C again to leave"

func (m *model) press(msg tea.KeyPressMsg) {
	key, again := msg.String(), m.hint == leaveHint
	m.typed()
	guarded := m.guarded()
	switch {
	case m.leaving:
		if key == "ctrl+c" {
			m.run(tea.Quit)
		}
	case m.prompt != nil && !guarded && m.input.empty() && m.prompt.pick(key):
	case key == "enter" && strings.HasSuffix(m.input.area.Value(), `\`):
		m.input.area.SetValue(strings.TrimSuffix(m.input.area.Value(), `\`) + "\n")
	case key == "enter":
		// A message would answer a question or a plan, so it stays in the editor.
		if _, _, command := parseCommand(m.input.value()); !guarded || command || m.prompt.reply == nil {
			m.submit()
		}
	case key == "esc":
		m.escape()
	case key == "ctrl+c" && again, key == "ctrl+d" && m.input.empty():
		m.leave()
	case key == "ctrl+c" && !m.input.empty():
		m.input.take()
	case key == "ctrl+c":
		m.escape()
		m.hint = leaveHint
	case key == "ctrl+z":
		m.run(tea.Suspend)
	case key == "ctrl+t":
		m.hideTodos = !m.hideTodos
	case key == "shift+tab":
		if modes := m.modes(); len(modes) > 0 && !guarded { // leaving plan mode approves the plan
			m.setMode(modes[(slices.Index(modes, m.mode())+1)%len(modes)])
		}
	case key == "tab":
		if found := m.completions(); len(found) > 0 {
			m.input.set(found[0].name + " ")
		}
	case key == "up" && !guarded && m.input.recall(1), key == "down" && !guarded && m.input.recall(-1):
	default:
		m.input.edit(msg)
	}
}

func (m *model) submit() {
	line := m.input.take()
	switch name, argument, command := parseCommand(line); {
	case command:
		m.command(name, argument)
	case m.prompt != nil && m.prompt.reply != nil && (line != "" || m.prompt.back != nil):
		m.prompt.reply(line)
	case line != "" || m.status.State == agent.Paused:
		m.send(line)
	}
}

func (m *model) escape() {
	switch p := m.prompt; {
	case p != nil && (p.matter == "" || p.back != nil):
		m.prompt = p.back
	case m.working() || len(m.status.Pending) > 0 && m.status.State == agent.Waiting:
		w := m.watch
		m.do(func(ctx context.Context) (outcome, error) {
			return func() { w.paused = w.status.State != agent.Paused }, w.session.Pause(ctx)
		})
	}
}
