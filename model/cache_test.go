package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/harness/harness/agent"
)

var anyMessage = rapid.Custom(func(t *rapid.T) agent.Message {
	m := agent.Message{
		Role: rapid.SampledFrom([]agent.Role{agent.RoleUser, agent.RoleAssistant, agent.RoleTool}).Draw(t, "role"),
		Text: rapid.SampledFrom([]string{"", " ", "a", "b\"\n\xff"}).Draw(t, "text"),
	}
	if m.Role == agent.RoleAssistant && rapid.Bool().Draw(t, "calls") {
		m.Calls = []agent.ToolCall{{ID: rapid.SampledFrom([]string{"x", "y"}).Draw(t, "id"), Name: "f"}}
	}
	return m
})

func TestCacheNeverChangesABody(t *testing.T) {
	c, err := New(Config{Endpoint: "vllm"})
	require.NoError(t, err)
	rapid.Check(t, func(t *rapid.T) {
		d := dialect{api: rapid.SampledFrom([]API{Chat, Responses}).Draw(t, "api"), quirks: alternate}
		var req agent.Request
		for range 12 {
			from := rapid.IntRange(0, len(req.Messages)).Draw(t, "from")
			to := rapid.IntRange(from, len(req.Messages)).Draw(t, "to")
			req.Messages = slices.Replace(req.Messages, from, to, rapid.SliceOfN(anyMessage, 0, 4).Draw(t, "new")...)
			req.System = rapid.SampledFrom([]string{"", "s"}).Draw(t, "system")

			req.Conversation = ""
			fresh := bytes.Join(c.body(d, req), nil)
			req.Conversation = "property"
			require.Equal(t, string(fresh), string(bytes.Join(c.body(d, req), nil)))
			require.True(t, json.Valid(fresh), string(fresh))
		}
	})
}

func TestPrefixIsKeptAndNotEncodedAgain(t *testing.T) {
	c, err := New(Config{Endpoint: "vllm"})
	require.NoError(t, err)
	for _, api := range []API{Chat, Responses} {
		req := agent.Request{Conversation: t.Name(), Prompt: agent.Prompt{System: "s", Tools: []agent.ToolSpec{{Name: "f"}}}}
		req.Messages = []agent.Message{{Role: agent.RoleUser, Text: "go"}}
		before := c.body(dialect{api: api}, req)
		for step := range 5 {
			req.Messages = append(req.Messages, agent.Message{Role: agent.RoleAssistant, Calls: []agent.ToolCall{{ID: "a"}}}, agent.Message{Role: agent.RoleTool})
			req.MaxOutput, req.NoTools = step, step%2 == 0
			after := c.body(dialect{api: api}, req)
			for i := 1; i < len(before)-2; i++ { // all but the brace and the closing fields
				assert.Same(t, &before[i][0], &after[i][0])
			}
			before = after
		}
	}
}

func TestCacheIsBoundedByBytes(t *testing.T) {
	c := newCache(100_000)
	put := func(key string, size int) {
		conv := c.take(key)
		conv.update(dialect{api: Chat}, agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: strings.Repeat("x", size)}}})
		c.put(key, conv)
	}
	for i := range 100 {
		put(fmt.Sprint(i), 10_000)
		put("busy", 10_000)
	}
	assert.Len(t, c.held.Keys(), 4)
	assert.Contains(t, c.held.Keys(), "busy")
	put("huge", 100_000)
	assert.NotContains(t, c.held.Keys(), "huge")
	assert.GreaterOrEqual(t, c.room, 0)
}

func TestCacheIsBoundedByCount(t *testing.T) {
	c := newCache(1 << 30)
	for i := range 3 * maxConversations {
		c.put(fmt.Sprint(i), &conversation{})
	}
	assert.Equal(t, maxConversations, c.held.Len())
	assert.Equal(t, 1<<30-maxConversations*new(conversation).footprint(), c.room)
}
