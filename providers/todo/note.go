package todo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
)

func note(_ context.Context, s *agent.Session) (string, error) {
	if todos := s.State.Todos(); len(todos) > 0 {
		return "Todos:\n" + list(s, todos), nil
	}
	if _, hadSome := s.State[lastIDKey]; hadSome {
		return "Todos: none.", nil
	}
	return "", nil
}

// list writes todos one a line. It must leave room in the context that it is
// restated to, so it stops at a page, on which open todos come first.
func list(s *agent.Session, todos []agent.Todo) string {
	var lines []string
	room := s.Settings.PageSize()
	open := slices.DeleteFunc(slices.Clone(todos), func(t agent.Todo) bool { return t.IsComplete })
	done := slices.DeleteFunc(slices.Clone(todos), func(t agent.Todo) bool { return !t.IsComplete })
	for _, todo := range slices.Concat(open, done) {
		line := fmt.Sprintf("%d [open] %s", todo.ID, todo.Title)
		if todo.IsComplete {
			line = fmt.Sprintf("%d [done] %s", todo.ID, todo.Title)
		} else if todo.Description != "" {
			line += ": " + todo.Description
		}
		if room -= len(line) + 1; room < 0 {
			lines = append(lines, fmt.Sprintf("... and %d more; todos_get_all lists them.", len(todos)-len(lines)))
			break
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
