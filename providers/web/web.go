// Package web lets an agent read pages and, if a search service is configured,
// search the web.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/agent"
)

const (
	userAgent    = "harness (agent; +https://github.com/harness/harness)"
	maxBody      = 5 << 20
	maxRedirects = 10
)

// Config says which search services there are, and what may be fetched. The
// zero value fetches public pages and does not search.
type Config struct {
	// TavilyKey, TinyFishKey and SearXNGURL each switch a search service on.
	TavilyKey, TinyFishKey, SearXNGURL string
	// TavilyURL and TinyFishURL replace the services' own base URLs.
	TavilyURL, TinyFishURL string
	// TinyFishLocation and TinyFishLanguage are codes such as US and en.
	TinyFishLocation, TinyFishLanguage string
	// AllowPrivate names what web_fetch may reach although it is not public: a
	// host or host:port as URLs spell it, a CIDR range, or * for anything.
	AllowPrivate []string
	// Timeout bounds a fetch, or a search on one service. It is 30 s if zero.
	Timeout time.Duration
}

// FromEnv reads TAVILY_API_KEY, TAVILY_BASE_URL, TINYFISH_API_KEY,
// TINYFISH_BASE_URL, TINYFISH_LOCATION, TINYFISH_LANGUAGE and SEARXNG_URL.
func FromEnv(getenv func(string) string) Config {
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	return Config{
		TavilyKey:        get("TAVILY_API_KEY"),
		TavilyURL:        get("TAVILY_BASE_URL"),
		TinyFishKey:      get("TINYFISH_API_KEY"),
		TinyFishURL:      get("TINYFISH_BASE_URL"),
		TinyFishLocation: get("TINYFISH_LOCATION"),
		TinyFishLanguage: get("TINYFISH_LANGUAGE"),
		SearXNGURL:       get("SEARXNG_URL"),
	}
}

// Secrets returns the values that must not be shown or stored.
func (c Config) Secrets() []string {
	secrets := []string{c.TavilyKey, c.TinyFishKey}
	if u, err := url.Parse(c.SearXNGURL); err == nil {
		password, _ := u.User.Password()
		secrets = append(secrets, password)
	}
	return slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
}

// New returns the provider "web", with the tool web_fetch, and web_search if a
// service is configured.
func New(cfg Config) agent.Provider {
	f := newFetcher(cfg)
	p := agent.Provider{
		Name:  "web",
		Tools: []agent.Tool{f.tool()},
		Close: func() error {
			f.client.CloseIdleConnections()
			return nil
		},
	}
	if names := cfg.serviceNames(); len(names) > 0 {
		p.Tools = append(p.Tools, agent.NewTool("web_search", "Search the web. Providers: auto, "+strings.Join(names, ", ")+".",
			func(ctx context.Context, q Query) (Results, error) { return Search(ctx, cfg, q) }, agent.ReadOnly))
	}
	return p
}

func (c Config) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.Timeout <= 0 {
		c.Timeout = 30 * time.Second
	}
	return context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("no answer within %v", c.Timeout))
}

// sameSite follows a redirect only within the host that was asked, with or
// without www, since neither an approval nor a key was given for another.
func sameSite(req *http.Request, via []*http.Request) error {
	site := func(r *http.Request) string { return strings.TrimPrefix(strings.ToLower(r.URL.Hostname()), "www.") }
	switch {
	case site(req) != site(via[0]):
		return http.ErrUseLastResponse
	case len(via) > maxRedirects:
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	return nil
}

// page is a response that has been read, up to maxBody bytes.
type page struct {
	*http.Response
	body []byte
	cut  bool
}

func load(client *http.Client, req *http.Request) (page, error) {
	req.Header.Set("User-Agent", userAgent)
	resp, err := client.Do(req)
	if err != nil {
		return page{}, withoutURL(err)
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
	return page{Response: resp, body: body[:min(len(body), maxBody)], cut: len(body) > maxBody}, err
}

// withoutURL drops the URL from an error: it is long, and may hold a password.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
