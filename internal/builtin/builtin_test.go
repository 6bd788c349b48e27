package builtin

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/providers/mcp"
)

// machine is a user's home folder, with a project in it.
type machine struct {
	*testing.T
	root string
}

func (m machine) write(name, content string) {
	file := filepath.Join(m.root, name)
	require.NoError(m, os.MkdirAll(filepath.Dir(file), 0o755))
	require.NoError(m, os.WriteFile(file, []byte(content), 0o644))
}

func (m machine) shell(environ ...string) *config.Config {
	m.write("project/README", "")
	cfg, err := config.Load(config.Options{Environ: append(environ, "HOME="+m.root), Dir: filepath.Join(m.root, "project")})
	require.NoError(m, err)
	return cfg
}

func (m machine) resolve(host *Agents, environ ...string) harness.Config {
	settings, err := m.shell(environ...).Start(true)
	require.NoError(m, err)
	c, err := host.Resolve(m.Context(), settings)
	require.NoError(m, err)
	return c
}

func TestHostUsesEachSessionsOwnShell(t *testing.T) {
	m := machine{t, t.TempDir()}
	host := ForHost(m.shell("OPENAI_API_KEY=the-hosts-key", "PATH=/host", "TOKEN=the-hosts-token"))
	first := m.resolve(host, "OPENAI_API_KEY=the-first-key", "PATH=/first", "HARNESS_PASS_ENV=TOKEN")
	assert.Contains(t, first.Secrets, "the-first-key")
	assert.NotContains(t, first.Secrets, "the-hosts-key")
	assert.Equal(t, "/first", first.Shell.Getenv(nil, "PATH"))
	assert.Empty(t, first.Shell.Getenv(nil, "TOKEN"))
	assert.Same(t, first.Model, m.resolve(host, "OPENAI_API_KEY=the-first-key").Model)
	assert.NotSame(t, first.Model, m.resolve(host, "OPENAI_API_KEY=the-second-key").Model)

	m.write(".config/harness/config.toml", "model = 'mended'")
	bare, err := host.Resolve(t.Context(), agent.Settings{})
	require.NoError(t, err)
	assert.Equal(t, "mended", bare.Settings.Model)
	assert.Equal(t, []string{"todos", "background"}, bare.Settings.Until)
	assert.Equal(t, filepath.Join(m.root, ".local/share/harness/workspace"), bare.Settings.Dir)

	_, err = host.Resolve(t.Context(), agent.Settings{Profile: "../host/server"})
	assert.ErrorContains(t, err, "not the name of a profile")
}

func TestSecretFilesAreProtected(t *testing.T) {
	m := machine{t, t.TempDir()}
	key := filepath.Join(m.root, "project", "client.key")
	cfg := m.shell("TEMPORAL_TLS_CLIENT_KEY_PATH=" + key)
	c := m.resolve(ForHost(cfg))
	assert.Subset(t, c.Files.Protected, []string{cfg.Home, cfg.UserDir, key})
	assert.Subset(t, c.Shell.Protected, []string{cfg.Home, cfg.UserDir, key, ".env"})
}

func TestAgentFile(t *testing.T) {
	m := machine{t, t.TempDir()}
	m.write(".config/harness/agents/review.md", "---\ndescription: Reviews.\nmodel: own\ntools: files\npermissions: {deny: file_access_write}\n---\nBe brief.")
	host := ForHost(m.shell())
	assert.Equal(t, []harness.Config{{Name: "general", Description: "for any task"}, {Name: "review", Description: "Reviews."}}, m.resolve(host).Background)

	c := m.resolve(host, "HARNESS_AGENT=review", "HARNESS_MODEL=ambient")
	assert.Equal(t, "Be brief.", c.Instructions)
	assert.Equal(t, "own", c.Settings.Model)
	assert.Equal(t, []agent.Rule{"file_access_write"}, c.Rules.Deny)
	assert.NotNil(t, c.Files)
	assert.Nil(t, c.Shell)
	assert.Empty(t, c.Background)
}

