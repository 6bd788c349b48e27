package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// window is a shell in a tmux server of its own, with starter on its PATH.
type window struct {
	*user
	socket string
}

func (u *user) window(width, height int, env ...string) *window {
	if _, err := exec.LookPath("tmux"); err != nil && os.Getenv("CI") != "true" {
		u.t.Skip("tmux is not installed")
	}
	dir, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	require.NoError(u.t, err)
	self, err := os.Executable()
	require.NoError(u.t, err)
	require.NoError(u.t, os.Symlink(self, filepath.Join(dir, "starter")))
	w := &window{u, filepath.Join(dir, "socket")}
	u.t.Cleanup(func() {
		if u.t.Failed() {
			u.t.Log("\n" + w.text())
		}
		w.tmux("kill-server")
		require.NoError(u.t, os.RemoveAll(dir))
	})
	shell := append(append([]string{"env", "PS1=$ ", "PATH=" + dir + ":" + os.Getenv("PATH")}, env...), "sh")
	w.tmux(append([]string{"new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height), "-c", u.dir}, shell...)...)
	return w
}

func (w *window) tmux(args ...string) string {
	w.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", w.socket}, args...)...)
	cmd.Env = w.env
	out, err := cmd.CombinedOutput()
	require.NoError(w.t, err, "tmux %v: %s", args, out)
	return string(out)
}

func (w *window) press(keys ...string) { w.tmux(append([]string{"send-keys"}, keys...)...) }

func (w *window) enter(line string) {
	w.press("-l", line)
	w.press("Enter")
}

// text returns the scrollback and the screen.
func (w *window) text() string { return w.tmux("capture-pane", "-p", "-S", "-") }

func (w *window) until(what string, holds func(text string) bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(w.text()); time.Sleep(50 * time.Millisecond) {
		require.True(w.t, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}

func (w *window) await(s string) {
	w.t.Helper()
	w.until(s, func(text string) bool { return strings.Contains(text, s) })
}

func (w *window) awaitGone(s string) {
	w.t.Helper()
	w.until("the end of "+s, func(text string) bool { return !strings.Contains(text, s) })
}

// capture keeps the screen, with its colours, for go test -artifacts.
func (w *window) capture(name string) {
	require.NoError(w.t, os.WriteFile(filepath.Join(w.t.ArtifactDir(), name+".ansi"), []byte(w.tmux("capture-pane", "-p", "-e")), 0o600))
}
