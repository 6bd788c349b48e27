// Package model calls OpenAI-compatible endpoints, over Chat Completions or
// Responses, and sorts their failures by what can mend them.
//
// openai-go carries the requests and splits the event stream. Bodies are built
// here, from pieces that are kept between steps, because encoding a long
// transcript anew would cost more than the rest of the step. Replies are
// assembled here too, because servers bend the protocol in ways that the SDK's
// accumulator does not survive.
package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/openai/openai-go/v3"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// Client is an [agent.Model] and [agent.Describer] for one endpoint. It is safe
// for concurrent use. All clients share their connections and encoded messages.
type Client struct {
	cfg    Config
	preset preset
	base   *url.URL
	sdk    openai.Client
	entra  *entra // nil unless Azure is used without a key

	// truncates is set for a server that drops old messages instead of refusing.
	truncates atomic.Bool

	mu      sync.Mutex
	learned map[string]quirks // by model
}

// New checks cfg and returns a client. It does no I/O and reads no environment
// variable. A missing model or key is reported by the first call instead, so
// that a worker can start without them.
func New(cfg Config) (*Client, error) {
	cfg.APIKey = strings.TrimSpace(cfg.APIKey)
	p, base, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	cfg.API = cmp.Or(cfg.API, p.api, Chat)
	cfg.FirstTokenTimeout.Duration = cmp.Or(cfg.FirstTokenTimeout.Duration, defaultFirstTokenTimeout)
	cfg.IdleTimeout.Duration = cmp.Or(cfg.IdleTimeout.Duration, defaultIdleTimeout)
	switch cfg.MaxOutputField {
	case maxTokens:
		p.quirks &^= completionTokens
	case maxCompletionTokens:
		p.quirks |= completionTokens
	}
	c := &Client{cfg: cfg, preset: p, base: base, learned: map[string]quirks{}}
	if p.name == "azure" && !c.hasKey() {
		c.entra = &entra{credential: cfg.Credential}
	}
	c.truncates.Store(p.name == "ollama")
	c.sdk = c.newSDK()
	return c, nil
}

// Name returns the model that is used when a request names none.
func (c *Client) Name() string { return c.cfg.Model }

// URL returns the base URL without its query, for display.
func (c *Client) URL() string {
	return c.base.Scheme + "://" + c.base.Host + strings.TrimSuffix(c.base.Path, "/")
}

// Preset returns the name of the preset in use, or "" for a plain URL.
func (c *Client) Preset() string { return c.preset.name }

// API returns the protocol in use.
func (c *Client) API() API { return c.cfg.API }

var secretName = regexp.MustCompile(`(?i)auth|key|token|secret|cookie|password|sig`)

// Secrets returns the values that must never be shown or stored: the key, and
// the headers and query parameters whose names suggest a credential.
func (c *Client) Secrets() []string {
	secrets := []string{c.cfg.APIKey, c.entra.current()}
	for name, value := range c.cfg.Headers {
		if secretName.MatchString(name) {
			secrets = append(secrets, value[strings.LastIndex(value, " ")+1:]) // less any scheme
		}
	}
	for name, values := range c.base.Query() {
		if secretName.MatchString(name) {
			secrets = append(secrets, values...)
		}
	}
	return slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
}

func (c *Client) hasKey() bool {
	for name := range c.cfg.Headers {
		if name = strings.ToLower(name); name == "authorization" || strings.HasSuffix(name, "api-key") {
			return true
		}
	}
	return c.cfg.APIKey != ""
}

// Complete answers one request. Its error is an [*agent.ModelError], or ctx's
// own once ctx has ended. It never sends the same request twice, but if the
// endpoint refuses the request's form it tries the form that was asked for, and
// keeps to it.
func (c *Client) Complete(ctx context.Context, req agent.Request) (agent.Reply, error) {
	req.Model = cmp.Or(req.Model, c.cfg.Model)
	if err := c.ready(req.Model); err != nil {
		return agent.Reply{}, err
	}

	known := c.quirksOf(req.Model)
	var changed quirks
	for {
		reply, err := c.attempt(ctx, req, known^changed)
		if err == nil {
			reply.Notice = c.learn(req.Model, known, changed)
			return reply, nil
		}
		if ctx.Err() != nil {
			return agent.Reply{}, ctx.Err()
		}
		next := c.remedy(err, req, known^changed, changed)
		if next == 0 {
			return agent.Reply{}, c.classify(err, req.Model)
		}
		changed |= next
	}
}

// ready reports a missing setting, so that no prompt leaves in vain.
func (c *Client) ready(model string) error {
	if model == "" {
		return fault(agent.FaultPermanent, "no model is set: pass --model or set HARNESS_MODEL")
	}
	if c.entra == nil && !c.hasKey() && presetAt(c.URL()).name != "" {
		return fault(agent.FaultPermanent, "no API key for %s: set %s, or choose another --endpoint", c.base.Host, c.keyVar())
	}
	return nil
}

// attempt sends req in one form, and checks that what comes back is an answer.
func (c *Client) attempt(ctx context.Context, req agent.Request, q quirks) (agent.Reply, error) {
	d := dialect{api: c.cfg.API, origin: c.origin(req.Model), quirks: q, nullContent: c.cfg.NullContent}
	if c.cfg.WebSearch {
		d.search = c.preset.search
	}
	body := c.body(d, req)
	draft := &draft{stream: req.Stream}
	var reply agent.Reply
	err := c.exchange(ctx, body, draft)
	if err == nil {
		reply, err = draft.reply(d.origin, req)
	}
	if empty := errors.Is(err, errEmpty); empty || err == nil {
		if overflow := c.silentOverflow(ctx, req, body.size(), reply.Usage, empty); overflow != nil {
			return agent.Reply{}, overflow
		}
		if empty {
			err = fault(agent.FaultEmpty, "%v", errEmpty)
		}
	}
	return reply, err
}

// origin names who can read a reply's reasoning and signatures back.
func (c *Client) origin(model string) string {
	return fmt.Sprintf("%s %s %s", c.cfg.API, cmp.Or(c.preset.name, c.base.Host), model)
}

func (c *Client) keyVar() string { return cmp.Or(c.cfg.APIKeyEnv, c.preset.keyVar, openAIKeyVar) }

// quote makes a server's words fit for a one-line message. It masks before it
// cuts, since half a key would no longer be recognised.
func (c *Client) quote(said string) string {
	return strings.TrimRight(text.Line(text.Masker(c.Secrets()...).Replace(said), 300), ".")
}

func fault(kind agent.Fault, format string, args ...any) *agent.ModelError {
	return &agent.ModelError{Fault: kind, Message: fmt.Sprintf(format, args...)}
}
