package model_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/model"
)

func refuse(status int, code, message string) harnesstest.Reply {
	return harnesstest.Fail(status, fmt.Sprintf(`{"error":{"code":%q,"message":%q}}`, code, message))
}

func TestFaults(t *testing.T) {
	const (
		transient, throttled, unreachable = agent.FaultTransient, agent.FaultThrottled, agent.FaultUnreachable
		permanent                         = agent.FaultPermanent
	)
	fail, events := harnesstest.Fail, harnesstest.Events
	limit := refuse(429, "rate_limit_exceeded", "Slow down")
	for name, tt := range map[string]struct {
		reply harnesstest.Reply
		fault agent.Fault
		says  string
		wait  time.Duration
	}{
		"500":                  {fail(500, ""), transient, "HTTP 500", 0},
		"503 with a wait":      {fail(503, "busy").WithHeader("Retry-After", "3"), transient, "busy", 3 * time.Second},
		"529":                  {fail(529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), transient, "Overloaded", 0},
		"408":                  {fail(408, ""), transient, "Request Timeout", 0},
		"a proxy's page":       {fail(502, "<html>\nrate limit of jinja</html>"), transient, "Bad Gateway", 0},
		"error as text":        {fail(500, `{"error":"out of memory"}`), transient, "HTTP 500: out of memory", 0},
		"error in a list":      {fail(400, `[{"error":{"code":400,"message":"Bad field"}}]`), permanent, "HTTP 400: Bad field", 0},
		"error as detail":      {fail(422, `{"detail":"Bad field"}`), permanent, "Bad field", 0},
		"long error":           {fail(500, strings.Repeat("\x1b[2J\n", 100_000)), transient, `\x1b`, 0},
		"502 in the stream":    {events(say("hal"), `{"error":{"code":502,"message":"Upstream"}}`), transient, "HTTP 502: Upstream", 0},
		"401 in the stream":    {events(`{"error":{"code":"401"}}`), permanent, "API key", 0},
		"limit in the stream":  {events(`{"type":"error","code":"rate_limit_exceeded","message":"Try again in 250ms."}`), throttled, "limiting", 250 * time.Millisecond},
		"error in a choice":    {events(`{"choices":[{"error":{"code":429,"message":"Upstream"}}]}`), throttled, "Upstream", 0},
		"error event":          {fail(200, "event: error\ndata: it broke\n\n"), transient, "it broke", 0},
		"finished with error":  {events(say("hal"), finish("error")), transient, "gave up", 0},
		"content filter":       {events(say("hal"), finish("content_filter")), permanent, "content filter", 0},
		"wrong key":            {refuse(401, "", "Incorrect key "+key), permanent, "set OPENAI_API_KEY", 0},
		"key where it is cut":  {refuse(401, "", strings.Repeat("x", 285)+key), permanent, "[secret]", 0},
		"wrong key as 400":     {refuse(400, "", "API key not valid."), permanent, "set OPENAI_API_KEY", 0},
		"403":                  {refuse(403, "", "Not in your region"), permanent, "Not in your region", 0},
		"no quota":             {refuse(429, "insufficient_quota", "You exceeded your current quota"), permanent, "add credit", 0},
		"no balance":           {refuse(402, "", "Pay"), permanent, "add credit", 0},
		"no credit as 400":     {refuse(400, "", "Your credit balance is too low"), permanent, "add credit", 0},
		"quota for the minute": {fail(429, `[{"error":{"message":"You exceeded your current quota, check your billing details","details":[{"retryDelay":"17s"}]}}]`), throttled, "quota", 17 * time.Second},
		"tokens a minute":      {refuse(429, "", "Too many tokens: reduce the length of the messages or try again in 1m3.5s."), throttled, "limiting", 63500 * time.Millisecond},
		"wait in seconds":      {limit.WithHeader("Retry-After", "1.5"), throttled, "Slow down", 1500 * time.Millisecond},
		"wait in milliseconds": {limit.WithHeader("Retry-After", "1").WithHeader("Retry-After-Ms", "20"), throttled, "", 20 * time.Millisecond},
		"wait as a date":       {limit.WithHeader("Date", "Mon, 01 Jan 2001 10:00:00 GMT").WithHeader("Retry-After", "Mon, 01 Jan 2001 15:00:00 GMT"), throttled, "", 5 * time.Hour},
		"wait in the body":     {fail(429, `{"error":{"type":"usage_limit_reached","resets_in_seconds":7200}}`), throttled, "", 2 * time.Hour},
		"wait of nonsense":     {limit.WithHeader("Retry-After", "-5"), throttled, "", 0},
		"wait of days":         {limit.WithHeader("Retry-After", "400000"), permanent, "usage limit until 2", 0},
		"unknown model":        {refuse(404, "model_not_found", "No such model"), unreachable, "--model", 0},
		"no model loaded":      {refuse(400, "", "No models loaded."), unreachable, "load it", 0},
		"model still loading":  {refuse(503, "", "Loading model"), unreachable, "Loading model", 0},
		"wrong path in a 200":  {fail(200, `{"error":"Unexpected endpoint or method."}`), unreachable, "--endpoint", 0},
		"a web page":           {fail(200, "<!doctype html>"), unreachable, "web page", 0},
		"template raises":      {refuse(500, "", "Jinja Exception: System message must be at the beginning."), permanent, "chat template", 0},
		"output cap too large": {refuse(400, "", "max_tokens is too large: 99999."), permanent, "max_tokens", 0},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := serve(t, model.Config{APIKey: key}, harnesstest.Steps(tt.reply))
			got := failure(t, client, ask())
			assert.Equal(t, tt.fault, got.Fault, got.Message)
			assert.Contains(t, got.Message, tt.says)
			assert.Equal(t, tt.wait, got.RetryAfter)
			assert.Equal(t, 1, server.Count(), "only the session retries")
		})
	}
}

