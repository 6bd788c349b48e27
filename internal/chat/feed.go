package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
)

const (
	// tailEntries is how much of a transcript a viewer who joins is shown.
	tailEntries = 20
	// recapEvents is how far back the step in progress is looked for.
	recapEvents = 2000
)

// update is an event, with what the transcript adds to it.
type update struct {
	harness.Event
	// arguments are those of the call that a result belongs to.
	arguments json.RawMessage
	// err ends the feed.
	err error
}

// feed tells a session's story once and in order. Live events are quick, but a
// crash can lose some and a retry repeats others. So the transcript has the last
// word: whenever events show that it has grown, it is read, and whatever they
// left out is told from there. The past is told in the same way.
type feed struct {
	session *harness.Session
	emit    func(update)

	read    int              // the last entry that was read
	replied int              // the last step whose reply was told
	calls   []agent.ToolCall // of that reply
	ended   map[int]bool     // the positions of those whose result was told
	told    map[string]bool  // the ids of the messages since then that were told
}

// follow tells the session's tail, and then all that happens until ctx ends.
func (f *feed) follow(ctx context.Context) error {
	joined, err := f.session.Cursor(ctx)
	if err != nil {
		return err
	}
	f.tail(ctx)
	for e, err := range f.session.Events(ctx, max(0, joined-recapEvents)) {
		if err != nil {
			return err
		}
		f.event(ctx, e, e.Status == nil && e.Cursor <= joined)
	}
	return nil
}

func (f *feed) tell(e agent.Event) { f.emit(update{Event: harness.Event{Event: e}}) }

// tail takes as long for ten thousand steps as for twenty.
func (f *feed) tail(ctx context.Context) {
	f.ended, f.told = map[int]bool{}, map[string]bool{}
	record, err := f.session.Record(ctx)
	if err != nil { // it has only just started, or its store is elsewhere
		return
	}
	f.read = max(0, record.Head-tailEntries)
	skipped := f.read > 0
	for entry, err := range f.session.Transcript(ctx, f.read+1) {
		if err != nil {
			return
		}
		if skipped {
			skipped = false
			f.tell(agent.Event{Type: agent.EventNotice, Text: fmt.Sprintf("from step %d on; `starter show %s` has it all", entry.Step, console.Quote(record.ID))})
		}
		f.entry(entry, agent.Event{Window: record.Settings.ContextWindow})
		if entry.Cut != nil {
			f.tell(agent.Event{Type: agent.EventCompaction, Text: "the context was compacted", Context: entry.Cut.After})
		}
	}
}

// event passes on an event that is news. An old one came before the viewer did.
func (f *feed) event(ctx context.Context, e harness.Event, old bool) {
	switch e.Type {
	case agent.EventState:
		if e.Phase != agent.Running {
			f.catchUp(ctx, e.Step)
		}
		if e.Status.Answer != "" && e.Step > f.replied && e.Phase != agent.Running { // the store is elsewhere
			f.replied = e.Step
			f.tell(agent.Event{Type: agent.EventReply, Text: e.Status.Answer})
		}
	case agent.EventReply:
		f.catchUp(ctx, e.Step)
		if e.Step < f.replied {
			return
		}
		if e.Step == f.replied {
			e.Text = "" // only its figures are news
		}
		f.replied = e.Step
	case agent.EventMessage, agent.EventStep, agent.EventText, agent.EventReasoning:
		if f.catchUp(ctx, e.Step-1); e.Step <= f.replied {
			return
		}
		if e.Type == agent.EventMessage {
			f.message(e.Event)
			return
		}
	case agent.EventToolCall, agent.EventToolOutput, agent.EventToolResult:
		if f.catchUp(ctx, e.Step); e.Step < f.replied || f.ended[e.Position] {
			return
		}
		if e.Type == agent.EventToolResult {
			f.result(e.Event)
			return
		}
	default:
		if old {
			return
		}
	}
	f.emit(update{Event: e})
}

// catchUp reads the transcript as far as a step's reply.
func (f *feed) catchUp(ctx context.Context, step int) {
	if f.replied >= step {
		return
	}
	for entry, err := range f.session.Transcript(ctx, f.read+1) {
		if err != nil { // the next event tries again
			return
		}
		if f.entry(entry, agent.Event{}); f.replied >= step {
			return
		}
	}
}

// entry tells what events have not told of an entry. Its reply is made from base.
func (f *feed) entry(entry agent.Entry, base agent.Event) {
	f.read = entry.Seq
	for i, m := range entry.Messages {
		switch {
		case m.Role == agent.RoleTool && i < len(f.calls) && !f.ended[i]: // results come first, in the order of their calls
			f.result(agent.Event{Type: agent.EventToolResult, Position: i, Tool: m.Tool, Text: m.Text, IsError: m.IsError})
		case m.IsRequest() || m.Kind == agent.KindFeedback:
			f.message(agent.Event{Type: agent.EventMessage, ID: m.ID, From: m.From, Text: m.Text})
		case m.Role == agent.RoleAssistant:
			f.replied, f.calls, f.ended, f.told = entry.Step, m.Calls, map[int]bool{}, map[string]bool{}
			base.Type, base.Text, base.Context = agent.EventReply, m.Text, entry.Usage.InputTokens+entry.Usage.OutputTokens
			f.tell(base)
		}
	}
}

func (f *feed) message(e agent.Event) {
	if !f.told[e.ID] {
		f.told[e.ID] = true
		f.tell(e)
	}
}

func (f *feed) result(e agent.Event) {
	u := update{Event: harness.Event{Event: e}}
	if f.ended[e.Position] = true; e.Position < len(f.calls) {
		u.arguments = f.calls[e.Position].Arguments
		u.Summary = cmp.Or(u.Summary, subject(u.arguments))
	}
	f.emit(u)
}
