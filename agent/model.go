package agent

import (
	"context"
	"encoding/json"
	"time"
)

// Model answers one request. It must not retry: it returns a [*ModelError]
// that says what kind of fault it met, and the session waits on a durable
// timer. Any other error counts as [FaultTransient].
type Model interface {
	Complete(ctx context.Context, req Request) (Reply, error)
}

// Describer is a [Model] that knows its name and its context window.
type Describer interface {
	// Name returns the model that is used when a request names none. It does
	// no I/O.
	Name() string
	// Window returns the context window of the named model ("" for the
	// default) as it is loaded now, or zero if that is not known. It is asked
	// again after every fault.
	Window(ctx context.Context, model string) int
}

// Prompt is the part of a request that stays the same through a session.
type Prompt struct {
	System string     `json:"system,omitempty"`
	Tools  []ToolSpec `json:"tools,omitempty"`
}

// Request is one model call. A model must not change it.
type Request struct {
	Prompt
	Messages []Message
	// Model names the model, verbatim. Empty means the default.
	Model string
	// Conversation is the same for requests whose Messages mostly extend those
	// of the one before, so it can key a cache. It is empty for a lone request.
	Conversation string
	// MaxOutput caps the reply, in tokens. Zero leaves it to the endpoint.
	MaxOutput int
	// NoTools forbids tool calls, but keeps the tools in the cached prompt.
	NoTools bool
	// Schema asks for an answer in JSON of this shape. It is a hint: the caller
	// validates.
	Schema json.RawMessage
	// Stream, if set, receives the reply piece by piece. It must not block.
	Stream func(Delta)
}

// Delta is a piece of a reply.
type Delta struct {
	Text      string
	Reasoning string
}

// Reply is a model's whole answer to a request.
type Reply struct {
	Message Message
	// Usage is zero if the endpoint reported none.
	Usage Usage
	// ID, Model and FinishReason are as the endpoint reported them.
	ID, Model, FinishReason string
	// Truncated means that the reply hit the output cap.
	Truncated bool
	// Notice is something that the user should hear, such as a setting that
	// the endpoint refused.
	Notice string
}

// Fault sorts a model's failures by what can mend them.
type Fault string

// The kinds of fault.
const (
	FaultTransient   Fault = "transient"   // a 5xx or a broken stream: try again
	FaultEmpty       Fault = "empty"       // a reply with no text and no call: say so, and try a few times
	FaultThrottled   Fault = "throttled"   // a rate or usage limit that will lift
	FaultUnreachable Fault = "unreachable" // no connection, or no such model loaded
	FaultOverflow    Fault = "overflow"    // the request exceeds the window: compact
	FaultPermanent   Fault = "permanent"   // key, billing, bad request: a person must act
)

// ModelError is a model's failure.
type ModelError struct {
	Fault Fault `json:"fault"`
	// Message is one line that names the cause and, if a person can mend it,
	// the next step. It holds no secret.
	Message string `json:"message"`
	// RetryAfter is how long the endpoint asked us to wait, if it did.
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	// Window is the context window, if an overflow error named it.
	Window int `json:"window,omitempty"`
}

// Error returns the message.
func (e *ModelError) Error() string { return e.Message }
