package chat

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/notify"
	"github.com/harness/harness/internal/text"
)

// watch is what the chat knows of one session.
type watch struct {
	session *harness.Session
	started bool
	updates chan update
	stop    context.CancelFunc

	status          harness.Status
	liveTodos       bool // events have brought todos, which a running session's status may lag behind
	context, window int
	paused          bool      // from here, which the status may not say yet
	since           time.Time // when it was last set going

	draft, reasoning strings.Builder // of the attempt in progress
	calls            []*call         // that are running
	sent             []string        // messages from here that the model has yet to see
	settled          map[string]bool // matters dealt with here, which a late status may still list
	// chosen is a mode or model that waits for the next message, since setting it
	// now would set the session going.
	chosen    agent.Settings
	refreshed bool
}

// news are the updates that came while the last frame was drawn.
type news struct {
	from    *watch
	updates []update
}

const maxNews = 1024

func (m *model) newWatch(id string) *watch {
	return &watch{session: m.Client.Session(id), stop: func() {}, settled: map[string]bool{}}
}

// switchTo makes another session the present one. The last one goes on.
func (m *model) switchTo(id string) {
	m.stop()
	m.watch, m.prompt = m.newWatch(id), nil
}

// open switches to a session that exists.
func (m *model) open(id string) {
	m.switchTo(id)
	m.say(m.Style.Bold("starter") + m.Style.Dim(" · session "+text.Line(id, 200)))
	m.follow()
}

func (m *model) follow() {
	ctx, stop := context.WithCancel(m.ctx)
	updates := make(chan update, maxNews)
	m.started, m.updates, m.stop = true, updates, stop
	f := &feed{session: m.session, emit: func(u update) {
		select {
		case updates <- u:
		case <-ctx.Done():
		}
	}}
	m.run(func() tea.Msg {
		defer close(updates)
		if err := f.follow(ctx); err != nil && ctx.Err() == nil {
			f.emit(update{err: err})
		}
		return nil
	})
	m.run(m.listen)
}

func (w *watch) listen() tea.Msg {
	first, ok := <-w.updates
	if !ok {
		return nil
	}
	n := news{w, []update{first}}
	for range len(w.updates) {
		n.updates = append(n.updates, <-w.updates)
	}
	return n
}

func (m *model) hear(n news) {
	if n.from != m.watch {
		return
	}
	m.run(m.listen)
	for _, u := range n.updates {
		if u.err != nil {
			m.fail(u.err.Error() + "; the next message starts a new session")
			m.switchTo("")
			return
		}
		m.show(u)
	}
}

func (m *model) show(u update) {
	m.context, m.window = cmp.Or(u.Context, m.context), cmp.Or(u.Window, m.window)
	switch u.Type {
	case agent.EventState:
		m.showStatus(*u.Status)
	case agent.EventStep:
		m.dropAttempt()
		m.calls = nil
	case agent.EventText:
		m.draft.WriteString(u.Text)
	case agent.EventReasoning:
		m.reasoning.WriteString(u.Text)
	case agent.EventReply:
		m.showReply(u.Event.Event)
	case agent.EventMessage:
		m.showMessage(u.Event.Event)
	case agent.EventToolCall, agent.EventToolOutput, agent.EventToolResult:
		m.showCall(u)
	case agent.EventTodos:
		m.status.Todos, m.liveTodos = u.Todos, true
	default:
		m.say(m.Style.Line(u.Event.Event))
	}
}

// dropAttempt forgets a reply in progress. None of it has reached the scrollback.
func (w *watch) dropAttempt() {
	w.draft.Reset()
	w.reasoning.Reset()
}

func (m *model) showReply(e agent.Event) {
	if thought := strings.TrimSpace(m.reasoning.String()); m.Reasoning && thought != "" {
		m.say(m.Style.Dim(text.Safe(thought)))
	}
	m.dropAttempt()
	if strings.TrimSpace(e.Text) != "" {
		m.screen.print(func(width int) string { return markdown(m.Style, e.Text, width) })
	}
	if e.Usage != nil && e.Usage.InputTokens > m.status.Usage.InputTokens {
		m.status.Usage = *e.Usage
	}
}

// messageLines is how much of a long message is echoed.
const messageLines = 12

func (m *model) showMessage(e agent.Event) {
	if e.From != "" {
		m.say(m.Style.Line(e))
		return
	}
	start := strings.TrimSuffix(e.Text, "…") // an event has only the start of a long one
	if i := slices.IndexFunc(m.sent, func(sent string) bool { return strings.HasPrefix(sent, start) }); i >= 0 {
		m.sent = slices.Delete(m.sent, i, i+1)
	}
	m.screen.print(func(width int) string {
		return hang(m.Style.Cyan("› "), wrap(m.Style.Bold(m.clip(text.Safe(text.Head(e.Text, 4<<10)), messageLines)), width-2))
	})
}

func (m *model) showStatus(now harness.Status) {
	before := m.status
	if now.State == agent.Running && m.liveTodos {
		now.Todos = before.Todos
	}
	if now.Usage.InputTokens < before.Usage.InputTokens {
		now.Usage = before.Usage
	}
	m.status = now
	for _, task := range now.Tasks {
		if before.State != "" && !task.State.Open() && !slices.Contains(before.Tasks, task) {
			m.screen.list(func(width int) string { return hang(m.Style.Cyan("⇉ "), wrap(m.Style.Task(task), width-2)) })
		}
	}
	if now.State != agent.Running || now.RetryAt.After(m.now()) {
		m.dropAttempt()
	}
	if now.State == agent.Running && before.State != agent.Running && len(m.sent) == 0 {
		m.since = m.now()
	}
	if now.State == agent.Done && now.Queued == 0 && !m.busy {
		m.sent = nil // one that answered a question is never echoed
	}
	if now.State == agent.Paused || now.State.Ended() {
		m.calls, m.liveTodos = nil, false
		if !m.paused && (before.State == agent.Running || now.Steps > before.Steps && before.State != "") {
			m.run(tea.Raw(notify.Bell))
		}
		m.paused = false
	}
}

// working reports whether the session is running, or about to.
func (w *watch) working() bool {
	return w.status.State == agent.Running || len(w.sent) > 0 && (w.status.State == "" || w.status.State == agent.Done)
}

// resting reports whether the session does nothing until it gets a message.
func (w *watch) resting() bool {
	return !w.started || w.status.State == agent.Paused || w.status.State.Ended() && len(w.sent) == 0
}
