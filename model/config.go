package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"golang.org/x/net/http/httpguts"
)

// API is a wire protocol.
type API string

// The protocols.
const (
	Chat      API = "chat"
	Responses API = "responses"
)

// The default timeouts allow for a large prompt on a local model, and for a
// server that stays silent while the model thinks or writes a tool call.
const (
	defaultFirstTokenTimeout = 30 * time.Minute
	defaultIdleTimeout       = 10 * time.Minute
)

// Config describes an endpoint. The zero value is OpenAI, with no key or model.
type Config struct {
	// Endpoint is one of [Presets], or the base URL of any other server.
	Endpoint string `toml:"endpoint,omitempty" json:"endpoint,omitempty"`
	// BaseURL replaces the endpoint's address. With no path it gets /v1.
	BaseURL string `toml:"base-url,omitempty" json:"base_url,omitempty"`
	APIKey  string `toml:"api-key,omitempty" json:"api_key,omitempty"`
	// APIKeyEnv names the variable from which [Config.WithEnv] takes the key.
	// The default is the preset's own, and OPENAI_API_KEY for any other server.
	APIKeyEnv string `toml:"api-key-env,omitempty" json:"api_key_env,omitempty"`
	// Credential signs in to Azure when there is no key. The default is
	// azidentity's default chain, for which `az login` is enough.
	Credential azcore.TokenCredential `toml:"-" json:"-"`

	// Model is sent verbatim when a request names none.
	Model string `toml:"model,omitempty" json:"model,omitempty"`
	// API defaults to Responses on OpenAI and Azure, and to Chat elsewhere.
	API             API      `toml:"api,omitempty" json:"api,omitempty"`
	Temperature     *float64 `toml:"temperature,omitempty" json:"temperature,omitempty"`
	ReasoningEffort string   `toml:"reasoning-effort,omitempty" json:"reasoning_effort,omitempty"`
	// WebSearch offers the model the endpoint's own search tool. The endpoint
	// runs it, so no rule or approval applies.
	WebSearch bool `toml:"web-search,omitempty" json:"web_search,omitempty"`

	Headers map[string]string `toml:"headers,omitempty" json:"headers,omitempty"`
	// ExtraBody adds top-level fields to each request, or replaces ours.
	ExtraBody map[string]any `toml:"extra-body,omitempty" json:"extra_body,omitempty"`
	// MaxOutputField is max_tokens or max_completion_tokens, for a Chat server
	// that ignores the one it does not know instead of refusing it.
	MaxOutputField string `toml:"max-output-field,omitempty" json:"max_output_field,omitempty"`
	// NullContent sends null, not "", as the text of a message with only calls.
	NullContent bool `toml:"null-content,omitempty" json:"null_content,omitempty"`

	// FirstTokenTimeout bounds the wait for a reply to begin, and IdleTimeout
	// each pause after that: 30 and 10 minutes if zero. Keep-alive events count
	// for neither.
	FirstTokenTimeout Duration `toml:"first-token-timeout,omitempty" json:"first_token_timeout,omitzero"`
	IdleTimeout       Duration `toml:"idle-timeout,omitempty" json:"idle_timeout,omitzero"`
}

// Duration is a [time.Duration] that is written as text, such as "90s". It is
// a struct so that a bare number is refused instead of read as nanoseconds.
type Duration struct{ time.Duration }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if d.Duration, err = time.ParseDuration(string(text)); err != nil {
		return fmt.Errorf(`%q is no duration: write it like "90s" or "10m"`, text)
	}
	return nil
}

// FromEnv returns the configuration that the environment alone gives. To choose
// the endpoint yourself, set it first and call [Config.WithEnv].
func FromEnv(getenv func(string) string) Config { return Config{}.WithEnv(getenv) }

// WithEnv fills in what c leaves blank from HARNESS_ENDPOINT, HARNESS_MODEL, and
// the address and key variables of c's own endpoint. It reads no other's key.
func (c Config) WithEnv(getenv func(string) string) Config {
	env := func(name string) string { return strings.TrimSpace(getenv(name)) }
	c.Model = cmp.Or(c.Model, env("HARNESS_MODEL"))
	if c.Endpoint == "" && c.BaseURL == "" {
		c.Endpoint = cmp.Or(env("HARNESS_ENDPOINT"), env(openAIURLVar))
	}
	switch {
	case strings.EqualFold(c.Endpoint, "openai"):
		c.BaseURL = cmp.Or(c.BaseURL, env(openAIURLVar))
	case strings.EqualFold(c.Endpoint, "azure"):
		c.BaseURL = cmp.Or(c.BaseURL, env(azureURLVar))
	}
	if c.APIKey != "" {
		return c
	}
	if c.APIKeyEnv == "" {
		p, address := c.locate()
		c.APIKeyEnv = cmp.Or(p.keyVar, openAIKeyVar)
		// The two OPENAI_ variables are a pair, wherever the URL leads.
		if env(c.APIKeyEnv) == "" && c.byURL() && address == env(openAIURLVar) && env(openAIKeyVar) != "" {
			c.APIKeyEnv = openAIKeyVar
		}
	}
	c.APIKey = env(c.APIKeyEnv)
	return c
}

