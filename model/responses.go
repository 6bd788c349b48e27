package model

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harness/harness/agent"
)

// responsesFields asks the endpoint to store nothing: the transcript is ours, so
// that a session can be forked, compacted or moved to another model.
func (d dialect) responsesFields(fields object, t tuning) {
	const minOutput = 16 // the API refuses less
	fields["store"] = false
	if d.quirks&noEncrypted == 0 {
		fields["include"] = []string{"reasoning.encrypted_content"}
	}
	if t.maxOutput > 0 {
		fields["max_output_tokens"] = max(t.maxOutput, minOutput)
	}
	if t.effort != "" {
		reasoning := object{"effort": t.effort}
		if d.quirks&noSummary == 0 {
			reasoning["summary"] = "auto"
		}
		fields["reasoning"] = reasoning
	}
	if t.format != nil {
		t.format["type"] = "json_schema"
		fields["text"] = object{"format": t.format}
	}
}

func (d dialect) responsesItems(m agent.Message, x extra) []any {
	if m.Role == agent.RoleTool {
		return []any{object{"type": "function_call_output", "call_id": d.callID(m.CallID), "output": m.Text}}
	}
	var items []any
	for _, reasoning := range x.Items {
		items = append(items, reasoning)
	}
	if strings.TrimSpace(m.Text) != "" {
		message := object{"type": "message", "role": m.Role, "content": m.Text}
		if x.Phase != "" {
			message["phase"] = x.Phase
		}
		items = append(items, message)
	}
	for _, call := range m.Calls {
		item := function(call)
		item["type"], item["call_id"] = "function_call", d.callID(call.ID)
		items = append(items, item)
	}
	return items
}

// responsesEvent takes in an event, or a whole response. Deltas give the live
// text; a finished item adds whatever its deltas did not.
func (d *draft) responsesEvent(event gjson.Result) error {
	index, delta := event.Get("output_index").Int(), event.Get("delta").Str
	switch kind := strings.TrimPrefix(event.Get("type").Str, "response."); kind {
	case "output_text.delta", "refusal.delta":
		d.responsesText(index, delta)
	case "reasoning_summary_text.delta", "reasoning_text.delta", "reasoning.delta":
		d.write(agent.Delta{Reasoning: delta})
	case "reasoning_summary_part.added":
		if d.reasoning.Len() > 0 {
			d.write(agent.Delta{Reasoning: "\n\n"})
		}
	case "output_item.added":
		if item := event.Get("item"); item.Get("type").Str == "function_call" {
			d.responsesCall(index, item)
		}
	case "function_call_arguments.delta":
		if call := d.findCall(index, ""); call != nil {
			call.arguments = append(call.arguments, delta...)
		}
		d.size += len(delta)
	case "output_item.done":
		d.responsesItem(index, event.Get("item"))
	case "completed", "incomplete", "failed", "done":
		return d.responsesEnd(event.Get("response"), kind)
	case "":
		if event.Get("object").Str == "response" {
			return d.responsesEnd(event, "")
		}
	}
	return nil
}

// responsesText adds text, with a blank line between that of two items.
func (d *draft) responsesText(index int64, text string) {
	if text == "" {
		return
	}
	if d.text.Len() > 0 && index != d.textItem {
		text = "\n\n" + text
	}
	d.textItem = index
	d.write(agent.Delta{Text: text})
}

// responsesCall starts a call, or completes the one with its id.
func (d *draft) responsesCall(index int64, item gjson.Result) {
	id := item.Get("call_id").Str
	call := d.findCall(index, id)
	if call == nil || id != "" && call.id != "" && id != call.id {
		if len(d.calls) > maxCalls {
			return // the reply is about to be refused
		}
		call = &draftCall{index: index}
		d.calls = append(d.calls, call)
	}
	call.id, call.name = cmp.Or(id, call.id), cmp.Or(item.Get("name").Str, call.name)
	if arguments := argumentsOf(item.Get("arguments")); arguments != "" {
		d.size += max(len(arguments)-len(call.arguments), 0)
		call.arguments = []byte(arguments)
	}
	d.size += len(call.id) + len(call.name)
}

func (d *draft) responsesItem(index int64, item gjson.Result) {
	d.sawItem = true
	d.size += 64 // a hosted search is progress too
	switch item.Get("type").Str {
	case "function_call":
		d.responsesCall(index, item)
	case "message":
		d.extra.Phase = item.Get("phase").Str
		if d.text.Len() == 0 || index > d.textItem {
			d.responsesText(index, partsOf(item.Get("content")))
		}
	case "reasoning":
		if d.reasoning.Len() == 0 {
			d.write(agent.Delta{Reasoning: cmp.Or(partsOf(item.Get("summary")), partsOf(item.Get("content")))})
		}
		d.keepReasoning(item)
	}
}

// keepReasoning keeps an item that can be sent back. One with neither encrypted
// nor plain content only points at stored state, of which there is none.
func (d *draft) keepReasoning(item gjson.Result) {
	kept := json.RawMessage(item.Raw)
	if sealed := item.Get("encrypted_content").Str; sealed != "" {
		// With its id, the endpoint would demand the ids of the items after it.
		summary := json.RawMessage(cmp.Or(first(item, "summary").Raw, "[]"))
		kept = appendJSON(nil, object{"type": "reasoning", "summary": summary, "encrypted_content": sealed})
	} else if partsOf(item.Get("content")) == "" {
		return
	}
	d.extra.Items = append(d.extra.Items, kept)
	d.size += len(kept)
}

func (d *draft) responsesEnd(response gjson.Result, kind string) error {
	status := cmp.Or(response.Get("status").Str, kind)
	if status == "failed" {
		return newRefusal(0, nil, "the response failed") // one with a reason never gets here
	}
	d.header(response)
	// The final list may leave items out, so its positions count only when the
	// stream gave none whole.
	if !d.sawItem {
		for i, item := range response.Get("output").Array() {
			d.responsesItem(int64(i), item)
		}
	}
	if status == "incomplete" {
		status = cmp.Or(response.Get("incomplete_details.reason").Str, "max_output_tokens")
	}
	if status != "in_progress" && status != "queued" {
		d.finish, d.closed = status, true
	}
	return nil
}

func partsOf(parts gjson.Result) string {
	var b strings.Builder
	for _, part := range parts.Array() {
		b.WriteString(cmp.Or(part.Str, first(part, "text", "refusal").Str))
	}
	return b.String()
}
