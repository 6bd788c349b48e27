package chat

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/text"
)

// A paste beyond these, or with anything that the editor would change, is kept
// aside and stands in the input as a label.
const (
	pasteLines = 8
	pasteBytes = 1000
)

// input is the editor, with its history.
type input struct {
	area   textarea.Model
	pastes []string // pairs of a label and its text
	// history has the latest last. back counts the steps taken into it, and
	// unsent is what was in the editor before the first.
	history []string
	back    int
	unsent  string
}

func newInput(style console.Style) input {
	area := textarea.New()
	area.ShowLineNumbers, area.DynamicHeight, area.MaxWidth, area.MaxContentHeight = false, true, 0, 10_000
	area.KeyMap.InsertNewline.SetKeys("shift+enter", "alt+enter", "ctrl+j")
	area.KeyMap.Paste.SetEnabled(false) // the terminal pastes
	area.SetPromptFunc(2, func(line textarea.PromptInfo) string {
		if line.LineNumber == 0 {
			return style.Cyan("› ")
		}
		return "  "
	})
	area.SetStyles(textarea.Styles{Focused: textarea.StyleState{
		Placeholder: lipgloss.NewStyle().Faint(true), Selection: lipgloss.NewStyle().Reverse(true),
	}})
	area.SetHeight(1)
	area.Focus()
	return input{area: area}
}

func (in *input) resize(width, height int) {
	in.area.MaxHeight = max(1, height/3)
	in.area.SetWidth(width)
}

func (in *input) empty() bool { return in.area.Value() == "" }

func (in *input) value() string { return strings.NewReplacer(in.pastes...).Replace(in.area.Value()) }

func (in *input) edit(msg tea.Msg) { in.area, _ = in.area.Update(msg) } // its commands only blink and copy

func (in *input) paste(s string) {
	s = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(s)
	if lines := strings.Count(strings.TrimSuffix(s, "\n"), "\n") + 1; lines > pasteLines || len(s) > pasteBytes || detab(text.Safe(s)) != s {
		label := fmt.Sprintf("[paste %d: %s]", len(in.pastes)/2+1, console.Count(lines, "line"))
		in.pastes, s = append(in.pastes, label, s), label
	}
	in.edit(tea.PasteMsg{Content: s})
}

func (in *input) set(s string) {
	in.area.Reset()
	in.pastes = nil
	in.paste(s)
}

// take empties the editor into the history.
func (in *input) take() string {
	s := strings.TrimSpace(in.value())
	if s != "" && !slices.Equal(last(in.history, 1), []string{s}) {
		in.history = append(in.history, s)
	}
	in.set("")
	in.back = 0
	return s
}

// recall steps back (1) or forth (-1) in the history if the cursor can go no
// further that way, and reports whether it did.
func (in *input) recall(by int) bool {
	row := in.area.LineInfo()
	top := in.area.Line() == 0 && row.RowOffset == 0
	bottom := in.area.Line() == in.area.LineCount()-1 && row.RowOffset >= row.Height-1
	to := in.back + by
	if by > 0 && !top || by < 0 && !bottom || to < 0 || to > len(in.history) {
		return false
	}
	if in.back == 0 {
		in.unsent = in.value()
	}
	if in.back = to; to == 0 {
		in.set(in.unsent)
	} else {
		in.set(in.history[len(in.history)-to])
	}
	return true
}

// recentSessions is how many of a folder's sessions /resume and the history know.
const recentSessions = 20

// recentTasks returns how a folder's latest sessions began, the latest last. They
// are read from the sessions, so deleting one leaves no copy behind.
func recentTasks(ctx context.Context, client *harness.Client, dir string) (tasks []string) {
	records, _ := client.List(ctx, agent.Filter{Dir: dir, Roots: true, Limit: recentSessions}) // a chat works without
	for _, r := range slices.Backward(records) {
		for entry, err := range client.Store().Entries(ctx, r.Key, 1, 1) {
			if i := slices.IndexFunc(entry.Messages, agent.Message.IsRequest); err == nil && i >= 0 {
				tasks = append(tasks, entry.Messages[i].Text)
			}
		}
	}
	return slices.Compact(tasks)
}
