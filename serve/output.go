package serve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/internal/transcript"
)

// maxToolOutput is the most bytes of a tool's result that an item shows.
const maxToolOutput = 16 << 10

// none is the index of an item that has not been added.
const none = -1

// output turns what a session did into the protocol's items and events. It does no I/O.
type output struct {
	id      responseID
	opening *opening
	end     *ending
	items   []item
	// send, if set, gets the events. They are valid only during the call.
	send   func(event)
	events int

	// head and steps are those of the last entry taken in, and calls its reply's.
	head, steps int
	calls       []call
	// replies counts this response's. If the latest ended a turn, answer is its text.
	replies int
	answer  *string
	usage   agent.Usage

	// writing is the message that has had the text sent so far, by that attempt.
	writing int
	sent    strings.Builder
	attempt int64
}

type call struct {
	agent.ToolCall
	item     int
	approval string
	finished bool
}

func (o *output) emit(e event) {
	e.Sequence = o.events
	o.events++
	if o.send != nil {
		o.send(e)
	}
}

func (o *output) announce(kind string) { o.emit(event{Type: kind, Response: o.object()}) }

func (o *output) add(it item) int {
	index := len(o.items)
	if it.ID == "" {
		it.ID = fmt.Sprintf("%s_%s_%d_%d", map[string]string{"message": "msg", "mcp_call": "mcp"}[it.Type], o.id.session, o.id.number, index)
	}
	o.items = append(o.items, it)
	o.emit(event{Type: "response.output_item.added", OutputIndex: &index, Item: &it})
	return index
}

// about emits an event that concerns an item.
func (o *output) about(index int, e event) {
	e.OutputIndex, e.ItemID = &index, o.items[index].ID
	o.emit(e)
}

func (o *output) done(index int, status string) {
	o.items[index].Status = status
	o.emit(event{Type: "response.output_item.done", OutputIndex: &index, Item: &o.items[index]})
}

// typed means that the caller parses the output, so that it must hold the
// answer which passed the schema and no other text.
func (o *output) typed() bool { return len(o.opening.Schema) > 0 }

func (o *output) addText(delta string) {
	if delta == "" {
		return
	}
	if o.writing == none {
		o.writing = o.add(item{Type: "message", Status: inProgress, Role: "assistant", Content: []part{}})
		o.about(o.writing, event{Type: "response.content_part.added", ContentIndex: new(0), Part: &part{Type: "output_text"}})
	}
	o.sent.WriteString(delta)
	o.about(o.writing, event{Type: "response.output_text.delta", ContentIndex: new(0), Delta: delta, Logprobs: &[0]struct{}{}})
}

// closeText ends the open message, if there is one, with this as its text.
func (o *output) closeText(status, whole string) {
	if o.writing == none {
		return
	}
	final := part{Type: "output_text", Text: whole}
	o.items[o.writing].Content = []part{final}
	o.about(o.writing, event{Type: "response.output_text.done", ContentIndex: new(0), Text: &whole, Logprobs: &[0]struct{}{}})
	o.about(o.writing, event{Type: "response.content_part.done", ContentIndex: new(0), Part: &final})
	o.done(o.writing, status)
	o.writing = none
	o.sent.Reset()
}

// withdraw takes back text that the model did not stand by. The protocol cannot
// remove an item, so it stays, empty and incomplete.
func (o *output) withdraw() { o.closeText(incomplete, "") }

func (o *output) addPiece(p piece) {
	if o.attempt = p.Attempt; p.Anew {
		o.withdraw()
	}
	o.addText(p.Text)
}

// say completes a message, on top of the text that was sent if that is its start.
func (o *output) say(whole, phase string) {
	if !strings.HasPrefix(whole, o.sent.String()) {
		o.withdraw()
	}
	if o.addText(whole[o.sent.Len():]); o.writing != none {
		o.items[o.writing].Phase = phase
	}
	o.closeText(completed, whole)
}

// standAt moves on to an entry without telling it.
func (o *output) standAt(e agent.Entry) {
	o.head, o.steps, o.calls = e.Seq, e.Step, nil
	reply, _ := transcript.Reply(e)
	for _, c := range reply.Calls {
		o.calls = append(o.calls, call{ToolCall: c, item: none})
	}
}

