package notify

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

var waiting = signals.Status{
	ID: "s1", State: agent.Waiting, Title: "$(touch ran); `touch ran`", Reason: "approval\x00 of a1",
	Answer: "private", Pending: []signals.Request{{ID: "a1"}},
}

func TestTextReachesTheCommandAsData(t *testing.T) {
	t.Chdir(t.TempDir())
	cfg := Config{Command: `printf '%s|%s|%s' "$HARNESS_SESSION" "$HARNESS_STATE" "$HARNESS_TEXT" >env; cat >input`}
	require.NoError(t, cfg.Send(t.Context(), waiting))

	env, err := os.ReadFile("env")
	require.NoError(t, err)
	assert.Equal(t, "s1|waiting|s1 ($(touch ran); `touch ran`) is waiting: approval\\x00 of a1", string(env))
	input, err := os.ReadFile("input")
	require.NoError(t, err)
	assert.Contains(t, string(input), `"requests":["a1"]`)
	assert.NotContains(t, string(input), "private")
	assert.NoFileExists(t, filepath.Join(".", "ran"))
}

func TestWebhookIsCalledEvenIfTheCommandFails(t *testing.T) {
	got := make(chan notice, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var n notice
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&n))
		got <- n
	}))
	defer server.Close()

	err := Config{Command: "exit 7", Webhook: server.URL}.Send(t.Context(), waiting)
	assert.EqualError(t, err, "the notify command failed: exit status 7")
	assert.Equal(t, noticeOf(waiting), <-got)
}

func TestWebhookErrorsLeaveOutTheURL(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	cfg := Config{Webhook: server.URL + "/secret"}
	assert.EqualError(t, cfg.Send(t.Context(), waiting), "the notify webhook answered 404 Not Found")

	server.Close()
	err := cfg.Send(t.Context(), waiting)
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "secret")
}
