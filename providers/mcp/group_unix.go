//go:build unix

package mcp

import (
	"os/exec"
	"syscall"
)

// watch ends its process group when its input closes, as it does if we die.
const watch = `trap '' TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0`

// group is the process group of a server and its children. A watcher leads it,
// so that it ends with us however we end, on macOS too, and so that its id is
// not reused while we may still signal it.
type group struct{ watcher *exec.Cmd }

// newGroup returns a command, not yet started, that will join a new group.
func newGroup(spec Server) (*exec.Cmd, group, error) {
	watcher := exec.Command("/bin/sh", "-c", watch)
	watcher.Dir, watcher.Env = "/", []string{"PATH=/usr/bin:/bin"}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := watcher.StdinPipe(); err != nil { // open until Wait
		return nil, group{}, err
	}
	if err := watcher.Start(); err != nil {
		return nil, group{}, err
	}
	// The shell only looks the program up, in the server's PATH instead of ours.
	cmd := exec.Command("/bin/sh", append([]string{"-c", `exec "$0" "$@"`, spec.Command}, spec.Args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watcher.Process.Pid}
	return cmd, group{watcher}, nil
}

func (g group) terminate() { _ = syscall.Kill(-g.watcher.Process.Pid, syscall.SIGTERM) }

func (g group) kill() {
	_ = syscall.Kill(-g.watcher.Process.Pid, syscall.SIGKILL)
	_ = g.watcher.Wait()
}
