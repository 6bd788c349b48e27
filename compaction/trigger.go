package compaction

import (
	"slices"

	"github.com/harness/harness/agent"
)

// Size is what a [Trigger] knows of a conversation. Tokens covers all of it.
// The other counts leave out the summary and the requests that earlier cuts
// kept, since no further cut would remove them.
type Size struct {
	Tokens, Budget int
	Messages       int
	// Turns counts requests, and a turn whose start was cut.
	Turns     int
	Groups    int
	ToolCalls int
}

func measure(c Context) Size {
	size := Size{Tokens: total(c.Messages), Budget: c.Budget}
	live := c.Messages[remains(c.Messages):]
	size.Messages = len(live)
	for i := range live {
		m := &live[i]
		size.ToolCalls += len(m.Calls)
		if m.Role != agent.RoleTool {
			size.Groups++
		}
		if i == 0 || m.IsRequest() {
			size.Turns++
		}
	}
	return size
}

// Trigger is a condition on a conversation. It is asked on every step.
type Trigger func(Size) bool

// Always is the trigger that always fires.
func Always(Size) bool { return true }

// Never is the trigger that never fires.
func Never(Size) bool { return false }

// HasToolCalls is the trigger that fires while there is a tool call.
func HasToolCalls(s Size) bool { return s.ToolCalls > 0 }

// TokensExceed fires above n tokens.
func TokensExceed(n int) Trigger { return func(s Size) bool { return s.Tokens > n } }

// TokensBelow fires below n tokens. It suits [Cut.Until].
func TokensBelow(n int) Trigger { return func(s Size) bool { return s.Tokens < n } }

// MessagesExceed fires above n messages.
func MessagesExceed(n int) Trigger { return func(s Size) bool { return s.Messages > n } }

// TurnsExceed fires above n turns.
func TurnsExceed(n int) Trigger { return func(s Size) bool { return s.Turns > n } }

// GroupsExceed fires above n groups.
func GroupsExceed(n int) Trigger { return func(s Size) bool { return s.Groups > n } }

// All fires when every one of triggers does.
func All(triggers ...Trigger) Trigger {
	return func(s Size) bool { return !slices.ContainsFunc(triggers, func(t Trigger) bool { return !t(s) }) }
}

// Any fires when one of triggers does.
func Any(triggers ...Trigger) Trigger {
	return func(s Size) bool { return slices.ContainsFunc(triggers, func(t Trigger) bool { return t(s) }) }
}
