//go:build unix

package mcp

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/providertest"
)

// TestMain lets the test binary play a server, or a worker that has one.
func TestMain(m *testing.M) {
	switch os.Getenv("MCP_TEST_ROLE") {
	case "server":
		_ = testServer().Run(context.Background(), &sdk.StdioTransport{})
	case "worker":
		p := New(Config{Servers: map[string]Server{"s": stubborn(os.Args[1])}})
		_, _, _ = p.Discover(context.Background(), nil)
	default:
		os.Exit(m.Run())
	}
}

func testServer() *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{Instructions: "Be brief.", PageSize: 2})
	add := func(name, schema string, run func(ctx context.Context, arguments string) string) {
		tool := &sdk.Tool{Name: name, InputSchema: json.RawMessage(schema), Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
		s.AddTool(tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			content := &sdk.TextContent{Text: run(ctx, string(req.Params.Arguments))}
			return &sdk.CallToolResult{Content: []sdk.Content{content}, IsError: name == "fail"}, nil
		})
	}
	const object = `{"type":"object"}`
	add("pid", object, func(context.Context, string) string { return fmt.Sprint(os.Getpid()) })
	add("echo", `{"type":"object","$schema":"http://json-schema.org/draft-04/schema#"}`, func(_ context.Context, a string) string { return a })
	add("os.env", object, func(context.Context, string) string { return strings.Join(os.Environ(), "\n") })
	add("fail", object, func(context.Context, string) string { return "no such row" })
	add("huge", object, func(context.Context, string) string { return strings.Repeat("x", maxOutput+7) })
	add("slow", object, func(ctx context.Context, _ string) string { <-ctx.Done(); return "" })
	add("unusable", `{"type":"object","$ref":"#/nowhere"}`, nil)
	add("crash", object, func(context.Context, string) string { os.Exit(1); return "" })
	add("freeze", object, func(ctx context.Context, _ string) string {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		<-ctx.Done()
		return ""
	})
	return s
}

func program() Server {
	self, _ := os.Executable()
	return Server{Command: self, Env: map[string]string{"MCP_TEST_ROLE": "server", "API_TOKEN": secret}}
}

// stubborn is a server that never answers, ignores its input and SIGTERM, and
// has a child. Both hold a FIFO open for as long as they live.
func stubborn(fifo string) Server {
	return Server{Command: "sh", Args: []string{"-c", `trap '' TERM; exec 3>"$0"; sleep 60 & echo up >&3; wait`, fifo}}
}

func start(t *testing.T, cfg Config) *providertest.Driver {
	p := New(cfg)
	t.Cleanup(func() { require.NoError(t, p.Close()) })
	return providertest.New(t, p)
}

func TestProgram(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "our-own-key")
	d := start(t, Config{Servers: map[string]Server{"s": program()}})
	instructions, tools, err := d.Provider.Discover(t.Context(), d.Session)
	require.NoError(t, err)
	require.Contains(t, instructions, "Be brief.\nMCP tool mcp__s__unusable is left out")
	require.Len(t, tools, 8)
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Name)
		require.True(t, tool.Approval == agent.ApprovalNeeded && !tool.ReadOnly && !tool.Idempotent, "a hint waives nothing")
	}
	require.IsIncreasing(t, names)

	require.Equal(t, `{"n":12345678901234567890}`, d.OK("mcp__s__echo", `{"n":12345678901234567890}`).Text)
	require.Equal(t, agent.Result{Text: "no such row", IsError: true}, d.OK("mcp__s__fail", `{}`))
	require.Equal(t, "\n[Cut: 7 more bytes were left out.]", d.OK("mcp__s__huge", `{}`).Text[maxOutput:])
	env := d.OK(alias("s", "os.env"), `{}`).Text
	require.Contains(t, env, "API_TOKEN=[secret]")
	require.Contains(t, env, "PATH=")
	require.NotContains(t, env, "our-own-key")
}

func TestSessionsShareOneProgram(t *testing.T) {
	t.Parallel()
	s := &server{spec: program(), cfg: Config{Getenv: os.Getenv, StartTimeout: time.Minute, CallTimeout: time.Minute}}
	defer s.close()
	pids := make([]string, 8)
	var wg sync.WaitGroup
	for i := range pids {
		wg.Go(func() {
			result, err := s.call(t.Context(), "pid", json.RawMessage(`{}`))
			assert.NoError(t, err)
			pids[i] = result.Text
		})
	}
	wg.Wait()
	require.Equal(t, strings.Repeat(pids[0], len(pids)), strings.Join(pids, ""))
}

func TestProgramIsStartedAgainOnlyIfItIsOfNoUse(t *testing.T) {
	t.Parallel()
	for tool, restarts := range map[string]bool{"crash": true, "freeze": true, "slow": false} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			d := start(t, Config{Servers: map[string]Server{"s": program()}, CallTimeout: 2 * time.Second})
			before := d.OK("mcp__s__pid", `{}`).Text
			d.Fails("mcp__s__"+tool, `{}`, "may or may not have taken effect")
			require.Equal(t, restarts, d.OK("mcp__s__pid", `{}`).Text != before)
		})
	}
}

