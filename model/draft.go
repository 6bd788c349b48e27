package model

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// The limits on one reply. A model's largest output is about half a megabyte.
const (
	maxReply = 16 << 20
	maxCalls = 512
)

var (
	errEmpty     = errors.New("the model's reply was empty")
	errOnlyCalls = errors.New("the model called a tool when it was asked for text")
	errUnended   = errors.New("the stream ended before the reply did")
)

// draft is a reply that is being assembled from events, in either protocol.
type draft struct {
	stream func(agent.Delta)

	text, reasoning strings.Builder
	calls           []*draftCall
	details         []*draftDetail
	extra           extra
	usage           agent.Usage
	id, model       string
	finish          string

	// Responses only: whether an output item came whole, and which one the last
	// text belonged to.
	sawItem  bool
	textItem int64

	size      int  // bytes of content so far
	lingering bool // the reply has ended, but its usage may follow
	closed    bool // nothing more will follow
}

type draftCall struct {
	index     int64 // the server's, or -1
	id, name  string
	arguments []byte
	extra     json.RawMessage
}

// event takes in one event's data, with take reading what is particular to the
// protocol.
func (d *draft) event(data []byte, take func(gjson.Result) error) error {
	switch {
	case len(data) == 0 || d.closed:
		return nil
	case string(data) == "[DONE]":
		d.closed = true
		return nil
	case !json.Valid(data): // unlike gjson, this bounds the depth
		return fmt.Errorf("the stream held an event that is not JSON: %w", errUnended)
	}
	event := gjson.ParseBytes(data)
	if e := first(event, "error", "0.error", "response.error"); e.Exists() && e.Type != gjson.False && e.Raw != "{}" ||
		event.Get("type").Str == "error" || event.Get("object").Str == "error" {
		return newRefusal(0, nil, event.Raw)
	}
	if err := take(event); err != nil {
		return err
	}
	if d.size > maxReply || len(d.calls) > maxCalls {
		return tooLarge()
	}
	return nil
}

// write adds text or reasoning, and passes it on.
func (d *draft) write(delta agent.Delta) {
	if delta == (agent.Delta{}) {
		return
	}
	d.text.WriteString(delta.Text)
	d.reasoning.WriteString(delta.Reasoning)
	d.size += len(delta.Text) + len(delta.Reasoning)
	if d.stream != nil {
		d.stream(delta)
	}
}