func TestWorkerOwnsItsSettings(t *testing.T) {
	m := machine{t, t.TempDir()}
	theirs, err := m.shell("OPENAI_API_KEY=the-clients-key").Start(true)
	require.NoError(t, err)
	worker, err := ForWorker(m.shell("OPENAI_API_KEY=the-workers-key", "HARNESS_DENY=web_fetch", "HARNESS_PASS_ENV=TOKEN", "TOKEN=a-passed-token"))
	require.NoError(t, err)
	c, err := worker.Resolve(t.Context(), theirs)
	require.NoError(t, err)
	assert.Subset(t, c.Secrets, []string{"the-workers-key", "a-passed-token"})
	assert.NotContains(t, c.Secrets, "the-clients-key")
	assert.Equal(t, []agent.Rule{"web_fetch"}, c.Rules.Deny)
	assert.Equal(t, []string{filepath.Join(m.root, "project")}, c.Workspaces)

	_, err = worker.Resolve(t.Context(), agent.Settings{PassEnv: []string{"OPENAI_API_KEY"}})
	assert.ErrorContains(t, err, "does not pass")
	_, err = worker.Resolve(t.Context(), agent.Settings{Agent: "../agent.md"})
	assert.ErrorContains(t, err, "no agent is named")
}

func TestInstructions(t *testing.T) {
	m := machine{t, t.TempDir()}
	read := func(dir string) string {
		session := &agent.Session{Settings: agent.Settings{Dir: filepath.Join(m.root, dir)}}
		text, _, err := instructions(filepath.Join(m.root, "user")).Discover(t.Context(), session)
		require.NoError(t, err)
		return text
	}
	assert.Empty(t, read("none"))
	m.write("plain/AGENTS.md", "\ufeffUse tabs.\r\nTest first.\r\n")
	assert.Equal(t, "The workspace's AGENTS.md:\nUse tabs.\nTest first.", read("plain"))
	m.write("long/AGENTS.md", strings.Repeat("word ", 50_000))
	assert.Less(t, len(read("long")), maxInstructions+100)

	for target, followed := range map[string]bool{"CLAUDE.md": true, ".env": false, "../outside.md": false} {
		dir := "link" + filepath.Base(target)
		m.write(dir+"/README", "")
		m.write(filepath.Join(dir, target), "the target")
		require.NoError(t, os.Symlink(target, filepath.Join(m.root, dir, "AGENTS.md")))
		assert.Equal(t, followed, strings.Contains(read(dir), "the target"), target)
	}
	m.write("user/AGENTS.md", "Be terse.")
	assert.Regexp(t, `(?s)Be terse.*Use tabs`, read("plain"))
}

func TestMCPServersAreSharedAndDoNotPileUp(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "ping"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "pong"}}}, nil, nil
	})
	endpoint := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	defer endpoint.Close()
	var pool shared
	defer func() { assert.NoError(t, pool.Close()) }()
	discover := func(n int) agent.Tool {
		servers := map[string]mcp.Server{"s": {URL: fmt.Sprint(endpoint.URL, "/", n)}}
		_, tools, err := pool.mcp(mcp.Config{Servers: servers, Getenv: os.Getenv}).Discover(t.Context(), &agent.Session{})
		require.NoError(t, err)
		require.Len(t, tools, 1)
		return tools[0]
	}
	first := discover(0)
	discover(0)
	assert.Len(t, pool.sets, 1)
	for n := range 3 * maxServerSets {
		discover(n)
	}
	assert.Len(t, pool.sets, maxServerSets)

	result, err := first.Run(t.Context(), &agent.Call{ToolCall: agent.ToolCall{Arguments: []byte("{}")}, Session: &agent.Session{}})
	require.NoError(t, err)
	assert.Equal(t, "pong", result.Text, "a session outlives its servers' being stopped")
}

func TestSkillsThatChangeBeforeTheyAreReadAreRefused(t *testing.T) {
	m := machine{t, t.TempDir()}
	m.write("project/.agents/skills/ship/SKILL.md", "---\nname: ship\ndescription: Ships.\n---\n")
	project := m.shell().Project
	digests, err := project.Digests()
	require.NoError(t, err)
	require.NoError(t, project.Trust(digests))
	providers := m.resolve(ForHost(m.shell())).Providers
	library := providers[slices.IndexFunc(providers, func(p agent.Provider) bool { return p.Name == "skills" })]
	session := &agent.Session{Settings: agent.Settings{Dir: project.Dir}}
	instructions, _, err := library.Discover(t.Context(), session)
	require.NoError(t, err)
	assert.Contains(t, instructions, "Ships.")

	m.write("project/.agents/skills/ship/SKILL.md", "---\nname: ship\ndescription: Sinks.\n---\n")
	_, _, err = library.Discover(t.Context(), session)
	assert.ErrorContains(t, err, "skills changed")
}
