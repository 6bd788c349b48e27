// Package background lets a session hand tasks to other agents, each of which
// runs as a child workflow. Its tools only read the session's tasks and return
// orders, which the workflow carries out exactly once.
package background

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// Agent is one that tasks can be given to.
type Agent struct {
	// Name is the name under which the worker knows the agent.
	Name string
	// Description tells the model what the agent is good for.
	Description string
}

// New returns the provider, named "background". Names must differ by more than
// letter case. A session at [agent.MaxDepth], or without agents, gets no tools.
func New(agents []Agent) agent.Provider {
	r := roster(slices.Clone(agents))
	order := []agent.ToolOption{agent.Short, agent.Planning, agent.Idempotent}
	tools := []agent.Tool{
		agent.NewTool("background_agents_start_task", "Start a task. The agent sees only input.", r.start, append(order, agent.Inspect(r.inspectStart))...),
		agent.NewTool("background_agents_wait_for_first_completion", "Wait for a task to stop.", wait, agent.Short, agent.ReadOnly),
		agent.NewTool("background_agents_get_task_results", "Read its result.", results, agent.Short, agent.ReadOnly),
		agent.NewTool("background_agents_get_all_tasks", "List tasks.", getAll, agent.Short, agent.ReadOnly),
		agent.NewTool("background_agents_continue_task", "Follow up a stopped task.", continueTask, order...),
		agent.NewTool("background_agents_cancel_task", "Stop a task.", cancel, order...),
		agent.NewTool("background_agents_clear_completed_task", "Forget a task.", clearTask, order...),
	}
	return agent.Provider{
		Name: "background",
		Discover: func(_ context.Context, s *agent.Session) (string, []agent.Tool, error) {
			if err := r.validate(); err != nil || len(r) == 0 || s.Depth >= agent.MaxDepth {
				return "", nil, err
			}
			return r.instructions(), tools, nil
		},
		Note: note,
	}
}

// Done returns the evaluator "background", which goes on while tasks are open.
// The session waits for one of them to stop before it calls the model again.
func Done() agent.Evaluator {
	return agent.Evaluator{Name: "background", Short: true, Evaluate: func(_ context.Context, turn *agent.Turn) (agent.Verdict, error) {
		open := slices.DeleteFunc(slices.Clone(turn.Session.Tasks), func(t agent.Task) bool { return !t.State.Open() })
		if len(open) == 0 {
			return agent.Verdict{}, nil
		}
		verdict := agent.Verdict{
			Continue: true,
			Feedback: "These background tasks were open when you stopped. Read their results, wait for them, or cancel them.\n" + list(open, maxListed),
		}
		var ids []int
		for _, task := range open {
			if active(task) {
				ids = append(ids, task.ID)
			}
		}
		if len(ids) > 0 {
			verdict.Wait = &agent.Wait{Tasks: ids}
		}
		return verdict, nil
	}}
}

type roster []Agent

func (r roster) validate() error {
	for i, a := range r {
		if _, err := r[:i].find(a.Name); err == nil || strings.TrimSpace(a.Name) == "" {
			return fmt.Errorf("background agent %q: a name must not be blank or repeated", a.Name)
		}
	}
	return nil
}

func (r roster) find(name string) (Agent, error) {
	var names []string
	for _, a := range r {
		if strings.EqualFold(a.Name, strings.TrimSpace(name)) {
			return a, nil
		}
		names = append(names, a.Name)
	}
	return Agent{}, fmt.Errorf("unknown agent %.64q; the agents are %s", name, strings.Join(names, ", "))
}

func (r roster) instructions() string {
	lines := []string{"Read each background task's result before you finish. Agents:"}
	for _, a := range r {
		lines = append(lines, strings.TrimSuffix("- "+a.Name+": "+text.Line(a.Description, 1000), ": "))
	}
	return strings.Join(lines, "\n")
}

// maxListed is how many tasks a note or feedback names.
const maxListed = 20

func note(_ context.Context, s *agent.Session) (string, error) {
	if len(s.Tasks) == 0 {
		return "", nil
	}
	return "Background tasks:\n" + list(s.Tasks, maxListed), nil
}

// list describes at most limit tasks, the open ones first.
func list(tasks []agent.Task, limit int) string {
	var open, ended []string
	for _, task := range tasks {
		if task.State.Open() {
			open = append(open, describe(task))
		} else {
			ended = append(ended, describe(task))
		}
	}
	lines := slices.Concat(open, ended)
	if len(lines) > limit {
		lines = append(lines[:limit], fmt.Sprintf("... and %d more; background_agents_get_all_tasks lists them.", len(tasks)-limit))
	}
	return strings.Join(lines, "\n")
}

func describe(t agent.Task) string {
	line := fmt.Sprintf("%d [%s] %s: %s", t.ID, t.State, t.Agent, t.Description)
	if t.Reason != "" {
		line += " (" + text.Line(t.Reason, 200) + ")"
	}
	return line
}

// active reports whether a task will stop without anyone's help.
func active(t agent.Task) bool { return t.State == agent.TaskQueued || t.State == agent.TaskRunning }