// byURL reports whether the endpoint was given by its address, not its name.
func (c Config) byURL() bool {
	return strings.Contains(c.Endpoint, "://") || c.Endpoint == "" && c.BaseURL != ""
}

// locate returns c's preset and address, without checking either.
func (c Config) locate() (preset, string) {
	if c.byURL() {
		address := cmp.Or(c.BaseURL, c.Endpoint)
		return presetAt(address), address
	}
	p := presetNamed(cmp.Or(c.Endpoint, "openai"))
	return p, cmp.Or(c.BaseURL, p.url)
}

// resolve checks c, and returns its preset and base URL. Its errors quote no
// address or header value, since one may hold a secret.
func (c Config) resolve() (preset, *url.URL, error) {
	p, address := c.locate()
	if p.name != "" && p.keyVar == "" {
		return p, nil, fmt.Errorf("unknown endpoint: give a URL such as http://localhost:1234/v1, or one of %s", strings.Join(Presets(), ", "))
	}
	if address == "" {
		return p, nil, fmt.Errorf("the azure endpoint has no address: set %s or base-url to https://NAME.openai.azure.com", azureURLVar)
	}
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return p, nil, errors.New("the endpoint's address is not an http or https URL: write it like http://localhost:1234/v1")
	}
	if base.User != nil {
		return p, nil, errors.New("the endpoint's address holds a user name or password: put it in an Authorization entry under headers")
	}
	base.Path = basePath(p, base.Path)
	return p, base, c.check(p)
}

// basePath mends the paths that people paste: none, or that of one operation.
func basePath(p preset, path string) string {
	path = strings.TrimRight(path, "/")
	path = strings.TrimSuffix(strings.TrimSuffix(path, "/chat/completions"), "/responses")
	if p.name == "azure" && (path == "" || path == "/openai") {
		return "/openai/v1/"
	}
	if usual, err := url.Parse(p.url); err == nil && path == "" {
		path = usual.Path
	}
	return cmp.Or(path, "/v1") + "/"
}

func (c Config) check(p preset) error {
	switch {
	case !c.byURL() && c.APIKey != "" && c.APIKeyEnv != p.keyVar && slices.Contains(KeyVariables(), c.APIKeyEnv):
		return fmt.Errorf("the key in %s is not for %s: set %s", c.APIKeyEnv, p.name, p.keyVar)
	case !httpguts.ValidHeaderFieldValue(c.APIKey):
		return errors.New("the API key holds a line break or control character: copy it again")
	case c.API != "" && c.API != Chat && c.API != Responses:
		return fmt.Errorf("api is %q: use %q or %q", c.API, Chat, Responses)
	case c.MaxOutputField != "" && c.MaxOutputField != maxTokens && c.MaxOutputField != maxCompletionTokens:
		return fmt.Errorf("max-output-field is %q: use %q or %q", c.MaxOutputField, maxTokens, maxCompletionTokens)
	case c.Temperature != nil && !(*c.Temperature >= 0 && *c.Temperature <= 2):
		return fmt.Errorf("temperature is %v: use a number from 0 to 2", *c.Temperature)
	case c.FirstTokenTimeout.Duration < 0 || c.IdleTimeout.Duration < 0:
		return errors.New(`first-token-timeout or idle-timeout is negative: use a duration such as "10m"`)
	case c.WebSearch && (p.search == "" || cmp.Or(c.API, p.api, Chat) != cmp.Or(p.api, Chat)):
		return errors.New("web-search needs openai, azure or openrouter, on its default api: turn it off")
	}
	for name, value := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("header %q holds a character that HTTP forbids: remove it", name)
		}
	}
	for _, name := range []string{"model", "messages", "input", "instructions", "tools", "stream"} {
		if _, ok := c.ExtraBody[name]; ok {
			return fmt.Errorf("extra-body may not set %q: remove it", name)
		}
	}
	if _, err := json.Marshal(c.ExtraBody); err != nil {
		return fmt.Errorf("extra-body cannot be written as JSON: %w", err)
	}
	return nil
}
