package agent

// Task is a background agent's job, as its parent sees it.
type Task struct {
	ID          int       `json:"id"`
	Agent       string    `json:"agent"`
	Description string    `json:"description,omitempty"`
	Session     string    `json:"session"`
	State       TaskState `json:"state"`
	// Reason says why the task failed, is paused or is held up.
	Reason string `json:"reason,omitempty"`
}

// TaskState is where a task stands.
type TaskState string

// The states of a task.
const (
	TaskQueued    TaskState = "queued"
	TaskRunning   TaskState = "running"
	TaskPaused    TaskState = "paused"
	TaskCompleted TaskState = "completed"
	TaskFailed    TaskState = "failed"
	TaskCancelled TaskState = "cancelled"
)

// Open reports whether the task has yet to end.
func (s TaskState) Open() bool { return s == TaskQueued || s == TaskRunning || s == TaskPaused }

// TaskOrder is a tool's order about one task.
type TaskOrder struct {
	Action TaskAction `json:"action"`
	// ID is chosen by the tool for a new task, and must never have been used.
	ID          int    `json:"id"`
	Agent       string `json:"agent,omitempty"`
	Description string `json:"description,omitempty"`
	// Input is the message to the background agent.
	Input string `json:"input,omitempty"`
}

// TaskAction is what a [TaskOrder] asks for.
type TaskAction string

// The actions on a task.
const (
	TaskStart    TaskAction = "start"
	TaskContinue TaskAction = "continue"
	TaskCancel   TaskAction = "cancel"
	TaskClear    TaskAction = "clear"
)

// Limits on background agents.
const (
	MaxDepth        = 3    // levels below the root session
	MaxRunningTasks = 8    // of one parent; further tasks queue
	MaxTasks        = 1000 // that one parent has not cleared
)
