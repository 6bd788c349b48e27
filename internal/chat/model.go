package chat

import (
	"context"
	"os"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/text"
)

// model is the whole chat. Only Update's goroutine touches it.
type model struct {
	Config
	ctx context.Context
	now func() time.Time

	*watch // the present session
	screen screen
	input  input
	prompt *prompt

	jobs      []job     // the first is under way if busy is set
	commands  []tea.Cmd // for Update to return
	busy      bool
	hint      string // stands in for the status line until the next key
	hideTodos bool
	ticking   bool
	leaving   bool
}

// A job is work that may block. Jobs run one at a time and in order, so that
// messages arrive as they were typed.
type job func() work

// work runs off the model's goroutine. A job makes it when its turn comes, so it
// sees what the jobs before it have done.
type work func(context.Context) outcome

// An outcome changes the model once some work is done. It may be nil.
type outcome func()

type (
	jobDone  struct{ outcome }
	loaded   struct{ outcome }
	notified string
	ticked   struct{}
)

const tickInterval = 100 * time.Millisecond

func newModel(ctx context.Context, cfg Config) *model {
	m := &model{Config: cfg, ctx: ctx, now: time.Now, input: newInput(cfg.Style)}
	m.watch = m.newWatch(cfg.ID)
	return m
}

func (m *model) Init() tea.Cmd {
	if m.Exists {
		m.open(m.session.ID())
	} else {
		m.greet()
	}
	m.chosen = m.Chosen
	m.do(func(context.Context) (outcome, error) { return nil, nil }) // the host starts while the person types
	m.load(func(ctx context.Context) outcome {
		tasks := recentTasks(ctx, m.Client, m.Dir)
		return func() { m.input.history = append(tasks, m.input.history...) }
	})
	return tea.Batch(m.awaitNotice, m.next())
}

func (m *model) greet() {
	s := m.Style
	dir := m.Dir
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(dir, home+"/") {
		dir = "~" + dir[len(home):]
	}
	m.say(s.Bold("starter") + s.Dim(" · "+text.Line(dir, 500)) + "\n" + s.Dim("The work goes on when you leave, and after a crash. /help lists commands and keys."))
}

func (m *model) awaitNotice() tea.Msg {
	select {
	case notice := <-m.Notices:
		return notified(notice)
	case <-m.ctx.Done():
		return nil
	}
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.screen.resize(msg.Width, msg.Height)
		m.input.resize(m.screen.width, m.screen.height)
	case tea.KeyPressMsg:
		m.press(msg)
	case tea.PasteMsg:
		m.typed()
		m.input.paste(msg.Content)
	case news:
		m.hear(msg)
	case notified:
		m.say(m.Style.Line(agent.Event{Type: agent.EventNotice, Text: string(msg)}))
		m.run(m.awaitNotice)
	case jobDone:
		m.jobs, m.busy = m.jobs[1:], false
		msg.apply()
	case loaded:
		msg.apply()
	case printed:
		m.screen.printing = false
	case ticked:
		m.ticking = false
	}
	m.attend()
	return m, m.next()
}

func (o outcome) apply() {
	if o != nil {
		o()
	}
}

// next starts whatever is due, and draws.
func (m *model) next() tea.Cmd {
	if len(m.jobs) > 0 && !m.busy {
		m.busy = true
		w := m.jobs[0]()
		m.run(func() tea.Msg { return jobDone{w(m.ctx)} })
	}
	if (m.working() || m.guarded()) && !m.ticking {
		m.ticking = true
		m.run(tea.Tick(tickInterval, func(time.Time) tea.Msg { return ticked{} }))
	}
	m.run(m.screen.draw(m.frame))
	if m.leaving && !m.busy && m.screen.idle() {
		m.run(tea.Quit)
	}
	commands := m.commands
	m.commands = nil
	return tea.Batch(commands...)
}

func (m *model) View() tea.View { return tea.NewView(m.screen.frame) }

func (m *model) run(cmd tea.Cmd) { m.commands = append(m.commands, cmd) }

// load does work that only reads, beside the jobs.
func (m *model) load(w work) { m.run(func() tea.Msg { return loaded{w(m.ctx)} }) }

// do queues an action that needs the host.
func (m *model) do(action func(context.Context) (outcome, error)) {
	m.jobs = append(m.jobs, func() work { return m.awake(action, nil) })
}

// awake wakes the host and then acts. If either fails, undo is the outcome.
func (m *model) awake(action func(context.Context) (outcome, error), undo outcome) work {
	return func(ctx context.Context) outcome {
		var then outcome
		err := m.Starter.Wake(ctx)
		if err == nil {
			then, err = action(ctx)
		}
		if err != nil {
			return func() { undo.apply(); m.fail(err.Error()) }
		}
		return then
	}
}

// say puts a paragraph of safe text into the scrollback.
func (m *model) say(safe string) { m.screen.print(func(width int) string { return wrap(safe, width) }) }

func (m *model) note(s string) { m.say(m.Style.Dim(text.Line(s, 1000))) }

func (m *model) fail(why string) { m.say(m.Style.Red("✗ " + text.Line(why, 1000))) }

// leave ends the chat once what was typed has been delivered.
func (m *model) leave() {
	m.leaving = true
	m.jobs = append(m.jobs, func() work {
		m.stop()
		if id := console.Quote(m.session.ID()); m.started {
			stands := "is " + string(m.status.State)
			if m.paused {
				stands = "is paused"
			} else if m.working() || m.status.State == "" {
				stands = "goes on"
			}
			m.note("Session " + id + " " + stands + ". Come back with: starter attach " + id)
		}
		return func(context.Context) outcome { return nil }
	})
}