// header reads a chunk's or response's id, model and usage. Usage is a running
// total wherever it appears more than once, so the last one counts.
func (d *draft) header(v gjson.Result) {
	if d.id == "" || d.model == "" {
		d.id, d.model = cmp.Or(d.id, v.Get("id").Str), cmp.Or(d.model, v.Get("model").Str)
	}
	u := first(v, "usage", "x_groq.usage", "choices.0.usage")
	if !u.IsObject() {
		return
	}
	count := func(last int, paths ...string) int {
		return cmp.Or(tokens(first(u, paths...)), last)
	}
	d.usage.InputTokens = count(d.usage.InputTokens, "prompt_tokens", "input_tokens")
	d.usage.OutputTokens = count(d.usage.OutputTokens, "completion_tokens", "output_tokens")
	cached := count(d.usage.CachedTokens, "prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "prompt_cache_hit_tokens")
	d.usage.CachedTokens = min(cached, d.usage.InputTokens)
}

// reply returns the finished reply. With errEmpty, its usage is still set.
func (d *draft) reply(origin string, req agent.Request) (agent.Reply, error) {
	reply := agent.Reply{Usage: d.usage, ID: d.id, Model: d.model, FinishReason: d.finish}
	switch finish := strings.ToLower(d.finish); finish {
	case "":
		return reply, errUnended
	case "length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded":
		reply.Truncated = true
	case "error", "abort", "cancelled", "insufficient_system_resource", "network_error":
		return reply, fmt.Errorf("the server gave up on the reply (%s)", finish)
	case "content_filter", "safety", "prohibited_content":
		return reply, fault(agent.FaultPermanent, "the endpoint's content filter stopped the reply; reword the task, or use another model")
	}

	m := agent.Message{Role: agent.RoleAssistant, Text: valid(d.text.String()), Reasoning: valid(d.reasoning.String())}
	// Servers without a reasoning parser leave the model's own tags in the text.
	if thought, ok := strings.CutPrefix(strings.TrimSpace(m.Text), "<think>"); ok && m.Reasoning == "" {
		thought, answer, _ := strings.Cut(thought, "</think>")
		m.Reasoning, m.Text = strings.TrimSpace(thought), strings.TrimSpace(answer)
	}
	if !req.NoTools {
		m.Calls = d.finishCalls(req.Messages, reply.Truncated)
	}
	if len(m.Calls) > maxCalls {
		return reply, tooLarge()
	}
	if isBlank(m) {
		switch {
		case len(d.calls) > 0 && req.NoTools:
			return reply, errOnlyCalls
		case reply.Truncated && req.MaxOutput > 0 && d.usage.OutputTokens >= req.MaxOutput*9/10:
			return reply, fault(agent.FaultPermanent, "the model spent all %d output tokens on reasoning; raise --max-output, or lower reasoning-effort", req.MaxOutput)
		}
		return reply, errEmpty
	}

	x := d.extra
	for _, detail := range d.details {
		x.Items = append(x.Items, detail.finish())
	}
	signed := slices.ContainsFunc(m.Calls, func(c agent.ToolCall) bool { return c.Extra != nil })
	if signed || x.Field != "" || x.Items != nil || x.Content != nil || x.Phase != "" {
		x.Origin = origin
		m.Extra = validJSON(appendJSON(nil, x))
	}
	reply.Message = m
	return reply, nil
}

// finishCalls gives each call one object as its arguments, and an id that no
// other call in the conversation has.
func (d *draft) finishCalls(earlier []agent.Message, truncated bool) []agent.ToolCall {
	var calls []agent.ToolCall
	for i, c := range d.calls {
		if c.name == "" && len(c.arguments) == 0 || len(calls) > maxCalls {
			continue
		}
		objects, problem := parseArguments(c.arguments)
		if truncated && i == len(d.calls)-1 {
			// Even if it parses: some servers close the brackets of a cut call.
			problem = "the call was cut off by the output limit; send less in one call"
		}
		if problem != "" {
			objects = []json.RawMessage{json.RawMessage("{}")}
		}
		for _, arguments := range objects {
			call := agent.ToolCall{ID: valid(c.id), Name: valid(strings.TrimSpace(c.name)), Arguments: arguments, Malformed: problem, Extra: validJSON(c.extra)}
			clashes := func(other agent.ToolCall) bool { return other.ID == call.ID }
			if strings.TrimSpace(call.ID) == "" || slices.ContainsFunc(calls, clashes) ||
				slices.ContainsFunc(earlier, func(m agent.Message) bool { return slices.ContainsFunc(m.Calls, clashes) }) {
				call.ID = rand.Text()[:9] // Mistral's templates take only nine letters and digits
			}
			calls, c.extra = append(calls, call), nil
		}
	}
	return calls
}

// parseArguments returns a call's arguments, or what is wrong with them. There
// are several if the server ran calls together.
func parseArguments(raw []byte) (objects []json.RawMessage, problem string) {
	s := valid(string(raw))
	if inner := ""; json.Unmarshal([]byte(s), &inner) == nil {
		s = inner // encoded twice, or null
	}
	for decoder := json.NewDecoder(strings.NewReader(s)); strings.TrimSpace(s[decoder.InputOffset():]) != ""; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, fmt.Sprintf("the arguments are not valid JSON (%v): %s", err, text.Line(s, 200))
		}
		if value[0] != '{' || len(objects) == maxCalls {
			return nil, "the arguments must be one JSON object, not: " + text.Line(s, 200)
		}
		// Some servers open a call with {}, or repeat its arguments at the end.
		if string(value) != "{}" && (objects == nil || !bytes.Equal(value, objects[len(objects)-1])) {
			objects = append(objects, value)
		}
	}
	if objects == nil {
		objects = append(objects, json.RawMessage("{}"))
	}
	return objects, ""
}

func valid(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// validJSON is valid for JSON that is kept as the server wrote it. A request
// with one byte that is not UTF-8 is refused, and so would every later one be.
func validJSON(data []byte) json.RawMessage {
	if utf8.Valid(data) {
		return data
	}
	return json.RawMessage(valid(string(data)))
}

// argumentsOf returns the text of an arguments field, which some servers send
// as JSON itself and not as a string.
func argumentsOf(v gjson.Result) string {
	if v.Type == gjson.Null {
		return ""
	}
	return v.String()
}
