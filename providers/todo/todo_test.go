package todo_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/providertest"
	"github.com/harness/harness/providers/todo"
)

func TestLifeOfAList(t *testing.T) {
	d := providertest.New(t, todo.New())
	require.Empty(t, d.Note())
	require.Equal(t, "Added:\n1 Plan it\n2 Build", d.OK("todos_add", `{"todos":[{"title":" Plan\nit "},{"title":"Build","description":" with care "}]}`).Text)

	done := d.OK("todos_complete", `{"items":[{"id":1,"reason":"planned"},{"id":1},{"id":9}]}`)
	require.Equal(t, "Completed 1; 1 still open. Unknown ids: [9].", done.Text)
	require.Equal(t, []string{agent.TodoKey(1)}, slices.Collect(maps.Keys(done.State)))
	require.Empty(t, d.OK("todos_complete", `{"items":[{"id":1}]}`).State)
	require.Equal(t, "Todos:\n2 [open] Build: with care\n1 [done] Plan it", d.Note())
	require.JSONEq(t, `[{"id":2,"title":"Build","description":"with care","is_complete":false}]`, d.OK("todos_get_remaining", `{}`).Text)
	require.Contains(t, d.OK("todos_get_all", `{}`).Text, "Plan it")

	require.Equal(t, "Removed 2; 0 still open.", d.OK("todos_remove", `{"ids":[1,2]}`).Text)
	require.Equal(t, "Todos: none.", d.Note())
	require.Equal(t, "Added:\n3 Ship", d.OK("todos_add", `{"todos":[{"title":"Ship"}]}`).Text, "ids are never used again")
}

func TestBadTodosAddNothing(t *testing.T) {
	d := providertest.New(t, todo.New())
	d.Fails("todos_add", `{"todos":[]}`, "empty")
	d.Fails("todos_add", `{"todos":[{"title":"fine"},{"title":" "}]}`, "todos[1] needs a title")
	d.Fails("todos_add", fmt.Sprintf(`{"todos":[{"title":%q}]}`, strings.Repeat("x", 301)), "needs a title")
	d.Fails("todos_add", `{"todos":[`+strings.Repeat(`{"title":"a"},`, 500)+`{"title":"a"}]}`, "at most 500 todos")
	require.Empty(t, d.Session.State)
}

func TestAFullListFitsTheStateAndItsNoteFitsTheWindow(t *testing.T) {
	d := providertest.New(t, todo.New())
	// JSON writes each of these characters as six.
	arguments := fmt.Sprintf(`{"todos":[{"title":"a","description":%q}]}`, strings.Repeat("<", 2000))
	var err error
	for err == nil {
		_, err = d.Run("todos_add", arguments)
	}
	require.ErrorContains(t, err, "todos_remove")
	state, err := json.Marshal(d.Session.State)
	require.NoError(t, err)
	require.Less(t, len(state), agent.MaxState)

	d.Session.Settings.ContextWindow = 8192
	require.Less(t, len(d.Note()), 4200)
	require.Contains(t, d.Note(), "more; todos_get_all")
}

func TestDone(t *testing.T) {
	d := providertest.New(t, todo.New())
	d.Session.Settings.Mode = agent.ModePlan
	verdict := func(modes ...string) agent.Verdict {
		v, err := todo.Done(modes...).Evaluate(t.Context(), &agent.Turn{Session: d.Session})
		require.NoError(t, err)
		return v
	}
	require.Zero(t, verdict())
	d.OK("todos_add", `{"todos":[{"title":"Build"}]}`)
	require.True(t, verdict().Continue)
	require.Contains(t, verdict(agent.ModePlan).Feedback, "1 [open] Build")
	require.Zero(t, verdict(agent.ModeExecute))
	d.OK("todos_complete", `{"items":[{"id":1}]}`)
	require.Zero(t, verdict())
}
