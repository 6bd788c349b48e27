// Package compaction keeps a conversation of any length within a model's window.
//
// A [Strategy] decides when and what to cut. [Apply] runs one and then sees to
// what must hold whatever it did. [Default] suits most agents; others are built
// from [Fold], [Slide], [Truncate], [Summarize], [Window], [Func] and [Pipeline]:
//
//	Pipeline(Fold(MessagesExceed(7)), Slide(TurnsExceed(4)), Truncate(GroupsExceed(12)))
//
// Nothing is forgotten: the transcript keeps every message, and what stands in
// for one tells the model how to read it.
package compaction

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/harness/harness/agent"
)

// Context is a conversation that may need a cut.
type Context struct {
	Messages []agent.Message
	// Budget is the tokens that the messages may take: the window less the
	// prompt, the output cap and the providers' notes.
	Budget int
	// Model writes summaries. It may be nil.
	Model agent.Model
	// Force demands a deep cut now, for the user or after an overflow error.
	Force bool
}

// Strategy decides when and how a conversation is shortened. One value serves
// many sessions at once. If it is a [fmt.Stringer], traces show that name.
type Strategy interface {
	// Due is asked before every model call, so it must be cheap. It must not
	// change the messages, and should be false if Compact would change nothing.
	Due(Context) bool
	// Compact returns the messages to go on with. It is called when Due or
	// Force is true, and may be called again after a crash.
	Compact(context.Context, Context) ([]agent.Message, error)
}

// ErrNoRoom means that what no cut may remove is larger than the budget.
var ErrNoRoom = errors.New("no room in the context window")

// Due reports whether [Apply] should run: a cut is forced, the messages are
// over budget, or the strategy asks for one.
func Due(s Strategy, c Context) bool { return c.Force || total(c.Messages) > c.Budget || s.Due(c) }

// Apply runs a strategy on a copy of the messages. Whatever the strategy does:
//
//   - The result is within the budget, or the error is [ErrNoRoom].
//   - Every call is followed by its result. Calls at the very end that still
//     await theirs are left as they are.
//   - The first and the latest request are there verbatim, and the others as
//     far as room allows. Those that were answered are marked as done.
//   - Every message has Tokens set.
//
// A strategy's error is returned as it is. The built-in ones fail only if ctx
// ends, or with a [*agent.ModelError] that waiting can mend.
func Apply(ctx context.Context, s Strategy, c Context) ([]agent.Message, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	settled, open := splitOpen(counted(clone(c.Messages)))
	c.Messages, c.Budget = paired(settled), c.Budget-total(open)
	before, fixed := c.Messages, pinned(c.Messages)
	if fixed > c.Budget {
		return nil, noRoom("the first and the latest request", fixed, c.Budget)
	}

	after, err := run(ctx, s, c)
	if err != nil {
		return nil, err
	}
	after = thinRequests(after, c.Budget)
	shallow := c.Force && 2*(total(after)-fixed) > total(before)-fixed
	if _, deep := s.(window); total(after) > c.Budget || shallow && !deep {
		// Without a model the default strategy folds and truncates, and cannot fail.
		after, _ = Default().Compact(ctx, Context{Messages: after, Budget: c.Budget, Force: c.Force})
		after = squeeze(thinRequests(after, c.Budget), c.Budget)
	}
	if total(after) > c.Budget {
		if total(before) > c.Budget {
			return nil, noRoom("the requests and the latest step, cut short,", total(after), c.Budget)
		}
		after = before // the notice of a cut took more than the cut freed
	}
	return slices.Concat(after, open), nil
}

func noRoom(what string, need, budget int) error {
	return fmt.Errorf("%w: %s take %d tokens, and the prompt and the output cap leave %d; "+
		"use a larger context window, a lower output cap or fewer tools", ErrNoRoom, what, need, max(budget, 0))
}

// run gives a strategy its turn, and trusts nothing that comes back.
func run(ctx context.Context, s Strategy, c Context) (_ []agent.Message, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the compaction strategy panicked: %v", cause)
		}
	}()
	original := c.Messages
	if !c.Force && !s.Due(c) {
		return original, nil
	}
	c.Messages = clone(original)
	left, err := s.Compact(ctx, c)
	if err != nil {
		return nil, err
	}
	left = slices.Clone(left)
	for i := range left {
		left[i].Tokens = CountMessage(left[i])
	}
	return mend(original, left), nil
}

// splitOpen sets apart a last group whose results are still to come.
func splitOpen(messages []agent.Message) (settled, open []agent.Message) {
	at := len(messages)
	if groups := Groups(messages); len(groups) > 0 {
		if last := groups[len(groups)-1]; len(last) <= len(last[0].Calls) {
			at -= len(last)
		}
	}
	return messages[:at], messages[at:]
}

func counted(messages []agent.Message) []agent.Message {
	for i := range messages {
		messages[i].Tokens = tokensOf(&messages[i])
	}
	return messages
}

func clone(messages []agent.Message) []agent.Message {
	copies := slices.Clone(messages)
	for i := range copies {
		m := &copies[i]
		m.Extra, m.Calls = slices.Clone(m.Extra), slices.Clone(m.Calls)
		for j, call := range m.Calls {
			m.Calls[j].Arguments, m.Calls[j].Extra = slices.Clone(call.Arguments), slices.Clone(call.Extra)
		}
		if m.Decision != nil {
			m.Decision = new(*m.Decision)
		}
	}
	return copies
}
