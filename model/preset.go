package model

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

// preset is what is known about an endpoint before the first call.
type preset struct {
	name   string // empty for a server that is known only by its URL
	url    string
	keyVar string
	api    API
	quirks quirks
	// search is the type of the endpoint's own search tool, in its own api.
	search string
	// local servers need no key, and load a model with a window of their own.
	local bool
	// openAI endpoints take a prompt cache key, and a schema beside tools.
	openAI bool
}

var presets = map[string]preset{
	"openai":     {url: "https://api.openai.com/v1", keyVar: openAIKeyVar, api: Responses, quirks: completionTokens | plainIDs, search: "web_search", openAI: true},
	"azure":      {keyVar: "AZURE_OPENAI_API_KEY", api: Responses, quirks: completionTokens | plainIDs, search: "web_search", openAI: true},
	"lmstudio":   {url: "http://localhost:1234/v1", keyVar: "LM_API_TOKEN", local: true},
	"ollama":     {url: "http://localhost:11434/v1", keyVar: "OLLAMA_API_KEY", local: true},
	"llamacpp":   {url: "http://localhost:8080/v1", keyVar: "LLAMA_API_KEY", local: true},
	"vllm":       {url: "http://localhost:8000/v1", keyVar: "VLLM_API_KEY", local: true},
	"openrouter": {url: "https://openrouter.ai/api/v1", keyVar: "OPENROUTER_API_KEY", search: "openrouter:web_search"},
	"deepseek":   {url: "https://api.deepseek.com/v1", keyVar: "DEEPSEEK_API_KEY", quirks: padReasoning},
	"gemini":     {url: "https://generativelanguage.googleapis.com/v1beta/openai", keyVar: "GEMINI_API_KEY", quirks: padSignature},
	"anthropic":  {url: "https://api.anthropic.com/v1", keyVar: "ANTHROPIC_API_KEY", quirks: plainIDs},
}

const (
	openAIKeyVar = "OPENAI_API_KEY"
	openAIURLVar = "OPENAI_BASE_URL"
	azureURLVar  = "AZURE_OPENAI_ENDPOINT"
)

// Presets returns the names that [Config.Endpoint] accepts, sorted.
func Presets() []string { return slices.Sorted(maps.Keys(presets)) }

// KeyVariables returns the environment variables that may hold a preset's key.
func KeyVariables() []string {
	var names []string
	for _, name := range Presets() {
		names = append(names, presets[name].keyVar)
	}
	return names
}

// presetNamed returns a preset without a key variable if there is none of that name.
func presetNamed(name string) preset {
	name = strings.ToLower(name)
	p := presets[name]
	p.name = name
	return p
}

// presetAt recognises a hosted service by its address. Any other server gets
// the zero preset, since a port number says nothing sure about what is behind it.
func presetAt(address string) preset {
	u, err := url.Parse(address)
	if err != nil {
		return preset{}
	}
	host := strings.ToLower(u.Hostname())
	for _, name := range Presets() {
		p := presetNamed(name)
		if strings.HasPrefix(p.url, "https://"+host+"/") || name == "azure" && isAzure(host) {
			return p
		}
	}
	return preset{}
}

func isAzure(host string) bool {
	return slices.ContainsFunc([]string{".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"},
		func(suffix string) bool { return strings.HasSuffix(host, suffix) })
}
