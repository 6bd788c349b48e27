// Package transcript rebuilds, from a store's entries, what the model sees at
// a point of a session and the state that its providers had there.
package transcript

import (
	"context"
	"fmt"
	"slices"

	"github.com/harness/harness/agent"
)

// View is a session at one entry. It is immutable, so attempts can share it.
type View struct {
	// Last is the entry itself, without its messages or cut.
	Last     agent.Entry
	Prompt   agent.Prompt
	State    agent.State
	Messages []agent.Message
}

// Admit turns a stored message into what the model is shown.
type Admit func(agent.Message) agent.Message

// Entry returns one entry.
func Entry(ctx context.Context, store agent.Transcripts, key agent.Key, seq int) (agent.Entry, error) {
	for entry, err := range store.Entries(ctx, key, seq, seq) {
		return entry, err
	}
	return agent.Entry{}, fmt.Errorf("entry %d: %w", seq, agent.ErrNotFound)
}

// Load returns the view at head. It reads back only to the latest cut, or to
// known if that is an earlier view past the cut, so its cost does not grow with
// the session. With a nil admit the view has no messages.
func Load(ctx context.Context, store agent.Transcripts, key agent.Key, head int, known View, admit Admit) (View, error) {
	if known.Last.Seq == head {
		return known, nil
	}
	if head == 0 {
		return View{}, nil
	}
	last, err := Entry(ctx, store, key, head)
	if err != nil {
		return View{}, err
	}
	view, from := View{}, last.Base
	if known.Last.Seq >= last.Base && known.Last.Seq < head {
		view, from = known, known.Last.Seq+1
	}
	view.Messages = slices.Clip(view.Messages)
	for entry, err := range store.Entries(ctx, key, from, head-1) {
		if err != nil {
			return View{}, err
		}
		view.add(entry, admit)
	}
	view.add(last, admit)
	return view, nil
}

// Next returns the view after one more entry.
func (v View) Next(e agent.Entry, admit Admit) View {
	v.Messages = slices.Clip(v.Messages)
	v.add(e, admit)
	return v
}

func (v *View) add(e agent.Entry, admit Admit) {
	if e.Prompt != nil {
		v.Prompt = *e.Prompt
	}
	added := e.Messages
	if e.Cut != nil {
		v.State, v.Messages, added = nil, nil, e.Cut.Context
	}
	v.State = v.State.With(e.State)
	if admit != nil {
		for _, m := range added {
			v.Messages = append(v.Messages, admit(m))
		}
	}
	e.Messages, e.Cut = nil, nil
	v.Last = e
}

// OpenCalls returns the calls of the latest reply, if no results follow it.
func (v View) OpenCalls() []agent.ToolCall {
	if len(v.Messages) == 0 {
		return nil
	}
	return v.Messages[len(v.Messages)-1].Calls
}

// Reply returns the model's message in an entry, if it has one.
func Reply(e agent.Entry) (agent.Message, bool) {
	if n := len(e.Messages); n > 0 && e.Messages[n-1].Role == agent.RoleAssistant {
		return e.Messages[n-1], true
	}
	return agent.Message{}, false
}

// Result returns the message that answers a call.
func Result(call agent.ToolCall, o agent.Outcome) agent.Message {
	return agent.Message{Role: agent.RoleTool, CallID: call.ID, Tool: call.Name, Text: o.Text, IsError: o.IsError, Decision: o.Decision}
}

// Ref returns the [agent.Message.Ref] of a message.
func Ref(seq, index int) string { return fmt.Sprintf("%d.%d", seq, index) }
