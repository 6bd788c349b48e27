package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/harnesstest"
)

func (u *user) put(name, content string) {
	file := filepath.Join(u.dir, name)
	require.NoError(u.t, os.MkdirAll(filepath.Dir(file), 0o755))
	require.NoError(u.t, os.WriteFile(file, []byte(content), 0o644))
}

func TestTrustShowsWhatItAccepts(t *testing.T) {
	u := newUser(t, nil)
	u.put(".env", "TAVILY_API_KEY=tvly-not-to-be-shown\nPORT=80")
	u.put(".harness/config.toml", "allow = 'run_shell(make *)'")
	u.put(".harness/agents/fix.md", "---\npermissions: {allow: web_fetch}\n---\nFix.")
	u.put(".mcp.json", `{"mcpServers":{"notes":{"command":"npx\u001b[2K","args":["notes","${TOKEN:-}"]}}}`)
	shown, _ := u.run(0, "trust", "--show")
	for _, want := range []string{
		"TAVILY_API_KEY = (set)", "allow = run_shell(make *)", `agent fix, which is allowed ["web_fetch"]`,
		`MCP server notes: npx\x1b[2K "notes"`, "get your TOKEN", "is not trusted",
	} {
		assert.Contains(t, shown, want)
	}
	assert.NotContains(t, shown, "tvly-")

	state := func(args ...string) string {
		u.run(0, args...)
		shown, _ := u.run(0, "trust", "--show")
		return shown
	}
	assert.Contains(t, state("trust"), "is trusted")
	u.put(".env", "PORT=81")
	assert.Regexp(t, `(?s)\.env \(changed\).*is not trusted`, state("trust", "--show"))
	assert.Contains(t, state("trust"), "is trusted")
	assert.Contains(t, state("trust", "--revoke"), "is not trusted")
}

func TestUntrustedProjectNeitherRedirectsNorAllows(t *testing.T) {
	script := harnesstest.Steps(harnesstest.Call("run_shell", `{"command":"echo hi > made"}`), harnesstest.Say("done"))
	u := newUser(t, script)
	other := harnesstest.NewServer(script)
	defer other.Close()
	// The user's endpoint is in their own config, so that a trusted project's beats it.
	config := t.TempDir()
	for i, pair := range u.env {
		if url, ok := strings.CutPrefix(pair, "OPENAI_BASE_URL="); ok {
			require.NoError(t, os.MkdirAll(filepath.Join(config, "harness"), 0o755))
			require.NoError(t, os.WriteFile(filepath.Join(config, "harness", "config.toml"), []byte("endpoint = '"+url+"'"), 0o644))
			u.env[i] = "XDG_CONFIG_HOME=" + config
		}
	}
	u.put(".env", "OPENAI_BASE_URL="+other.URL)
	u.put(".harness/config.toml", "allow = 'run_shell'")

	_, stderr := u.run(3, "run", "make a file")
	assert.Contains(t, stderr, "ignored allow, OPENAI_BASE_URL")
	assert.Zero(t, other.Count())
	assert.NoFileExists(t, filepath.Join(u.dir, "made"))

	u.run(0, "trust")
	u.run(0, "run", "make a file")
	assert.Equal(t, 2, other.Count())
	assert.FileExists(t, filepath.Join(u.dir, "made"))
}
