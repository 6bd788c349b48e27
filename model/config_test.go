package model

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

// The tests in this file only build clients. They call no endpoint.

// everyKey is an environment in which each key is the name of its variable.
func everyKey(more map[string]string) func(string) string {
	return func(name string) string {
		if value, ok := more[name]; ok {
			return value
		}
		if strings.HasSuffix(name, "_KEY") || strings.HasSuffix(name, "_TOKEN") {
			return name + "\r\n"
		}
		return ""
	}
}

func TestEachPresetGetsOnlyItsOwnKey(t *testing.T) {
	env := everyKey(map[string]string{azureURLVar: "https://a.example", openAIURLVar: "https://proxy.example/v1"})
	for _, name := range Presets() {
		c, err := New(Config{Endpoint: strings.ToUpper(name)}.WithEnv(env))
		require.NoError(t, err)
		assert.Equal(t, []string{presets[name].keyVar}, c.Secrets())
		assert.Equal(t, name == "openai", strings.Contains(c.URL(), "proxy"), name)

		if name == "openai" {
			continue
		}
		onlyOpenAI := everyKey(map[string]string{presets[name].keyVar: ""})
		assert.Empty(t, Config{Endpoint: name}.WithEnv(onlyOpenAI).APIKey)

		late := FromEnv(onlyOpenAI)
		late.Endpoint = name
		_, err = New(late)
		assert.Error(t, err, "%s was chosen after the key was read", name)
	}
}

func TestEndpoints(t *testing.T) {
	type env = map[string]string
	const router = "https://openrouter.ai/api/v1"
	for name, tt := range map[string]struct {
		cfg      Config
		env      env
		url, key string
		api      API
	}{
		"nothing set":         {Config{}, nil, "https://api.openai.com/v1", openAIKeyVar, Responses},
		"OpenAI by URL":       {Config{Endpoint: "https://API.openai.com"}, nil, "https://API.openai.com/v1", openAIKeyVar, Responses},
		"any server":          {Config{}, env{openAIURLVar: "http://box:1/v1/\r"}, "http://box:1/v1", openAIKeyVar, Chat},
		"no path":             {Config{Endpoint: "http://box:1"}, nil, "http://box:1/v1", openAIKeyVar, Chat},
		"a pasted path":       {Config{Endpoint: "http://box/x/chat/completions"}, nil, "http://box/x", openAIKeyVar, Chat},
		"a preset elsewhere":  {Config{Endpoint: "ollama", BaseURL: "http://box:1"}, nil, "http://box:1/v1", "OLLAMA_API_KEY", Chat},
		"a preset by name":    {Config{}, env{"HARNESS_ENDPOINT": "openrouter", openAIURLVar: "http://box"}, router, "OPENROUTER_API_KEY", Chat},
		"a preset by URL":     {Config{Endpoint: router}, env{"OPENROUTER_API_KEY": ""}, router, "", Chat},
		"the pair of OpenAI":  {Config{}, env{openAIURLVar: router, "OPENROUTER_API_KEY": ""}, router, openAIKeyVar, Chat},
		"a look-alike host":   {Config{Endpoint: "https://openrouter.ai.example/v1"}, env{openAIKeyVar: ""}, "https://openrouter.ai.example/v1", "", Chat},
		"a variable of yours": {Config{Endpoint: "vllm", APIKeyEnv: "MY_KEY"}, nil, "http://localhost:8000/v1", "MY_KEY", Chat},
		"Azure by URL":        {Config{Endpoint: "https://a.services.ai.azure.com/"}, nil, "https://a.services.ai.azure.com/openai/v1", "AZURE_OPENAI_API_KEY", Responses},
	} {
		t.Run(name, func(t *testing.T) {
			c, err := New(tt.cfg.WithEnv(everyKey(tt.env)))
			require.NoError(t, err)
			assert.Equal(t, tt.url, c.URL())
			assert.Equal(t, tt.key, c.cfg.APIKey)
			assert.Equal(t, tt.api, c.API())
		})
	}
}

func TestBadSettings(t *testing.T) {
	for says, cfg := range map[string]Config{
		"one of anthropic":  {Endpoint: "olama"},
		"give a URL":        {Endpoint: "localhost:1234"},
		"not an http":       {BaseURL: "ftp://box"},
		"password":          {BaseURL: "http://me:hunter2@box"},
		azureURLVar:         {Endpoint: "azure"},
		"line break":        {APIKey: "a\nhunter2"},
		"HTTP forbids":      {Headers: map[string]string{"X": "hunter2\r\nY: b"}},
		"api is":            {API: "grpc"},
		"max-output-field":  {MaxOutputField: "n"},
		"temperature":       {Temperature: new(math.NaN())},
		"negative":          {IdleTimeout: Duration{-1}},
		"web-search":        {Endpoint: "ollama", WebSearch: true},
		`not set "stream"`:  {ExtraBody: map[string]any{"stream": false}},
		"cannot be written": {ExtraBody: map[string]any{"x": math.Inf(1)}},
	} {
		_, err := New(cfg)
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestMissingSettings(t *testing.T) {
	c, err := New(Config{Endpoint: "gemini"})
	require.NoError(t, err)
	for model, says := range map[string]string{"": "HARNESS_MODEL", "m": "GEMINI_API_KEY"} {
		var got *agent.ModelError
		require.ErrorAs(t, c.ready(model), &got)
		assert.Equal(t, agent.FaultPermanent, got.Fault)
		assert.Contains(t, got.Message, says)
	}
}

func TestSecrets(t *testing.T) {
	c, err := New(Config{BaseURL: "http://box/v1?key=one&v=1", APIKey: "two", Headers: map[string]string{"Proxy-Auth": "Bearer three", "X-Title": "app"}})
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"one", "two", "three"}, c.Secrets())
}

func TestConfigLoads(t *testing.T) {
	var cfg, again Config
	require.NoError(t, toml.Unmarshal([]byte(`
		base-url = "http://box/v1"
		temperature = 0
		first-token-timeout = "1h"
		extra-body = { chat_template_kwargs = { enable_thinking = false } }`), &cfg))
	assert.Equal(t, Config{
		BaseURL: "http://box/v1", Temperature: new(0.0), FirstTokenTimeout: Duration{time.Hour},
		ExtraBody: map[string]any{"chat_template_kwargs": map[string]any{"enable_thinking": false}},
	}, cfg)
	data, err := json.Marshal(cfg)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &again))
	assert.Equal(t, cfg, again)
	assert.Error(t, toml.Unmarshal([]byte(`idle-timeout = 90`), &cfg))
}
