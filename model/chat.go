package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harness/harness/agent"
)

// unsigned is Google's stand-in for the signature of a call that it did not make.
var unsigned = json.RawMessage(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)

func (d dialect) chatFields(fields object, t tuning) {
	if d.quirks&noStreamOptions == 0 {
		fields["stream_options"] = object{"include_usage": true}
	}
	switch {
	case t.maxOutput <= 0:
	case d.quirks&completionTokens != 0:
		fields[maxCompletionTokens] = t.maxOutput
	default:
		fields[maxTokens] = t.maxOutput
	}
	if d.quirks&effortNone != 0 {
		t.effort = "none"
	}
	if t.effort != "" {
		fields["reasoning_effort"] = t.effort
	}
	if t.format != nil {
		fields["response_format"] = object{"type": "json_schema", "json_schema": t.format}
	}
}

func (d dialect) chatMessages(m agent.Message, x extra, previous turn) []any {
	message := object{"role": m.Role, "content": m.Text}
	switch m.Role {
	case agent.RoleTool:
		message["tool_call_id"] = d.callID(m.CallID)
	case agent.RoleUser:
		if d.quirks&alternate != 0 && previous.role == agent.RoleTool {
			return []any{object{"role": agent.RoleAssistant, "content": "I have the results."}, message}
		}
	case agent.RoleAssistant:
		d.chatAssistant(message, m, x)
	}
	return []any{message}
}

func (d dialect) chatAssistant(message object, m agent.Message, x extra) {
	if d.quirks&padReasoning != 0 && len(m.Calls) > 0 {
		message["reasoning_content"] = ""
	}
	if x.Items != nil {
		message["reasoning_details"] = x.Items // these hold the text too
	} else if x.Field != "" {
		message[x.Field] = m.Reasoning
	}
	if x.Content != nil {
		message["extra_content"] = x.Content
	}
	if len(m.Calls) == 0 {
		return
	}
	if strings.TrimSpace(m.Text) == "" {
		if message["content"] = ""; d.nullContent {
			message["content"] = nil
		}
	}
	calls := make([]object, len(m.Calls))
	for i, call := range m.Calls {
		calls[i] = object{"id": d.callID(call.ID), "type": "function", "function": function(call)}
		if x.Origin != "" && json.Valid(call.Extra) {
			calls[i]["extra_content"] = call.Extra
		} else if i == 0 && d.quirks&padSignature != 0 {
			calls[i]["extra_content"] = unsigned
		}
	}
	message["tool_calls"] = calls
}

// chatEvent takes in a chunk, or a whole completion.
func (d *draft) chatEvent(event gjson.Result) error {
	d.header(event)
	choice := event.Get("choices.0")
	if choice.Get("index").Int() != 0 {
		return nil
	}
	if e := choice.Get("error"); e.IsObject() {
		return newRefusal(0, nil, e.Raw)
	}
	d.finish = cmp.Or(choice.Get("finish_reason").Str, d.finish)

	delta := first(choice, "delta", "message")
	// Some servers send the same reasoning under both names.
	for _, field := range []string{"reasoning_content", "reasoning"} {
		if thought := delta.Get(field).Str; thought != "" {
			d.extra.Field = cmp.Or(d.extra.Field, field)
			d.write(agent.Delta{Reasoning: thought})
			break
		}
	}
	for key, value := range delta.ForEach {
		switch key.Str {
		case "content", "refusal":
			for _, part := range value.Array() { // a string is a list of itself
				d.write(agent.Delta{Text: cmp.Or(part.Str, part.Get("text").Str), Reasoning: part.Get("thinking.0.text").Str})
			}
		case "tool_calls":
			for _, call := range value.Array() {
				d.chatCall(call)
			}
		case "reasoning_details":
			for _, detail := range value.Array() {
				d.chatDetail(detail)
			}
		case "extra_content":
			if value.IsObject() {
				d.extra.Content = json.RawMessage(value.Raw)
			}
		}
	}
	return nil
}

