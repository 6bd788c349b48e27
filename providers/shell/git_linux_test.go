package shell

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const commit = "git -c user.name=t -c user.email=t@example.com commit -qm x"

// outside runs a command as the user would, in the folder that the rig began in.
func (r *rig) outside(command string) string {
	r.Helper()
	r.needs("git")
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Dir = r.work
	out, err := cmd.CombinedOutput()
	require.NoError(r, err, "%s\n%s", command, out)
	return strings.TrimSpace(string(out))
}

// lastCommit returns what it changed.
func (r *rig) lastCommit() string { return r.outside("git show --format= --name-status") }

// withNamespaces returns a rig whose workspace's name needs every kind of quoting.
func withNamespaces(t *testing.T) *rig {
	if !(Sandbox{}).namespaces() {
		t.Skip("only mounts change what git sees")
	}
	t.Parallel()
	r := newRig(t)
	r.work += `/it's [a] "b" \*`
	require.NoError(t, os.Mkdir(r.work, 0o755))
	r.session.Settings.Dir = r.work
	r.needs("git")
	return r
}

func TestGitKeepsTheFilesOfAProtectedFolder(t *testing.T) {
	eachSandbox(t, func(t *testing.T, r *rig, namespaces bool) {
		r.cfg.Protected = append(r.cfg.Protected, "secrets")
		r.write("secrets/deep/a b", "committed")
		r.write("src/file", "")
		// Git reads a file again that is as young as the index.
		r.outside(`chmod +x secrets/deep/* && touch -d yesterday secrets/deep/* && git init -q && git add -A && ` + commit)
		for _, command := range []string{"git add -A && " + commit, commit + " -a", commit + " ."} {
			r.ok("echo x >> src/file && " + command)
			assert.Equal(t, "M\tsrc/file", r.lastCommit(), command)
		}

		r.write("secrets/deep/a b", "private")
		r.write("secrets/new", "private")
		result := r.run("grep -r . secrets; echo x >> src/file && git add -A && " + commit)
		assert.NotContains(t, result.Text, "private")
		assert.Equal(t, !namespaces, result.IsError, result.Text)
		assert.Equal(t, "M\tsrc/file", r.lastCommit())
		r.refused("echo x > 'secrets/deep/a b'")
		r.refused("touch secrets/other")
	})
}

func TestGitLeavesOutAnUntrackedProtectedFile(t *testing.T) {
	r := withNamespaces(t)
	r.cfg.Env = []string{"XDG_CONFIG_HOME=" + r.work + "/../config"}
	r.write("../config/git/ignore", "*.swp")
	r.write(".env", "private")
	r.ok("touch a a.swp && git init -q && git add -A && " + commit)
	assert.Equal(t, "A\ta", r.lastCommit(), "in a repository that the command itself made")

	r.write("../own", "*.swp\n*.bak")
	r.outside("git config core.excludesFile ../own")
	r.ok("touch b b.bak && git add . && " + commit)
	assert.Equal(t, "A\tb", r.lastCommit())
	assert.Equal(t, "?? .env", r.outside("git status --short"), "the user's git is as it was")
	assert.Equal(t, "?? .env", r.ok("git init -q other && touch other/.env && git -C other status --short"), "and so are other repositories")
	assert.NotContains(t, r.ok("echo $GIT_CONFIG_PARAMETERS"), "' '", "the setting does not pile up")

	r.outside("rm -rf other && git worktree add -q ../linked")
	r.write("../linked/.env", "private")
	r.session.Settings.Dir = resolve(r.work + "/../linked")
	assert.Equal(t, "c", r.ok("touch c && git add -A && git diff --cached --name-only"))
}

func TestGitKeepsAProtectedFileBesideTheWorkspace(t *testing.T) {
	r := withNamespaces(t)
	r.cfg.Protected = append(r.cfg.Protected, "../.env")
	r.write(".env", "PORT=80")
	r.write("sub/file", "")
	r.outside("git init -q && git add -A && " + commit)
	r.session.Settings.Dir += "/sub"
	r.ok("export GIT_DIR=/nowhere")
	r.ok("unset GIT_DIR; echo x > file && " + commit + " -a")
	assert.Equal(t, "M\tsub/file", r.lastCommit())

	r.outside("git update-index --skip-worktree .env")
	r.ok("echo y > file && " + commit + " -a")
	assert.Equal(t, "M\tsub/file", r.lastCommit())
}

func TestNoCommandRunsWhileAProtectedFileIsInConflict(t *testing.T) {
	r := withNamespaces(t)
	r.outside("git init -q && echo a > .env && git add -A && " + commit + " && git branch other && echo b > .env && " + commit + " -a" +
		" && git checkout -q other && echo c > .env && " + commit + " -a && ! git -c user.name=t -c user.email=t@example.com merge -")
	result := r.run("git add -A")
	assert.True(t, result.IsError)
	assert.Contains(t, result.Text, ".env has a merge conflict")
	assert.Equal(t, "UU .env", r.outside("git status --short"))
}
