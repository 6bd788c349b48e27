// Package demo shows a session surviving the death of its host. It types the
// commands that a user would, against a scripted model; all else is real.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/hostctl"
	"github.com/harness/harness/signals"
)

type demo struct {
	console.Style
	out     *os.File
	starter string
	scratch string
	model   *harnesstest.Server
}

// Run plays the demo on out with the starter command at the given path. It
// leaves no process and no file behind, also if ctx ends first.
func Run(ctx context.Context, starter string, out *os.File) (err error) {
	scratch, err := os.MkdirTemp("", "starter-demo-")
	if err != nil {
		return err
	}
	d := &demo{Style: console.StyleFor(out), out: out, starter: starter, scratch: scratch, model: harnesstest.NewServer(script)}
	defer func() { err = errors.Join(err, d.cleanUp(context.WithoutCancel(ctx))) }()
	if err := d.setUp(); err != nil {
		return err
	}
	d.say(d.Bold("An agent that survives kill -9"))
	d.say("The model is scripted. Temporal, the tools and the crash are real.")

	watching, stop := context.WithCancel(ctx)
	killed := make(chan bool, 1)
	go func() { killed <- d.killHostMidway(watching) }()
	err = d.play(ctx)
	stop()
	switch crashed := <-killed; {
	case err != nil:
		return err
	case !crashed:
		d.say("\nNothing was sent, so there was nothing to crash. Run it again and answer y.")
		return nil
	}
	return d.check()
}

func (d *demo) say(line string) { _, _ = fmt.Fprintln(d.out, line) }

func (d *demo) home() home.Dir { return home.Dir(filepath.Join(d.scratch, "home")) }

func (d *demo) work(name string) string { return filepath.Join(d.scratch, "work", name) }

func (d *demo) setUp() error {
	err := os.Mkdir(d.work(""), 0o755)
	for name, content := range workspace {
		err = errors.Join(err, os.WriteFile(d.work(name), []byte(content), 0o644))
	}
	return err
}

// command sees none of the user's settings, keys or sessions.
func (d *demo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.starter, args...)
	cmd.Dir = d.work("")
	cmd.Env = []string{
		"HOME=" + filepath.Join(d.scratch, "user"), home.Variable + "=" + string(d.home()),
		"OPENAI_BASE_URL=" + d.model.URL, "HARNESS_MODEL=" + harnesstest.Model,
	}
	for _, name := range []string{"PATH", "USER", "TERM", "NO_COLOR", "TMPDIR"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	return cmd
}

// enter shows a command, runs it and returns its exit code.
func (d *demo) enter(ctx context.Context, args ...string) int {
	typed := "$ starter"
	for _, arg := range args {
		typed += " " + console.Quote(arg)
	}
	d.say("\n" + d.Bold(typed))
	cmd := d.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = d.out, d.out
	_ = cmd.Run() // the code tells all, and is -1 if it never ran
	return cmd.ProcessState.ExitCode()
}

func (d *demo) play(ctx context.Context) error {
	code := d.enter(ctx, "run", "--id", session, task)
	if code == console.ExitWaiting && !console.IsTerminal(d.out) {
		d.say("\nThere is no terminal to ask on, so the demo answers for you.")
		request, err := d.openRequest(ctx)
		if err != nil {
			return err
		}
		if code = d.enter(ctx, "approve", session, request); code == console.ExitDone {
			code = d.enter(ctx, "attach", session)
		}
	}
	if code != console.ExitDone && code != console.ExitWaiting {
		return errors.New("the demo's session did not finish; `starter doctor` checks this machine")
	}
	return nil
}

func (d *demo) openRequest(ctx context.Context) (string, error) {
	var status signals.Status
	out, err := d.command(ctx, "status", session, "--json").Output()
	if err != nil || json.Unmarshal(out, &status) != nil || len(status.Pending) == 0 {
		return "", errors.New("the demo's session waits, but shows no request")
	}
	return status.Pending[0].ID, nil
}

func (d *demo) sent() []string {
	data, _ := os.ReadFile(d.work(ledger)) // none yet
	return strings.Fields(string(data))
}

// killHostMidway strikes at the worst time: when the approved command is half done.
func (d *demo) killHostMidway(ctx context.Context) bool {
	for len(d.sent()) < 2 {
		if ctx.Err() != nil {
			return false
		}
		time.Sleep(20 * time.Millisecond)
	}
	time.Sleep(300 * time.Millisecond) // for the command's last line to show first
	host, err := d.home().Host()
	if err != nil {
		return false
	}
	d.say(d.Red(d.Bold(fmt.Sprintf("$ kill -9 %d", host.PID))) + d.Dim("   # Temporal and the worker, in mid-command"))
	process, err := os.FindProcess(host.PID)
	return err == nil && process.Kill() == nil
}

// check counts for itself, from outside the session.
func (d *demo) check() error {
	sent, steps := d.sent(), map[int]bool{}
	requests := d.model.Requests()
	for _, r := range requests {
		steps[r.Step()] = true
	}
	if !slices.Equal(sent, invoices) || len(requests) != len(steps) {
		return fmt.Errorf("the demo went wrong: %s has %v, and %d steps took %d model calls", ledger, sent, len(steps), len(requests))
	}
	d.say("\n" + d.Bold("Nothing was lost, and nothing ran twice"))
	d.say(d.Green("✓ ") + fmt.Sprintf("%s has %d lines for %d invoices", ledger, len(sent), len(invoices)))
	d.say(d.Green("✓ ") + fmt.Sprintf("the model got %d calls for %d steps", len(requests), len(steps)))
	d.say("\nNow with a real model:")
	d.say("  export OPENAI_API_KEY=... HARNESS_MODEL=...")
	d.say(`  starter run "summarise sales.csv into summary.md"`)
	return nil
}

func (d *demo) cleanUp(ctx context.Context) error {
	defer d.model.Close()
	if err := hostctl.Stop(ctx, d.home()); err != nil && !errors.Is(err, home.ErrNoHost) {
		return err
	}
	if err := os.RemoveAll(d.scratch); err != nil {
		return err
	}
	d.say(d.Dim("\nThe demo's host is stopped, and its scratch folder is gone."))
	return nil
}