func TestOverflow(t *testing.T) {
	fail := harnesstest.Fail
	const llama = `{"error":{"code":500,"type":"exceed_context_size_error","message":"no","n_prompt_tokens":9000,"n_ctx":8192}}`
	for name, tt := range map[string]struct {
		reply  harnesstest.Reply
		window int
	}{
		"OpenAI":               {refuse(400, "context_length_exceeded", "Any words at all."), 0},
		"OpenAI, in a stream":  {harnesstest.Events(`{"type":"response.failed","response":{"error":{"code":"context_length_exceeded"}}}`), 0},
		"OpenAI, for a minute": {refuse(429, "rate_limit_exceeded", "Request too large for m on tokens per min: Limit 30000, Requested 50000."), 0},
		"DeepSeek":             {refuse(400, "invalid_request_error", "This model's maximum context length is 131,072 tokens."), 131072},
		"vLLM":                 {fail(400, `{"object":"error","type":"BadRequestError","code":400,"message":"Your prompt has at least 8193 tokens. The maximum context length is 8192 tokens."}`), 8192},
		"OpenRouter":           {fail(400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"prompt is too long: 210000 tokens \\u003e 200000 maximum\"}}"}}}`), 200000},
		"llama.cpp":            {fail(500, llama), 8192},
		"llama.cpp, in stream": {harnesstest.Events(llama), 8192},
		"LM Studio":            {fail(400, `{"error":"The number of tokens to keep is greater than the context length (n_keep: 5000 >= n_ctx: 4096)."}`), 4096},
		"LM Studio, in a 200":  {fail(200, `{"error":"The model is loaded with context length of only 4096 tokens."}`), 4096},
		"Gemini":               {fail(400, `[{"error":{"status":"INVALID_ARGUMENT","message":"The input token count (2000000) exceeds the maximum number of tokens allowed (1048576)."}}]`), 1048576},
		"Anthropic":            {refuse(400, "", "input length and max_tokens exceed context limit: 190000 + 20000 > 200000"), 200000},
		"a proxy":              {fail(413, "<html>"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := serve(t, model.Config{}, harnesstest.Steps(tt.reply))
			got := failure(t, client, ask())
			assert.Equal(t, agent.FaultOverflow, got.Fault, got.Message)
			assert.Equal(t, tt.window, got.Window)
			assert.Equal(t, 1, server.Count())
		})
	}
}

func TestUnreachable(t *testing.T) {
	client, server := serve(t, model.Config{}, harnesstest.Steps())
	server.Close()
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	elsewhere := harnesstest.NewServer(harnesstest.Steps())
	defer elsewhere.Close()
	moved, _ := serve(t, model.Config{}, harnesstest.Steps(harnesstest.Fail(307, "").WithHeader("Location", elsewhere.URL+"/responses")))

	for says, client := range map[string]*model.Client{
		"start the server": client,
		"refused":          connect(t, model.Config{}, server.URL+"?key="+key),
		"cannot trust":     connect(t, model.Config{}, untrusted.URL),
		"HTTPS client":     connect(t, model.Config{}, "https://"+elsewhere.Addr()),
		"does not serve":   connect(t, model.Config{}, elsewhere.URL+"/v2"),
		"redirects to":     moved,
	} {
		got := failure(t, client, ask())
		assert.Equal(t, agent.FaultUnreachable, got.Fault, got.Message)
		assert.Contains(t, got.Message, says)
	}
	assert.Zero(t, elsewhere.Count())
}
