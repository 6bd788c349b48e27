package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/validator"
	"github.com/harness/harness/signals"
)

// request is the body of a create. Whatever else it has, such as a temperature,
// is the agent's business and is not read.
type request struct {
	Model        string            `json:"model"`
	Input        inputItems        `json:"input"`
	Instructions string            `json:"instructions"`
	Previous     string            `json:"previous_response_id"`
	Stream       bool              `json:"stream"`
	Background   bool              `json:"background"`
	Metadata     map[string]string `json:"metadata"`
	Text         struct {
		Format format `json:"format"`
	} `json:"text"`

	// These would change what a response means, so they are refused.
	Tools        []json.RawMessage `json:"tools"`
	Store        *bool             `json:"store"`
	Conversation *json.RawMessage  `json:"conversation"`
	Prompt       *json.RawMessage  `json:"prompt"`

	input input
}

// input is what a response tells its session.
type input struct {
	Text    string   `json:"text,omitempty"`
	Answers []answer `json:"answers,omitempty"`
}

func (in input) equal(other input) bool {
	return in.Text == other.Text && slices.Equal(in.Answers, other.Answers)
}

// answer is an mcp_approval_response.
type answer struct {
	Request string `json:"request"`
	Approve bool   `json:"approve"`
	Reason  string `json:"reason,omitempty"`
}

type inputItem struct {
	Type    string     `json:"type"`
	Role    string     `json:"role"`
	Content inputParts `json:"content"`
	Request string     `json:"approval_request_id"`
	Approve *bool      `json:"approve"`
	Reason  string     `json:"reason"`
}

type inputPart struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// The protocol also takes a plain string for either of these lists.
type (
	inputItems []inputItem
	inputParts []inputPart
)

func (l *inputItems) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*[]inputItem)(l))
	}
	*l = inputItems{{Role: "user"}}
	return json.Unmarshal(data, &(*l)[0].Content)
}

func (l *inputParts) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*[]inputPart)(l))
	}
	*l = inputParts{{Type: "input_text"}}
	return json.Unmarshal(data, &(*l)[0].Text)
}

// readBody leaves the value as it is if there is no body.
func readBody[T any](r *http.Request, value *T) error {
	data, err := io.ReadAll(r.Body)
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "request_too_large", "", "a request is at most %d bytes: send less at a time", large.Limit)
	}
	if data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF"))); err == nil && len(data) > 0 {
		err = json.Unmarshal(data, value)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return invalid(mismatch.Field, "%s cannot be a JSON %.20s", mismatch.Field, mismatch.Value)
	} else if err != nil {
		return invalid("", "the body is not a JSON object")
	}
	return nil
}

func readRequest(r *http.Request) (*request, error) {
	req := &request{}
	if err := readBody(r, req); err != nil {
		return nil, err
	}
	switch {
	case len(req.Tools) > 0:
		return nil, invalid("tools", "the agent has its own tools: leave tools out")
	case req.Store != nil && !*req.Store:
		return nil, invalid("store", "every response is stored, which is how it survives a crash: leave store out")
	case req.Conversation != nil:
		return nil, invalid("conversation", "continue a conversation with previous_response_id")
	case req.Prompt != nil:
		return nil, invalid("prompt", "there are no stored prompts: send the text as input")
	case len(req.Metadata) > 16:
		return nil, invalid("metadata", "metadata has at most 16 keys")
	}
	if err := req.Text.Format.check(); err != nil {
		return nil, err
	}
	return req, req.readInput()
}

// readInput makes one message of the input. The caller's instructions are part
// of it, since the system prompt is not the caller's to change. All but a lone
// user message are set apart by their roles.
func (req *request) readInput() error {
	var said []string
	tagged := func(role, text string) string { return "<" + role + ">\n" + text + "\n</" + role + ">" }
	last := ""
	for _, item := range req.Input {
		switch item.Type {
		case "", "message":
			text, err := item.text()
			if err != nil {
				return err
			}
			if strings.TrimSpace(text) != "" {
				said = append(said, tagged(item.Role, text))
			}
			if last = ""; item.Role == "user" {
				last = text
			}
		case "mcp_approval_response":
			if item.Approve == nil || len(item.Reason) > signals.MaxInline {
				return invalid("input", "an mcp_approval_response needs approve, and its reason is at most %d bytes", signals.MaxInline)
			}
			req.input.Answers = append(req.input.Answers, answer{item.Request, *item.Approve, item.Reason})
		default:
			return invalid("input", "an input item is a message or an mcp_approval_response, not %.40q; for earlier output, give previous_response_id", item.Type)
		}
	}
	if len(said) == 0 && len(req.input.Answers) == 0 {
		return invalid("input", "the input is empty: say what the agent is to do")
	}
	if len(said) == 1 && strings.TrimSpace(last) != "" {
		said[0] = last
	}
	if req.Instructions != "" && len(said) > 0 {
		said = append(said, tagged("instructions", req.Instructions))
	}
	req.input.Text = strings.Join(said, "\n\n")
	return nil
}

func (item inputItem) text() (string, error) {
	if !slices.Contains([]string{"user", "assistant", "system", "developer"}, item.Role) {
		return "", invalid("input", "a message's role is user, assistant, system or developer, not %.40q", item.Role)
	}
	var texts []string
	for _, part := range item.Content {
		if part.Type != "input_text" && part.Type != "output_text" {
			return "", invalid("input", "the agent reads only text, not %.40q", part.Type)
		}
		texts = append(texts, part.Text)
	}
	return strings.Join(texts, "\n"), nil
}

// format is the shape that the answer must have.
type format struct {
	Type   string          `json:"type"`
	Name   string          `json:"name,omitempty"`
	Schema json.RawMessage `json:"schema,omitempty"`
}

// check leaves a schema in the format if, and only if, it asks for JSON.
func (f *format) check() error {
	switch f.Type {
	case "", "text":
		*f = format{Type: "text"}
		return nil
	case "json_object":
		f.Schema = json.RawMessage(`{"type":"object"}`)
	case "json_schema":
	default:
		return invalid("text.format.type", "a format is text, json_object or json_schema, not %.40q", f.Type)
	}
	if !bytes.HasPrefix(f.Schema, []byte("{")) || len(f.Schema) > agent.MaxOutputSchema {
		return invalid("text.format.schema", "the schema must be an object of at most %d bytes", agent.MaxOutputSchema)
	}
	if _, err := validator.Compile(f.Schema); err != nil {
		return invalid("text.format.schema", "%.300s", err)
	}
	return nil
}

// query is what a retrieve asks for.
type query struct {
	Stream        bool `json:"stream"`
	StartingAfter int  `json:"starting_after"`
}

// readQuery also reads the body, which is where openai-go asks for a stream.
func readQuery(r *http.Request) (q query, err error) {
	q.StartingAfter = -1
	if err := readBody(r, &q); err != nil {
		return q, err
	}
	values := r.URL.Query()
	if values.Has("stream") {
		if q.Stream, err = strconv.ParseBool(values.Get("stream")); err != nil {
			return q, invalid("stream", "stream is true or false")
		}
	}
	if values.Has("starting_after") {
		if q.StartingAfter, err = strconv.Atoi(values.Get("starting_after")); err != nil {
			return q, invalid("starting_after", "starting_after is an event's sequence number")
		}
	}
	return q, nil
}
