package harnesstest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/harnesstest"
)

func start(t *testing.T, script harnesstest.Script, options ...harnesstest.Option) *harnesstest.Server {
	server := harnesstest.NewServer(script, options...)
	t.Cleanup(server.Close)
	return server
}

func post(t *testing.T, server *harnesstest.Server, path, body string) (int, string) {
	t.Helper()
	res, err := http.Post(server.URL+path, "application/json", strings.NewReader(body))
	require.NoError(t, err)
	defer func() { _ = res.Body.Close() }()
	answer, err := io.ReadAll(res.Body)
	require.NoError(t, err)
	return res.StatusCode, string(answer)
}

// The official SDK's own types and accumulator are the judge of the wire format.
func TestTheOfficialClientUnderstandsIt(t *testing.T) {
	server := start(t, harnesstest.Steps(harnesstest.Calls(harnesstest.Say("on it"), harnesstest.Call("read", `{"path": "a"}`)).Slow(1)))
	options := []option.RequestOption{option.WithBaseURL(server.URL), option.WithAPIKey("none")}

	chat := openai.NewChatCompletionService(options...)
	chunks := chat.NewStreaming(t.Context(), openai.ChatCompletionNewParams{
		Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage("s"), openai.UserMessage("go")},
	})
	var completion openai.ChatCompletionAccumulator
	for chunks.Next() {
		require.True(t, completion.AddChunk(chunks.Current()))
	}
	require.NoError(t, chunks.Err())
	assert.Equal(t, "on it", completion.Choices[0].Message.Content)
	assert.JSONEq(t, `{"path":"a"}`, completion.Choices[0].Message.ToolCalls[0].Function.Arguments)
	assert.Positive(t, completion.Usage.PromptTokens)

	service := responses.NewResponseService(options...)
	events := service.NewStreaming(t.Context(), responses.ResponseNewParams{
		Model: "m", Instructions: openai.String("s"), Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("go")},
	})
	var response responses.Response
	for events.Next() {
		response = events.Current().Response
	}
	require.NoError(t, events.Err())
	assert.Equal(t, "on it", response.OutputText())
	assert.Equal(t, "read", response.Output[1].Name)

	require.Len(t, server.Requests(), 2)
	for _, r := range server.Requests() {
		assert.Equal(t, []string{"m", "s", "go"}, []string{r.Model, r.System, r.Last().Text})
	}
}

func TestCallsAndResultsMustPair(t *testing.T) {
	server := start(t, harnesstest.Steps(harnesstest.Say("ok")))
	const user = `{"role":"user","content":"go"}`
	for path, p := range map[string]struct{ list, call, result string }{
		"/chat/completions": {"messages", `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]}`, `{"role":"tool","tool_call_id":"a","content":"x"}`},
		"/responses":        {"input", `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}`, `{"type":"function_call_output","call_id":"a","output":"x"}`},
	} {
		for name, tt := range map[string]struct {
			items  []string
			status int
		}{
			"paired":        {[]string{user, p.call, p.result}, 200},
			"no result":     {[]string{user, p.call}, 400},
			"no call":       {[]string{user, p.result}, 400},
			"two results":   {[]string{user, p.call, p.result, p.result}, 400},
			"a late result": {[]string{user, p.call, user, p.result}, 400},
			"bad arguments": {[]string{user, strings.Replace(p.call, "{}", "{", 1), p.result}, 400},
			"nothing":       {nil, 400},
		} {
			status, _ := post(t, server, path, `{"`+p.list+`":[`+strings.Join(tt.items, ",")+`]}`)
			assert.Equal(t, tt.status, status, "%s %s", path, name)
		}
	}
}

func TestOptions(t *testing.T) {
	script := harnesstest.Steps(harnesstest.Say("ok"))
	const request = `{"max_tokens":100,"messages":[{"role":"user","content":"go"}]}`
	status := func(server *harnesstest.Server, body string) int {
		status, _ := post(t, server, "/chat/completions", body)
		return status
	}

	server := start(t, script, harnesstest.WithKey("k"), harnesstest.WithWindow(100), harnesstest.EnforceWindow())
	assert.Equal(t, 401, status(server, request))
	server.SetKey("")
	_, answer := post(t, server, "/chat/completions", request)
	assert.Contains(t, answer, "maximum context length is 100 tokens")
	server.SetWindow(200)
	assert.Equal(t, 200, status(server, request))

	server.Close()
	http.DefaultClient.CloseIdleConnections()
	again := start(t, script, harnesstest.WithAddr(server.Addr()), harnesstest.Unparsed())
	assert.Equal(t, server.URL, again.URL)
	assert.Equal(t, 200, status(again, "not JSON"))
	assert.Empty(t, again.Requests())
	assert.Equal(t, 1, again.Count())
}
