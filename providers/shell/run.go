package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/providers/shell/internal/job"
)

const (
	// timeoutCode is the exit code after a timeout, as with timeout(1).
	timeoutCode = 124
	// cancelWait bounds the wait for a cancelled command to die.
	cancelWait = 10 * time.Second
)

// launch is a command, and how to start it.
type launch struct {
	script string
	// dir is the workspace if empty, and timeout is [Config.Timeout] if zero.
	dir      string
	timeout  time.Duration
	executor Executor
	// vars names the saved variables to start with, if any.
	vars string
}

func (l launch) check() error {
	switch {
	case strings.TrimSpace(l.script) == "":
		return errors.New("the command is empty")
	case len(l.script) > maxCommand:
		return fmt.Errorf("the command is %d bytes, over the limit of %d: write it to a file and run that", len(l.script), maxCommand)
	case strings.ContainsRune(l.script, 0):
		return errors.New(`the command holds a NUL byte: write it as printf '\0'`)
	}
	return nil
}

// outcome is what a command came to.
type outcome struct {
	job.Exit
	output string
	notes  []string
	lost   bool
}

func (o *outcome) note(format string, args ...any) {
	o.notes = append(o.notes, "["+fmt.Sprintf(format, args...)+"]\n")
}

func (o *outcome) failed() bool { return o.Code != 0 || o.Cancelled }

func (o *outcome) result() agent.Result {
	if o.lost {
		return agent.Result{Text: o.output, IsError: true}
	}
	return agent.Result{Text: fmt.Sprintf("%s%sexit_code: %d", o.output, strings.Join(o.notes, ""), o.Code), IsError: o.failed()}
}

// run starts the call's command or joins it, and waits for its end.
func (c Config) run(ctx context.Context, call *agent.Call, l launch) (outcome, error) {
	j, err := c.job(call.Key)
	if err = cmp.Or(err, l.check(), ctx.Err()); err != nil {
		return outcome{lost: true}, err
	}
	if call.Retry && !j.Exists() { // it may be running on another machine
		return outcome{lost: true}, agent.ErrOutcomeUnknown
	}
	var out outcome
	prepare := func() (job.Spec, error) { return c.prepare(call, l, &out) }
	out.Exit, err = j.Run(ctx, prepare, cmp.Or(call.Output, io.Discard))
	if err != nil && ctx.Err() != nil {
		stop, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelWait)
		defer cancel()
		err = errors.Join(err, j.Cancel(stop))
	}
	stdout, stderr := j.Output()
	if stderr != "" {
		stderr = "stderr:\n" + stderr
	}
	out.output, out.lost = endLine(stdout)+endLine(stderr), err != nil
	switch {
	case errors.Is(err, job.ErrLost) && out.output == "":
		err = agent.ErrOutcomeUnknown
	case errors.Is(err, job.ErrLost):
		err = fmt.Errorf("%w. Its output ended with:\n%s", agent.ErrOutcomeUnknown, text.Tail(out.output, maxFeedback))
	case out.TimedOut > 0:
		out.Code = timeoutCode
		out.note("timed out after %s, and was killed", out.TimedOut)
	case out.Cancelled:
		out.note("cancelled")
	case out.Strays:
		out.note("background processes were killed; to keep one, use setsid and redirect its output")
	}
	if out.Fault != "" {
		out.note("%s", out.Fault)
	}
	c.sweepSoon()
	return out, err
}

func endLine(s string) string {
	if s == "" || strings.HasSuffix(s, "\n") {
		return s
	}
	return s + "\n"
}

// prepare works out what the supervisor is to run.
func (c Config) prepare(call *agent.Call, l launch, out *outcome) (job.Spec, error) {
	s := call.Session
	workspace, dir, err := directories(s, l.dir)
	if err != nil {
		return job.Spec{}, err
	}
	if l.dir != "" && !isDir(inside(workspace, l.dir)) {
		out.note("%s is gone, so this ran in the workspace", l.dir)
	}
	base := c.baseEnv(s)
	env, secrets := maps.Clone(base), c.secrets(s)
	if err := c.restoreVars(l.vars, env, secrets); err != nil {
		out.note("the variables exported earlier are not on this machine: export them again")
	}
	process, err := l.executor.Prepare(Request{
		Key:       call.Key,
		Args:      []string{"-c", wrapper, filepath.Base(l.executor.Describe().Shell), l.script},
		Workspace: workspace,
		Dir:       dir,
		Env:       env.with(secrets).pairs(),
		JobsDir:   c.jobsDir(),
		Protected: allInside(workspace, c.Protected),
		Readable:  allInside(workspace, c.Readable),
		Writable:  allInside(workspace, c.Writable),
		NoNetwork: s.Settings.NoNetwork,
		base:      base,
	})
	if err != nil {
		return job.Spec{}, fmt.Errorf("the command was not run: %w", err)
	}
	return job.Spec{
		Argv: process.Argv, Env: process.Env, Stop: process.Stop, Policy: process.policy,
		Dir: dir, Secrets: secrets, Timeout: cmp.Or(l.timeout, c.Timeout, defaultTimeout),
	}, nil
}

// directories returns the session's workspace, without links, and the working
// directory: want if it is still there, or else the workspace.
func directories(s *agent.Session, want string) (workspace, dir string, err error) {
	workspace, err = filepath.EvalSymlinks(s.Settings.Dir)
	if err != nil || !filepath.IsAbs(workspace) || !isDir(workspace) {
		return "", "", fmt.Errorf("the workspace %q is not a folder on this worker", s.Settings.Dir)
	}
	if dir = inside(workspace, want); !isDir(dir) {
		dir = workspace
	}
	return workspace, dir, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// inside takes a relative path to be within dir.
func inside(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func allInside(dir string, paths []string) []string {
	var all []string
	for _, path := range paths {
		if path != "" {
			all = append(all, inside(dir, path))
		}
	}
	return all
}
