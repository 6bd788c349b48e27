package background

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// How much of an unfinished task's work is reported.
const (
	recentEntries = 20
	recentTexts   = 3
	textBytes     = 2000
	listedTodos   = 30
)

func results(ctx context.Context, in taskArgs) (string, error) {
	task, err := find(ctx, in.TaskID)
	if err != nil {
		return "", err
	}
	report := fmt.Sprintf("Task %d: %s.", task.ID, task.State)
	if task.Reason != "" {
		report += " " + task.Reason
	}
	if active(task) {
		return report + "\nThere is no result yet: wait for it.", nil
	}
	w, err := readWork(ctx, agent.CallFrom(ctx).Session.Store, task)
	// A task can stop before its session is stored, but cannot complete.
	if err != nil && (task.State == agent.TaskCompleted || !errors.Is(err, agent.ErrNotFound)) {
		return "", fmt.Errorf("task %d is %s, but its transcript cannot be read: %w", task.ID, task.State, err)
	}
	if task.State == agent.TaskCompleted {
		return cmp.Or(strings.TrimSpace(w.answer), report+" Its answer was empty."), nil
	}
	return report + "\n" + w.partial(), nil
}

// work is what a task's transcript shows of it.
type work struct {
	answer string   // the last assistant message
	texts  []string // the latest ones that have text, shortened
	state  agent.State
}

// readWork reads the end of a task's transcript. Only a task that did not
// complete is read from its latest cut, where its state was last written whole.
func readWork(ctx context.Context, store agent.Store, task agent.Task) (w work, err error) {
	record, err := store.Find(ctx, task.Session)
	if err != nil || record.Head == 0 {
		return w, err
	}
	from := record.Head - recentEntries
	if task.State != agent.TaskCompleted {
		for last, err := range store.Entries(ctx, record.Key, record.Head, record.Head) {
			if err != nil {
				return w, err
			}
			from = min(from, last.Base)
		}
	}
	for entry, err := range store.Entries(ctx, record.Key, max(from, 1), record.Head) {
		if err != nil {
			return w, err
		}
		w.add(entry)
	}
	return w, nil
}

func (w *work) add(entry agent.Entry) {
	if entry.Seq == entry.Base {
		w.state = nil
	}
	w.state = w.state.With(entry.State)
	for _, m := range entry.Messages {
		if m.Role != agent.RoleAssistant {
			continue
		}
		w.answer = m.Text
		if strings.TrimSpace(m.Text) != "" {
			w.texts = append(w.texts[max(len(w.texts)+1-recentTexts, 0):], text.Line(m.Text, textBytes))
		}
	}
}

func (w *work) partial() string {
	var lines []string
	if len(w.texts) > 0 {
		lines = append([]string{"Its latest messages:"}, w.texts...)
	}
	todos := w.state.Todos()
	for i, todo := range todos {
		if i == 0 {
			lines = append(lines, "Its todos:")
		}
		if i == listedTodos {
			lines = append(lines, fmt.Sprintf("... and %d more.", len(todos)-i))
			break
		}
		mark := "[open] "
		if todo.IsComplete {
			mark = "[done] "
		}
		lines = append(lines, mark+todo.Title)
	}
	return cmp.Or(strings.Join(lines, "\n"), "It reported no work.")
}
