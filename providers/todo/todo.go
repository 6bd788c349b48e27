// Package todo gives a session a list of todos, which the model keeps as it
// works and a person can query.
package todo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
)

// Limits on todos. Sizes are in bytes.
const (
	maxTodos       = 500
	maxTitle       = 300
	maxDescription = 2000
	// maxBytes bounds the whole list, and leaves room for other providers' state.
	maxBytes = agent.MaxState / 2
)

// lastIDKey outlives the todos, so that no id is used twice.
const lastIDKey = "todo.last_id"

// New returns the provider, named "todo".
func New() agent.Provider {
	return agent.Provider{
		Name:         "todo",
		Instructions: "For work of several steps, keep todos: add them first, complete each when done, remove stale ones.",
		Tools: []agent.Tool{
			agent.NewTool("todos_add", "Add todos.", add, agent.Private, agent.Short),
			agent.NewTool("todos_complete", "Mark todos done.", complete, agent.Private, agent.Short),
			agent.NewTool("todos_remove", "Remove todos.", remove, agent.Private, agent.Short),
			agent.NewTool("todos_get_remaining", "List open todos.", getRemaining, agent.Private, agent.Short, agent.ReadOnly),
			agent.NewTool("todos_get_all", "List all todos.", getAll, agent.Private, agent.Short, agent.ReadOnly),
		},
		Note: note,
	}
}

// Done returns the evaluator "todos", which sends the model back to its open
// todos. It applies in the given modes, or in all if none is given.
func Done(modes ...string) agent.Evaluator {
	return agent.Evaluator{Name: "todos", Short: true, Evaluate: func(_ context.Context, turn *agent.Turn) (agent.Verdict, error) {
		s := turn.Session
		applies := len(modes) == 0 || slices.ContainsFunc(modes, func(m string) bool { return strings.EqualFold(m, s.Settings.Mode) })
		open := remaining(s.State)
		if !applies || len(open) == 0 {
			return agent.Verdict{}, nil
		}
		return agent.Verdict{
			Continue: true,
			Feedback: "These todos are still open. Do them and call todos_complete, or remove those that no longer apply.\n" + list(s, open),
		}, nil
	}}
}

type addArgs struct {
	Todos []struct {
		Title       string `json:"title"`
		Description string `json:"description,omitempty"`
	} `json:"todos"`
}

func add(ctx context.Context, in addArgs) (agent.Result, error) {
	state := agent.CallFrom(ctx).Session.State
	id, err := agent.Get[int](state, lastIDKey)
	if err != nil {
		return agent.Result{}, err
	}
	if len(in.Todos) == 0 {
		return agent.Result{}, errors.New("todos is empty: give at least one, with a title")
	}
	changes, lines := agent.State{}, []string{"Added:"}
	for i, item := range in.Todos {
		id++
		todo := agent.Todo{ID: id, Title: strings.Join(strings.Fields(item.Title), " "), Description: strings.TrimSpace(item.Description)}
		if todo.Title == "" || len(todo.Title) > maxTitle || len(todo.Description) > maxDescription {
			return agent.Result{}, fmt.Errorf("nothing was added: todos[%d] needs a title of 1 to %d bytes, and a description of at most %d", i, maxTitle, maxDescription)
		}
		if err := agent.Set(changes, agent.TodoKey(id), todo); err != nil {
			return agent.Result{}, err
		}
		lines = append(lines, fmt.Sprintf("%d %s", id, todo.Title))
	}
	if !fits(state.With(changes)) {
		return agent.Result{}, fmt.Errorf("nothing was added: the list holds at most %d todos and %d KB. Make room with todos_remove", maxTodos, maxBytes>>10)
	}
	return agent.Result{Text: strings.Join(lines, "\n"), State: changes}, agent.Set(changes, lastIDKey, id)
}

func fits(state agent.State) bool {
	todos, size := state.Todos(), 0
	for _, todo := range todos {
		key := agent.TodoKey(todo.ID)
		size += len(key) + len(state[key])
	}
	return len(todos) <= maxTodos && size <= maxBytes
}

type completeArgs struct {
	Items []struct {
		ID int `json:"id"`
		// Reason makes the model say why it is done. Only the transcript keeps it.
		Reason string `json:"reason,omitempty"`
	} `json:"items"`
}

func complete(ctx context.Context, in completeArgs) (agent.Result, error) {
	var ids []int
	for _, item := range in.Items {
		ids = append(ids, item.ID)
	}
	return change(ctx, "Completed", ids, func(changes agent.State, todo agent.Todo) error {
		if todo.IsComplete {
			return nil
		}
		todo.IsComplete = true
		return agent.Set(changes, agent.TodoKey(todo.ID), todo)
	})
}

type removeArgs struct {
	IDs []int `json:"ids"`
}

func remove(ctx context.Context, in removeArgs) (agent.Result, error) {
	return change(ctx, "Removed", in.IDs, func(changes agent.State, todo agent.Todo) error {
		changes.Remove(agent.TodoKey(todo.ID))
		return nil
	})
}

// change applies fn to the todos with these ids. An unknown id is reported, but
// is no error.
func change(ctx context.Context, verb string, ids []int, fn func(changes agent.State, todo agent.Todo) error) (agent.Result, error) {
	state, changes := agent.CallFrom(ctx).Session.State, agent.State{}
	var unknown []int
	for _, id := range ids {
		todo, err := agent.Get[*agent.Todo](state, agent.TodoKey(id))
		if err != nil {
			return agent.Result{}, err
		}
		if todo == nil {
			unknown = append(unknown, id)
		} else if err := fn(changes, *todo); err != nil {
			return agent.Result{}, err
		}
	}
	text := fmt.Sprintf("%s %d; %d still open.", verb, len(changes), len(remaining(state.With(changes))))
	if len(unknown) > 0 {
		text += fmt.Sprintf(" Unknown ids: %v.", unknown)
	}
	return agent.Result{Text: text, State: changes}, nil
}

func getRemaining(ctx context.Context, _ struct{}) ([]agent.Todo, error) {
	return remaining(agent.CallFrom(ctx).Session.State), nil
}

func getAll(ctx context.Context, _ struct{}) ([]agent.Todo, error) {
	return agent.CallFrom(ctx).Session.State.Todos(), nil
}

func remaining(state agent.State) []agent.Todo {
	return slices.DeleteFunc(state.Todos(), func(t agent.Todo) bool { return t.IsComplete })
}
