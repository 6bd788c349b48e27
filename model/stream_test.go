package model_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/model"
)

func delta(fields string) string {
	return `{"id":"c","choices":[{"index":0,"delta":{` + fields + `}}]}`
}
func say(text string) string   { return delta(fmt.Sprintf(`"content":%q`, text)) }
func finish(why string) string { return `{"choices":[{"delta":{},"finish_reason":"` + why + `"}]}` }

// piece is a piece of a tool call; head is its index and id, if it has them.
func piece(head, name, arguments string) string {
	return delta(fmt.Sprintf(`"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]`, head, name, arguments))
}

// chat streams events and then ends as Gemini does, with "stop" even after calls.
func chat(events ...string) harnesstest.Reply {
	return harnesstest.Events(append(events, finish("stop"), "[DONE]")...)
}

func TestCallsAreAssembled(t *testing.T) {
	const a, b, at0, at1 = `"index":0,"id":"a",`, `"index":1,"id":"b",`, `"index":0,`, `"index":1,`
	// A call is written "id name arguments": * is a new id, and ! marks it malformed.
	for name, tt := range map[string]struct {
		reply harnesstest.Reply
		want  []string
	}{
		"interleaved":           {chat(piece(a, "f", `{"p"`), piece(b, "g", `{"p"`), piece(at0, "", `:1}`), piece(at1, "", `:2}`)), []string{`a f {"p":1}`, `b g {"p":2}`}},
		"no index":              {chat(piece(`"id":"a",`, "f", `{"p"`), piece("", "", `:1}`), piece(`"id":"b",`, "f", `{"p":2}`)), []string{`a f {"p":1}`, `b f {"p":2}`}},
		"no index, interleaved": {chat(piece(`"id":"a",`, "f", `{"p"`), piece(`"id":"b",`, "g", `{}`), piece(`"id":"a",`, "", `:1}`)), []string{`a f {"p":1}`, `b g {}`}},
		"index from one":        {chat(piece(b, "f", `{}`)), []string{`b f {}`}},
		"huge index":            {chat(piece(`"index":2000000000,"id":"a",`, "f", `{}`)), []string{`a f {}`}},
		"one index, two ids":    {chat(piece(a, "f", `{"p":1}`), piece(at0+`"id":"b",`, "f", `{"p":2}`)), []string{`a f {"p":1}`, `b f {"p":2}`}},
		"one index, no ids":     {chat(piece(at0, "f", `{"p":1}`), piece(at0, "f", `{"p":2}`)), []string{`* f {"p":1}`, `* f {"p":2}`}},
		"one index, two names":  {chat(piece(at0, "f", `{"p":1}`), piece(at0, "g", ""), piece(at0, "", `{"p":2}`)), []string{`* f {"p":1}`, `* g {"p":2}`}},
		"run together":          {chat(piece(a, "f", `{"p":1}{"p":2}`)), []string{`a f {"p":1}`, `* f {"p":2}`}},
		"one id for two":        {chat(piece(a, "f", `{}`), piece(at1+`"id":"a",`, "g", `{}`)), []string{`a f {}`, `* g {}`}},
		"id of an earlier step": {chat(piece(at0+`"id":"search:0",`, "f", `{}`)), []string{`* f {}`}},
		"odd id that is new":    {chat(piece(at0+`"id":"search:1",`, "f", `{}`)), []string{`search:1 f {}`}},
		"id and name repeated":  {chat(piece(a, "f", `{"p"`), piece(a, "f", `:1}`)), []string{`a f {"p":1}`}},
		"new id in each piece":  {chat(piece(a, "f", `{"p"`), piece(at0+`"id":"z",`, "", `:1}`)), []string{`a f {"p":1}`}},
		"name in pieces":        {chat(piece(a, "re", ""), piece(at0, "ad", ""), piece(at0, "", `{}`)), []string{`a read {}`}},
		"name last":             {chat(piece(at0, "", `{"p":1}`), piece(a, "f", "")), []string{`a f {"p":1}`}},
		"no arguments":          {chat(piece(a, "f", ""), piece(b, "g", "null")), []string{`a f {}`, `b g {}`}},
		"arguments as object":   {chat(delta(`"tool_calls":[{"id":"a","function":{"name":"f","arguments":{"p":1}}}]`)), []string{`a f {"p":1}`}},
		"encoded twice":         {chat(piece(a, "f", `"{\"p\":1}"`)), []string{`a f {"p":1}`}},
		"opened with {}":        {chat(piece(a, "f", `{}`), piece(at0, "", `{"p":1}`)), []string{`a f {"p":1}`}},
		"arguments repeated":    {chat(piece(a, "f", `{"p":1}`), piece(a, "f", `{"p":1}`)), []string{`a f {"p":1}`}},
		"large number kept":     {chat(piece(a, "f", `{"p":12345678901234567890}`)), []string{`a f {"p":12345678901234567890}`}},
		"broken JSON":           {chat(piece(a, "f", `{"path":"a`)), []string{`a f {}!`}},
		"trailing junk":         {chat(piece(a, "f", `{"p":1}}`)), []string{`a f {}!`}},
		"not an object":         {chat(piece(a, "f", `[1]`)), []string{`a f {}!`}},
		"made-up name":          {chat(piece(a, "functions.f<|x|>", `{}`)), []string{`a functions.f<|x|> {}`}},
		"cut by the cap":        {harnesstest.Events(piece(a, "f", `{"p":1}`), piece(b, "g", `{"p":"hal"}`), finish("length")), []string{`a f {"p":1}`, `b g {}!`}},
		"not streamed": {harnesstest.Fail(200, `{"choices":[{"finish_reason":"tool_calls","message":{"content":null,"tool_calls":[
			{"id":"a","function":{"name":"f","arguments":"{}"}},{"id":"b","function":{"name":"f","arguments":"{}"}}]}}]}`), []string{`a f {}`, `b f {}`}},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := serve(t, model.Config{}, harnesstest.Steps(harnesstest.Reply{}, tt.reply, harnesstest.Say("done")))
			req := ask(agent.Message{Role: agent.RoleAssistant, Calls: []agent.ToolCall{{ID: "search:0", Name: "f"}}}, result("search:0", "x"))
			m := complete(t, client, req).Message
			req.Messages = append(req.Messages, m)
			var got []string
			for _, c := range m.Calls {
				req.Messages = append(req.Messages, result(c.ID, "x"))
				if len(c.ID) == 9 {
					c.ID = "*"
				}
				got = append(got, fmt.Sprintf("%s %s %s%s", c.ID, c.Name, c.Arguments, strings.Repeat("!", min(len(c.Malformed), 1))))
			}
			assert.Equal(t, tt.want, got)

			assert.Equal(t, "done", complete(t, client, req).Message.Text, "the server accepts the calls back")
			assert.Regexp(t, `^[\w-]+$`, field(server, "messages.4.tool_calls.0.function.name").Str)
		})
	}
}

