package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/text"
)

// How many lines the frame gives to each list. /todos and /status show all.
const (
	todoLines   = 6
	taskLines   = 4
	queuedLines = 3
	optionLines = 13
	// draftLines is the room that todos leave for the reply, in a low window.
	draftLines = 4
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// frame returns the rows below the scrollback. In a low window, those nearest
// to the input are kept.
func (m *model) frame() []string {
	if m.leaving {
		return []string{""}
	}
	fixed := slices.Concat(spaced(m.promptRows()), []string{""}, m.inputRows())
	activity := m.activityRows()
	if todos := m.todoRows(); len(fixed)+len(activity)+len(todos)+1+draftLines <= m.screen.height {
		activity = append(activity, todos...)
	}
	fixed = append(spaced(activity), fixed...)
	room := m.screen.height - 2 - len(fixed)
	var calls []string
	for _, c := range m.calls {
		if m.status.State != agent.Waiting { // or it is the question below
			calls = append(append(calls, m.callLine(c.Event)), last(m.outputRows(c.output), room-1)...)
		}
	}
	if !m.screen.compact {
		calls = spaced(calls)
	}
	return slices.Concat(last(slices.Concat(spaced(m.draftRows(room)), calls), room), fixed)
}

func spaced(rows []string) []string {
	if len(rows) == 0 {
		return nil
	}
	return append([]string{""}, rows...)
}

// draftRows returns the end of the reply in progress. It lays out no more than
// could be in sight, so a token costs the same however long the reply is.
func (m *model) draftRows(room int) []string {
	width := m.screen.width
	most := max(room, 1) * width * 2
	draft := strings.TrimRight(m.draft.String(), " \n")
	if draft == "" {
		if thought := strings.TrimSpace(text.Tail(m.reasoning.String(), most)); m.Reasoning && thought != "" {
			return strings.Split(wrap(m.Style.Dim(text.Safe(thought)), width), "\n")
		}
		return nil
	}
	shown := text.Tail(draft, most)
	if strings.Count(draft[:len(draft)-len(shown)], "```")%2 == 1 {
		shown = "```\n" + shown
	}
	return strings.Split(markdown(m.Style, shown, width), "\n")
}

// activityRows say what the session is doing.
func (m *model) activityRows() (rows []string) {
	s, status := m.Style, m.status
	add := func(lines string) { rows = append(rows, strings.Split(lines, "\n")...) }
	reason := text.Line(status.Reason, 600)
	switch {
	case m.working():
		elapsed := m.now().Sub(m.since)
		turn := string(spinner[int(max(elapsed, 0)/tickInterval)%len(spinner)])
		add(s.Cyan(turn+" "+m.doing()) + s.Dim(" · "+elapsed.Truncate(time.Second).String()+" · Esc pauses"))
		if wait := status.RetryAt.Sub(m.now()); wait > 0 {
			reason += " (next try in " + wait.Round(time.Second).String() + ")"
		}
		if reason != "" && status.State == agent.Running {
			add(hang("  ", wrap(s.Yellow(reason), m.screen.width-2)))
		}
	case status.State == agent.Paused && status.Limit != "":
		add(wrap(s.Outcome(status), m.screen.width))
	case status.State == agent.Paused && status.Failed:
		add(wrap(s.Red("Paused: "+reason), m.screen.width))
	case status.State == agent.Paused:
		add(s.Yellow("Paused"))
	case status.State == agent.Cancelled:
		add(wrap(s.Red(strings.TrimSuffix("Cancelled: "+reason, ": ")), m.screen.width))
	}
	for _, message := range last(m.sent, queuedLines) {
		add(s.Dim("  ↳ " + text.Line(message, 300)))
	}
	open := slices.DeleteFunc(slices.Clone(status.Tasks), func(t agent.Task) bool { return !t.State.Open() })
	for _, task := range open[:min(len(open), taskLines)] {
		add(s.Cyan("  ⇉ ") + s.Task(task))
	}
	if more := len(open) - taskLines; more > 0 {
		add(s.Dim("  … " + console.Count(more, "more task")))
	}
	return rows
}

func (m *model) doing() string {
	switch {
	case len(m.calls) > 0:
		return "Running"
	case m.draft.Len() > 0:
		return "Writing"
	case m.reasoning.Len() > 0:
		return "Thinking"
	}
	return "Working"
}

// todoRows show the todos around the first open one, for as long as there is one.
func (m *model) todoRows() []string {
	s, todos := m.Style, m.status.Todos
	next := slices.IndexFunc(todos, func(t agent.Todo) bool { return !t.IsComplete })
	if next < 0 || m.hideTodos {
		return nil
	}
	const cells = 10
	open := len(slices.DeleteFunc(slices.Clone(todos), func(t agent.Todo) bool { return t.IsComplete }))
	filled := cells * (len(todos) - open) / len(todos)
	rows := []string{"  " + s.Bold("Todos ") + s.Green(strings.Repeat("━", filled)) + s.Dim(strings.Repeat("─", cells-filled)+" "+console.Progress(todos))}
	for _, todo := range around(todos, next, todoLines) {
		rows = append(rows, "  "+s.Todo(todo))
	}
	return rows
}

// around returns at most n items that include item i.
func around[T any](items []T, i, n int) []T {
	start := max(0, min(i-n/3, len(items)-n))
	return items[start:min(len(items), start+n)]
}

func (m *model) promptRows() []string {
	p, s, width := m.prompt, m.Style, m.screen.width
	if p == nil {
		return nil
	}
	fit := func(line string, width int) string {
		if p.table {
			return line
		}
		return wrap(line, width)
	}
	var lines, options []string
	if p.body != "" {
		lines = append(lines, fold(p.body, width), "")
	}
	listening := !m.guarded() && m.input.empty()
	for i, o := range p.options {
		mark, label := "  ", o.label
		switch {
		case !listening:
			label = s.Dim(label)
		case i == p.cursor:
			mark, label = s.Cyan("❯ "), s.Cyan(label)
		}
		if o.key != "" {
			label += s.Dim(" (" + o.key + ")")
		}
		options = append(options, hang(mark, fit(label, width-2)))
	}
	lines = append(append(lines, fit(p.title, width)), around(options, p.cursor, max(1, min(optionLines, m.screen.height-8)))...)
	return strings.Split(strings.Join(lines, "\n"), "\n")
}

func (m *model) inputRows() []string {
	m.input.area.Placeholder = ansi.Truncate(m.invitation(), m.screen.width-3, "…")
	rule := m.Style.Dim(strings.Repeat("─", m.screen.width))
	rows := slices.Concat([]string{rule}, strings.Split(m.input.area.View(), "\n"), []string{rule})
	if found := m.completions(); len(found) > 0 {
		return append(rows, m.commandRows(found[:min(len(found), max(1, m.screen.height-6))])...)
	}
	return append(rows, m.statusLine())
}

func (m *model) invitation() string {
	switch p := m.prompt; {
	case p != nil && p.invitation != "":
		return p.invitation
	case p != nil && p.matter == "":
		return "Choose with ↑ ↓ and Enter; Esc goes back"
	case p != nil:
		return "Choose with ↑ ↓ and Enter, or type to steer"
	case m.working():
		return "Type to steer"
	case m.status.State == agent.Paused:
		return "Press Enter to go on, or say what to do"
	case m.started:
		return "Say what to do next"
	}
	return "Say what to do"
}

// statusLine drops its last parts in a narrow window.
func (m *model) statusLine() string {
	s, usage := m.Style, m.status.Usage
	if m.hint != "" {
		return s.Yellow(m.hint)
	}
	paint := s.Green
	if m.mode() != agent.ModeExecute {
		paint = s.Yellow
	}
	var parts []string
	if m.context > 0 && m.window > 0 {
		parts = append(parts, fmt.Sprintf("context %d%%", (100*m.context+m.window-1)/m.window))
	} else if m.context > 0 {
		parts = append(parts, "context "+tokens(m.context))
	}
	if usage.InputTokens > 0 {
		parts = append(parts, tokens(usage.InputTokens)+" in, "+tokens(usage.OutputTokens)+" out")
	}
	if usage.Cost > 0 {
		parts = append(parts, fmt.Sprintf("cost %.4f", usage.Cost))
	}
	parts = append(parts, text.Line(m.modelName(), 60))
	if m.started {
		parts = append(parts, text.Line(m.session.ID(), 60))
	}
	line := paint(text.Line(cmp.Or(m.mode(), "no mode"), 64))
	for _, part := range parts {
		if longer := line + s.Dim(" · "+part); part != "" && ansi.StringWidth(longer) <= m.screen.width {
			line = longer
		}
	}
	return line
}

func tokens(n int) string {
	return strings.ReplaceAll(humanize.SIWithDigits(float64(n), 1, ""), " ", "")
}
