package model

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

// FuzzStream checks that any stream gives a one-line fault, or a reply that can
// be stored, run and sent back, and whose text is what was shown. Each line of
// the input is an event.
func FuzzStream(f *testing.F) {
	f.Add(false, `{"choices":[{"delta":{"reasoning":"r","content":"hi","reasoning_details":[{"type":"reasoning.text","text":"r","index":0}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{\"p\""},"extra_content":{"s":1}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}{}"}}]},"finish_reason":"stop"}],"usage":{"prompt_tokens":3}}
[DONE]`)
	f.Add(true, `{"type":"response.output_text.delta","output_index":0,"delta":"<think>r</think>hi"}
{"type":"response.completed","response":{"output":[{"type":"reasoning","summary":[],"encrypted_content":"e"},{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}]}}`)
	f.Add(false, `{"error":{"code":429,"message":"try again in 1s","metadata":{"raw":"{}"}}}`)
	f.Add(false, `{"choices":[{"delta":{"extra_content":{"s":"`+"\xff"+`"},"tool_calls":[{"function":{"name":"f"},"extra_content":{"s":"`+"\xff"+`"}}]},"finish_reason":"stop"}]}`)
	f.Add(false, `{"choices":[{"message":{"content":[{"text":"a"},{"thinking":[{"text":"b"}]}],"tool_calls":[{"id":"a","function":{"name":"f","arguments":{"p":1}}},{"id":"a","function":{"name":"g","arguments":"\"{}\""}}]},"finish_reason":"length"}],"usage":{"prompt_tokens":3,"prompt_cache_hit_tokens":9}}`)
	f.Add(true, `{"type":"response.output_item.added","output_index":1,"item":{"type":"function_call","call_id":"a","name":"f"}}
{"type":"response.function_call_arguments.delta","output_index":1,"delta":"{\"p\":1}{\"p\":2}"}
{"type":"response.output_item.done","output_index":2,"item":{"type":"message","phase":"p","content":[{"text":"hi"}]}}
{"type":"response.output_item.done","output_index":3,"item":{"type":"reasoning","content":[{"text":"r"}]}}
{"type":"response.incomplete","response":{"incomplete_details":{"reason":"other"},"usage":{"input_tokens":1}}}`)
	f.Add(true, `{"type":"response.failed","response":{"error":{"status":400,"message":"maximum context length is 8,192"}}}`)
	c, err := New(Config{Endpoint: "vllm"})
	require.NoError(f, err)

	f.Fuzz(func(t *testing.T, responses bool, lines string) {
		var shown strings.Builder
		d, wire := &draft{stream: func(delta agent.Delta) { shown.WriteString(delta.Text) }}, dialect{api: Chat, origin: "o"}
		take := d.chatEvent
		if responses {
			take, wire.api = d.responsesEvent, Responses
		}
		events := "data: " + strings.ReplaceAll(lines, "\n", "\n\ndata: ")
		var reply agent.Reply
		err := readEvents(strings.NewReader(events), func(data []byte) error { return d.event(data, take) })
		if err == nil {
			reply, err = d.reply(wire.origin, agent.Request{})
		}
		if err != nil {
			got := c.classify(err, "m")
			require.NotContains(t, got.Message, "\n")
			require.GreaterOrEqual(t, got.RetryAfter.Seconds(), 0.0)
			return
		}

		m := reply.Message
		require.False(t, isBlank(m))
		if !strings.Contains(shown.String(), "<think>") {
			require.Equal(t, valid(shown.String()), m.Text)
		}
		require.True(t, 0 <= reply.Usage.CachedTokens && reply.Usage.CachedTokens <= reply.Usage.InputTokens && reply.Usage.OutputTokens >= 0)
		ids := map[string]bool{"": true}
		for _, call := range m.Calls {
			require.False(t, ids[call.ID], "id %q", call.ID)
			ids[call.ID] = true
			require.True(t, json.Valid(call.Arguments) && call.Arguments[0] == '{', string(call.Arguments))
		}
		stored, err := json.Marshal(m)
		require.NoError(t, err)
		require.True(t, utf8.Valid(stored))
		sent := bytes.Join(c.body(wire, agent.Request{Messages: []agent.Message{m}}), nil)
		require.True(t, json.Valid(sent) && utf8.Valid(sent))
	})
}
