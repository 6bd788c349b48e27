package workflows

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// describe writes the Markdown that the Temporal UI shows for the session. It
// is served by a query, so it costs no history.
func (s *session) describe(ctx workflow.Context) {
	status := s.Status(s.phase(), s.reason(s.phase()))
	var b strings.Builder
	fmt.Fprintf(&b, "**Task** %s\n\n**State** %s in %s mode", literal(status.Title), status.State, literal(status.Mode))
	if status.Reason != "" {
		fmt.Fprintf(&b, ": %s", literal(status.Reason))
	}
	for _, r := range status.Pending {
		describeRequest(&b, r)
	}
	if s.planning() && !s.MidTurn {
		fmt.Fprintf(&b, "\n\n### Plan\n\n%s\n\nTo carry it out, send the signal `mode` with `\"execute\"`.", block(status.Answer))
	}
	list(&b, "Todos", len(status.Todos), func(i int) string {
		if status.Todos[i].IsComplete {
			return "✓ " + literal(status.Todos[i].Title)
		}
		return "○ " + literal(status.Todos[i].Title)
	})
	list(&b, "Background tasks", len(status.Tasks), func(i int) string {
		t := status.Tasks[i]
		return fmt.Sprintf("%s: %s %s", t.State, literal(t.Session), literal(t.Description))
	})
	list(&b, "Ignored signals", len(status.Ignored), func(i int) string { return literal(status.Ignored[i]) })
	workflow.SetCurrentDetails(ctx, b.String())
}

func describeRequest(b *strings.Builder, r signals.Request) {
	arguments := new(bytes.Buffer)
	if json.Indent(arguments, r.Arguments, "", "  ") != nil { //workflowcheck:ignore indenting is deterministic
		arguments = bytes.NewBuffer(r.Arguments)
	}
	fmt.Fprintf(b, "\n\n### Request %s: %s\n\n%s\n\n", r.ID, literal(r.Tool), block(arguments.String()))
	if r.Cut {
		b.WriteString("These arguments are cut. `starter approvals` shows them whole.\n\n")
	}
	if isQuestion(r) {
		b.WriteString("To answer, send the signal `message` with `\"your answer\"`.")
		return
	}
	fmt.Fprintf(b, "| To | Send the signal | With |\n|---|---|---|\n"+
		"| approve | `approve` | `\"%s\"` |\n"+
		"| approve this tool from now on | `approve` | `{\"id\":\"%[1]s\",\"always\":\"tool\"}` |\n"+
		"| deny | `deny` | `{\"id\":\"%[1]s\",\"reason\":\"...\"}` |", r.ID)
}

func list(b *strings.Builder, title string, n int, item func(int) string) {
	const most = 100
	if n > 0 {
		fmt.Fprintf(b, "\n\n### %s\n", title)
	}
	for i := range min(n, most) {
		b.WriteString("\n- " + item(i))
	}
	if n > most {
		fmt.Fprintf(b, "\n- and %d more", n-most)
	}
}

// literal and block keep foreign text from being read as Markdown, where it
// could pose as a request or load an image.
func literal(s string) string {
	if s = text.Line(s, 500); s == "" {
		return ""
	}
	return "` " + strings.ReplaceAll(s, "`", "'") + " `"
}

// block breaks long lines, after a space if it can. The UI does not, so the end
// of a command would be out of sight of the person who approves it.
func block(s string) string {
	const width = 64
	var lines []string
	for _, line := range strings.Split(text.Safe(s), "\n") {
		for len(line) > width {
			head := text.Head(line, width)
			if space := strings.LastIndexByte(head, ' '); space > width/2 {
				head = head[:space+1]
			}
			lines, line = append(lines, head), line[len(head):]
		}
		lines = append(lines, line)
	}
	return "    " + strings.Join(lines, "\n    ")
}
