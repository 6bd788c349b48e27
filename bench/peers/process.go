package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

// processes are programs that are waited for, and killed, together.
type processes struct {
	commands []*exec.Cmd
	running  *errgroup.Group
}

// start runs a program until it ends or ctx does. Its error has the last line that it wrote.
func (p *processes) start(ctx context.Context, dir string, env []string, args ...string) error {
	var said bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &said
	if err := cmd.Start(); err != nil {
		return err
	}
	if p.commands = append(p.commands, cmd); p.running == nil {
		p.running = new(errgroup.Group)
	}
	p.running.Go(func() error {
		if err := cmd.Wait(); err != nil {
			lines := strings.Split(strings.TrimSpace(said.String()), "\n")
			return fmt.Errorf("%s: %w: %s", filepath.Base(args[0]), err, lines[len(lines)-1])
		}
		return nil
	})
	return nil
}

// wait delivers the first error, or nil, once all have ended.
func (p *processes) wait() <-chan error {
	ended, running := make(chan error, 1), p.running
	go func() { ended <- running.Wait() }()
	return ended
}

// kill sends SIGKILL, and returns when all are gone.
func (p *processes) kill() {
	for _, cmd := range p.commands {
		_ = cmd.Process.Kill() // fails only if it has ended
	}
	if p.running != nil {
		_ = p.running.Wait()
	}
	*p = processes{}
}
