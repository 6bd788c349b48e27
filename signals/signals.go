// Package signals is the wire contract of a session: the names and payloads of
// its workflow, signals, updates and queries, as they are typed into the
// Temporal UI or sent from any Temporal client.
//
// Every signal is also an update of the same name and logic, which answers
// with an [Ack] or is rejected with its reason. A signal that would have been
// rejected changes nothing and is reported in [Status.Ignored].
package signals

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/harness/harness/agent"
)

// Workflow is the workflow type of a session. Its workflow id is the session's
// id, its input a [Start] and its result a [Status].
const Workflow = "Session"

// DefaultTaskQueue is the queue of the starter command's own agents.
const DefaultTaskQueue = "harness"

// StateAttribute is the keyword search attribute that holds a session's phase,
// on clusters that have it.
const StateAttribute = "HarnessState"

// The names of signals and updates.
const (
	Approve = "approve" // takes an [Approval]
	Deny    = "deny"    // takes a [Denial]
	Mode    = "mode"    // takes a mode's name
	Message = "message" // takes a [Text]
	Rules   = "rules"   // takes a [RuleChange]
	Pause   = "pause"   // takes nothing
	Resume  = "resume"  // takes nothing, or [agent.Settings] with what is to change
	Compact = "compact" // takes nothing
)

// The names of queries.
const (
	QueryStatus    = "status"    // returns a [Status]
	QueryTodos     = "todos"     // returns its Todos
	QueryMode      = "mode"      // returns its Mode
	QueryApprovals = "approvals" // returns its Pending
	QueryTasks     = "tasks"     // returns its Tasks
)

// MaxInline is the most bytes of a text that travel through history. A client
// puts a longer one into the store and sends the blob's name.
const MaxInline = 2 << 10

// Start is the input of a session. {"task":"..."} is enough. If the store
// knows the id, the session goes on from where it ended, and the settings
// given here replace the earlier ones.
type Start struct {
	Task string `json:"task,omitempty"`
	// TaskID and TaskBlob are as [Text.ID] and [Text.Blob].
	TaskID   string `json:"task_id,omitempty"`
	TaskBlob string `json:"task_blob,omitempty"`
	agent.Settings
}

// Approval lets a call run. As a signal it may be just the id, in quotes.
type Approval struct {
	ID     string `json:"id"`
	Always Always `json:"always,omitempty"`
	By     string `json:"by,omitempty"`
}

// Always says which later calls an approval also covers.
type Always string

// The reaches of an approval.
const (
	Once       Always = ""
	AlwaysTool Always = "tool" // every call of this tool
	AlwaysArgs Always = "args" // every call of this tool with these arguments
)

// Denial refuses a call, or declines a question. As a signal it may be just
// the id, in quotes.
type Denial struct {
	ID     string `json:"id"`
	Reason string `json:"reason,omitempty"`
	By     string `json:"by,omitempty"`
}

// Text is a message to a session. As a signal it may be just the text, in quotes.
type Text struct {
	Text string `json:"text"`
	// ID makes the message count once, however often and to whichever run it is sent.
	ID string `json:"id,omitempty"`
	// Blob names the whole text in the store. Text is then only its start.
	Blob string `json:"blob,omitempty"`
	// Settings are laid over the session's first, as by [Resume].
	Settings *agent.Settings `json:"settings,omitempty"`
}

// RuleChange removes and then adds rules.
type RuleChange struct {
	agent.Rules
	Remove []agent.Rule `json:"remove,omitempty"`
}

// Rejected is the type of the application error with which an update is refused.
const Rejected = "Rejected"

// Ack is the answer to an update.
type Ack struct {
	// Note says in a few words what was done.
	Note string `json:"note"`
}

// UnmarshalJSON also takes a bare id.
func (a *Approval) UnmarshalJSON(data []byte) error {
	type object Approval
	return stringOrObject(data, &a.ID, (*object)(a))
}

