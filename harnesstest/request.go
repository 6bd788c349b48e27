package harnesstest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harness/harness/agent"
)

// Request is one model call as the server received it, in either protocol.
type Request struct {
	// Seq counts the server's model calls from zero, retries included.
	Seq int
	// Responses is true for the Responses API and false for Chat Completions.
	Responses bool
	Body      []byte
	Header    http.Header
	// Context ends when the client goes away or the server closes.
	Context context.Context

	Model  string
	System string
	Tools  []agent.ToolSpec
	// Messages hold only what the wire carries: no Kind, IsError or Ref. The
	// client joins neighbouring user messages into one.
	Messages  []agent.Message
	MaxOutput int
	NoTools   bool
	Schema    json.RawMessage
}

// Last returns the last message, or the zero message if there is none.
func (r Request) Last() agent.Message {
	if len(r.Messages) == 0 {
		return agent.Message{}
	}
	return r.Messages[len(r.Messages)-1]
}

// Step returns the number of assistant messages: zero on the first call.
func (r Request) Step() int {
	n := 0
	for _, m := range r.Messages {
		if m.Role == agent.RoleAssistant {
			n++
		}
	}
	return n
}

// Tokens returns the server's count of the input: a token to four bytes.
func (r Request) Tokens() int {
	if r.Messages == nil {
		return len(r.Body) / bytesPerToken
	}
	n := len(r.System)
	for _, t := range r.Tools {
		n += len(t.Name) + len(t.Description) + len(t.Schema)
	}
	for _, m := range r.Messages {
		n += size(m)
	}
	return n / bytesPerToken
}

const bytesPerToken = 4

// size returns the bytes that a model would read or write for m.
func size(m agent.Message) int {
	const framing = 3 * bytesPerToken
	n := framing + len(m.Text) + len(m.Reasoning)
	for _, c := range m.Calls {
		n += len(c.Name) + len(c.Arguments)
	}
	return n
}

// parse fills in r from its body, and refuses what real servers refuse.
func (r *Request) parse() error {
	if !gjson.ValidBytes(r.Body) {
		return errors.New("the body is not valid JSON")
	}
	for key, v := range gjson.ParseBytes(r.Body).ForEach {
		switch key.Str {
		case "model":
			r.Model = v.Str
		case "instructions":
			r.System = v.Str
		case "max_tokens", "max_completion_tokens", "max_output_tokens":
			r.MaxOutput = int(v.Int())
		case "tool_choice":
			r.NoTools = v.Str == "none"
		case "response_format":
			r.Schema = json.RawMessage(v.Get("json_schema.schema").Raw)
		case "text":
			r.Schema = json.RawMessage(v.Get("format.schema").Raw)
		case "tools":
			for _, t := range v.Array() {
				r.addTool(t)
			}
		case "messages", "input":
			for _, item := range v.Array() {
				if item.Type == gjson.String {
					r.Messages = append(r.Messages, agent.Message{Role: agent.RoleUser, Text: item.Str})
				}
				r.addItem(item.Map())
			}
		}
	}
	if len(r.Messages) == 0 {
		return errors.New("the request has no messages")
	}
	return r.pair()
}

func (r *Request) addTool(t gjson.Result) {
	if t.Get("type").Str != "function" {
		return
	}
	if !r.Responses {
		t = t.Get("function")
	}
	r.Tools = append(r.Tools, agent.ToolSpec{
		Name: t.Get("name").Str, Description: t.Get("description").Str, Schema: json.RawMessage(t.Get("parameters").Raw),
	})
}

// addItem takes in a Chat Completions message or a Responses input item.
func (r *Request) addItem(item map[string]gjson.Result) {
	switch kind, role := item["type"].Str, item["role"].Str; {
	case role == "system" || role == "developer":
		r.System += textOf(item["content"])
	case role == "user":
		r.Messages = append(r.Messages, agent.Message{Role: agent.RoleUser, Text: textOf(item["content"])})
	case role == "tool":
		r.Messages = append(r.Messages, agent.Message{Role: agent.RoleTool, CallID: item["tool_call_id"].Str, Text: textOf(item["content"])})
	case kind == "function_call_output":
		r.Messages = append(r.Messages, agent.Message{Role: agent.RoleTool, CallID: item["call_id"].Str, Text: textOf(item["output"])})
	case kind == "reasoning":
		r.assistant().Reasoning += textOf(item["summary"])
	case kind == "function_call":
		m := r.assistant()
		m.Calls = append(m.Calls, toolCall(item["call_id"], item))
	case role == "assistant":
		m := r.assistant()
		m.Text += textOf(item["content"])
		m.Reasoning += item["reasoning_content"].Str
		for _, c := range item["tool_calls"].Array() {
			m.Calls = append(m.Calls, toolCall(c.Get("id"), c.Get("function").Map()))
		}
	}
}

// assistant returns the assistant message that the next item is part of.
func (r *Request) assistant() *agent.Message {
	if !r.Responses || r.Last().Role != agent.RoleAssistant {
		r.Messages = append(r.Messages, agent.Message{Role: agent.RoleAssistant})
	}
	return &r.Messages[len(r.Messages)-1]
}

func toolCall(id gjson.Result, function map[string]gjson.Result) agent.ToolCall {
	return agent.ToolCall{ID: id.Str, Name: function["name"].Str, Arguments: json.RawMessage(function["arguments"].Str)}
}

func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var b strings.Builder
	for _, part := range content.Array() {
		b.WriteString(part.Get("text").Str)
	}
	return b.String()
}

// pair checks that the results of a message's calls follow it at once, one
// each, and gives each result the name of its tool.
func (r *Request) pair() error {
	open := map[string]string{}
	unanswered := func() error {
		for id := range open {
			return fmt.Errorf("an assistant message with tool calls must be followed by their results: %q has none", id)
		}
		return nil
	}
	for i, m := range r.Messages {
		if m.Role == agent.RoleTool {
			name, ok := open[m.CallID]
			if !ok {
				return fmt.Errorf("a tool result must follow its call: %q has none", m.CallID)
			}
			r.Messages[i].Tool = name
			delete(open, m.CallID)
			continue
		}
		if err := unanswered(); err != nil {
			return err
		}
		for _, c := range m.Calls {
			if _, twice := open[c.ID]; twice || c.ID == "" || !json.Valid(c.Arguments) {
				return fmt.Errorf("tool call %q needs an id of its own and arguments in JSON", c.ID)
			}
			open[c.ID] = c.Name
		}
	}
	return unanswered()
}
