package chat

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/notify"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// guardTime is how long a prompt must have been in sight, with the keyboard
// still, before a key can answer it.
const guardTime = 500 * time.Millisecond

// prompt is a choice that is put to the person.
type prompt struct {
	// matter is one of [console.Matters], or empty for a choice of the chat's own.
	matter string
	// body is what is to be decided on. It moves to the scrollback if the frame
	// cannot hold it whole.
	body    string
	title   string
	options []option
	cursor  int
	table   bool // its lines are cut at the edge, not wrapped
	// reply, if set, takes a typed text, and invitation says so.
	reply      func(string)
	invitation string
	// back is what Esc returns to.
	back  *prompt
	armed time.Time // from when keys answer it
}

type option struct {
	// key chooses it at once. An option that reaches far has none, so that no
	// slip of a finger picks it.
	key    string
	label  string
	choose func()
}

// attend keeps the prompt in step with the session's status.
func (m *model) attend() {
	matters := slices.DeleteFunc(console.Matters(m.status), func(matter string) bool { return m.settled[matter] })
	if p := m.prompt; p != nil && p.matter != "" && !slices.Contains(matters, p.matter) {
		if m.prompt = nil; m.status.State != agent.Paused {
			m.note(console.Withdrawn(p.matter, m.status))
		}
	}
	if m.prompt == nil && len(matters) > 0 && !m.leaving {
		m.ask(matters[0])
	}
	p := m.prompt
	if p == nil || m.screen.width == 0 {
		return
	}
	if body := p.body; body != "" && len(m.promptRows())+len(m.inputRows())+2 >= m.screen.height {
		p.body = ""
		m.screen.print(func(width int) string { return fold(body, width) })
	}
	if !m.screen.idle() && m.guarded() { // it is not all in sight yet
		p.armed = m.now().Add(guardTime)
	}
}

func (m *model) ask(matter string) {
	put := func(p *prompt) {
		p.matter, p.armed, m.prompt = matter, m.now().Add(guardTime), p
		m.run(tea.Raw(notify.Bell))
	}
	i := slices.IndexFunc(m.status.Pending, func(r harness.Request) bool { return r.ID == matter })
	if i < 0 {
		put(m.plan())
		return
	}
	r, session := m.status.Pending[i], m.session
	if r.Question != "" {
		put(m.question(r))
		return
	}
	loading := &prompt{matter: matter, title: m.Style.Request(session.ID(), r)}
	m.prompt = loading
	m.load(func(ctx context.Context) outcome {
		whole := m.Style.WholeRequest(ctx, session, r)
		return func() {
			if m.prompt == loading {
				put(m.approval(r, whole))
			}
		}
	})
}

// guarded reports whether keys are kept from the prompt.
func (m *model) guarded() bool {
	return m.prompt != nil && (len(m.prompt.options) == 0 && m.prompt.reply == nil || m.now().Before(m.prompt.armed))
}

// typed notes a key. One that comes while the prompt is guarded was not meant
// for it, and nor are those that follow without a break.
func (m *model) typed() {
	if m.hint = ""; m.guarded() {
		m.prompt.armed = m.now().Add(guardTime)
	}
}

// answer settles the prompt's matter. If that fails, it is asked again for as
// long as it stays open.
func (m *model) answer(act func(*harness.Session, context.Context) error) {
	w, matter := m.watch, m.prompt.matter
	w.settled[matter], m.prompt = true, nil
	m.jobs = append(m.jobs, func() work {
		return m.awake(func(ctx context.Context) (outcome, error) { return nil, act(w.session, ctx) }, func() { delete(w.settled, matter) })
	})
}

func (m *model) deny(r harness.Request, reason string) {
	m.answer(func(s *harness.Session, ctx context.Context) error {
		return s.Deny(ctx, signals.Denial{ID: r.ID, Reason: reason})
	})
}

func (m *model) approval(r harness.Request, whole string) *prompt {
	approve := func(always signals.Always) func() {
		return func() {
			m.answer(func(s *harness.Session, ctx context.Context) error {
				return s.Approve(ctx, signals.Approval{ID: r.ID, Always: always})
			})
		}
	}
	tool := text.Line(r.Tool, 64)
	p := &prompt{body: whole, title: m.Style.Bold("Allow " + tool + "?"), options: []option{{"y", "Yes", approve(signals.Once)}}}
	if !r.AlwaysAsks {
		p.options = append(p.options,
			option{"", "Yes, and always with these arguments", approve(signals.AlwaysArgs)},
			option{"", "Yes, and always for " + tool + " in this session", approve(signals.AlwaysTool)})
	}
	p.options = append(p.options, option{"n", "No, and say why", func() {
		m.prompt = &prompt{
			matter: r.ID, title: m.Style.Bold("Why not?"), back: p,
			invitation: "Tell the agent what to do instead, or just press Enter", reply: func(reason string) { m.deny(r, reason) },
		}
	}})
	return p
}

func (m *model) question(r harness.Request) *prompt {
	p := &prompt{title: m.Style.Yellow("? ") + m.Style.Bold(text.Safe(r.Question)), invitation: "Type your answer"}
	send := func(answer string) {
		m.answer(func(s *harness.Session, ctx context.Context) error { return s.Send(ctx, answer) })
	}
	for i, choice := range r.Choices {
		p.options = append(p.options, option{"", strconv.Itoa(i+1) + ". " + text.Line(choice, 500), func() { send(choice) }})
		p.invitation = "Type a number, or your own answer"
	}
	p.options = append(p.options, option{"", "Decline to answer", func() { m.deny(r, "") }})
	if len(r.Choices) == 0 {
		p.cursor = -1 // a bare Enter must not decline
	}
	p.reply = func(answer string) {
		if n, _ := strconv.Atoi(answer); n >= 1 && n <= len(r.Choices) {
			answer = r.Choices[n-1]
		}
		send(answer)
	}
	return p
}

func (m *model) plan() *prompt {
	carryOut := func() {
		m.note("Plan approved.")
		m.answer(func(s *harness.Session, ctx context.Context) error { return s.SetMode(ctx, agent.ModeExecute) })
	}
	dismiss := func() { m.settled[m.prompt.matter], m.prompt = true, nil }
	return &prompt{
		title:      m.Style.Yellow("? ") + m.Style.Bold("Carry out this plan?"),
		options:    []option{{"", "Yes, switch to execute mode", carryOut}, {"", "Not now", dismiss}},
		invitation: "Or say what to change",
		reply: func(change string) {
			if strings.EqualFold(change, "y") || strings.EqualFold(change, "yes") {
				carryOut()
				return
			}
			dismiss()
			m.send(change)
		},
	}
}

// pick reports whether a key was one for the prompt's options.
func (p *prompt) pick(key string) bool {
	n := len(p.options)
	i := slices.IndexFunc(p.options, func(o option) bool { return o.key != "" && strings.EqualFold(o.key, key) })
	switch {
	case n == 0:
		return false
	case key == "up":
		p.cursor = (max(p.cursor, 0) + n - 1) % n
	case key == "down":
		p.cursor = (p.cursor + 1) % n
	case key == "enter" && p.cursor >= 0:
		p.options[p.cursor].choose()
	case i >= 0:
		p.options[i].choose()
	default:
		return false
	}
	return true
}
