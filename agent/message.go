package agent

import (
	"encoding/json"
	"time"
)

// Role is the side of the conversation that a message is on.
type Role string

// The roles. System text is no message: it is part of the [Prompt].
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Kind tells a person's messages from those that the harness sends in the
// user's role.
type Kind string

// The kinds of user message.
const (
	KindRequest  Kind = ""         // from a person, or from a background agent's parent
	KindNote     Kind = "note"     // a provider's current state, or a notice from the harness
	KindFeedback Kind = "feedback" // an evaluator's reason to go on
	KindSummary  Kind = "summary"  // stands for what compaction removed
)

// Message is one item of a conversation, in the one form that is stored
// whatever protocol the model speaks.
type Message struct {
	Role Role   `json:"role"`
	Text string `json:"text,omitempty"`

	// Kind, ID and From describe a user message. ID is the sender's, and From
	// names the provider or evaluator behind a note or feedback.
	Kind Kind   `json:"kind,omitempty"`
	ID   string `json:"id,omitempty"`
	From string `json:"from,omitempty"`

	// Calls and Reasoning belong to an assistant message. Extra is whatever
	// else the endpoint wants back; only the [Model] that wrote it reads it.
	Calls     []ToolCall      `json:"calls,omitempty"`
	Reasoning string          `json:"reasoning,omitempty"`
	Extra     json.RawMessage `json:"extra,omitempty"`

	// CallID, Tool, IsError and Decision belong to a tool result.
	CallID   string    `json:"call_id,omitempty"`
	Tool     string    `json:"tool,omitempty"`
	IsError  bool      `json:"is_error,omitempty"`
	Decision *Decision `json:"decision,omitempty"`

	// Ref is the message's place in the transcript, as "entry.index". A
	// shortened copy keeps it, so that the model can read the original.
	Ref string `json:"ref,omitempty"`
	// Tokens is the count of the message as the model sees it, taken once.
	Tokens int `json:"tokens,omitempty"`
}

// IsRequest reports whether m is something that the user asked or said.
func (m Message) IsRequest() bool { return m.Role == RoleUser && m.Kind == KindRequest }

// ToolCall is a model's request to run one tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is always a JSON object.
	Arguments json.RawMessage `json:"arguments"`
	// Malformed says why the model's own arguments were unusable. Such a call
	// has the arguments {} and is answered with an error, never run.
	Malformed string `json:"malformed,omitempty"`
	// Extra is what the endpoint wants back with the call, such as a signature.
	Extra json.RawMessage `json:"extra,omitempty"`
}

// Decision records how a person answered a request for approval.
type Decision struct {
	Approved bool      `json:"approved"`
	Reason   string    `json:"reason,omitempty"`
	By       string    `json:"by,omitempty"`
	At       time.Time `json:"at"`
}

// Usage is what has been spent on model calls.
type Usage struct {
	Steps        int `json:"steps,omitempty"`
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	// CachedTokens is the part of InputTokens that the endpoint had cached.
	CachedTokens int `json:"cached_tokens"`
	// Cost is in the currency of the agent's prices, and zero without them.
	Cost float64 `json:"cost,omitempty"`
}

// Add returns the sum of u and v.
func (u Usage) Add(v Usage) Usage {
	return Usage{
		Steps:        u.Steps + v.Steps,
		InputTokens:  u.InputTokens + v.InputTokens,
		OutputTokens: u.OutputTokens + v.OutputTokens,
		CachedTokens: u.CachedTokens + v.CachedTokens,
		Cost:         u.Cost + v.Cost,
	}
}

// Price is what a model costs per million tokens.
type Price struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
	// Cached is the price of cached input. Zero means the same as Input.
	Cached float64 `json:"cached,omitempty"`
}

// Of returns the cost of u's tokens.
func (p Price) Of(u Usage) float64 {
	if p.Cached == 0 {
		p.Cached = p.Input
	}
	fresh := u.InputTokens - u.CachedTokens
	return (float64(fresh)*p.Input + float64(u.CachedTokens)*p.Cached + float64(u.OutputTokens)*p.Output) / 1e6
}
