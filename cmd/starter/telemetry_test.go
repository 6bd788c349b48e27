package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/harnesstest"
)

func TestATrustedEnvFileTracesTheHost(t *testing.T) {
	var mu sync.Mutex
	received := map[string]string{}
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		received[r.URL.Path+" "+r.Header.Get("Team")] += string(body)
	}))
	defer collector.Close()
	u := newUser(t, harnesstest.Steps(harnesstest.Say("Hello.")))
	// Temporal's server would refuse to start on the first two.
	require.NoError(t, os.WriteFile(filepath.Join(u.dir, ".env"), []byte("OTEL_TRACES_EXPORTER=otlp\nOTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf\n"+
		"OTEL_EXPORTER_OTLP_HEADERS=team=blue\nOTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL+"\n"), 0o600))
	u.run(0, "trust")
	u.run(0, "run", "greet me")
	u.run(0, "host", "stop")

	mu.Lock()
	defer mu.Unlock()
	assert.Contains(t, received["/v1/traces blue"], "invoke_agent")
	assert.Contains(t, received["/v1/metrics blue"], "gen_ai.client.token.usage")
}
