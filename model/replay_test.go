package model_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/model"
)

func TestReasoningGoesBackOnlyToItsModel(t *testing.T) {
	call := piece(`"index":0,"id":"a",`, "read", "{}")
	items := func(item string) harnesstest.Reply {
		return harnesstest.Events(`{"type":"response.completed","response":{"output":[` + item + `,{"type":"function_call","call_id":"a","name":"read"}]}}`)
	}
	for name, tt := range map[string]struct {
		api        model.API
		reply      harnesstest.Reply
		path, want string
	}{
		"reasoning_content": {model.Chat, chat(delta(`"reasoning_content":"private"`), call), "messages.2.reasoning_content", `"private"`},
		"reasoning":         {model.Chat, chat(delta(`"reasoning":"private"`), call), "messages.2.reasoning", `"private"`},
		"thought signature": {model.Chat, chat(delta(`"tool_calls":[{"id":"a","function":{"name":"read"},"extra_content":{"google":{"thought_signature":"private"}}}]`)),
			"messages.2.tool_calls.0.extra_content", `{"google":{"thought_signature":"private"}}`},
		"reasoning_details": {model.Chat, chat(
			delta(`"reasoning":"pri","reasoning_details":[{"type":"reasoning.text","index":0,"text":"pri","signature":""}]`),
			delta(`"reasoning":"vate","reasoning_details":[{"type":"reasoning.text","index":0,"text":"vate","signature":"s"}]`),
			delta(`"reasoning_details":[{"type":"reasoning.encrypted","index":0,"data":"x"},{"type":"reasoning.encrypted","index":0,"data":"y"}]`), call),
			"messages.2.reasoning_details", `[{"type":"reasoning.text","index":0,"text":"private","signature":"s"},
			{"type":"reasoning.encrypted","index":0,"data":"x"},{"type":"reasoning.encrypted","index":0,"data":"y"}]`},
		"encrypted item": {model.Responses, items(`{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"private"}`),
			"input.1", `{"type":"reasoning","summary":[],"encrypted_content":"private"}`},
		"plain item":             {model.Responses, items(`{"type":"reasoning","id":"rs_1","content":[{"text":"private"}]}`), "input.1.content", `[{"text":"private"}]`},
		"item that only points":  {model.Responses, items(`{"type":"reasoning","id":"rs_private","summary":[]}`), "input.1.type", `"function_call"`},
		"the phase of a message": {model.Responses, items(`{"type":"message","phase":"private","content":[{"text":"hi"}]}`), "input.1.phase", `"private"`},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := serve(t, model.Config{API: tt.api}, harnesstest.Steps(tt.reply, harnesstest.Say("done")))
			stored, err := json.Marshal(complete(t, client, ask()).Message)
			require.NoError(t, err)
			var m agent.Message
			require.NoError(t, json.Unmarshal(stored, &m))
			req := ask(m, result("a", "x"))
			req.Conversation = t.Name()
			complete(t, client, req)
			assert.JSONEq(t, tt.want, field(server, tt.path).Raw)

			otherAPI := map[model.API]model.API{model.Chat: model.Responses, model.Responses: model.Chat}[tt.api]
			for _, other := range []model.Config{{API: tt.api, Model: "other"}, {API: otherAPI}, {API: tt.api, Endpoint: "vllm"}} {
				complete(t, connect(t, other, server.URL), req)
				assert.NotContains(t, field(server, "@this").Raw, "private", "%+v", other)
			}
		})
	}
}

// afterCall is a conversation that some other model began.
func afterCall(id string, more ...agent.Message) agent.Request {
	call := agent.Message{Role: agent.RoleAssistant, Calls: []agent.ToolCall{{ID: id, Name: "read", Arguments: []byte("{}")}}}
	return ask(append([]agent.Message{call, result(id, "")}, more...)...)
}

func TestWireForm(t *testing.T) {
	assistant := func(text string) agent.Message { return agent.Message{Role: agent.RoleAssistant, Text: text} }
	schema := func(s string) agent.Request {
		req := ask()
		req.Tools[0].Schema = json.RawMessage(s)
		return req
	}
	capped := ask()
	capped.MaxOutput = 50
	const parameters = "tools.0.function.parameters"
	for name, tt := range map[string]struct {
		cfg        model.Config
		req        agent.Request
		path, want string
	}{
		"one system message, no neighbours": {req: ask(user("note"), assistant(" "), user("more"), assistant("a"), assistant("b"), user("c")),
			path: "messages.#.[role,content]", want: `[["system","Be brief."],["user","go\n\nnote\n\nmore"],["assistant","a\n\nb"],["user","c"]]`},
		"empty result":        {req: afterCall("a"), path: "messages.3.content", want: `"(no output)"`},
		"text beside calls":   {req: afterCall("a"), path: "messages.2.content", want: `""`},
		"null beside calls":   {model.Config{NullContent: true}, afterCall("a"), "messages.2.content", `null`},
		"DeepSeek takes over": {model.Config{Endpoint: "deepseek"}, afterCall("a"), "messages.2.reasoning_content", `""`},
		"Gemini takes over":   {model.Config{Endpoint: "gemini"}, afterCall("a"), "messages.2.tool_calls.0.extra_content.google.thought_signature", `"skip_thought_signature_validator"`},
		"Claude takes over":   {model.Config{Endpoint: "anthropic"}, afterCall("read:0"), `messages.#(tool_call_id%"*:*")#`, `[]`},
		"cap on Ollama":       {model.Config{Endpoint: "ollama"}, capped, "max_tokens", "50"},
		"cap on OpenAI":       {model.Config{Endpoint: "openai", API: model.Chat}, capped, "max_completion_tokens", "50"},
		"cap as set":          {model.Config{MaxOutputField: "max_completion_tokens"}, capped, "max_completion_tokens", "50"},
		"no schema":           {req: schema(""), path: parameters, want: `{"type":"object","properties":{}}`},
		"empty schema":        {model.Config{API: model.Responses}, schema("{}"), "tools.0.parameters", `{"type":"object","properties":{}}`},
		"schema filled in, in order": {req: schema(`{"properties":{"z":{"type":["null","array"]},"items":{"anyOf":[{"type":"object"}]},"a":{"default":{"type":"array"}}}}`), path: parameters,
			want: `{"properties":{"z":{"type":["null","array"],"items":{}},"items":{"anyOf":[{"type":"object","properties":{}}]},"a":{"default":{"type":"array"}}},"type":"object"}`},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := serve(t, tt.cfg, harnesstest.Steps(harnesstest.Say("done")))
			complete(t, client, tt.req)
			assert.Equal(t, tt.want, field(server, tt.path).Raw)
		})
	}
}

