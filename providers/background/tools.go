package background

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// Bounds on one wait for tasks. A stuck task must not hold its parent for good,
// and the model can always wait again.
const (
	defaultWait = 30 * time.Minute
	maxWait     = 7 * 24 * time.Hour
)

// lastIDKey outlives cleared tasks, so that no id is used twice.
const lastIDKey = "background/last_id"

// maxDescription is in bytes. A description stays in the workflow's state.
const maxDescription = 120

type startArgs struct {
	AgentName   string `json:"agent_name"`
	Input       string `json:"input"`
	Description string `json:"description,omitempty"`
}

func (in startArgs) title() string {
	return text.Line(cmp.Or(strings.TrimSpace(in.Description), in.Input), maxDescription)
}

// inspectStart lets a rule match the agent's true name, however it was typed.
func (r roster) inspectStart(_ context.Context, in startArgs) (agent.Intent, error) {
	a, err := r.find(in.AgentName)
	return agent.Intent{Subjects: []agent.Subject{{Text: a.Name}}, Summary: a.Name + ": " + in.title()}, err
}

func (r roster) start(ctx context.Context, in startArgs) (agent.Result, error) {
	s := agent.CallFrom(ctx).Session
	a, err := r.find(in.AgentName)
	switch {
	case err != nil:
		return agent.Result{}, err
	case strings.TrimSpace(in.Input) == "":
		return agent.Result{}, errors.New("input is blank: give the agent its whole task")
	case len(s.Tasks) >= agent.MaxTasks:
		return agent.Result{}, fmt.Errorf("%d tasks are the limit: make room with background_agents_clear_completed_task", agent.MaxTasks)
	}
	id, err := agent.Get[int](s.State, lastIDKey)
	if err != nil {
		return agent.Result{}, err
	}
	for _, task := range s.Tasks {
		id = max(id, task.ID)
	}
	id++
	result := agent.Result{
		Text:  fmt.Sprintf("Started task %d.", id),
		State: agent.State{},
		Task:  &agent.TaskOrder{Action: agent.TaskStart, ID: id, Agent: a.Name, Description: in.title(), Input: in.Input},
	}
	return result, agent.Set(result.State, lastIDKey, id)
}

type waitArgs struct {
	TaskIDs        []int `json:"task_ids"`
	TimeoutSeconds int   `json:"timeout_seconds,omitempty"`
}

func wait(ctx context.Context, in waitArgs) (agent.Result, error) {
	if len(in.TaskIDs) == 0 {
		return agent.Result{}, errors.New("task_ids is empty: name at least one task")
	}
	if in.TimeoutSeconds < 0 || float64(in.TimeoutSeconds) > maxWait.Seconds() {
		return agent.Result{}, fmt.Errorf("timeout_seconds must be between 1 and %.0f", maxWait.Seconds())
	}
	var stopped []agent.Task
	var going []int
	for _, id := range slices.Compact(slices.Sorted(slices.Values(in.TaskIDs))) {
		task, err := find(ctx, id)
		if err != nil {
			return agent.Result{}, err
		}
		if active(task) {
			going = append(going, id)
		} else {
			stopped = append(stopped, task)
		}
	}
	timeout := cmp.Or(time.Duration(in.TimeoutSeconds)*time.Second, defaultWait)
	switch {
	case len(stopped) > 0:
		report := "Stopped:\n" + list(stopped, agent.MaxTasks)
		if len(going) > 0 {
			report += fmt.Sprintf("\nStill going: %v", going)
		}
		return agent.Result{Text: report}, nil
	case agent.CallFrom(ctx).Waited:
		return agent.Result{Text: fmt.Sprintf("Timed out after %s. Still going: %v. Wait again, or cancel.", timeout, going)}, nil
	}
	return agent.Result{Wait: &agent.Wait{Tasks: going, Timeout: timeout}}, nil
}

func getAll(ctx context.Context, _ struct{}) (string, error) {
	return cmp.Or(list(agent.CallFrom(ctx).Session.Tasks, agent.MaxTasks), "There are no tasks."), nil
}

type continueArgs struct {
	TaskID int    `json:"task_id"`
	Text   string `json:"text"`
}

func continueTask(ctx context.Context, in continueArgs) (agent.Result, error) {
	task, err := find(ctx, in.TaskID)
	switch {
	case err != nil:
		return agent.Result{}, err
	case active(task):
		return agent.Result{}, fmt.Errorf("task %d is still %s: wait for it first", task.ID, task.State)
	case strings.TrimSpace(in.Text) == "":
		return agent.Result{}, errors.New("text is blank: say what the agent is to do next")
	}
	return ordered("Continued", agent.TaskOrder{Action: agent.TaskContinue, ID: task.ID, Input: in.Text}), nil
}

type taskArgs struct {
	TaskID int `json:"task_id"`
}

func cancel(ctx context.Context, in taskArgs) (agent.Result, error) {
	task, err := find(ctx, in.TaskID)
	switch {
	case err != nil:
		return agent.Result{}, err
	case !task.State.Open():
		return agent.Result{Text: fmt.Sprintf("Task %d has ended already: %s.", task.ID, task.State)}, nil
	}
	return ordered("Cancelling", agent.TaskOrder{Action: agent.TaskCancel, ID: task.ID}), nil
}

func clearTask(ctx context.Context, in taskArgs) (agent.Result, error) {
	task, err := find(ctx, in.TaskID)
	switch {
	case err != nil:
		return agent.Result{}, err
	case task.State.Open():
		return agent.Result{}, fmt.Errorf("task %d is still %s: wait for it or cancel it first", task.ID, task.State)
	}
	return ordered("Cleared", agent.TaskOrder{Action: agent.TaskClear, ID: task.ID}), nil
}

func ordered(verb string, order agent.TaskOrder) agent.Result {
	return agent.Result{Text: fmt.Sprintf("%s task %d.", verb, order.ID), Task: &order}
}

func find(ctx context.Context, id int) (agent.Task, error) {
	for _, task := range agent.CallFrom(ctx).Session.Tasks {
		if task.ID == id {
			return task, nil
		}
	}
	return agent.Task{}, fmt.Errorf("there is no task %d; background_agents_get_all_tasks lists them", id)
}
