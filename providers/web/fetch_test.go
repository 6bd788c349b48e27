package web

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/providertest"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func reply(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func allowing(t *testing.T, url string) *providertest.Driver {
	return providertest.New(t, New(Config{AllowPrivate: []string{strings.TrimPrefix(url, "http://")}}))
}

func at(url string) string { return fmt.Sprintf(`{"url":%q}`, url) }

func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808",
		false: "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 " +
			"168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1 " +
			"::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			require.Equal(t, want, isPublic(netip.MustParseAddr(address)), address)
		}
	}
}

func TestAllowPrivate(t *testing.T) {
	for entry, want := range map[string]bool{
		"*": true, "Wiki": true, "wiki:80": true, "10.0.0.0/8": true, "wiki:81": false, "10.1.0.0/16": false, "wik": false,
	} {
		require.Equal(t, want, Config{AllowPrivate: []string{entry}}.permits("wiki:80", netip.MustParseAddr("10.0.0.1")), entry)
	}
}

func TestRulesSeeOneSpelling(t *testing.T) {
	d := providertest.New(t, New(Config{}))
	require.Len(t, d.Tools(), 1, "no search without a service")
	require.Equal(t, agent.ApprovalNeeded, d.Tools()[0].Approval)
	for raw, want := range map[string]string{
		" HTTPS://Example.COM.:0443/a/../b?q=1#part": "https://example.com/b?q=1",
		"http://example.com:8080":                    "http://example.com:8080/",
		"http://[::1]:80/a%2Fb":                      "http://[::1]/a%2Fb",
	} {
		intent, err := d.Inspect("web_fetch", at(raw))
		require.NoError(t, err)
		require.Equal(t, []agent.Subject{{Kind: agent.SubjectText, Text: want}}, intent.Subjects)
	}
	for _, raw := range []string{"", "example.com", "file:///notes.txt", "https://example.com@example.org/", "https://ｅxample.com/"} {
		_, err := d.Inspect("web_fetch", at(raw))
		require.Error(t, err, raw)
	}
}

func TestFetch(t *testing.T) {
	padding := "<!--" + strings.Repeat(" ", 2000) + "-->"
	for _, tc := range []struct{ contentType, body, want string }{
		{"text/html", `<script>x()</script><h1>Title</h1><a href="b">next</a>`, "# Title\n\n[next](URL/docs/b)"},
		{"text/html", "<table><tr><th>a<tr><td>1</table>", "| a |\n|---|\n| 1 |"},
		{"text/html", padding + "<p>日本語", "日本語"},
		{"text/html", "<meta charset=iso-8859-1><p>caf\xe9", "café"},
		{"application/json", `{"a":"<b>"}`, `{"a":"<b>"}`},
		{"text/html", "", "The page has no text; it may need JavaScript."},
	} {
		url := serve(t, reply(200, tc.contentType, tc.body))
		require.Equal(t, strings.ReplaceAll(tc.want, "URL", url), allowing(t, url).OK("web_fetch", at(url+"/docs/a")).Text)
	}
}

func TestFetchFaults(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"404 Not Found: gone":    reply(404, "text/html", "<p>gone"),
		"image/png, not text":    reply(200, "image/png", "\x89PNG\r\n\x1a\n"),
		"exceeds 512 nodes":      reply(200, "text/html", strings.Repeat("<div>", 10_000)),
		"more than 10 redirects": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) },
	} {
		url := serve(t, handler)
		allowing(t, url).Fails("web_fetch", at(url), want)
	}
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	d := providertest.New(t, New(Config{AllowPrivate: []string{"127.0.0.1"}, Timeout: 50 * time.Millisecond}))
	d.Fails("web_fetch", at(url), "no answer within 50ms")
}

func TestEndlessPageIsCut(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, strings.Repeat("text ", 1000))
		}
	})
	content := allowing(t, url).OK("web_fetch", at(url)).Text
	require.InDelta(t, maxBody, len(content), 100)
	require.True(t, strings.HasSuffix(content, "5 MiB of the page were read.]"))
}

func TestPrivateAddressesAreNotReached(t *testing.T) {
	var reached atomic.Int32
	private := serve(t, func(http.ResponseWriter, *http.Request) { reached.Add(1) })
	byName := strings.Replace(private, "127.0.0.1", "localhost", 1)
	open := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound)
	})
	d := allowing(t, open)
	for _, url := range []string{private, byName, open + "/?to=" + private} {
		d.Fails("web_fetch", at(url), "is not a public address")
	}
	require.Contains(t, d.OK("web_fetch", at(open+"/?to="+byName)).Text, "another site. To go on, fetch "+byName)
	require.Zero(t, reached.Load())
}
