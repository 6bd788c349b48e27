//go:build unix

package shell

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/validator"
)

func TestInspect(t *testing.T) {
	r := newRig(t)
	inspect := func(args arguments) (agent.Intent, error) { return r.tool().Inspect(t.Context(), r.call(args)) }
	r.cfg.Executor = Host{}
	intent, err := inspect(arguments{Command: "ls\npwd"})
	require.NoError(t, err)
	assert.Equal(t, "ls pwd", intent.Summary)
	assert.Regexp(t, "no sandbox.*\nls\npwd$", intent.Preview())
	intent, err = inspect(arguments{Command: "ls", Unsandboxed: true})
	require.NoError(t, err)
	assert.Equal(t, agent.ApprovalAlways, intent.Approval)
	assert.Contains(t, intent.Preview(), "OUTSIDE")

	for want, args := range map[string]arguments{
		"empty":            {Command: " "},
		"NUL":              {Command: "a\x00"},
		"over the limit":   {Command: strings.Repeat("a", maxCommand+1)},
		"cannot be parsed": {Command: "echo 'a"},
		"too deeply":       {Command: strings.Repeat("env ", 100) + "ls"},
		"timeout_seconds":  {Command: "ls", Timeout: -1},
	} {
		_, err := inspect(args)
		assert.ErrorContains(t, err, want)
	}

	schema, err := validator.Compile(r.tool().Schema)
	require.NoError(t, err)
	assert.Error(t, schema.Check([]byte(`{"command":"ls","requires_approval":false}`)))
}

func TestDiscover(t *testing.T) {
	r := newRig(t)
	r.write("bin/jq", "")
	require.NoError(t, os.Chmod(r.work+"/bin/jq", 0o755))
	r.cfg.Env = []string{"PATH=" + r.work + "/bin"}
	facts, _, err := New(r.cfg).Discover(t.Context(), r.session)
	require.NoError(t, err)
	assert.Contains(t, facts, "Has jq.")
}

func TestContainerArguments(t *testing.T) {
	r := newRig(t)
	r.write(".env", "")
	request := Request{Key: "k", Workspace: r.work, Dir: r.work, Protected: []string{r.work + "/.env"}, Env: []string{"TOKEN=hush-hush"}, NoNetwork: true}
	process, err := Container{Engine: "true", Image: "alpine", Network: true}.Prepare(request)
	require.NoError(t, err)
	assert.Subset(t, process.Argv, []string{"--network=none", "--read-only", "--cap-drop=ALL", "--pids-limit=512", "--env=TOKEN",
		"--mount=type=bind,source=/dev/null,target=" + r.work + "/.env,readonly"})
	assert.NotRegexp(t, "hush|--user=0", strings.Join(process.Argv, " "))
	assert.Contains(t, process.Env, "TOKEN=hush-hush")
}

func TestContainerShowsGitNoFalseDeletion(t *testing.T) {
	r := newRig(t)
	r.write(".git/HEAD", "")
	r.write("sub/secrets/key", "")
	mounts := func(workspace string) string {
		options, err := mountsFor(Request{Workspace: workspace, Protected: []string{r.work + "/sub/secrets"}})
		require.NoError(t, err)
		return strings.Join(options, " ")
	}
	assert.Contains(t, mounts(r.work), "target="+r.work+"/.git/hooks,readonly")
	assert.Contains(t, mounts(r.work), "target="+r.work+"/sub/secrets,tmpfs-mode=0444")
	assert.NotContains(t, mounts(r.work+"/sub"), ".git", "the files beside the workspace are not there")
}

func TestContainer(t *testing.T) {
	container := Container{Image: os.Getenv("HARNESS_TEST_IMAGE")}
	if _, err := container.engine(); err != nil || container.Image == "" {
		t.Skip("needs Docker or Podman, and an image such as alpine named in HARNESS_TEST_IMAGE")
	}
	r := newRig(t)
	r.cfg.Executor = container
	r.write(".env", "private")
	require.NoError(t, os.Chmod(r.work, 0o777))
	assert.Empty(t, r.ok(`echo x > made && cat .env && [ "$(id -u)" != 0 ] && [ ! -e /sys/class/net/eth0 ] && [ ! -w /etc ]`))
	assert.Equal(t, "x\n", r.read("made"))
	assert.Contains(t, r.do(r.call(arguments{Command: "sleep 999", Timeout: 2})).Text, "timed out")
}
