// Package console shows sessions on plain streams: it follows one live, asks a
// person on the terminal, and prints statuses, lists and transcripts.
//
// Whatever a model, a tool or another user wrote passes through [text.Safe]
// before it reaches a terminal. The formatting methods of [Style] do that
// themselves; the colours take text that is already safe.
package console

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
	"mvdan.cc/sh/v3/syntax"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// Style formats the lines that every view of a session shares. Its zero value
// has no colour. No result ends in a newline.
type Style struct{ Color bool }

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// StyleFor colours a terminal, unless NO_COLOR is set or TERM is dumb.
func StyleFor(f *os.File) Style {
	return Style{Color: IsTerminal(f) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (s Style) paint(code, safe string) string {
	if !s.Color || safe == "" {
		return safe
	}
	return "\x1b[" + code + "m" + safe + "\x1b[0m"
}

// Bold marks what to read first.
func (s Style) Bold(safe string) string { return s.paint("1", safe) }

// Dim marks detail.
func (s Style) Dim(safe string) string { return s.paint("2", safe) }

// Red marks a failure or a removal.
func (s Style) Red(safe string) string { return s.paint("31", safe) }

// Green marks a success or an addition.
func (s Style) Green(safe string) string { return s.paint("32", safe) }

// Yellow marks what needs a person.
func (s Style) Yellow(safe string) string { return s.paint("33", safe) }

// Cyan marks a tool or a heading.
func (s Style) Cyan(safe string) string { return s.paint("36", safe) }

// Line returns the one line that stands for an event, or "" for an event that
// has none: streamed text and output, todos, states, and results that went well.
func (s Style) Line(e agent.Event) string {
	switch e.Type {
	case agent.EventToolCall:
		return s.Cyan("• ") + s.call(e.Tool, e.Summary)
	case agent.EventToolResult:
		if e.IsError {
			return s.Red("  ✗ " + text.Line(e.Tool, 64) + ": " + text.Line(strings.TrimPrefix(e.Text, "Error: "), 200))
		}
	case agent.EventMessage:
		if e.From != "" {
			return s.Dim("↻ " + text.Line(e.From, 64) + ": " + text.Line(e.Text, 200))
		}
		return s.Bold("> " + text.Line(e.Text, 200))
	case agent.EventCompaction:
		return s.Dim("✂ " + text.Line(e.Text, 200))
	case agent.EventNotice:
		return s.Yellow("! " + text.Line(e.Text, 500))
	}
	return ""
}

// call names a tool once, whether or not the summary starts with its name.
func (s Style) call(tool, summary string) string {
	subject := text.Line(strings.TrimPrefix(summary, tool), 160)
	return strings.TrimSpace(s.Bold(text.Line(tool, 64)) + " " + subject)
}

// Diff returns a unified diff in colour. Any other text, such as a command,
// comes back plain, whatever its lines start with.
func (s Style) Diff(diff string) string {
	lines := strings.Split(text.Safe(strings.TrimSuffix(diff, "\n")), "\n")
	if len(lines) < 3 || !strings.HasPrefix(lines[0], "--- ") || !strings.HasPrefix(lines[1], "+++ ") {
		return strings.Join(lines, "\n")
	}
	for i, line := range lines {
		switch {
		case i < 2:
			lines[i] = s.Dim(line)
		case strings.HasPrefix(line, "+"):
			lines[i] = s.Green(line)
		case strings.HasPrefix(line, "-"):
			lines[i] = s.Red(line)
		case strings.HasPrefix(line, "@@"):
			lines[i] = s.Cyan(line)
		}
	}
	return strings.Join(lines, "\n")
}

// Todo returns one item of a plan.
func (s Style) Todo(t agent.Todo) string {
	if t.IsComplete {
		return s.Green("[x] ") + text.Line(t.Title, 200)
	}
	return "[ ] " + text.Line(t.Title, 200)
}

// Progress returns how many todos are complete, as in "2/5".
func Progress(todos []agent.Todo) string {
	done := 0
	for _, t := range todos {
		if t.IsComplete {
			done++
		}
	}
	return fmt.Sprintf("%d/%d", done, len(todos))
}

// Task returns where a background task stands.
func (s Style) Task(t agent.Task) string {
	line := fmt.Sprintf("task %d %s: %s", t.ID, t.State, text.Line(t.Description, 100))
	if t.Reason != "" {
		line += " (" + text.Line(t.Reason, 200) + ")"
	}
	if t.State == agent.TaskFailed {
		line = s.Red(line)
	}
	return line + " " + s.Dim("· "+text.Line(t.Agent+" in "+t.Session, 200))
}

// Request returns the heading of an open request of the session root, and its
// question and choices if it has them.
func (s Style) Request(root string, r signals.Request) string {
	head := s.Yellow("? " + text.Safe(r.ID) + " ")
	if r.Session != "" && r.Session != root {
		head += s.Dim("from " + text.Line(r.Session, 200) + " ")
	}
	if r.Question == "" {
		return head + s.call(r.Tool, r.Summary)
	}
	head += s.Bold(text.Safe(r.Question))
	for i, choice := range r.Choices {
		head += fmt.Sprintf("\n  %d. %s", i+1, text.Line(choice, 500))
	}
	return head
}

// Phase returns a session's state in its colour.
func (s Style) Phase(p agent.Phase) string {
	colors := map[agent.Phase]string{agent.Running: "36", agent.Waiting: "33", agent.Paused: "33", agent.Done: "32"}
	return s.paint(cmp.Or(colors[p], "31"), string(p))
}

// Usage returns the steps, tokens and cost of a session.
func Usage(steps int, u agent.Usage) string {
	line := Count(steps, "step") + ", " + Count(u.InputTokens, "token") + " in"
	if u.CachedTokens > 0 {
		line += " (" + humanize.Comma(int64(u.CachedTokens)) + " cached)"
	}
	line += ", " + humanize.Comma(int64(u.OutputTokens)) + " out"
	if u.Cost > 0 {
		line += fmt.Sprintf(", cost %.4f", u.Cost)
	}
	return line
}

// Count returns a number with its noun, as in "1 step" or "1,200 steps".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Quote returns a word as it is typed into a shell.
func Quote(word string) string {
	quoted, _ := syntax.Quote(strings.ReplaceAll(word, "\x00", ""), syntax.LangBash) // only a NUL cannot be quoted
	return quoted
}

// howToAnswer returns the commands that answer a request of the session root.
func howToAnswer(root string, r signals.Request) string {
	commands := "  starter approve %[1]s %[2]s\n  starter deny %[1]s %[2]s --reason 'WHY'"
	if r.Question != "" {
		commands = "  starter send %[1]s 'YOUR ANSWER'\n  starter deny %[1]s %[2]s"
	}
	return fmt.Sprintf(commands, Quote(root), Quote(r.ID))
}

func indent(prefix, lines string) string {
	return prefix + strings.ReplaceAll(lines, "\n", "\n"+prefix)
}
