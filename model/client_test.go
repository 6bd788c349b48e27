package model_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/model"
)

var (
	_ agent.Model     = (*model.Client)(nil)
	_ agent.Describer = (*model.Client)(nil)
)

const key = "sk-test-0123456789abcdef"

// serve returns a client whose only endpoint is a scripted server.
func serve(t testing.TB, cfg model.Config, script harnesstest.Script, options ...harnesstest.Option) (*model.Client, *harnesstest.Server) {
	t.Helper()
	server := harnesstest.NewServer(script, options...)
	t.Cleanup(server.Close)
	return connect(t, cfg, server.URL), server
}

func connect(t testing.TB, cfg model.Config, url string) *model.Client {
	t.Helper()
	cfg.BaseURL = url
	if cfg.Model == "" {
		cfg.Model = harnesstest.Model
	}
	client, err := model.New(cfg)
	require.NoError(t, err)
	return client
}

func user(text string) agent.Message { return agent.Message{Role: agent.RoleUser, Text: text} }

func result(id, text string) agent.Message {
	return agent.Message{Role: agent.RoleTool, CallID: id, Text: text}
}

// ask returns a request with one tool, a task, and any further messages.
func ask(more ...agent.Message) agent.Request {
	return agent.Request{
		Prompt:   agent.Prompt{System: "Be brief.", Tools: []agent.ToolSpec{{Name: "read", Description: "Read.", Schema: json.RawMessage(`{"type":"object","properties":{}}`)}}},
		Messages: append([]agent.Message{user("go")}, more...),
	}
}

func inBothAPIs(t *testing.T, test func(*testing.T, model.Config)) {
	for _, api := range []model.API{model.Chat, model.Responses} {
		t.Run(string(api), func(t *testing.T) { test(t, model.Config{API: api}) })
	}
}

func TestToolRoundTrip(t *testing.T) {
	inBothAPIs(t, func(t *testing.T, cfg model.Config) {
		client, server := serve(t, cfg, harnesstest.Steps(
			harnesstest.Calls(harnesstest.Reply{Reasoning: "two files"}, harnesstest.Say("Reading <both> 日本語."),
				harnesstest.Call("read", `{"path": "a"}`), harnesstest.Call("read", `{"path": "b"}`)).Slow(1),
			harnesstest.Say("done"),
		))
		var text, reasoning []string
		req := ask()
		req.Conversation = t.Name()
		req.Stream = func(d agent.Delta) { text, reasoning = append(text, d.Text), append(reasoning, d.Reasoning) }

		reply, err := client.Complete(t.Context(), req)
		require.NoError(t, err)
		m := reply.Message
		assert.Equal(t, "Reading <both> 日本語.", m.Text)
		assert.Equal(t, m.Text, strings.Join(text, ""))
		assert.Equal(t, "two files", m.Reasoning)
		assert.Equal(t, m.Reasoning, strings.Join(reasoning, ""))
		assert.Len(t, text, 5, "one delta a word")
		require.Len(t, m.Calls, 2)
		assert.JSONEq(t, `{"path":"b"}`, string(m.Calls[1].Arguments))
		assert.Equal(t, server.Requests()[0].Tokens(), reply.Usage.InputTokens)
		assert.Positive(t, reply.Usage.OutputTokens)
		assert.Equal(t, harnesstest.Model, reply.Model)

		req.Messages = append(req.Messages, m, result(m.Calls[0].ID, "A"), result(m.Calls[1].ID, "B"))
		reply, err = client.Complete(t.Context(), req)
		require.NoError(t, err)
		assert.Equal(t, "done", reply.Message.Text)

		seen := server.Requests()[1]
		assert.Equal(t, req.Prompt, agent.Prompt{System: seen.System, Tools: seen.Tools})
		m.Extra = nil
		assert.Equal(t, m, seen.Messages[1])
		assert.Equal(t, agent.Message{Role: agent.RoleTool, CallID: m.Calls[1].ID, Tool: "read", Text: "B"}, seen.Last())
	})
}

