package payload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

// Input is the workflow's input: a start, or the state of the run before.
type Input struct {
	signals.Start
	Parent *Parent `json:"parent,omitempty"`
	State  *State  `json:"state,omitempty"`
}

// Parent is what a background agent is told of the session that started it.
type Parent struct {
	ID       string    `json:"id"`
	Key      agent.Key `json:"key"`
	Worked   Millis    `json:"worked,omitempty"`
	Answered string    `json:"answered,omitempty"`
}

// State is all that a session's workflow knows. It crosses continue-as-new,
// and it is the checkpoint from which an ended session goes on.
type State struct {
	ID     string `json:"id"`
	Title  string `json:"title,omitempty"`
	Parent string `json:"parent,omitempty"`
	At
	Steps     int         `json:"steps,omitempty"`
	Usage     agent.Usage `json:"usage,omitzero"`
	Worked    Millis      `json:"worked,omitempty"`
	Providers agent.State `json:"providers,omitempty"`
	Answer    Answer      `json:"answer,omitzero"`

	// Revision counts changes of the settings, and Stored is the one that the
	// gate reads. Version counts checkpoints.
	Settings agent.Settings `json:"settings"`
	Outline  Outline        `json:"outline,omitzero"`
	Revision int            `json:"revision,omitempty"`
	Stored   int            `json:"stored,omitempty"`
	Version  int            `json:"version,omitempty"`
	// Defaulted means that the agent's defaults are part of the settings.
	Defaulted bool `json:"defaulted,omitempty"`

	// What is to be done.
	Calls   []*OpenCall `json:"calls,omitempty"`
	Cut     *Cut        `json:"cut,omitempty"`
	Inbox   []Message   `json:"inbox,omitempty"`
	MidTurn bool        `json:"mid_turn,omitempty"`
	// Unjudged means that a turn has ended and the evaluators have yet to see it.
	Unjudged bool    `json:"unjudged,omitempty"`
	Tasks    []*Task `json:"tasks,omitempty"`
	// TaskChanges counts changes of the tasks.
	TaskChanges int `json:"task_changes,omitempty"`
	// Held keeps the next iteration waiting for background tasks.
	Held *Wait `json:"held,omitempty"`

	// What stands in the way.
	Ended   agent.Phase `json:"ended,omitempty"`
	Stop    *Stop       `json:"stop,omitempty"`
	Retry   Retry       `json:"retry,omitzero"`
	Pending []*Request  `json:"pending,omitempty"`
	// Answered names the model that has answered this session, if one has.
	Answered string `json:"answered,omitempty"`

	Turn Turn `json:"turn,omitzero"`
	// Epoch rises when the rules or the mode change, which re-gates open requests.
	Epoch int `json:"epoch,omitempty"`
	// Nudged is the latest nudge from the parent.
	Nudged int `json:"nudged,omitempty"`
	// Requests and Messages count the ids given out, and Seen holds the latest
	// ids that senders chose.
	Requests int      `json:"requests,omitempty"`
	Messages int      `json:"messages,omitempty"`
	Seen     []string `json:"seen,omitempty"`

	// Shown is what the store, viewers and the parent were last told.
	Shown     Shown             `json:"shown,omitzero"`
	Decisions []signals.Decided `json:"decisions,omitempty"`
	Ignored   []string          `json:"ignored,omitempty"`
}

// Turn is the spending and the loop guard's memory since the latest request.
type Turn struct {
	Steps int `json:"steps,omitempty"`
	// Repeats counts the iterations that evaluators have asked for, and Idle
	// those in a row in which no tool was called.
	Repeats int  `json:"repeats,omitempty"`
	Idle    int  `json:"idle,omitempty"`
	Acted   bool `json:"acted,omitempty"`
	// Prints are those of the latest steps, of which the last Stale were not new.
	Prints []uint32 `json:"prints,omitempty"`
	Stale  int      `json:"stale,omitempty"`
	// Reported is as [Step.Reported].
	Reported bool `json:"reported,omitempty"`
}

// Stop is why a session is paused, or why a background agent gave up.
type Stop struct {
	Reason string `json:"reason"`
	Limit  string `json:"limit,omitempty"`
	Failed bool   `json:"failed,omitempty"`
}

