package mcp

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const secret = "s3cret/value+0123"

func load(t *testing.T, content string) (Config, error) {
	path := filepath.Join(t.TempDir(), ".mcp.json")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return Parse(path, []byte(content), func(name string) string { return map[string]string{"TOKEN": secret, "PATH": os.Getenv("PATH")}[name] })
}

func TestParseFilesAsPeopleSaveThem(t *testing.T) {
	const clean = `{"mcpServers": {
		"local": {"command": "npx", "args": ["${PORT:-80}", 3, "$HOME", "${NONE:-}"], "env": {"DEBUG": true}},
		"remote": {"type": "streamable-http", "url": "https://example.com/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}},
		"off": {"command": "${UNSET}", "disabled": true}
	}}`
	for _, content := range []string{
		clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		strings.NewReplacer("mcpServers", "MCPServers", "command", "Command", "streamable-http", "HTTP").Replace(clean),
	} {
		cfg, err := load(t, content)
		require.NoError(t, err)
		require.Len(t, cfg.Servers, 2)
		local := cfg.Servers["local"]
		require.Equal(t, "npx", local.Command)
		require.Equal(t, []string{"80", "3", "$HOME", ""}, local.Args)
		require.Equal(t, map[string]string{"DEBUG": "true"}, local.Env)
		require.FileExists(t, filepath.Join(local.Dir, ".mcp.json"))
		require.Equal(t, "Bearer "+secret, cfg.Servers["remote"].Headers["Authorization"])
		require.Equal(t, []string{secret}, cfg.Secrets())
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for content, want := range map[string]string{
		"{\"mcpServers\": {\n},\n}":                      "line 3: ",
		`{"servers": {}}`:                                `under "mcpServers"`,
		`{"mcpServers": {"a": {"args": "x"}}}`:           "args cannot be a JSON string",
		`{"mcpServers": {"a": {}}}`:                      `server "a": give either a command or a url`,
		`{"mcpServers": {"a": {"command": "${UNSET}"}}}`: "UNSET is not set",
		`{"mcpServers": {"a": {"url": "${TOKEN}"}}}`:     "must start with https://",
		`{"mcpServers": {"a": {"type": "ws"}}}`:          "not stdio, http or sse",
	} {
		_, err := load(t, content)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), secret)
	}
}

func TestAliasesAreValidAndUnique(t *testing.T) {
	require.Equal(t, "mcp__git-hub__list_issues", alias("git-hub", "list_issues"))
	name := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "_", "__", ".", "é", strings.Repeat("x", 60)}), 0, 3),
		func(parts []string) string { return strings.Join(parts, "") })
	seen := map[string][2]string{}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			pair := [2]string{name.Draw(t, "server"), name.Draw(t, "tool")}
			got := alias(pair[0], pair[1])
			require.Regexp(t, `^[A-Za-z0-9_-]{1,64}$`, got)
			if earlier, ok := seen[got]; ok {
				require.Equal(t, earlier, pair)
			}
			seen[got] = pair
		}
	})
}