// field returns a field of the server's latest request.
func field(server *harnesstest.Server, path string) gjson.Result {
	requests := server.Requests()
	return gjson.GetBytes(requests[len(requests)-1].Body, path)
}

func complete(t testing.TB, client *model.Client, req agent.Request) agent.Reply {
	t.Helper()
	reply, err := client.Complete(t.Context(), req)
	require.NoError(t, err)
	return reply
}

// failure returns the fault that req meets, which must be one line without the key.
func failure(t *testing.T, client *model.Client, req agent.Request) *agent.ModelError {
	t.Helper()
	reply, err := client.Complete(t.Context(), req)
	var fault *agent.ModelError
	require.ErrorAs(t, err, &fault, "got the reply %+v", reply)
	assert.Zero(t, reply)
	assert.NotContains(t, fault.Message, "\n")
	assert.NotContains(t, fault.Message, key[:12])
	assert.Less(t, len(fault.Message), 600)
	return fault
}

func TestSettingsReachTheWire(t *testing.T) {
	for api, want := range map[model.API]string{
		model.Chat: `{"model":"org/other","stream":true,"stream_options":{"include_usage":true},"max_tokens":99,"temperature":0,
			"reasoning_effort":"low","top_k":5,"tool_choice":"none",
			"response_format":{"type":"json_schema","json_schema":{"name":"answer","schema":{"type":"object"},"strict":false}}}`,
		model.Responses: `{"model":"org/other","stream":true,"store":false,"include":["reasoning.encrypted_content"],"max_output_tokens":99,
			"temperature":0,"reasoning":{"effort":"low","summary":"auto"},"top_k":5,"tool_choice":"none",
			"text":{"format":{"type":"json_schema","name":"answer","schema":{"type":"object"},"strict":false}}}`,
	} {
		t.Run(string(api), func(t *testing.T) {
			client, server := serve(t, model.Config{
				API: api, Temperature: new(0.0), ReasoningEffort: "low",
				Headers: map[string]string{"X-Title": "t"}, ExtraBody: map[string]any{"top_k": 5},
			}, harnesstest.Steps(harnesstest.Say("{}")))
			req := ask()
			req.Model, req.MaxOutput, req.NoTools, req.Schema = "org/other", 99, true, json.RawMessage(`{"type":"object"}`)
			complete(t, client, req)

			seen := server.Requests()[0]
			assert.Equal(t, "t", seen.Header.Get("X-Title"))
			assert.Len(t, seen.Tools, 1, "forbidden tools stay in the cached prompt")
			var fields map[string]json.RawMessage
			require.NoError(t, json.Unmarshal(seen.Body, &fields))
			for _, name := range []string{"tools", "messages", "input", "instructions"} {
				delete(fields, name)
			}
			got, err := json.Marshal(fields)
			require.NoError(t, err)
			assert.JSONEq(t, want, string(got))
		})
	}
}

func TestSchemaLeavesToolsCallable(t *testing.T) {
	for endpoint, sent := range map[string]bool{"llamacpp": false, "openai": true} {
		client, server := serve(t, model.Config{Endpoint: endpoint}, harnesstest.Steps(harnesstest.Say("{}")))
		req := ask()
		req.Schema = json.RawMessage(`{"type":"object"}`)
		complete(t, client, req)
		assert.Equal(t, sent, len(server.Requests()[0].Schema) > 0, endpoint)
	}
}

func TestNoToolsOnAServerThatIgnoresIt(t *testing.T) {
	inBothAPIs(t, func(t *testing.T, cfg model.Config) {
		client, server := serve(t, cfg, func(r harnesstest.Request) harnesstest.Reply {
			if len(r.Tools) > 0 {
				return harnesstest.Call("read", "{}")
			}
			return harnesstest.Say("summary")
		})
		req := ask()
		req.NoTools = true
		assert.Equal(t, "summary", complete(t, client, req).Message.Text)
		assert.Len(t, complete(t, client, ask()).Message.Calls, 1, "the next request has its tools again")
		assert.Equal(t, 3, server.Count())
	})
}

