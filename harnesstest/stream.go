package harnesstest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/agent"
)

// stream writes one reply. It ignores write errors, which only mean that the
// client went away.
type stream struct {
	Reply
	w   http.ResponseWriter
	req Request
}

func send(w http.ResponseWriter, req Request, reply Reply) {
	s := stream{reply, w, req}
	maps.Copy(w.Header(), s.header)
	if s.status != 0 {
		w.WriteHeader(s.status)
		_, _ = io.WriteString(w, s.body)
		s.breakOff()
		return
	}
	s.Calls = slices.Clone(s.Calls)
	for i := range s.Calls {
		s.Calls[i].ID = cmp.Or(s.Calls[i].ID, fmt.Sprintf("call_%d_%d", req.Seq, i))
	}
	if s.Usage == nil {
		output := size(agent.Message{Text: s.Text, Reasoning: s.Reasoning, Calls: s.Calls}) / bytesPerToken
		s.Usage = &agent.Usage{InputTokens: req.Tokens(), OutputTokens: output}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if req.Responses {
		s.responses()
	} else {
		s.chat()
	}
}

func (s stream) chat() {
	chunk := func(fields object) {
		maps.Copy(fields, object{"id": fmt.Sprint("chatcmpl-", s.req.Seq), "object": "chat.completion.chunk", "model": cmp.Or(s.req.Model, Model)})
		s.event(fields)
	}
	delta := func(d object) { chunk(object{"choices": []object{{"index": 0, "delta": d}}}) }

	delta(object{"role": "assistant"})
	s.pieces(s.Reasoning, func(p string) { delta(object{"reasoning_content": p}) })
	s.pieces(s.Text, func(p string) { delta(object{"content": p}) })
	finish := "stop"
	for i, c := range s.Calls {
		finish = "tool_calls"
		delta(object{"tool_calls": []object{{"index": i, "id": c.ID, "type": "function", "function": object{"name": c.Name, "arguments": ""}}}})
		s.pieces(string(c.Arguments), func(p string) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": p}}}})
		})
	}
	s.breakOff()
	if s.truncated {
		finish = "length"
	}
	chunk(object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": finish}}})
	chunk(object{"choices": []object{}, "usage": s.usage("prompt_tokens", "completion_tokens")})
	_, _ = io.WriteString(s.w, "data: [DONE]\n\n")
}

func (s stream) responses() {
	event := func(kind string, fields object) {
		fields["type"] = "response." + kind
		_, _ = fmt.Fprintf(s.w, "event: response.%s\n", kind)
		s.event(fields)
	}
	output := []object{}
	// item streams an output item, whose content is its field's final value.
	item := func(it object, deltaKind, text, field string, content any) {
		at := len(output)
		it["id"] = fmt.Sprintf("%s_%d_%d", it["type"], s.req.Seq, at)
		event("output_item.added", object{"output_index": at, "item": it})
		s.pieces(text, func(p string) {
			event(deltaKind+".delta", object{"output_index": at, "item_id": it["id"], "delta": p})
		})
		it[field] = content
		event("output_item.done", object{"output_index": at, "item": it})
		output = append(output, it)
	}

	response := object{"id": fmt.Sprint("resp_", s.req.Seq), "object": "response", "model": cmp.Or(s.req.Model, Model), "status": "in_progress"}
	event("created", object{"response": response})
	if s.Reasoning != "" {
		item(object{"type": "reasoning", "encrypted_content": fmt.Sprint("sealed-", s.req.Seq)},
			"reasoning_summary_text", s.Reasoning, "summary", []object{{"type": "summary_text", "text": s.Reasoning}})
	}
	if s.Text != "" {
		item(object{"type": "message", "role": "assistant"},
			"output_text", s.Text, "content", []object{{"type": "output_text", "text": s.Text}})
	}
	for _, c := range s.Calls {
		item(object{"type": "function_call", "call_id": c.ID, "name": c.Name},
			"function_call_arguments", string(c.Arguments), "arguments", string(c.Arguments))
	}
	s.breakOff()
	status := "completed"
	if s.truncated {
		status, response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	maps.Copy(response, object{"status": status, "output": output, "usage": s.usage("input_tokens", "output_tokens")})
	event(status, object{"response": response})
}

// usage spells the usage with a protocol's names for input and output.
func (s stream) usage(input, output string) object {
	u := s.Usage
	return object{
		input: u.InputTokens, output: u.OutputTokens, "total_tokens": u.InputTokens + u.OutputTokens,
		input + "_details": object{"cached_tokens": u.CachedTokens},
	}
}

func (s stream) event(data object) {
	_, _ = io.WriteString(s.w, "data: ")
	_ = json.NewEncoder(s.w).Encode(data)
	_, _ = io.WriteString(s.w, "\n")
}

// pieces emits text whole, or word by word for a slow reply.
func (s stream) pieces(text string, emit func(string)) {
	if text == "" {
		return
	}
	if s.pace == 0 {
		emit(text)
		return
	}
	for word := range strings.SplitAfterSeq(text, " ") {
		s.flush()
		select {
		case <-time.After(s.pace):
			emit(word)
		case <-s.req.Context.Done():
			panic(http.ErrAbortHandler)
		}
	}
}

// breakOff ends a cut or stalled reply, and does nothing to any other.
func (s stream) breakOff() {
	if !s.cut && !s.stall {
		return
	}
	s.flush()
	if s.stall {
		<-s.req.Context.Done()
	}
	panic(http.ErrAbortHandler)
}

func (s stream) flush() { _ = http.NewResponseController(s.w).Flush() }