func TestRefusedFormIsChangedOnce(t *testing.T) {
	has := func(path string) func(gjson.Result) bool {
		return func(body gjson.Result) bool { return body.Get(path).Exists() }
	}
	lacks := func(path string) func(gjson.Result) bool {
		return func(body gjson.Result) bool { return !body.Get(path).Exists() }
	}
	responses := model.Config{API: model.Responses, ReasoningEffort: "low"}
	for name, tt := range map[string]struct {
		cfg     model.Config
		refuses func(gjson.Result) bool
		status  int
		says    string
		notice  string
	}{
		"max_tokens":            {model.Config{}, lacks("max_completion_tokens"), 400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.", ""},
		"max_completion_tokens": {model.Config{MaxOutputField: "max_completion_tokens"}, lacks("max_tokens"), 422, "max_completion_tokens: Extra inputs are not permitted", ""},
		"tools with reasoning": {model.Config{}, func(b gjson.Result) bool { return b.Get("reasoning_effort").Str != "none" }, 400,
			"Function tools with reasoning_effort are not supported in /v1/chat/completions.", `api = "responses"`},
		"effort":            {responses, has("reasoning"), 400, "Unsupported parameter: 'reasoning.effort'", "reasoning-effort"},
		"summary":           {responses, has("reasoning.summary"), 400, "Your organization must be verified to generate reasoning summaries.", ""},
		"include":           {responses, has("include"), 400, "Encrypted content is not supported with this model.", ""},
		"temperature":       {model.Config{Temperature: new(0.5)}, has("temperature"), 400, "'temperature' does not support 0.5 with this model.", "temperature"},
		"stream_options":    {model.Config{}, has("stream_options"), 400, "Unrecognized request argument supplied: stream_options", ""},
		"missing reasoning": {model.Config{}, lacks("messages.2.reasoning_content"), 400, "Missing `reasoning_content` field in the assistant message", ""},
		"missing signature": {model.Config{}, lacks("messages.2.tool_calls.0.extra_content"), 400, "Function call is missing a thought_signature", ""},
		"alternation": {model.Config{}, func(b gjson.Result) bool { return strings.Contains(b.Get("messages.#.role").Raw, `"tool","user"`) }, 500,
			"Jinja Exception: conversation roles must alternate user and assistant", ""},
	} {
		t.Run(name, func(t *testing.T) {
			req := afterCall("a", user("note"))
			req.MaxOutput, req.Conversation = 50, t.Name()
			refusal := refuse(tt.status, "", tt.says)
			client, server := serve(t, tt.cfg, func(r harnesstest.Request) harnesstest.Reply {
				if tt.refuses(gjson.ParseBytes(r.Body)) {
					return refusal
				}
				return harnesstest.Say("done")
			})
			notice := complete(t, client, req).Notice
			assert.Contains(t, notice, tt.notice)
			assert.Equal(t, tt.notice == "", notice == "")
			assert.Empty(t, complete(t, client, req).Notice)
			assert.Equal(t, 3, server.Count(), "the second call starts with the right form")

			client, server = serve(t, tt.cfg, harnesstest.Steps(refusal))
			assert.Equal(t, agent.FaultPermanent, failure(t, client, req).Fault)
			assert.LessOrEqual(t, server.Count(), 3)
		})
	}
}

func TestReasoningSealedUnderAnotherKeyIsDropped(t *testing.T) {
	client, _ := serve(t, model.Config{API: model.Responses}, func(r harnesstest.Request) harnesstest.Reply {
		if strings.Contains(string(r.Body), "sealed") {
			return refuse(400, "invalid_encrypted_content", "The encrypted content could not be verified.")
		}
		return harnesstest.Reply{Reasoning: "hm", Text: "hi"}
	})
	first := complete(t, client, ask()).Message
	assert.Contains(t, complete(t, client, ask(first, user("more"))).Notice, "no longer sent back")
}
