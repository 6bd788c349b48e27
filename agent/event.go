package agent

import (
	"context"
	"iter"
	"time"
)

// Feed carries live events to viewers in any process. It is a view, not the
// record: a crash may lose the last few, and old ones are dropped.
type Feed interface {
	// Publish queues events and returns at once. They keep their order.
	Publish(key Key, events ...Event)
	// Cursor returns the cursor of a session's latest event, or zero.
	Cursor(ctx context.Context, key Key) (int64, error)
	// Follow yields a session's events after a cursor, and then new ones as
	// they come, until ctx ends.
	Follow(ctx context.Context, key Key, after int64) iter.Seq2[Event, error]
}

// EventType says which fields of an [Event] are set.
type EventType string

// The types of event.
const (
	// EventStep opens an attempt at a model call. A viewer drops the text of
	// any earlier attempt at the same step.
	EventStep       EventType = "step"
	EventText       EventType = "text"        // Text is a piece of the reply
	EventReasoning  EventType = "reasoning"   // Text is a piece of the reasoning
	EventReply      EventType = "reply"       // Text is the whole reply; Usage, Context, Window
	EventMessage    EventType = "message"     // Text and ID of a message that reached the model; From names an evaluator
	EventToolCall   EventType = "tool_call"   // Tool, Position and Summary of a call that starts
	EventToolOutput EventType = "tool_output" // Text is a piece of a running call's output
	EventToolResult EventType = "tool_result" // Text is the start of the result; Summary, IsError
	EventTodos      EventType = "todos"       // Todos is the new list
	EventCompaction EventType = "compaction"  // Text describes the cut; Context, Window
	EventNotice     EventType = "notice"      // Text is something that the user should know
	EventState      EventType = "state"       // the status changed: Phase, and the reason in Text
)

// Event is something that happened in a session.
type Event struct {
	Type EventType `json:"type"`
	// Cursor is set by the store. It rises by one with each event of a session.
	Cursor   int64     `json:"cursor,omitempty"`
	Time     time.Time `json:"time,omitzero"`
	Step     int       `json:"step,omitempty"`
	Attempt  int       `json:"attempt,omitempty"`
	Text     string    `json:"text,omitempty"`
	ID       string    `json:"id,omitempty"`
	From     string    `json:"from,omitempty"`
	Tool     string    `json:"tool,omitempty"`
	Position int       `json:"position,omitempty"`
	Summary  string    `json:"summary,omitempty"`
	IsError  bool      `json:"is_error,omitempty"`
	Todos    []Todo    `json:"todos,omitempty"`
	Phase    Phase     `json:"state,omitempty"`
	// Usage is the session's total so far.
	Usage *Usage `json:"usage,omitempty"`
	// Context is how many tokens of the Window are in use.
	Context int `json:"context,omitempty"`
	Window  int `json:"window,omitempty"`
}
