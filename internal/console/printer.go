package console

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// How much of one call's live output is shown. The transcript gets all of it.
const (
	maxOutputLines = 200
	maxOutputBytes = 64 << 10
)

// call is what has been shown of a running tool call.
type call struct {
	output []byte
	lines  int
	// echo is the part of the output that a worker which took the call over has
	// yet to send again.
	echo []byte
	full bool
}

// place is a call's step and position.
type place [2]int

// printer turns events into progress lines. It only ever appends, so what it
// writes reads the same on a terminal and in a log.
type printer struct {
	Style
	w io.Writer

	open    agent.EventType // whose text the present line holds; "" at the start of a line
	partial strings.Builder // what was shown of the reply in progress
	reply   string          // the latest whole reply
	calls   map[place]*call
	todos   []agent.Todo
	tasks   map[int]agent.TaskState
	held    string // why the session is held up, as last said
}

func newPrinter(w io.Writer, style Style, seen signals.Status) *printer {
	p := &printer{Style: style, w: w, calls: map[place]*call{}, todos: seen.Todos, tasks: map[int]agent.TaskState{}}
	for _, t := range seen.Tasks {
		p.tasks[t.ID] = t.State
	}
	return p
}

// write drops errors: a session goes on whether or not its progress is seen.
func (p *printer) write(s string) { _, _ = io.WriteString(p.w, s) }

func (p *printer) endLine() {
	if p.open != "" {
		p.write("\n")
		p.open = ""
	}
}

func (p *printer) line(s string) {
	if s != "" {
		p.endLine()
		p.write(s + "\n")
	}
}

// stream continues the line if it holds text of the same kind.
func (p *printer) stream(kind agent.EventType, prefix, piece string, paint func(string) string) {
	if p.open != kind {
		p.endLine()
	}
	for line := range strings.Lines(text.Safe(piece)) {
		if p.open == "" {
			line = prefix + line
		}
		body, ended := strings.CutSuffix(line, "\n")
		p.write(paint(body))
		if p.open = kind; ended {
			p.endLine()
		}
	}
}

func plain(s string) string { return s }

func (p *printer) event(e agent.Event) {
	switch e.Type {
	case agent.EventStep:
		p.drop()
		clear(p.calls)
	case agent.EventText:
		p.partial.WriteString(e.Text)
		p.stream(e.Type, "", e.Text, plain)
	case agent.EventReasoning:
		p.stream(e.Type, "  ", e.Text, p.Dim)
	case agent.EventReply:
		p.finish(e.Text)
	case agent.EventToolCall:
		p.toolCall(e)
	case agent.EventToolOutput:
		p.toolOutput(e)
	case agent.EventTodos:
		p.plan(e.Todos)
	default:
		p.line(p.Line(e))
	}
}

// drop disowns the text of an attempt that led to no reply.
func (p *printer) drop() {
	if p.partial.Len() > 0 {
		p.line(p.Yellow("! the reply above was cut off and is dropped"))
		p.partial.Reset()
	}
}

// finish shows whatever part of a reply was not streamed.
func (p *printer) finish(reply string) {
	rest, continues := strings.CutPrefix(reply, p.partial.String())
	switch {
	case continues:
	case strings.TrimSpace(reply) == strings.TrimSpace(p.partial.String()):
		rest = ""
	default: // the viewer joined in mid-reply, or a hook changed it
		p.line(p.Dim("in full:"))
	}
	p.stream(agent.EventText, "", rest, plain)
	p.endLine()
	p.partial.Reset()
	p.reply = reply
}

// toolCall shows a call once, so that one which outlived its worker does not
// look as if it ran twice.
func (p *printer) toolCall(e agent.Event) {
	c, again := p.calls[place{e.Step, e.Position}]
	if !again {
		p.calls[place{e.Step, e.Position}] = &call{}
		p.line(p.Line(e))
		return
	}
	c.echo = c.output
	p.line(p.Cyan("↻ ") + p.Bold(text.Line(e.Tool, 64)) + " is picked up again")
}

func (p *printer) toolOutput(e agent.Event) {
	c := cmp.Or(p.calls[place{e.Step, e.Position}], &call{})
	p.calls[place{e.Step, e.Position}] = c
	n := min(len(c.echo), len(e.Text))
	if string(c.echo[:n]) == e.Text[:n] {
		c.echo, e.Text = c.echo[n:], e.Text[n:]
	} else {
		c.echo = nil
	}
	for line := range strings.Lines(e.Text) {
		if c.full {
			return
		}
		if c.full = c.lines >= maxOutputLines || len(c.output) >= maxOutputBytes; c.full {
			p.line(p.Dim("  │ … (the rest is in the transcript)"))
			return
		}
		p.stream(e.Type, "  │ ", line, p.Dim)
		c.output, c.lines = append(c.output, line...), c.lines+strings.Count(line, "\n")
	}
}

// plan shows the todos that are new or changed.
func (p *printer) plan(todos []agent.Todo) {
	changed := slices.DeleteFunc(slices.Clone(todos), func(t agent.Todo) bool { return slices.Contains(p.todos, t) })
	if len(changed) > 0 {
		p.line(indent("  ", each(changed, p.Todo)) + " " + p.Dim("("+Progress(todos)+")"))
	}
	p.todos = todos
}

// status shows what changed in background tasks, and why a running session
// makes no progress.
func (p *printer) status(s signals.Status) {
	for _, t := range s.Tasks {
		if p.tasks[t.ID] != t.State {
			p.tasks[t.ID] = t.State
			p.line(p.Cyan("⇉ ") + p.Task(t))
		}
	}
	held := ""
	if s.State == agent.Running {
		held = text.Line(s.Reason, 500)
	}
	if held != "" && held != p.held {
		next := ""
		if !s.RetryAt.IsZero() {
			next = fmt.Sprintf(" (next try at %s)", s.RetryAt.Local().Format(time.TimeOnly))
		}
		p.line(p.Yellow("… " + held + next))
	}
	p.held = held
}
