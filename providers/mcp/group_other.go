//go:build !unix

package mcp

import "os/exec"

// group is only the server itself, where there are no process groups.
type group struct{ cmd *exec.Cmd }

func newGroup(spec Server) (*exec.Cmd, group, error) {
	cmd := exec.Command(spec.Command, spec.Args...)
	return cmd, group{cmd}, nil
}

func (g group) terminate() { g.kill() }

func (g group) kill() {
	if g.cmd.Process != nil {
		_ = g.cmd.Process.Kill()
	}
}
