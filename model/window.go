package model

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harness/harness/agent"
)

const probeTimeout = 3 * time.Second

// knownWindows are matched by prefix, first match first. Where a model limits
// its input apart from its output, the figure is the input's.
var knownWindows = []struct {
	prefix string
	tokens int
}{
	{"gpt-5.4-mini", 272_000},
	{"gpt-5.4-nano", 272_000},
	{"gpt-5.4", 1_050_000},
	{"gpt-5.5", 1_050_000},
	{"gpt-5-chat", 128_000},
	{"gpt-5", 272_000},
	{"gpt-4.1", 1_047_576},
	{"gpt-4o", 128_000},
	{"o3", 200_000},
	{"o4-mini", 200_000},
	{"claude-", 200_000},
	{"gemini-2.5", 1_048_576},
	{"gemini-3", 1_048_576},
	{"deepseek-chat", 128_000},
	{"deepseek-reasoner", 128_000},
}

// Window returns the context window that the server has loaded the model with,
// else that of a well-known hosted model, else zero. It takes at most 3 seconds.
func (c *Client) Window(ctx context.Context, model string) int {
	model = cmp.Or(model, c.cfg.Model)
	if loaded := c.loadedWindow(ctx, model); loaded > 0 || c.preset.local {
		return loaded
	}
	for _, known := range knownWindows {
		if strings.HasPrefix(strings.ToLower(path.Base(model)), known.prefix) {
			return known.tokens
		}
	}
	return 0
}

// loadedWindow asks the server, in each way that its preset leaves possible.
func (c *Client) loadedWindow(ctx context.Context, model string) int {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	root := strings.TrimSuffix(c.base.Path, "v1/")
	is := func(name string) bool { return c.preset.name == name || c.preset.name == "" }

	if is("vllm") || is("openrouter") {
		models := c.get(ctx, c.base.Path+"models").Get("data").Array()
		listed := find(models, model, "id")
		if len(models) == 1 {
			listed = models[0] // a server of one model may answer to any name
		}
		if n := tokens(first(listed, "max_model_len", "top_provider.context_length", "context_length", "context_window")); n > 0 {
			return n
		}
	}
	if is("llamacpp") {
		if n := tokens(c.get(ctx, root+"props").Get("default_generation_settings.n_ctx")); n > 0 {
			return n
		}
	}
	if is("lmstudio") {
		for _, m := range c.get(ctx, root+"api/v1/models").Get("models").Array() {
			instance := find(m.Get("loaded_instances").Array(), model, "id")
			if !instance.Exists() && m.Get("key").Str == model {
				instance = m.Get("loaded_instances.0")
			}
			if n := tokens(instance.Get("config.context_length")); n > 0 {
				return n
			}
		}
	}
	if is("ollama") {
		if running := c.get(ctx, root+"api/ps").Get("models"); running.IsArray() {
			c.truncates.Store(true)
			return tokens(find(running.Array(), model, "name").Get("context_length"))
		}
	}
	return 0
}

// find returns the entry whose field names the model, with or without Ollama's
// default tag.
func find(entries []gjson.Result, model, field string) gjson.Result {
	for _, entry := range entries {
		if name := entry.Get(field).Str; strings.EqualFold(name, model) || strings.EqualFold(name, model+":latest") {
			return entry
		}
	}
	return gjson.Result{}
}

// tokens reads a count, and bounds it so that sums of counts cannot overflow.
func tokens(v gjson.Result) int { return int(min(max(v.Int(), 0), 1<<30)) }

// silentOverflow catches the servers that do not say when a request is too long:
// LM Studio may answer with nothing, and Ollama drops the oldest messages, the
// task among them. It returns nil if the request seems to have fitted.
func (c *Client) silentOverflow(ctx context.Context, req agent.Request, bodySize int, usage agent.Usage, empty bool) *agent.ModelError {
	// A low guess at the request's tokens, so that a reply is rarely dropped in error.
	const bytesPerToken = 5
	sent := bodySize / bytesPerToken
	if !empty && (!c.truncates.Load() || usage.InputTokens >= sent) {
		return nil
	}
	if empty {
		// With nothing to lose, guess high.
		sent = cmp.Or(usage.InputTokens, bodySize/3) + max(req.MaxOutput, usage.OutputTokens)
	}
	window := c.loadedWindow(ctx, req.Model)
	if window == 0 || sent < window {
		return nil
	}
	e := fault(agent.FaultOverflow, "the request exceeds the %d tokens that %s loaded the model with; load it with a larger context", window, c.base.Host)
	e.Window = window
	return e
}
