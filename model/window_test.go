package model_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/model"
)

// site serves fixed pages, and returns its base URL.
func site(t *testing.T, pages map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		page, ok := pages[r.URL.RequestURI()]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, page)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

const (
	lmStudioModels = `{"models":[{"key":"other","loaded_instances":[{"id":"other","config":{"context_length":1}}]},
		{"key":"m","max_context_length":131072,"loaded_instances":[{"id":"m:2","config":{"context_length":4096}}]}]}`
	ollamaModels = `{"models":[{"name":"other:latest","context_length":1},{"name":"m:latest","context_length":4096}]}`
)

func TestLoadedWindow(t *testing.T) {
	for preset, pages := range map[string]map[string]string{
		"vllm":       {"/v1/models": `{"data":[{"id":"other","max_model_len":1},{"id":"m","max_model_len":4096}]}`},
		"openrouter": {"/v1/models": `{"data":[{"id":"m","context_length":131072,"top_provider":{"context_length":4096}}]}`},
		"llamacpp":   {"/v1/models": `{"data":[{"id":"m","meta":{"n_ctx_train":131072}}]}`, "/props": `{"default_generation_settings":{"n_ctx":4096}}`},
		"lmstudio":   {"/props": `{"error":"Unexpected endpoint"}`, "/api/v1/models": lmStudioModels},
		"ollama":     {"/api/ps": ollamaModels},
	} {
		url := site(t, pages) + "/v1"
		assert.Equal(t, 4096, connect(t, model.Config{Endpoint: preset, Model: "m"}, url).Window(t.Context(), ""), preset)
		assert.Equal(t, 4096, connect(t, model.Config{}, url).Window(t.Context(), "m"), preset+" by its URL")
	}
}

func TestWindowIsAskedAnew(t *testing.T) {
	client, server := serve(t, model.Config{APIKey: key}, harnesstest.Steps(), harnesstest.WithKey(key))
	assert.Equal(t, 128_000, client.Window(t.Context(), "gpt-4.1"))
	server.SetWindow(8192)
	assert.Equal(t, 8192, client.Window(t.Context(), "gpt-4.1"))
	server.Close()
	for name, want := range map[string]int{"gpt-4.1": 1_047_576, "anthropic/Claude-Opus-4": 200_000, "gpt-5.4-mini": 272_000, "qwen3": 0} {
		assert.Equal(t, want, client.Window(t.Context(), name), name)
	}
	assert.Zero(t, connect(t, model.Config{Endpoint: "ollama"}, server.URL).Window(t.Context(), "gpt-4.1"), "a local model has its own window")
}

func TestSilentOverflow(t *testing.T) {
	long := ask(user(strings.Repeat("word ", 6000)))
	answer := `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":20}}`
	ollama := connect(t, model.Config{Endpoint: "ollama", Model: "m"}, site(t, map[string]string{"/api/ps": ollamaModels, "/v1/chat/completions": answer}))
	lmStudio := connect(t, model.Config{Model: "m"}, site(t, map[string]string{"/api/v1/models": lmStudioModels, "/v1/chat/completions": ""}))

	for _, client := range []*model.Client{ollama, lmStudio} {
		got := failure(t, client, long)
		assert.Equal(t, agent.FaultOverflow, got.Fault)
		assert.Equal(t, 4096, got.Window)
	}
	assert.Equal(t, "hi", complete(t, ollama, ask()).Message.Text)
	assert.Equal(t, agent.FaultEmpty, failure(t, lmStudio, ask()).Fault)
}

func TestAddressKeepsItsQuery(t *testing.T) {
	url := site(t, map[string]string{"/openai/v1/responses?api-version=preview": `{"object":"response","status":"completed","output":[{"type":"message","content":"hi"}]}`})
	client := connect(t, model.Config{Endpoint: "azure", APIKey: key}, url+"/?api-version=preview")
	assert.Equal(t, "hi", complete(t, client, ask()).Message.Text)
}
