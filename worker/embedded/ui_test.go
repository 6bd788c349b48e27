package embedded

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/internal/uitest"
)

func TestUINeedsItsToken(t *testing.T) {
	ctx, dir := newHome(t)
	s := serve(ctx, t, dir)
	at := savedEndpoints(t, dir)
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	origin := "http://" + address(at.UI)
	request := func(method, url, site string) (int, string) {
		req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader("{}"))
		require.NoError(t, err)
		req.Header.Set("Sec-Fetch-Site", site)
		resp, err := (&http.Client{Jar: jar}).Do(req)
		require.NoError(t, err)
		defer func() { _ = resp.Body.Close() }()
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return resp.StatusCode, string(body)
	}

	api := at.Prefix + "/api/v1/namespaces/default"
	for _, path := range []string{"/", "/api/v1/namespaces", "/?token=" + at.Token, at.Prefix + "/", at.Prefix + "/?token=", api, api + "?token=wrong"} {
		code, body := request("GET", origin+path, "none")
		require.Equal(t, http.StatusUnauthorized, code, path)
		require.NotContains(t, body, at.Prefix)
	}
	code, body := request("GET", s.UIURL(), "none")
	require.Equal(t, http.StatusOK, code)
	require.Contains(t, body, "content-security-policy")
	code, _ = request("GET", origin+api, "same-origin")
	require.Equal(t, http.StatusOK, code)

	// Another port of the same host is the same site, but not the same origin.
	code, _ = request("POST", origin+api+"/workflows/w/signal/answer", "same-site")
	require.Equal(t, http.StatusForbidden, code)
}

func TestSignalFromTheBrowser(t *testing.T) {
	ctx, dir := newHome(t)
	s := serve(ctx, t, dir)
	work(t, s)
	start := options("ask/me 1")
	start.StaticSummary = "A short question"
	run, err := s.Client().ExecuteWorkflow(ctx, start, Ask)
	require.NoError(t, err)

	page := uitest.Open(t, s.WorkflowURL(run.GetID()))
	page.WaitText(run.GetRunID())
	page.Tab("User Metadata")
	page.WaitText("A short question")
	page.WaitText("Waiting for an answer")
	page.Screenshot(filepath.Join(t.ArtifactDir(), "workflow.png"))
	page.Signal("answer", `"yes"`)
	require.Equal(t, "yes", result[string](t.Context(), t, run))

	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "cookies: "+r.Header.Get("Cookie"))
	}))
	defer neighbour.Close()
	page.Go(neighbour.URL)
	require.NotContains(t, page.WaitText("cookies:"), savedEndpoints(t, dir).Token)
}
