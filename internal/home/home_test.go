//go:build unix

package home

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDefault(t *testing.T) {
	cwd, err := os.Getwd()
	require.NoError(t, err)
	for want, env := range map[string]map[string]string{
		"/a":                      {Variable: "/a/", "XDG_STATE_HOME": "/x"},
		filepath.Join(cwd, "rel"): {Variable: "rel"},
		"/x/harness":              {"XDG_STATE_HOME": "/x", "HOME": "/u"},
		"/u/.local/state/harness": {"XDG_STATE_HOME": "relative", "HOME": "/u"},
	} {
		require.Equal(t, Dir(want), Default(func(key string) string { return env[key] }))
	}
}

func TestCreateClosesTheHomeToOthers(t *testing.T) {
	dir := Dir(t.TempDir())
	require.NoError(t, os.Chmod(string(dir), 0o755))
	require.NoError(t, dir.Create())
	info, err := os.Stat(string(dir))
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o700), info.Mode().Perm())

	require.NoError(t, os.Chmod(string(dir), 0o777|fs.ModeSticky))
	require.ErrorContains(t, dir.Create(), "shared between users")
	require.ErrorContains(t, Dir("").Create(), Variable)
}

func TestOnlyTheLockSaysThatAHostIsAlive(t *testing.T) {
	dir := Dir(filepath.Join(t.TempDir(), "home"))
	_, err := dir.Host()
	require.ErrorIs(t, err, ErrNoHost)
	require.NoDirExists(t, string(dir), "looking creates nothing")

	claim, err := dir.Claim(Server)
	require.NoError(t, err)
	_, err = dir.Claim(Server)
	require.ErrorIs(t, err, ErrLocked)

	me := Host{PID: os.Getpid(), Address: "127.0.0.1:1"}
	stale, err := json.Marshal(me)
	require.NoError(t, err)
	require.NoError(t, WriteFile(dir.rolePath(Server, ".json"), stale))
	_, err = dir.Host()
	require.ErrorIs(t, err, ErrNoHost, "a host that is starting has its predecessor's record")

	require.NoError(t, claim.Publish(me))
	got, err := dir.Await(t.Context(), Server)
	require.NoError(t, err)
	require.Equal(t, me, got)

	require.NoError(t, claim.Release())
	_, err = dir.ClientOptions()
	require.ErrorIs(t, err, ErrNoHost, "although the pid is alive")
}

func TestAClaimIsLostWithItsHome(t *testing.T) {
	dir := Dir(t.TempDir())
	first, err := dir.Claim(Starter)
	require.NoError(t, err)
	require.False(t, first.Lost())
	require.NoError(t, os.RemoveAll(string(dir)))
	require.True(t, first.Lost())
	second, err := dir.Claim(Starter)
	require.NoError(t, err)
	require.True(t, first.Lost())
	require.NoError(t, first.Release())
	require.NoError(t, second.Release())
}

func TestExportsSurviveTheShell(t *testing.T) {
	dir := Dir("/it's a \"home\" $HOME `pwd`\n\\")
	out, err := exec.Command("sh", "-c", dir.Exports(Host{})+`printf %s "$TEMPORAL_TLS_CLIENT_KEY_PATH"`).Output()
	require.NoError(t, err)
	require.Equal(t, dir.KeyPath(), string(out))
}

func TestWorkflowURL(t *testing.T) {
	h := Host{UIURL: "http://127.0.0.1:1/p/?token=T"}
	require.Equal(t, "http://127.0.0.1:1/p/namespaces/default/workflows/a%2Fb%20c%3F?token=T", h.WorkflowURL("a/b c?"))
}
