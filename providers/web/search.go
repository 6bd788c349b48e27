package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/harness/harness/internal/text"
)

const (
	defaultResults = 5
	maxResults     = 20
	maxQuery       = 400 // characters, which is Tavily's limit
	maxSnippet     = 1000
)

// Query is one search.
type Query struct {
	Query string `json:"query"`
	// Provider is tavily, tinyfish or searxng. Empty or auto tries those that
	// are configured, in that order, until one answers.
	Provider string `json:"provider,omitempty"`
	// MaxResults is 5 if zero, and 20 at most.
	MaxResults int `json:"max_results,omitempty"`
}

// Results is what a search found, in one shape for every service.
type Results struct {
	Provider string   `json:"provider"`
	Query    string   `json:"query"`
	Results  []Result `json:"results"`
	// Summary is the service's own answer if it gives one, or else a count.
	Summary string `json:"summary"`
}

// Result is one page that a search found.
type Result struct {
	// Position counts from 1.
	Position int    `json:"position"`
	Title    string `json:"title"`
	URL      string `json:"url"`
	Snippet  string `json:"snippet"`
	SiteName string `json:"site_name"`
}

// service is a search API. Their replies are alike enough to share a decoder.
type service struct {
	name    string
	request func(context.Context, Query) (*http.Request, error)
	// advice is the next step after an HTTP status.
	advice map[int]string
}

func (c Config) services() []service {
	var all []service
	if c.TavilyKey != "" {
		const limit = "the plan's limit is reached"
		all = append(all, service{"tavily", c.tavily, map[int]string{401: "check TAVILY_API_KEY", 432: limit, 433: limit}})
	}
	if c.TinyFishKey != "" {
		all = append(all, service{"tinyfish", c.tinyFish, map[int]string{
			401: "check TINYFISH_API_KEY", 402: "the account needs payment", 403: "enable search for the account",
		}})
	}
	if c.SearXNGURL != "" {
		all = append(all, service{"searxng", c.searXNG, map[int]string{403: "list json under search.formats in its settings.yml"}})
	}
	return all
}

func (c Config) serviceNames() (names []string) {
	for _, s := range c.services() {
		names = append(names, s.name)
	}
	return names
}

func (c Config) tavily(ctx context.Context, q Query) (*http.Request, error) {
	body, _ := json.Marshal(struct { // strings and numbers can be encoded
		Query         string `json:"query"`
		MaxResults    int    `json:"max_results"`
		IncludeAnswer bool   `json:"include_answer"`
	}{q.Query, q.MaxResults, true})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, searchURL(cmp.Or(c.TavilyURL, "https://api.tavily.com")), bytes.NewReader(body))
	if err == nil {
		req.Header.Set("Authorization", "Bearer "+c.TavilyKey)
		req.Header.Set("Content-Type", "application/json")
	}
	return req, err
}

func (c Config) tinyFish(ctx context.Context, q Query) (*http.Request, error) {
	params := url.Values{"query": {q.Query}, "location": {cmp.Or(c.TinyFishLocation, "US")}, "language": {cmp.Or(c.TinyFishLanguage, "en")}}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, cmp.Or(c.TinyFishURL, "https://api.search.tinyfish.ai")+"?"+params.Encode(), nil)
	if err == nil {
		req.Header.Set("X-API-Key", c.TinyFishKey)
	}
	return req, err
}

func (c Config) searXNG(ctx context.Context, q Query) (*http.Request, error) {
	params := url.Values{"q": {q.Query}, "format": {"json"}}
	return http.NewRequestWithContext(ctx, http.MethodGet, searchURL(c.SearXNGURL)+"?"+params.Encode(), nil)
}

// searchURL takes a base URL with or without its /search.
func searchURL(base string) string {
	if u, err := url.Parse(base); err == nil && strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/search") {
		return strings.TrimRight(base, "/")
	}
	return strings.TrimRight(base, "/") + "/search"
}

// Search is the tool web_search as a function. It does not retry. If every
// service that it tries fails, the error gives each one's cause.
func Search(ctx context.Context, cfg Config, q Query) (Results, error) {
	q.Query = strings.TrimSpace(q.Query)
	q.MaxResults = min(cmp.Or(max(q.MaxResults, 0), defaultResults), maxResults)
	chosen := cmp.Or(strings.ToLower(strings.TrimSpace(q.Provider)), "auto")
	names := cfg.serviceNames()
	switch {
	case len(names) == 0:
		return Results{}, errors.New("no search service is configured: set TAVILY_API_KEY, TINYFISH_API_KEY or SEARXNG_URL")
	case chosen != "auto" && !slices.Contains(names, chosen):
		return Results{}, fmt.Errorf("provider %.40q is not configured: use auto, %s", chosen, strings.Join(names, ", "))
	case q.Query == "" || utf8.RuneCountInString(q.Query) > maxQuery:
		return Results{}, fmt.Errorf("a query is 1 to %d characters long", maxQuery)
	}

	var causes []string
	for _, s := range cfg.services() {
		if chosen != "auto" && chosen != s.name {
			continue
		}
		found, err := s.search(ctx, cfg, q)
		if err == nil {
			return found, nil
		}
		if ctx.Err() != nil {
			return Results{}, ctx.Err()
		}
		causes = append(causes, s.name+": "+err.Error())
	}
	return Results{}, errors.New(strings.Join(causes, "; "))
}

var searchClient = &http.Client{CheckRedirect: sameSite}

func (s service) search(ctx context.Context, cfg Config, q Query) (Results, error) {
	ctx, cancel := cfg.withTimeout(ctx)
	defer cancel()
	req, err := s.request(ctx, q)
	if err != nil {
		return Results{}, fmt.Errorf("bad base URL: %w", withoutURL(err))
	}
	p, err := load(searchClient, req)
	if err != nil {
		return Results{}, err
	}
	var reply struct {
		Answer  string
		Results []struct {
			Result
			Content string
		}
	}
	if p.StatusCode != http.StatusOK || json.Unmarshal(p.body, &reply) != nil || reply.Results == nil {
		body := text.Line(text.Masker(cfg.Secrets()...).Replace(string(p.body)), 200)
		return Results{}, fmt.Errorf("HTTP %d, %s: %s", p.StatusCode, cmp.Or(s.advice[p.StatusCode], "no search results in the reply"), body)
	}

	found := Results{Provider: s.name, Query: q.Query, Results: []Result{}}
	for i, r := range reply.Results[:min(len(reply.Results), q.MaxResults)] {
		if u, err := url.Parse(r.URL); err == nil {
			r.SiteName = cmp.Or(r.SiteName, u.Hostname())
		}
		found.Results = append(found.Results, Result{
			Position: i + 1, Title: text.Line(r.Title, 300), URL: text.Head(r.URL, maxURL),
			Snippet: text.Line(cmp.Or(r.Snippet, r.Content), maxSnippet), SiteName: text.Line(r.SiteName, 100),
		})
	}
	found.Summary = cmp.Or(text.Line(reply.Answer, 2*maxSnippet), fmt.Sprintf("Results found: %d", len(found.Results)))
	return found, nil
}
