package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/signals"
)

// testPatience bounds every command and every wait.
const testPatience = 2 * time.Minute

// entered is a command that is running.
type entered struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr screen
}

// screen is output that can be read while it is written.
type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// enter starts a command and does not wait for it.
func (u *user) enter(stdin io.Reader, args ...string) *entered {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testPatience)
	u.t.Cleanup(cancel)
	c := &entered{Cmd: exec.CommandContext(ctx, u.program, args...), t: u.t}
	c.Dir, c.Env, c.Stdin, c.Stdout, c.Stderr = u.dir, u.env, stdin, &c.stdout, &c.stderr
	require.NoError(u.t, c.Start())
	return c
}

// ends waits for the command, and requires its exit code.
func (c *entered) ends(code int) (stdout, stderr string) {
	c.t.Helper()
	_ = c.Wait()
	require.Equal(c.t, code, c.ProcessState.ExitCode(), "%v\n%s%s", c.Args[1:], &c.stdout, &c.stderr)
	return c.stdout.String(), c.stderr.String()
}

// answer runs a command that is to succeed, and returns its stdout less the final newline.
func (u *user) answer(args ...string) string {
	u.t.Helper()
	stdout, _ := u.run(0, args...)
	return strings.TrimSuffix(stdout, "\n")
}

func (u *user) statusOf(id string) (status signals.Status) {
	u.t.Helper()
	require.NoError(u.t, json.Unmarshal([]byte(u.answer("status", id, "--json")), &status))
	return status
}

// until polls on the test's own goroutine, so that done may fail the test.
func (u *user) until(what string, done func() bool) {
	u.t.Helper()
	for deadline := time.Now().Add(testPatience); !done(); time.Sleep(20 * time.Millisecond) {
		require.True(u.t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// text returns a file of the workspace, or "" if it is not there.
func (u *user) text(name string) string {
	data, _ := os.ReadFile(filepath.Join(u.dir, name))
	return string(data)
}

func (u *user) untilWritten(name string) {
	u.t.Helper()
	u.until(name, func() bool { return u.text(name) != "" })
}

func (u *user) hostPID() int {
	u.t.Helper()
	host, err := u.home.Host()
	require.NoError(u.t, err)
	return host.PID
}

// crash sends the host SIGKILL, and waits until it has gone or been replaced.
func (u *user) crash() {
	u.t.Helper()
	pid := u.hostPID()
	require.NoError(u.t, syscall.Kill(pid, syscall.SIGKILL))
	u.until("the host's death", func() bool {
		next, err := u.home.Host()
		return !u.home.Claimed(home.Starter) || err == nil && next.PID != pid
	})
}

// stepsAsked returns the step of each model call so far.
func (u *user) stepsAsked() (steps []int) {
	for _, r := range u.model.Requests() {
		steps = append(steps, r.Step())
	}
	return steps
}

func (u *user) lastRequest() harnesstest.Request {
	u.t.Helper()
	requests := u.model.Requests()
	require.NotEmpty(u.t, requests)
	return requests[len(requests)-1]
}

// resultsIn returns the texts of a request's tool results.
func resultsIn(r harnesstest.Request) (texts []string) {
	for _, m := range r.Messages {
		if m.Role == agent.RoleTool {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

func shellCall(command string) harnesstest.Reply {
	quoted, _ := json.Marshal(command)
	return harnesstest.Call("run_shell", fmt.Sprintf(`{"command":%s}`, quoted))
}

func writeCall(name, content string) harnesstest.Reply {
	return harnesstest.Call("file_access_write", fmt.Sprintf(`{"file_name":%q,"content":%q}`, name, content))
}

// heldCommand notes its start and end in the file "ledger", and lasts until
// there is a file "go" or its workspace is removed.
const heldCommand = `echo start >> ledger; while [ -e ledger ] && [ ! -e go ]; do sleep 0.05; done; echo end >> ledger; echo built; exit 7`

// latch holds model calls open until it is released.
type latch struct {
	open chan struct{}
	mu   sync.Mutex
	held int
}

func newLatch() *latch { return &latch{open: make(chan struct{})} }

func (l *latch) hold(r harnesstest.Request) {
	l.mu.Lock()
	l.held++
	l.mu.Unlock()
	select {
	case <-l.open:
	case <-r.Context.Done():
	}
}

// at returns a script that holds one step of another.
func (l *latch) at(step int, script harnesstest.Script) harnesstest.Script {
	return func(r harnesstest.Request) harnesstest.Reply {
		if r.Step() == step {
			l.hold(r)
		}
		return script(r)
	}
}

func (l *latch) release() { close(l.open) }

// untilHeld waits until n calls in all have reached the latch.
func (u *user) untilHeld(l *latch, n int) {
	u.t.Helper()
	u.until("a model call", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.held >= n
	})
}
