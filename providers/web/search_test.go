package web

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/internal/providertest"
)

const key = "key-0123456789"

func TestServicesGiveOneShape(t *testing.T) {
	env := map[string]string{"TAVILY_API_KEY": key, "TINYFISH_API_KEY": key + "\r", "TINYFISH_LANGUAGE": "de"}
	env["TAVILY_BASE_URL"] = serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "POST /search Bearer "+key, r.Method+" "+r.URL.Path+" "+r.Header.Get("Authorization"))
		assert.JSONEq(t, `{"query":"a&b","max_results":1,"include_answer":true}`, string(body))
		_, _ = io.WriteString(w, `{"answer":null,"results":[{"title":"T","url":"https://go.dev/x","content":"S","raw_content":null}]}`)
	})
	env["TINYFISH_BASE_URL"] = serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, key, r.Header.Get("X-API-Key"))
		assert.Equal(t, url.Values{"query": {"a&b"}, "location": {"US"}, "language": {"de"}}, r.URL.Query())
		_, _ = io.WriteString(w, `{"results":[{"position":1,"site_name":"go.dev","title":"T","snippet":"S","url":"https://go.dev/x"},{"title":"2"}]}`)
	})
	env["SEARXNG_URL"] = serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/search?format=json&q=a%26b", r.RequestURI)
		_, _ = io.WriteString(w, `{"results":[{"title":"T","url":"https://go.dev/x","content":"S"}]}`)
	}) + "/search/"

	d := providertest.New(t, New(FromEnv(func(name string) string { return env[name] })))
	for asked, used := range map[string]string{"auto": "tavily", "TinyFish": "tinyfish", "searxng": "searxng"} {
		require.JSONEq(t, `{"provider":"`+used+`","query":"a&b","summary":"Results found: 1","results":[
			{"position":1,"title":"T","url":"https://go.dev/x","snippet":"S","site_name":"go.dev"}]}`,
			d.OK("web_search", `{"query":"a&b","max_results":1,"provider":"`+asked+`"}`).Text)
	}
}

func TestAutoFallsBack(t *testing.T) {
	cfg := Config{
		TavilyKey: key, TavilyURL: serve(t, reply(401, "application/json", `{"detail":{"error":"bad key `+key+`"}}`)),
		TinyFishKey: key, TinyFishURL: serve(t, reply(200, "text/html", "<p>Sign in")),
		SearXNGURL: serve(t, reply(200, "application/json", `{"results":[]}`)),
	}
	found, err := Search(t.Context(), cfg, Query{Query: "q"})
	require.NoError(t, err)
	require.Equal(t, Results{Provider: "searxng", Query: "q", Results: []Result{}, Summary: "Results found: 0"}, found)

	_, err = Search(t.Context(), cfg, Query{Query: "q", Provider: "tavily"})
	require.EqualError(t, err, `tavily: HTTP 401, check TAVILY_API_KEY: {"detail":{"error":"bad key [secret]"}}`)

	cfg.SearXNGURL = serve(t, reply(403, "text/plain", "Forbidden"))
	_, err = Search(t.Context(), cfg, Query{Query: "q"})
	require.Regexp(t, "^tavily: .*; tinyfish: .*; searxng: .*search.formats", err.Error())
}

func TestBadQueries(t *testing.T) {
	cfg := Config{SearXNGURL: serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a bad query was sent") })}
	d := providertest.New(t, New(cfg))
	d.Fails("web_search", `{"query":" "}`, "1 to 400 characters")
	d.Fails("web_search", `{"query":"`+strings.Repeat("x", 401)+`"}`, "1 to 400 characters")
	d.Fails("web_search", `{"query":"q","provider":"tavily"}`, "not configured: use auto, searxng")
	_, err := Search(t.Context(), Config{}, Query{Query: "q"})
	require.ErrorContains(t, err, "set TAVILY_API_KEY")
}