// chatCall takes in a piece of a tool call. No one field tells which call it
// belongs to: servers omit the index, give every call index 0, repeat the id and
// name in each piece, or give several calls one id.
func (d *draft) chatCall(piece gjson.Result) {
	index := int64(-1)
	if i := piece.Get("index"); i.Type == gjson.Number {
		index = i.Int()
	}
	id, name := piece.Get("id").Str, piece.Get("function.name").Str
	arguments := argumentsOf(piece.Get("function.arguments"))

	call := d.findCall(index, id)
	if call == nil || call.endsAt(id, name, arguments) {
		if len(d.calls) > maxCalls {
			return // the reply is about to be refused
		}
		call = &draftCall{index: index}
		d.calls = append(d.calls, call)
	}
	call.id = cmp.Or(call.id, id)
	if strings.HasPrefix(name, call.name) {
		call.name = name
	} else {
		call.name += name
	}
	call.arguments = append(call.arguments, arguments...)
	signature := piece.Get("extra_content")
	if signature.IsObject() {
		call.extra = json.RawMessage(signature.Raw)
	}
	d.size += len(id) + len(name) + len(arguments) + len(signature.Raw)
}

// findCall returns the latest call at index with this id, else the latest at index.
func (d *draft) findCall(index int64, id string) *draftCall {
	var latest *draftCall
	for i := len(d.calls) - 1; i >= 0; i-- {
		call := d.calls[i]
		if index >= 0 && call.index != index {
			continue
		}
		if id == "" || id == call.id {
			return call
		}
		latest = cmp.Or(latest, call)
	}
	return latest
}

// endsAt reports whether a piece starts the next call instead of extending c.
// Only a piece with a name can: some servers give each piece a new id.
func (c *draftCall) endsAt(id, name, arguments string) bool {
	switch {
	case name == "" || c.name == "":
		return false
	case id != "" && c.id != "" && id != c.id:
		return true
	case name == c.name:
		return false // if it is a second call, its arguments are split off later
	case len(c.arguments) == 0:
		// Either the rest of the name, or a call after one without arguments.
		return strings.HasPrefix(arguments, "{") && !strings.HasPrefix(name, c.name)
	}
	return bytes.HasSuffix(bytes.TrimSpace(c.arguments), []byte("}"))
}

// draftDetail is one of a router's reasoning_details, whose text streams in pieces.
type draftDetail struct {
	key    string
	fields object
	texts  map[string][]byte
}

// chatDetail takes in a piece of a detail. A signature covers the whole text,
// so the pieces must go back joined.
func (d *draft) chatDetail(piece gjson.Result) {
	if !piece.IsObject() {
		return
	}
	kind := piece.Get("type").Str
	key := kind + " " + piece.Get("index").Raw
	streams := kind == "reasoning.text" || kind == "reasoning.summary"
	if len(d.details) == 0 || !streams || d.details[len(d.details)-1].key != key {
		d.details = append(d.details, &draftDetail{key: key, fields: object{}, texts: map[string][]byte{}})
		d.size += 256 // its cost beyond the text
	}
	detail := d.details[len(d.details)-1]
	for name, value := range piece.ForEach {
		switch _, known := detail.fields[name.Str]; {
		case value.Type == gjson.String && (name.Str == "text" || name.Str == "summary"):
			detail.texts[name.Str] = append(detail.texts[name.Str], value.Str...)
			d.size += len(value.Str)
		case !known || value.Type != gjson.Null && value.Raw != `""`:
			detail.fields[name.Str] = json.RawMessage(value.Raw)
			if !known {
				d.size += len(name.Str) + len(value.Raw)
			}
		}
	}
}

func (d *draftDetail) finish() json.RawMessage {
	for name, text := range d.texts {
		d.fields[name] = string(text)
	}
	return appendJSON(nil, d.fields)
}