func TestHostedSearch(t *testing.T) {
	for endpoint, tool := range map[string]string{"openai": "web_search", "azure": "web_search", "openrouter": "openrouter:web_search"} {
		client, server := serve(t, model.Config{Endpoint: endpoint, APIKey: key, WebSearch: true}, harnesstest.Steps(harnesstest.Say("found")))
		complete(t, client, ask())
		assert.Equal(t, tool, field(server, "tools.1.type").Str)
	}
}

func TestProcessEnvironmentIsIgnored(t *testing.T) {
	other := harnesstest.NewServer(harnesstest.Steps())
	defer other.Close()
	t.Setenv("OPENAI_BASE_URL", other.URL)
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"} {
		t.Setenv(name, "leaked")
	}
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Custom: leaked")
	client, server := serve(t, model.Config{}, harnesstest.Steps(harnesstest.Say("hi")))
	complete(t, client, ask())
	assert.NotContains(t, fmt.Sprint(server.Requests()[0].Header), "leaked")
	assert.Empty(t, server.Requests()[0].Header.Values("Authorization"))
	assert.Zero(t, other.Count())
}

// signIn is a scripted Entra ID credential.
type signIn struct {
	life   time.Duration
	err    error
	scopes []string
}

func (s *signIn) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	s.scopes = append(s.scopes, options.Scopes...)
	return azcore.AccessToken{Token: key, ExpiresOn: time.Now().Add(s.life)}, s.err
}

func TestAzure(t *testing.T) {
	const scope = "https://cognitiveservices.azure.com/.default"
	for name, tt := range map[string]struct {
		key, header string
		life        time.Duration
		scopes      []string
	}{
		"a key needs no sign-in":      {key: key, header: "Api-Key"},
		"a token is kept":             {header: "Authorization", life: time.Hour, scopes: []string{scope}},
		"a token about to end is not": {header: "Authorization", life: time.Second, scopes: []string{scope, scope}},
	} {
		t.Run(name, func(t *testing.T) {
			credential := &signIn{life: tt.life}
			client, server := serve(t, model.Config{Endpoint: "azure", APIKey: tt.key, Credential: credential},
				harnesstest.Steps(harnesstest.Say("hi")), harnesstest.WithKey(key))
			complete(t, client, ask())
			complete(t, client, ask())
			assert.Contains(t, server.Requests()[1].Header.Get(tt.header), key)
			assert.Equal(t, tt.scopes, credential.scopes)
			assert.Equal(t, []string{key}, client.Secrets())
		})
	}
	t.Run("no sign-in", func(t *testing.T) {
		client, server := serve(t, model.Config{Endpoint: "azure", Credential: &signIn{err: errors.New("none\nworked")}}, harnesstest.Steps())
		assert.Contains(t, failure(t, client, ask()).Message, "az login")
		assert.Zero(t, server.Count())
	})
}

func TestConnectionsAreReused(t *testing.T) {
	const sessions, rounds = 200, 3
	inBothAPIs(t, func(t *testing.T, cfg model.Config) {
		var together [rounds]sync.WaitGroup
		for i := range together {
			together[i].Add(sessions)
		}
		client, _ := serve(t, cfg, func(r harnesstest.Request) harnesstest.Reply {
			together[r.Seq/sessions].Done()
			together[r.Seq/sessions].Wait()
			return harnesstest.Say(r.Last().Text).Slow(1)
		})
		var dialled atomic.Int32
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{ConnectStart: func(_, _ string) { dialled.Add(1) }})
		for range rounds {
			var round sync.WaitGroup
			for i := range sessions {
				round.Go(func() {
					// Sessions share keys here, which must cost only time.
					req := agent.Request{Conversation: fmt.Sprint(i % 7), Messages: []agent.Message{user(fmt.Sprint(i))}}
					reply, err := client.Complete(ctx, req)
					assert.NoError(t, err)
					assert.Equal(t, fmt.Sprint(i), reply.Message.Text)
				})
			}
			round.Wait()
		}
		assert.Less(t, int(dialled.Load()), 2*sessions)
	})
}