// inherit marks what the response before has left of the open calls.
func (o *output) inherit() {
	for i := range o.calls {
		o.calls[i].finished = slices.Contains(o.opening.Finished, i)
		for _, request := range o.opening.Settled {
			if request.Position == i && request.Question == "" {
				o.calls[i].approval = o.id.approval(request.ID)
			}
		}
	}
}

// addEntry tells an entry, which begins with the results of the calls before it.
func (o *output) addEntry(e agent.Entry) {
	for position := range min(len(o.calls), len(e.Messages)) {
		o.endCall(position, e.Messages[position])
	}
	o.standAt(e)
	o.usage = o.usage.Add(e.Usage)
	reply, ok := transcript.Reply(e)
	if !ok {
		return
	}
	o.replies++
	if o.answer = nil; endsTurn(e) {
		o.answer = &reply.Text
	}
	switch {
	case o.typed():
	case len(reply.Calls) > 0:
		o.say(reply.Text, "commentary")
	case o.answer != nil:
		o.say(reply.Text, "final_answer")
	default:
		o.withdraw() // it was cut off, and the model is asked for it again
	}
}

func endsTurn(e agent.Entry) bool {
	reply, ok := transcript.Reply(e)
	return ok && len(reply.Calls) == 0 && (!e.Truncated || e.Limit != "")
}

func (o *output) beginCall(position int) {
	if c := &o.calls[position]; c.item == none {
		c.item = o.add(item{Type: "mcp_call", Status: inProgress, ServerLabel: label, Name: c.Name, Arguments: string(c.Arguments), Approval: c.approval})
		o.about(c.item, event{Type: "response.mcp_call.in_progress"})
	}
}

func (o *output) endCall(position int, result agent.Message) {
	c := &o.calls[position]
	if c.finished {
		return
	}
	o.beginCall(position)
	c.finished = true
	shown, status := text.Head(result.Text, maxToolOutput), completed
	if len(shown) < len(result.Text) {
		shown += fmt.Sprintf("\n[%d more bytes are in the transcript]", len(result.Text)-len(shown))
	}
	if result.IsError {
		o.items[c.item].Error, status = &toolError{"mcp_tool_execution_error", shown}, failed
	} else {
		o.items[c.item].Output = shown
	}
	o.about(c.item, event{Type: "response.mcp_call." + status})
	o.done(c.item, status)
}

func (o *output) finish(end *ending) {
	o.closeText(incomplete, o.sent.String())
	for _, c := range o.calls {
		if c.item != none && !c.finished {
			o.done(c.item, incomplete)
		}
	}
	if o.typed() && o.answer != nil && end.Status == completed && len(end.Pending) == 0 {
		o.say(*o.answer, "final_answer")
	}
	for _, request := range end.Pending {
		if request.Question != "" {
			o.say(request.Question, "final_answer")
			continue
		}
		o.done(o.add(item{ID: o.id.approval(request.ID), Type: "mcp_approval_request", ServerLabel: label, Name: request.Tool, Arguments: request.Arguments}), "")
	}
	if o.end = end; end.Status == cancelled { // the protocol has no event for it
		o.announce("response." + incomplete)
	} else {
		o.announce("response." + end.Status)
	}
}

// object returns the response as it stands.
func (o *output) object() *object {
	obj := &object{
		ID: o.id.String(), Object: "response", CreatedAt: o.opening.Created, Status: inProgress, Model: o.opening.Model,
		Output: append([]item{}, o.items...), Background: o.opening.Background, Previous: orNull(o.opening.Previous),
		Instructions: orNull(o.opening.Instructions), Metadata: o.opening.Metadata, Text: textOptions{o.opening.Format},
		Store: true, ParallelToolCalls: true, ToolChoice: "auto",
	}
	if o.writing != none {
		obj.Output[o.writing].Content = []part{{Type: "output_text", Text: o.sent.String()}}
	}
	if o.end == nil {
		return obj
	}
	spent := o.end.Usage
	obj.Status, obj.Usage = o.end.Status, &usage{Input: spent.InputTokens, Output: spent.OutputTokens, Total: spent.InputTokens + spent.OutputTokens}
	obj.Usage.InputDetails.Cached = spent.CachedTokens
	switch o.end.Status {
	case completed:
		obj.CompletedAt = o.end.Time
	case incomplete:
		obj.IncompleteDetails = &shortfall{o.end.Reason}
	case failed:
		obj.Error = &failure{"server_error", o.end.Reason}
	}
	return obj
}
