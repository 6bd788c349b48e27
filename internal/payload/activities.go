// Package payload holds what passes between the session workflow and its
// activities. All of it enters history, so it carries places in the store and
// short previews, never content, and leaves out whatever is zero.
package payload

import (
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

// The names of the activities.
const (
	LoadActivity      = "Session.Load"
	ConfigureActivity = "Session.Configure"
	SaveActivity      = "Session.Save"
	StashActivity     = "Session.Stash"
	ModelActivity     = "Session.Model"
	CompactActivity   = "Session.Compact"
	ToolActivity      = "Session.Tool"
	EvaluateActivity  = "Session.Evaluate"
	WatchActivity     = "Session.Watch"
)

// The names of the limits in [signals.Status.Limit].
const (
	LimitSteps      = "steps"
	LimitTokens     = "tokens"
	LimitCost       = "cost"
	LimitTime       = "time"
	LimitIterations = "iterations"
	LimitIdle       = "idle"
	LimitLoop       = "loop"
)

// SchemaEvaluator is the name of the evaluator that checks a typed answer.
const SchemaEvaluator = "output-schema"

// Millis is a duration in milliseconds, so that a quick one is left out.
type Millis int64

// MillisOf rounds a duration down.
func MillisOf(d time.Duration) Millis { return Millis(d.Milliseconds()) }

// Duration converts m back.
func (m Millis) Duration() time.Duration { return time.Duration(m) * time.Millisecond }

// At is a place in a session.
type At struct {
	Key  agent.Key `json:"key"`
	Head int       `json:"head,omitempty"`
	// Edition rises whenever the worker is to assemble the agent afresh.
	Edition int `json:"edition,omitempty"`
}

// Load asks for a session's state from the store.
type Load struct {
	ID string `json:"id"`
	// Title is empty if there is no task, and then the session must exist.
	Title    string         `json:"title,omitempty"`
	Settings agent.Settings `json:"settings"`
	Parent   agent.Key      `json:"parent,omitempty"`
}

// Configure stores a revision of the settings, and checks it against the agent.
type Configure struct {
	At
	Revision int            `json:"revision"`
	Settings agent.Settings `json:"settings"`
	// First means that the agent's defaults have yet to be laid under the settings.
	First bool `json:"first,omitempty"`
}

// Configured is the result of [Configure]. The settings are stored even if
// there is a problem, because they may hold a new deny rule.
type Configured struct {
	Outline
	Defaults *agent.Settings `json:"defaults,omitempty"`
	Problem  string          `json:"problem,omitempty"`
}

// Outline is what the workflow knows of its agent.
type Outline struct {
	Model string `json:"model,omitempty"`
	// Modes come without their instructions.
	Modes      []agent.Mode `json:"modes,omitempty"`
	Evaluators []Evaluator  `json:"evaluators,omitempty"`
	// Indexed means that the cluster has [signals.StateAttribute].
	Indexed bool `json:"indexed,omitempty"`
	// MemoryDir tells clients where the worker keeps memory, if not in the store.
	MemoryDir string `json:"memory_dir,omitempty"`
}

// Evaluator is an evaluator without its code.
type Evaluator struct {
	Name  string `json:"name"`
	Short bool   `json:"short,omitempty"`
}

// Save stores a checkpoint and tells viewers that the status has changed.
type Save struct {
	State State `json:"state"`
	// Alert means that the session has come to need a person, or has ended.
	Alert bool `json:"alert,omitempty"`
}

// Stash moves a long message out of history, into a blob.
type Stash struct {
	Session string `json:"session"`
	Name    string `json:"name"`
	Text    string `json:"text"`
}

// Message is a message that the model has yet to see.
type Message struct {
	ID   string     `json:"id"`
	Text string     `json:"text,omitempty"`
	Blob string     `json:"blob,omitempty"`
	Kind agent.Kind `json:"kind,omitempty"`
	From string     `json:"from,omitempty"`
}

// Step asks for the entry after the head: a model's reply or, with Cut, a cut.
type Step struct {
	At
	Inbox []Message `json:"inbox,omitempty"`
	// Faults counts the failed attempts at this step.
	Faults int `json:"faults,omitempty"`
	// TurnSteps and Worked are the spending that only the workflow knows.
	TurnSteps int    `json:"turn_steps,omitempty"`
	Worked    Millis `json:"worked,omitempty"`
	// Reported means that the model has already had its last word at a limit.
	Reported bool         `json:"reported,omitempty"`
	Cut      *Cut         `json:"cut,omitempty"`
	Tasks    []agent.Task `json:"tasks,omitempty"`
}

// Cut is a demand for compaction.
type Cut struct {
	Force bool `json:"force,omitempty"`
	// Fresh keeps only the requests and the feedback.
	Fresh bool `json:"fresh,omitempty"`
	// Window is what an overflow error has shown the context window to be.
	Window int `json:"window,omitempty"`
}

// Advance is the result of a [Step]. Whichever activity comes first writes the
// entry, so either may answer with the other's work.
type Advance struct {
	// Head is zero if no entry was written.
	Head  int `json:"head,omitempty"`
	Steps int `json:"steps,omitempty"`
	// Taken are the ids of the messages that the entry holds.
	Taken []string `json:"taken,omitempty"`
	// The reply is Calls, or an Answer, or Truncated before it came to either.
	Calls     []Call      `json:"calls,omitempty"`
	Answer    *Answer     `json:"answer,omitempty"`
	Truncated bool        `json:"truncated,omitempty"`
	Usage     agent.Usage `json:"usage,omitzero"`
	Took      Millis      `json:"took,omitempty"`

	// Cut means that the context must be compacted before the model can be called.
	Cut *Cut `json:"cut,omitempty"`
	// Limit names a budget that is spent.
	Limit string            `json:"limit,omitempty"`
	Fault *agent.ModelError `json:"fault,omitempty"`
}

// Answer is the text that ended a turn, or its start.
type Answer struct {
	Text string `json:"text,omitempty"`
	Cut  bool   `json:"cut,omitempty"`
}

// Call is a tool call without its arguments.
type Call struct {
	Tool     string `json:"tool"`
	Summary  string `json:"summary,omitempty"`
	Short    bool   `json:"short,omitempty"`
	ReadOnly bool   `json:"read_only,omitempty"`
	// Lane is the provider of a private tool. All other tools share the empty lane.
	Lane string `json:"lane,omitempty"`
}

// Tool asks for the result of the call at a position in the head's reply.
type Tool struct {
	At
	Position int `json:"position,omitempty"`
	// Changed are the positions of the calls in this batch that changed state.
	Changed []int        `json:"changed,omitempty"`
	Tasks   []agent.Task `json:"tasks,omitempty"`
	// Probe asks only whether the call needs a person.
	Probe  bool `json:"probe,omitempty"`
	Cancel bool `json:"cancel,omitempty"`
	Reply
}

// Reply is what has happened to a call since it first came to the gate.
type Reply struct {
	Decision *agent.Decision `json:"decision,omitempty"`
	Waited   bool            `json:"waited,omitempty"`
	Answer   *Message        `json:"answer,omitempty"`
}

// Progress is the result of a [Tool]: the call is done, or what it needs first.
type Progress struct {
	Done  bool        `json:"done,omitempty"`
	State agent.State `json:"state,omitempty"`
	Mode  string      `json:"mode,omitempty"`
	Task  *TaskOrder  `json:"task,omitempty"`
	// Print is a hash of the call and its result, or zero if the call spent its
	// time waiting for something, as honest polling does.
	Print uint32 `json:"print,omitempty"`
	Took  Millis `json:"took,omitempty"`

	Request *signals.Request `json:"request,omitempty"`
	Wait    *agent.Wait      `json:"wait,omitempty"`
	// Slow means that the call must not run in a local activity.
	Slow bool `json:"slow,omitempty"`
}

// TaskOrder is an [agent.TaskOrder] whose input may have moved to a blob.
type TaskOrder struct {
	Action agent.TaskAction `json:"action"`
	Task   agent.Task       `json:"task"`
	Input  *Message         `json:"input,omitempty"`
}

// Evaluate asks one evaluator about the turn that ended at the head.
type Evaluate struct {
	At
	Index     int          `json:"index,omitempty"`
	Iteration int          `json:"iteration"`
	Tasks     []agent.Task `json:"tasks,omitempty"`
}

// Verdict is the result of an [Evaluate].
type Verdict struct {
	// Feedback is nil if the evaluator is content.
	Feedback *Message          `json:"feedback,omitempty"`
	Wait     *agent.Wait       `json:"wait,omitempty"`
	Took     Millis            `json:"took,omitempty"`
	Fault    *agent.ModelError `json:"fault,omitempty"`
}