func TestChatTextIsAssembled(t *testing.T) {
	usage := func(in, out int) string {
		return fmt.Sprintf(`{"id":"","choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":4}}}`, in, out)
	}
	used := agent.Usage{InputTokens: 10, OutputTokens: 2, CachedTokens: 4}
	raw := func(body string) harnesstest.Reply { return harnesstest.Fail(200, body) }
	for name, tt := range map[string]struct {
		reply     harnesstest.Reply
		reasoning string
		usage     agent.Usage
	}{
		"no usage":              {reply: chat(say("hi"))},
		"chunk id changes":      {reply: chat(say("h"), strings.Replace(say("i"), `"c"`, `"d"`, 1))},
		"running usage":         {reply: chat(say("h"), usage(10, 1), say("i"), usage(10, 2)), usage: used},
		"usage after the end":   {reply: harnesstest.Events(say("hi"), finish("stop"), usage(10, 2), "[DONE]"), usage: used},
		"no choices, no delta":  {reply: chat(`{"id":"","choices":[]}`, say("hi"), `{"choices":[{"content_filter_results":{}}]}`, `{"error":null,"usage":null}`)},
		"pings and empty data":  {reply: raw(": ping\n\ndata:\n\nevent: ping\ndata: {\"type\":\"ping\"}\n\ndata: " + say("hi") + "\n\ndata: " + finish("stop") + "\n\n")},
		"BOM, CRLF, no last LF": {reply: raw("\uFEFFdata:" + say("hi") + "\r\n\r\ndata:" + finish("stop"))},
		"cut after the end":     {reply: harnesstest.Events(say("hi"), finish("stop")).Cut()},
		"held open after DONE":  {reply: chat(say("hi")).Stall()},
		"held open after stop":  {reply: harnesstest.Events(say("hi"), finish("stop")).Stall()},
		"second choice":         {reply: chat(say("hi"), `{"choices":[{"index":1,"delta":{"content":"no"}}]}`)},
		"refusal":               {reply: chat(delta(`"content":null,"refusal":"hi"`))},
		"content in parts":      {reply: chat(delta(`"content":[{"type":"thinking","thinking":[{"text":"hm"}]},{"type":"text","text":"hi"}]`)), reasoning: "hm"},
		"reasoning named twice": {reply: chat(delta(`"reasoning":"hm","reasoning_content":"hm"`), say("hi")), reasoning: "hm"},
		"think tags":            {reply: chat(say("<think>\nhm"), say("</think>\n\nhi")), reasoning: "hm"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, _ := serve(t, model.Config{}, harnesstest.Steps(tt.reply))
			reply := complete(t, client, ask())
			assert.Equal(t, "hi", reply.Message.Text)
			assert.Equal(t, tt.reasoning, reply.Message.Reasoning)
			assert.Equal(t, tt.usage, reply.Usage)
		})
	}
}

