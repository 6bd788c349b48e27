package background_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/providertest"
	"github.com/harness/harness/providers/background"
	"github.com/harness/harness/store"
)

const (
	start   = "background_agents_start_task"
	wait    = "background_agents_wait_for_first_completion"
	results = "background_agents_get_task_results"
	goOn    = "background_agents_continue_task"
	cancel  = "background_agents_cancel_task"
	forget  = "background_agents_clear_completed_task"
)

// parent returns a session with a task in each of these states, numbered from 1.
func parent(t *testing.T, states ...agent.TaskState) *providertest.Driver {
	d := providertest.New(t, background.New([]background.Agent{{Name: "General", Description: "Does anything."}}))
	for i, state := range states {
		d.Session.Tasks = append(d.Session.Tasks, agent.Task{ID: i + 1, Agent: "General", Description: "job", Session: "child", State: state})
	}
	return d
}

func TestStart(t *testing.T) {
	d := parent(t)
	const arguments = `{"agent_name":" general","input":"Count\nthe files"}`
	require.Equal(t, &agent.TaskOrder{Action: agent.TaskStart, ID: 1, Agent: "General", Description: "Count the files", Input: "Count\nthe files"}, d.OK(start, arguments).Task)
	require.Equal(t, 2, d.OK(start, arguments).Task.ID, "an id is not used again, though its task is gone")
	intent, err := d.Inspect(start, arguments)
	require.NoError(t, err)
	require.Equal(t, []agent.Subject{{Text: "General"}}, intent.Subjects)

	d.Fails(start, `{"agent_name":"other","input":"a"}`, "the agents are General")
	d.Fails(start, `{"agent_name":"general","input":" "}`, "blank")
	full := parent(t, slices.Repeat([]agent.TaskState{agent.TaskCompleted}, agent.MaxTasks)...)
	full.Fails(start, arguments, "limit")
	require.Less(t, len(full.Note()), 1000)
	require.Equal(t, agent.MaxTasks-1, strings.Count(full.OK("background_agents_get_all_tasks", `{}`).Text, "\n"))
}

func TestWhoGetsTheTools(t *testing.T) {
	d := parent(t)
	require.Len(t, d.Tools(), 7)
	require.Empty(t, d.Note())
	d.Session.Depth = agent.MaxDepth
	require.Empty(t, d.Tools())
	require.Empty(t, providertest.New(t, background.New(nil)).Tools())
	_, _, err := background.New([]background.Agent{{Name: "a"}, {Name: "A"}}).Discover(t.Context(), &agent.Session{})
	require.ErrorContains(t, err, "repeated")
}

func TestWait(t *testing.T) {
	d := parent(t, agent.TaskRunning, agent.TaskQueued, agent.TaskPaused, agent.TaskFailed)
	require.Equal(t, &agent.Wait{Tasks: []int{1, 2}, Timeout: 30 * time.Minute}, d.OK(wait, `{"task_ids":[2,1,2]}`).Wait)
	require.Equal(t, 5*time.Second, d.OK(wait, `{"task_ids":[1],"timeout_seconds":5}`).Wait.Timeout)
	require.Equal(t, agent.Result{Text: "Stopped:\n3 [paused] General: job\n4 [failed] General: job\nStill going: [1]"}, d.OK(wait, `{"task_ids":[1,3,4]}`))

	tool, call := d.Prepare(wait, `{"task_ids":[1],"timeout_seconds":5}`)
	call.Waited = true
	result, err := tool.Run(t.Context(), call)
	require.NoError(t, err)
	require.Nil(t, result.Wait)
	require.Contains(t, result.Text, "Timed out after 5s")

	d.Fails(wait, `{"task_ids":[]}`, "empty")
	d.Fails(wait, `{"task_ids":[1,9]}`, "no task 9")
	d.Fails(wait, `{"task_ids":[1],"timeout_seconds":99999999999}`, "timeout_seconds")
}

func TestOrders(t *testing.T) {
	d := parent(t, agent.TaskRunning, agent.TaskPaused, agent.TaskCompleted)
	d.Fails(goOn, `{"task_id":1,"text":"more"}`, "still running")
	d.Fails(goOn, `{"task_id":3,"text":""}`, "blank")
	require.Equal(t, &agent.TaskOrder{Action: agent.TaskContinue, ID: 2, Input: "more"}, d.OK(goOn, `{"task_id":2,"text":"more"}`).Task)
	require.Equal(t, &agent.TaskOrder{Action: agent.TaskCancel, ID: 1}, d.OK(cancel, `{"task_id":1}`).Task)
	require.Nil(t, d.OK(cancel, `{"task_id":3}`).Task)
	d.Fails(forget, `{"task_id":2}`, "still paused")
	require.Equal(t, &agent.TaskOrder{Action: agent.TaskClear, ID: 3}, d.OK(forget, `{"task_id":3}`).Task)
}

func TestResults(t *testing.T) {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	d := parent(t, agent.TaskRunning, agent.TaskCompleted, agent.TaskFailed)
	d.Session.Store, d.Session.Tasks[2].Reason = db, "503 from the endpoint"

	require.Contains(t, d.OK(results, `{"task_id":1}`).Text, "no result yet")
	d.Fails(results, `{"task_id":2}`, "cannot be read")
	require.Equal(t, "Task 3: failed. 503 from the endpoint\nIt reported no work.", d.OK(results, `{"task_id":3}`).Text)

	child, err := db.Create(t.Context(), agent.Record{ID: "child"})
	require.NoError(t, err)
	texts := append(slices.Repeat([]string{"early"}, 30), "first", "", strings.Repeat("long ", 1000), "last\nwords")
	for i, text := range texts {
		entry := agent.Entry{Seq: i + 1, Base: 1, Messages: []agent.Message{{Role: agent.RoleTool, Text: "output"}, {Role: agent.RoleAssistant, Text: text}}}
		if i == 1 {
			entry.State = agent.State{}
			require.NoError(t, agent.Set(entry.State, agent.TodoKey(1), agent.Todo{ID: 1, Title: "Count"}))
		}
		_, err := db.Append(t.Context(), child.Key, entry)
		require.NoError(t, err)
	}
	require.Equal(t, "last\nwords", d.OK(results, `{"task_id":2}`).Text)
	partial := d.OK(results, `{"task_id":3}`).Text
	require.Regexp(t, `^Task 3: failed. 503 from the endpoint\nIts latest messages:\nfirst\nlong .*…\nlast words\nIts todos:\n\[open\] Count$`, partial)
}

func TestDone(t *testing.T) {
	verdict := func(states ...agent.TaskState) agent.Verdict {
		v, err := background.Done().Evaluate(t.Context(), &agent.Turn{Session: parent(t, states...).Session})
		require.NoError(t, err)
		return v
	}
	require.Zero(t, verdict(agent.TaskCompleted, agent.TaskFailed, agent.TaskCancelled))
	require.Equal(t, &agent.Wait{Tasks: []int{1, 3}}, verdict(agent.TaskQueued, agent.TaskPaused, agent.TaskRunning).Wait)
	paused := verdict(agent.TaskPaused)
	require.True(t, paused.Continue)
	require.Nil(t, paused.Wait, "a paused task would never end the wait")
	require.Contains(t, paused.Feedback, "1 [paused]")
}
