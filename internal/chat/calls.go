package chat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/charmbracelet/x/ansi"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/edit"
	"github.com/harness/harness/internal/text"
)

// How much of a call is shown below its line. The transcript has all of it.
const (
	outputLines = 5
	outputBytes = 4 << 10
	diffLines   = 20
)

// exitCode ends the result of a command.
var exitCode = regexp.MustCompile(`exit_code: (-?\d+)$`)

// call is a running tool call, and the end of its output.
type call struct {
	agent.Event
	output string
}

// showCall keeps a call in the frame while it runs, and then prints it.
func (m *model) showCall(u update) {
	i := slices.IndexFunc(m.calls, func(c *call) bool { return c.Position == u.Position })
	if i < 0 {
		i, m.calls = len(m.calls), append(m.calls, &call{Event: u.Event.Event})
	}
	c := m.calls[i]
	switch u.Type {
	case agent.EventToolCall:
		c.output = "" // a worker that takes a call over sends its output again
	case agent.EventToolOutput:
		c.output = text.Tail(c.output+u.Text, outputBytes)
	default:
		m.calls = slices.Delete(m.calls, i, i+1)
		u.Summary = cmp.Or(todoTitles(u, m.status.Todos), c.Summary, u.Summary)
		m.screen.list(func(width int) string { return m.finished(u, c.output, width) })
	}
}

func (m *model) callLine(e agent.Event) string {
	return m.Style.Line(agent.Event{Type: agent.EventToolCall, Tool: e.Tool, Summary: e.Summary})
}

func (m *model) finished(u update, output string, width int) string {
	exit := exitCode.FindStringSubmatch(text.Tail(u.Text, 40))
	if exit != nil { // it has the output's end even if events were lost
		output = text.Tail(strings.TrimSuffix(u.Text, exit[0]), outputBytes)
	}
	lines := append([]string{m.callLine(u.Event.Event)}, m.outputRows(output)...)
	switch answer, answered := strings.CutPrefix(u.Text, "The user answered: "); {
	case exit != nil && exit[1] != "0":
		lines = append(lines, m.Style.Red("  ✗ exit code "+exit[1]))
	case u.IsError && output != "":
		lines = append(lines, m.Style.Red("  ✗ failed"))
	case u.IsError:
		lines = append(lines, hang("  ", wrap(m.Style.Red("✗ "+text.Line(strings.TrimPrefix(u.Text, "Error: "), 300)), width-2)))
	case u.Tool == "ask_user" && answered:
		lines = append(lines, hang(m.Style.Cyan("  › "), wrap(text.Line(answer, 1000), width-4)))
	default:
		if diff := change(m.Style, u.Tool, u.arguments); diff != "" {
			lines = append(lines, margin(m.Style.Dim("  │ "), m.clip(diff, diffLines)))
		}
	}
	lines = strings.Split(detab(strings.Join(lines, "\n")), "\n")
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, width, "…")
	}
	return strings.Join(lines, "\n")
}

// outputRows returns the last lines of a command's output, as a terminal would
// have left them: without colours, and with only the last state of a progress bar.
func (m *model) outputRows(output string) (rows []string) {
	output = strings.TrimRight(ansi.Strip(strings.ToValidUTF8(output, "\uFFFD")), "\r\n")
	if output == "" {
		return nil
	}
	for _, line := range last(strings.Split(output, "\n"), outputLines) {
		line = strings.TrimRight(line, "\r")
		rows = append(rows, m.Style.Dim("  │ "+detab(text.Safe(line[strings.LastIndexByte(line, '\r')+1:]))))
	}
	return rows
}

// clip keeps the first n lines, and says how many more there are.
func (m *model) clip(s string, n int) string {
	lines := strings.SplitN(s, "\n", n+1)
	if len(lines) > n {
		lines[n] = m.Style.Dim("… " + console.Count(strings.Count(lines[n], "\n")+1, "more line"))
	}
	return strings.Join(lines, "\n")
}

// change returns what a call of a file tool changed, as far as its arguments
// tell, or "" for any other call.
func change(s console.Style, tool string, arguments json.RawMessage) string {
	var in struct {
		Content string      `json:"content"`
		Old     string      `json:"old_string"`
		New     string      `json:"new_string"`
		Edits   []edit.Line `json:"edits"`
	}
	if !strings.HasPrefix(tool, "file_access_") || json.Unmarshal(arguments, &in) != nil {
		return ""
	}
	for _, e := range in.Edits {
		in.New += fmt.Sprintf("%d: %s\n", e.Number, strings.TrimSuffix(e.Text, "\n"))
	}
	whole := func(s string) string {
		if s == "" {
			return ""
		}
		return strings.TrimSuffix(s, "\n") + "\n"
	}
	diff := s.Diff(udiff.Unified("a", "b", whole(in.Old), whole(in.New+in.Content)))
	if parts := strings.SplitN(diff, "\n", 4); len(parts) == 4 { // the header's line numbers are not the file's
		return parts[3]
	}
	return ""
}

// todoTitles names the todos that a call added or completed.
func todoTitles(u update, known []agent.Todo) string {
	var in struct{ Todos, Items []agent.Todo }
	if !strings.HasPrefix(u.Tool, "todos_") || json.Unmarshal(u.arguments, &in) != nil {
		return ""
	}
	var titles []string
	for _, todo := range append(in.Todos, in.Items...) {
		if i := slices.IndexFunc(known, func(t agent.Todo) bool { return t.ID == todo.ID }); i >= 0 {
			todo = known[i]
		}
		titles = append(titles, cmp.Or(todo.Title, fmt.Sprint("todo ", todo.ID)))
	}
	return strings.Join(titles, "; ")
}

// subject returns the first text among a call's arguments, which stands in for
// the summary that only a live event has.
func subject(arguments json.RawMessage) string {
	dec := json.NewDecoder(bytes.NewReader(arguments))
	_, err := dec.Token()
	for err == nil && dec.More() {
		var value string
		if _, err = dec.Token(); err == nil && dec.Decode(&value) == nil {
			return value
		}
	}
	return ""
}