func TestBrokenServersAreLinesWithoutSecrets(t *testing.T) {
	t.Parallel()
	refusing := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer refusing.Close()
	cfg, err := load(t, `{"mcpServers": {
		"dies": {"command": "sh", "args": ["-c", "echo bad login $0 >&2", "${TOKEN}"]},
		"hangs": {"command": "sleep", "args": [60]},
		"missing": {"command": "no-such-program"},
		"remote": {"url": "`+refusing.URL+`/?key=${TOKEN}"}}}`)
	require.NoError(t, err)
	cfg.StartTimeout = 2 * time.Second
	d := start(t, cfg)
	instructions, tools, err := d.Provider.Discover(t.Context(), d.Session)
	require.NoError(t, err)
	require.Empty(t, tools)
	require.Regexp(t, `"dies".*bad login \$\{TOKEN\}.*\n.*"hangs".*no answer in time\n.*no-such-program.*not found.*\n.*"remote"`, instructions)
	require.NotContains(t, instructions, "s3cret")
}

func TestRemoteServerRestarts(t *testing.T) {
	t.Parallel()
	get := func(*http.Request) *sdk.Server { return testServer() }
	for name, handler := range map[string]func() http.Handler{
		"stateful": func() http.Handler { return sdk.NewStreamableHTTPHandler(get, nil) },
		"stateless": func() http.Handler {
			return sdk.NewStreamableHTTPHandler(get, &sdk.StreamableHTTPOptions{Stateless: true})
		},
	} {
		t.Run(name, func(t *testing.T) {
			var current atomic.Pointer[http.Handler]
			current.Store(new(handler()))
			remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, secret, r.Header.Get("X-Api-Key"))
				(*current.Load()).ServeHTTP(w, r)
			}))
			t.Cleanup(remote.Close)
			d := start(t, Config{Servers: map[string]Server{"s": {URL: remote.URL, Headers: map[string]string{"X-Api-Key": secret}}}})
			tool, call := d.Prepare("mcp__s__echo", `{"a":1}`)
			for range 2 {
				result, err := tool.Run(t.Context(), call)
				require.NoError(t, err)
				require.Equal(t, `{"a":1}`, result.Text)
				current.Store(new(handler()))
			}

			current.Store(new(http.NotFoundHandler()))
			d.Fails("mcp__s__echo", `{}`, `MCP server "s"`)
			current.Store(new(handler()))
			require.Equal(t, `{}`, d.OK("mcp__s__echo", `{}`).Text)
		})
	}
}

func TestOlderSSETransport(t *testing.T) {
	remote := httptest.NewServer(sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return testServer() }, nil))
	t.Cleanup(remote.Close)
	d := start(t, Config{Servers: map[string]Server{"s": {URL: remote.URL, SSE: true}}})
	require.Equal(t, `{"a":1}`, d.OK("mcp__s__echo", `{"a":1}`).Text)
}

func TestProgramsEndWithUs(t *testing.T) {
	t.Parallel()
	for name, launch := range map[string]func(t *testing.T, fifo string) (end func()){
		"close": func(t *testing.T, fifo string) func() {
			p := New(Config{Servers: map[string]Server{"s": stubborn(fifo)}})
			go func() { _, _, _ = p.Discover(t.Context(), nil) }()
			return func() { require.NoError(t, p.Close()) }
		},
		"SIGKILL": func(t *testing.T, fifo string) func() {
			worker := exec.CommandContext(t.Context(), program().Command, fifo)
			worker.Env = append(os.Environ(), "MCP_TEST_ROLE=worker")
			require.NoError(t, worker.Start())
			return func() {
				require.NoError(t, worker.Process.Kill())
				require.Error(t, worker.Wait())
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "alive")
			require.NoError(t, syscall.Mkfifo(path, 0o600))
			end := launch(t, path)
			fifo, err := os.Open(path)
			require.NoError(t, err)
			defer func() { _ = fifo.Close() }()
			_, err = bufio.NewReader(fifo).ReadString('\n')
			require.NoError(t, err)

			end()
			var gone atomic.Bool
			go func() {
				_, _ = io.Copy(io.Discard, fifo)
				gone.Store(true)
			}()
			require.Eventually(t, gone.Load, 30*time.Second, 10*time.Millisecond)
		})
	}
}

func TestServerFromNPM(t *testing.T) {
	if os.Getenv("CI") != "true" && os.Getenv("HARNESS_TEST_NPM") == "" {
		t.Skip("downloads a package; set HARNESS_TEST_NPM=1")
	}
	spec := Server{Command: "npx", Args: []string{"-y", "@modelcontextprotocol/server-everything@2026.8.31"}, Dir: t.TempDir(), Env: map[string]string{}}
	for _, name := range []string{"npm_config_registry", "NPM_CONFIG_REGISTRY", "NODE_EXTRA_CA_CERTS", "HTTPS_PROXY"} {
		if value := os.Getenv(name); value != "" {
			spec.Env[name] = value
		}
	}
	d := start(t, Config{Servers: map[string]Server{"all": spec}, StartTimeout: 3 * time.Minute})
	instructions, _, err := d.Provider.Discover(t.Context(), d.Session)
	require.NoError(t, err)
	require.NotRegexp(t, "not available at the start|is left out", instructions)
	require.Equal(t, "Echo: hello", d.OK("mcp__all__echo", `{"message":"hello"}`).Text)
	require.Contains(t, d.OK("mcp__all__get-sum", `{"a":2,"b":40}`).Text, "42")
	require.Contains(t, d.OK("mcp__all__get-tiny-image", `{}`).Text, "[image/png of ")
}