// UnmarshalJSON also takes a bare id.
func (d *Denial) UnmarshalJSON(data []byte) error {
	type object Denial
	return stringOrObject(data, &d.ID, (*object)(d))
}

// UnmarshalJSON also takes a bare text.
func (t *Text) UnmarshalJSON(data []byte) error {
	type object Text
	return stringOrObject(data, &t.Text, (*object)(t))
}

func stringOrObject[T any](data []byte, text *string, object *T) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, text)
	}
	return Decode(data, object)
}

// Decode reads a payload and refuses unknown fields, so that a misspelt "deny"
// is reported instead of ignored. No payload leaves the value as it is.
func Decode[T any](data []byte, value *T) error {
	if len(data) == 0 {
		return nil
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if err := dec.Decode(value); err != nil {
		return err
	}
	if !json.Valid(data) {
		return errors.New("a payload is one JSON value, but more follows it")
	}
	return nil
}

// Status is where a session stands.
type Status struct {
	ID    string      `json:"id"`
	State agent.Phase `json:"state"`
	// Reason says why it waits, is paused, or is held up while running.
	Reason string `json:"reason"`
	// Limit names the limit that paused it: steps, tokens, cost, time,
	// iterations, idle or loop.
	Limit string `json:"limit,omitempty"`
	// Failed means that a fault paused it, or ended a background agent.
	Failed bool `json:"failed,omitempty"`
	// RetryAt is when a model call that failed is tried again.
	RetryAt   time.Time `json:"retry_at,omitzero"`
	Title     string    `json:"title"`
	Parent    string    `json:"parent,omitempty"`
	Agent     string    `json:"agent,omitempty"`
	Model     string    `json:"model,omitempty"`
	Dir       string    `json:"dir,omitempty"`
	Mode      string    `json:"mode"`
	Modes     []string  `json:"modes,omitempty"`
	Steps     int       `json:"steps"`
	Iteration int       `json:"iteration,omitempty"`
	// Answer ended the latest turn. AnswerCut means that history holds only its
	// start, and the transcript the whole.
	Answer    string       `json:"answer"`
	AnswerCut bool         `json:"answer_cut,omitempty"`
	Pending   []Request    `json:"pending"`
	Todos     []agent.Todo `json:"todos"`
	Tasks     []agent.Task `json:"tasks"`
	// Usage includes background agents.
	Usage agent.Usage `json:"usage"`
	Rules agent.Rules `json:"rules"`
	// Queued counts the messages that the model has yet to see.
	Queued int `json:"queued,omitempty"`
	// Decisions are the latest answers to requests. The transcript has them all.
	Decisions []Decided `json:"decisions,omitempty"`
	// Ignored are the latest signals that changed nothing, and why.
	Ignored []string `json:"ignored,omitempty"`
}

// MaxArguments is the most bytes of a call's arguments that a request shows.
const MaxArguments = 16 << 10

// Request is a call that waits for a person: for approval or, if it has a
// question, for a message.
type Request struct {
	// ID is short and never used again in its session.
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Arguments are whole, unless Cut is set: then they are a JSON string that
	// holds their start.
	Arguments json.RawMessage `json:"arguments"`
	Cut       bool            `json:"cut,omitempty"`
	Summary   string          `json:"summary,omitempty"`
	// AlwaysAsks means that no standing approval would cover this call.
	AlwaysAsks bool     `json:"always_asks,omitempty"`
	Question   string   `json:"question,omitempty"`
	Choices    []string `json:"choices,omitempty"`
	// Session made the call: this one, or one of its background agents.
	Session string `json:"session"`
	// Preview names a blob of that session with the whole command, diff or arguments.
	Preview string `json:"preview,omitempty"`
	// Exact is the rule that [AlwaysArgs] would add.
	Exact agent.Rule `json:"exact,omitempty"`
	Since time.Time  `json:"since"`
}

// Decided is a request that has been answered.
type Decided struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	agent.Decision
}