// Retry is a run of faults that waiting may mend.
type Retry struct {
	Faults int `json:"faults,omitempty"`
	// Empty counts the empty replies among them.
	Empty  int       `json:"empty,omitempty"`
	At     time.Time `json:"at,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

// Shown is the part of a status whose change is worth a checkpoint.
type Shown struct {
	Phase  agent.Phase `json:"phase,omitempty"`
	Reason string      `json:"reason,omitempty"`
	// The rest are counters from the state, and the number of open requests.
	Requests int `json:"requests,omitempty"`
	Open     int `json:"open,omitempty"`
	Tasks    int `json:"tasks,omitempty"`
	Queued   int `json:"queued,omitempty"`
	Stored   int `json:"stored,omitempty"`
	Nudged   int `json:"nudged,omitempty"`
}

// OpenCall is a call of the latest reply.
type OpenCall struct {
	Call
	Reply
	Done    bool   `json:"done,omitempty"`
	Changed bool   `json:"changed,omitempty"`
	Print   uint32 `json:"print,omitempty"`
	// Gated is the epoch in which the gate last saw the call.
	Gated int   `json:"gated,omitempty"`
	Wait  *Wait `json:"wait,omitempty"`
	// Busy is never carried over: a run ends only when no call is.
	Busy bool `json:"-"`
}

// Wait is a wait for background tasks.
type Wait struct {
	agent.Wait
	Deadline time.Time `json:"deadline,omitzero"`
}

// Request is an open request: that of the call at Position or, if Task is set,
// the one that this task knows as Theirs.
type Request struct {
	signals.Request
	Position int    `json:"position,omitempty"`
	Task     int    `json:"task,omitempty"`
	Theirs   string `json:"theirs,omitempty"`
}

// Task is a background task.
type Task struct {
	agent.Task
	// Input is set until the task's session has it.
	Input     *Message `json:"input,omitempty"`
	Cancelled bool     `json:"cancelled,omitempty"`
	// Nudges counts those meant for the task. Sent is the last that reached it,
	// and Heard the last that it has confirmed.
	Nudges int `json:"nudges,omitempty"`
	Sent   int `json:"sent,omitempty"`
	Heard  int `json:"heard,omitempty"`
}

// Checkpoint returns the state that a session last saved, with what the store
// knows better.
func Checkpoint(r agent.Record) (State, error) {
	var s State
	if len(r.Checkpoint) > 0 {
		if err := json.Unmarshal(r.Checkpoint, &s); err != nil {
			return s, fmt.Errorf("the checkpoint of session %s cannot be read: %w", r.ID, err)
		}
	}
	s.ID, s.Key, s.Title, s.Usage, s.Version = r.ID, r.Key, r.Title, r.Usage, r.Version
	s.Settings, s.Revision, s.Stored = r.Settings, r.Revision, r.Revision
	return s, nil
}

// Status returns the state as people see it, in the given phase.
func (s *State) Status(phase agent.Phase, reason string) signals.Status {
	status := signals.Status{
		ID: s.ID, State: phase, Reason: reason, Title: s.Title, Parent: s.Parent,
		Agent: s.Settings.Agent, Model: cmp.Or(s.Settings.Model, s.Outline.Model), Dir: s.Settings.Dir,
		Mode: s.Settings.Mode, Rules: s.Settings.Rules,
		Steps: s.Steps, Iteration: s.Turn.Repeats + 1, Usage: s.Usage, RetryAt: s.Retry.At,
		Answer: s.Answer.Text, AnswerCut: s.Answer.Cut, Queued: len(s.Inbox),
		Pending: []signals.Request{}, Todos: s.Providers.Todos(), Tasks: s.TaskList(),
		Decisions: s.Decisions, Ignored: s.Ignored,
	}
	if s.Stop != nil {
		status.Limit, status.Failed = s.Stop.Limit, s.Stop.Failed
	}
	for _, mode := range s.Outline.Modes {
		status.Modes = append(status.Modes, mode.Name)
	}
	for _, request := range s.Pending {
		status.Pending = append(status.Pending, request.Request)
	}
	return status
}

// TaskList returns the tasks as tools see them, never nil.
func (s *State) TaskList() []agent.Task {
	tasks := make([]agent.Task, len(s.Tasks))
	for i, task := range s.Tasks {
		tasks[i] = task.Task
	}
	return tasks
}