func TestResponsesAreAssembled(t *testing.T) {
	const (
		message = `{"type":"message","content":[{"type":"output_text","text":"hi"}]}`
		call    = `{"type":"function_call","call_id":"a","name":"f","arguments":"{\"p\":1}"}`
		whole   = `{"object":"response","error":null,"status":"completed","output":[` + message + `,` + call + `]}`
		text    = `{"type":"response.output_text.delta","output_index":0,"delta":"hi"}`
		added   = `{"type":"response.output_item.added","output_index":1,"item":{"type":"function_call","call_id":"a","name":"f","arguments":""}}`
		args    = `{"type":"response.function_call_arguments.delta","output_index":1,"delta":"{\"p\":1}"}`
		bareEnd = `{"type":"response.completed","response":{"output":[]}}`
		fullEnd = `{"type":"response.completed","response":` + whole + `}`
	)
	done := func(at int, item string) string {
		return fmt.Sprintf(`{"type":"response.output_item.done","output_index":%d,"item":%s}`, at, item)
	}
	for name, reply := range map[string]harnesstest.Reply{
		"only deltas":        harnesstest.Events(text, added, args, bareEnd),
		"only items":         harnesstest.Events(done(0, message), done(1, call), bareEnd),
		"only the end":       harnesstest.Events(fullEnd),
		"deltas and the end": harnesstest.Events(text, added, args, fullEnd),
		"all three":          harnesstest.Events(text, done(0, message), added, args, done(1, call), fullEnd, "[DONE]"),
		"hosted search":      harnesstest.Events(done(0, `{"type":"web_search_call"}`), done(1, message), done(2, call), bareEnd),
		"not streamed":       harnesstest.Fail(200, whole),
	} {
		t.Run(name, func(t *testing.T) {
			client, _ := serve(t, model.Config{API: model.Responses}, harnesstest.Steps(reply))
			m := complete(t, client, ask()).Message
			assert.Equal(t, "hi", m.Text)
			assert.Equal(t, []agent.ToolCall{{ID: "a", Name: "f", Arguments: []byte(`{"p":1}`)}}, m.Calls)
		})
	}
}

