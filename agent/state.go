package agent

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// MaxState is the most bytes of state that a session holds.
const MaxState = 256 << 10

// State is the providers' memory of a session: small JSON values under keys
// such as "todo/3". It is visible in workflow history, so it holds no secrets.
// A tool returns only the keys that it changes, which keeps a step small however
// much state there is.
type State map[string]json.RawMessage

// Get reads a key. It returns the zero value if the key is not there.
func Get[T any](s State, key string) (value T, err error) {
	if raw, ok := s[key]; ok {
		err = json.Unmarshal(raw, &value)
	}
	return value, err
}

// Set writes a key.
func Set[T any](s State, key string, value T) error {
	raw, err := json.Marshal(value)
	if err == nil {
		s[key] = raw
	}
	return err
}

// Remove marks a key, in a set of changes, as one to delete.
func (s State) Remove(key string) { s[key] = json.RawMessage("null") }

// With returns s with the changes applied. It leaves s as it is.
func (s State) With(changes State) State {
	if len(changes) == 0 {
		return s
	}
	next := State{}
	maps.Copy(next, s)
	maps.Copy(next, changes)
	maps.DeleteFunc(next, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return next
}

// Todo is one item of a session's plan.
type Todo struct {
	ID          int    `json:"id"`
	Title       string `json:"title"`
	Description string `json:"description"`
	IsComplete  bool   `json:"is_complete"`
}

const todoPrefix = "todo/"

// TodoKey is the key in [State] of the todo with this id.
func TodoKey(id int) string { return todoPrefix + strconv.Itoa(id) }

// IsTodoKey reports whether a key in [State] is that of a todo.
func IsTodoKey(key string) bool { return strings.HasPrefix(key, todoPrefix) }

// Todos returns the session's todos in order of id, never nil.
func (s State) Todos() []Todo {
	todos := []Todo{}
	for key, value := range s {
		var todo Todo
		if IsTodoKey(key) && json.Unmarshal(value, &todo) == nil {
			todos = append(todos, todo)
		}
	}
	slices.SortFunc(todos, func(a, b Todo) int { return cmp.Compare(a.ID, b.ID) })
	return todos
}
