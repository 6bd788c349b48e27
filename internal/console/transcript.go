package console

import (
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// Format is a way to write a transcript.
type Format string

// The formats. Text shortens tool calls and results and leaves out notes; the
// others hold everything.
const (
	Text     Format = "text"
	Markdown Format = "markdown"
	JSON     Format = "json" // an array with one entry a line
)

// resultLines is how much of a tool's result the text format shows.
const resultLines = 6

// WriteTranscript writes entries as they come, so its memory does not grow with their count.
func (s Style) WriteTranscript(w io.Writer, format Format, entries iter.Seq2[agent.Entry, error]) error {
	opening, closing := "[", "[]\n" // in JSON, of the next entry and of the array
	for entry, err := range entries {
		if err != nil {
			return err
		}
		var page strings.Builder
		switch format {
		case JSON:
			page.WriteString(opening)
			if err := WriteJSON(&page, entry); err != nil {
				return err
			}
		case Markdown:
			markdownEntry(&page, entry)
		default:
			s.textEntry(&page, entry)
		}
		if _, err := io.WriteString(w, page.String()); err != nil {
			return err
		}
		opening, closing = ",", "]\n"
	}
	if format != JSON {
		return nil
	}
	_, err := io.WriteString(w, closing)
	return err
}

func (s Style) textEntry(page *strings.Builder, e agent.Entry) {
	line := func(s string) { page.WriteString(s + "\n") }
	for _, m := range e.Messages {
		body := text.Safe(strings.TrimSpace(m.Text))
		switch {
		case m.IsRequest():
			line(s.Bold(indent("> ", body)))
		case m.Kind == agent.KindFeedback:
			line(s.Line(agent.Event{Type: agent.EventMessage, From: m.From, Text: m.Text}))
		case m.Role == agent.RoleAssistant:
			line("\n" + s.Dim(fmt.Sprintf("step %d · %s", e.Step, stamp(e.Time))))
			if body != "" {
				line(body)
			}
			for _, call := range m.Calls {
				line(s.Line(agent.Event{Type: agent.EventToolCall, Tool: call.Name, Summary: string(call.Arguments)}))
			}
		case m.Role == agent.RoleTool:
			if m.Decision != nil {
				line(s.Yellow("  " + decided(m)))
			}
			paint := s.Dim
			if m.IsError {
				paint = s.Red
			}
			line(paint("  ┌ " + text.Line(m.Tool, 64) + "\n" + indent("  │ ", excerpt(body))))
		}
	}
	if e.Cut != nil {
		line(s.Line(agent.Event{Type: agent.EventCompaction, Text: cut(e)}))
	}
}

func excerpt(result string) string {
	lines := strings.SplitN(text.Head(result, 100*resultLines), "\n", resultLines+1)
	start := strings.Join(lines[:min(len(lines), resultLines)], "\n")
	if len(start) < len(result) {
		start += "\n… " + Count(len(result)-len(start), "more byte")
	}
	return start
}

func markdownEntry(page *strings.Builder, e agent.Entry) {
	block := func(s string) {
		if s = strings.TrimSpace(s); s != "" {
			page.WriteString(text.Safe(s) + "\n\n")
		}
	}
	for _, m := range e.Messages {
		switch {
		case m.IsRequest():
			block("## User")
			block(m.Text)
		case m.Role == agent.RoleUser:
			block(fmt.Sprintf("From the harness (%s):", strings.TrimSpace(m.From+" "+string(m.Kind))))
			block(fenced("", m.Text))
		case m.Role == agent.RoleAssistant:
			block(fmt.Sprintf("## Step %d", e.Step))
			block(m.Text)
			for _, call := range m.Calls {
				block("Calls `" + text.Line(call.Name, 64) + "`:")
				block(fenced("json", string(call.Arguments)))
			}
		default:
			if m.Decision != nil {
				block("*" + decided(m) + "*")
			}
			label := "Result of"
			if m.IsError {
				label = "Error from"
			}
			block(label + " `" + text.Line(m.Tool, 64) + "`:")
			block(fenced("", m.Text))
		}
	}
	if e.Cut != nil {
		block("*" + cut(e) + "*")
	}
}

// fenced uses a fence longer than any run of backticks in the code.
func fenced(language, code string) string {
	longest, run := 2, 0
	for _, c := range []byte(code) {
		if run++; c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimSuffix(code, "\n") + "\n" + fence
}

func decided(m agent.Message) string {
	return text.Line(m.Tool, 64) + " was " + decision(*m.Decision) + " at " + stamp(m.Decision.At)
}

func cut(e agent.Entry) string {
	return fmt.Sprintf("the context was cut from %d to %d tokens", e.Cut.Before, e.Cut.After)
}

func stamp(t time.Time) string { return t.Local().Format(time.DateTime) }