func TestOutputCap(t *testing.T) {
	inBothAPIs(t, func(t *testing.T, cfg model.Config) {
		client, _ := serve(t, cfg, harnesstest.Steps(harnesstest.Call("read", `{"path":"a`).Truncated()))
		reply := complete(t, client, ask())
		assert.True(t, reply.Truncated)
		assert.Contains(t, reply.Message.Calls[0].Malformed, "cut off")

		client, _ = serve(t, cfg, harnesstest.Steps(harnesstest.Reply{Reasoning: strings.Repeat("hmm ", 100)}.Truncated()))
		req := ask()
		req.MaxOutput = 100
		fault := failure(t, client, req)
		assert.Equal(t, agent.FaultPermanent, fault.Fault)
		assert.Contains(t, fault.Message, "--max-output")
	})
}

func TestBrokenRepliesAreTransient(t *testing.T) {
	short := model.Duration{Duration: 50 * time.Millisecond}
	inBothAPIs(t, func(t *testing.T, cfg model.Config) {
		for name, tt := range map[string]struct {
			reply       harnesstest.Reply
			first, idle model.Duration
			want        string
		}{
			"cut in the text":  {reply: harnesstest.Say("hal").Cut(), want: "EOF"},
			"cut after a call": {reply: harnesstest.Call("read", "{}").Cut(), want: "EOF"},
			"no finish reason": {reply: harnesstest.Events(say("hal"), "[DONE]"), want: "ended before"},
			"half an event":    {reply: harnesstest.Events(`{"choices":[{"del`), want: "not JSON"},
			"empty":            {reply: harnesstest.Reply{}, want: "empty"},
			"blank":            {reply: harnesstest.Say(" \n"), want: "empty"},
			"only reasoning":   {reply: harnesstest.Reply{Reasoning: "hm"}, want: "empty"},
			"no body":          {reply: harnesstest.Fail(200, ""), want: "empty"},
			"no first token":   {reply: harnesstest.Reply{}.Stall(), first: short, want: "first-token-timeout"},
			"stalled":          {reply: harnesstest.Say("hal").Stall(), idle: short, want: "idle-timeout"},
		} {
			t.Run(name, func(t *testing.T) {
				cfg.FirstTokenTimeout, cfg.IdleTimeout = tt.first, tt.idle
				client, server := serve(t, cfg, harnesstest.Steps(tt.reply))
				fault := failure(t, client, ask())
				if tt.want == "empty" {
					assert.Equal(t, agent.FaultEmpty, fault.Fault)
				} else {
					assert.Equal(t, agent.FaultTransient, fault.Fault)
				}
				assert.Contains(t, fault.Message, tt.want)
				assert.LessOrEqual(t, server.Count(), 1)
			})
		}
	})
}

func TestIdleTimeoutStartsAtTheFirstToken(t *testing.T) {
	cfg := model.Config{IdleTimeout: model.Duration{Duration: time.Millisecond}}
	client, _ := serve(t, cfg, harnesstest.Steps(harnesstest.Say("late").Slow(100*time.Millisecond).Stall()))
	req, heard := ask(), ""
	req.Stream = func(d agent.Delta) { heard += d.Text }
	assert.Contains(t, failure(t, client, req).Message, "idle-timeout")
	assert.Equal(t, "late", heard)
}

func TestCancelIsNoFault(t *testing.T) {
	client, _ := serve(t, model.Config{}, harnesstest.Steps(harnesstest.Say("hal").Stall()))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	req := ask()
	req.Stream = func(agent.Delta) { cancel() }
	_, err := client.Complete(ctx, req)
	require.ErrorIs(t, err, context.Canceled)
}

func TestReplySizeIsLimited(t *testing.T) {
	var calls harnesstest.Reply
	for range 513 {
		calls = harnesstest.Calls(calls, harnesstest.Call("read", "{}"))
	}
	for name, reply := range map[string]harnesstest.Reply{
		"text":  harnesstest.Say(strings.Repeat(strings.Repeat("x", 1<<20)+" ", 17)).Slow(1),
		"calls": calls,
	} {
		client, _ := serve(t, model.Config{}, harnesstest.Steps(reply))
		assert.Contains(t, failure(t, client, ask()).Message, "passed the limit", name)
	}
}
