//go:build unix

package shell

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/providers/shell/internal/job"
)

// held runs until the file "go" appears.
const held = `echo $PPID > supervisor; echo before; echo $$ >> runs; until [ -e go ]; do sleep 0.02; done; echo after; exit 7`

func (r *rig) await(file string) {
	require.Eventually(r, func() bool { return r.read(file) != "" }, time.Minute, 10*time.Millisecond)
}

func (r *rig) pid(file string) int {
	pid, err := strconv.Atoi(strings.TrimSpace(r.read(file)))
	require.NoError(r, err)
	return pid
}

func (r *rig) requireDead(file string) {
	pid := r.pid(file)
	require.Eventually(r, func() bool { return syscall.Kill(pid, 0) != nil }, time.Minute, 10*time.Millisecond, file)
}

// orphan has a real process start the held command, and kills that process.
func (r *rig) orphan() *agent.Call {
	call := r.call(arguments{Command: held})
	worker := exec.Command(os.Args[0], "-test.run=^TestWorkerProcess$")
	worker.Env = append(os.Environ(), "TEST_JOBS="+r.cfg.JobsDir, "TEST_WORK="+r.work, "TEST_KEY="+call.Key)
	worker.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(r, worker.Start())
	defer func() {
		require.NoError(r, syscall.Kill(-worker.Process.Pid, syscall.SIGKILL))
		require.Error(r, worker.Wait())
	}()
	r.await("runs")
	call.Retry = true
	return call
}

func TestWorkerProcess(t *testing.T) {
	if os.Getenv("TEST_JOBS") == "" {
		t.Skip("run by other tests, to be killed")
	}
	call := &agent.Call{Key: os.Getenv("TEST_KEY"), Session: &agent.Session{Settings: agent.Settings{Dir: os.Getenv("TEST_WORK")}}}
	_, err := Run(t.Context(), Config{JobsDir: os.Getenv("TEST_JOBS")}, call, held)
	t.Fatal("not killed:", err)
}

func TestRetryJoinsAfterWorkerIsKilled(t *testing.T) {
	r := newRig(t)
	call := r.orphan()
	time.AfterFunc(100*time.Millisecond, func() { r.write("go", "") })
	for range 2 { // while it runs, and when it has ended
		assert.Equal(t, "before\nafter\nexit_code: 7", r.do(call).Text)
	}
	assert.Len(t, strings.Fields(r.read("runs")), 1)
}

func TestRacingAttemptsRunOnce(t *testing.T) {
	r := newRig(t)
	call := r.call(arguments{Command: "echo x >> runs; cat runs"})
	var attempts sync.WaitGroup
	for range 16 {
		attempts.Go(func() {
			result, err := r.tool().Run(t.Context(), call)
			assert.NoError(t, err)
			assert.Equal(t, "x\nexit_code: 0", result.Text)
		})
	}
	attempts.Wait()
	assert.Equal(t, "x\n", r.read("runs"))
}

func TestOutcomeUnknown(t *testing.T) {
	r := newRig(t)
	elsewhere := r.call(arguments{Command: "echo x > ran"})
	elsewhere.Retry = true
	_, err := r.tool().Run(t.Context(), elsewhere)
	require.ErrorIs(t, err, agent.ErrOutcomeUnknown)
	assert.Empty(t, r.read("ran"))

	call := r.orphan()
	require.Eventually(t, func() bool {
		stdout, _ := job.Job(filepath.Join(r.cfg.JobsDir, runsDir, call.Key)).Output()
		return stdout != ""
	}, time.Minute, 10*time.Millisecond)
	require.NoError(t, syscall.Kill(r.pid("supervisor"), syscall.SIGKILL))
	r.write("go", "")
	_, err = r.tool().Run(t.Context(), call)
	require.ErrorIs(t, err, agent.ErrOutcomeUnknown)
	assert.Contains(t, err.Error(), "before")
	assert.Len(t, strings.Fields(r.read("runs")), 1)
}

func TestCancel(t *testing.T) {
	r := newRig(t)
	call := r.orphan()
	for range 2 {
		require.NoError(t, r.tool().Abort(t.Context(), call))
	}
	r.requireDead("runs")
	assert.Contains(t, r.do(call).Text, "[cancelled]")

	early := r.call(arguments{Command: "echo x > ran"})
	require.NoError(t, r.tool().Abort(t.Context(), early))
	assert.True(t, r.do(early).IsError)
	assert.Empty(t, r.read("ran"))

	ctx, cancel := context.WithCancel(t.Context())
	go func() { defer cancel(); r.await("pid") }()
	_, err := r.tool().Run(ctx, r.call(arguments{Command: "echo $$ > pid; sleep 60"}))
	require.ErrorIs(t, err, context.Canceled)
	r.requireDead("pid")
}

func TestNothingIsLeftRunning(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	assert.Contains(t, r.ok("sleep 999 & echo $! > stray"), "background processes were killed")
	r.requireDead("stray")
	result := r.do(r.call(arguments{Command: "trap '' TERM; sleep 999 & echo $! > deaf; echo partial; wait", Timeout: 2}))
	assert.Equal(t, "partial\n[timed out after 2s, and was killed]\nexit_code: 124", result.Text)
	r.requireDead("deaf")
}

func TestDirectoryAndVariablesCarry(t *testing.T) {
	r := newRig(t)
	r.run("mkdir 'a b'; cd 'a b'; export KEPT=$'x\\ny-value'; unset TERM; plain=1; exit 1")
	assert.Equal(t, r.work+"/a b|x\ny-value||", r.ok(`echo "$PWD|$KEPT|$(printenv TERM)|$plain"`))
	assert.NotContains(t, string(r.session.State[stateKey]), "y-value")
	outside := r.do(r.call(arguments{Command: `echo "$PWD|$KEPT"`, Unsandboxed: true}))
	assert.Equal(t, r.work+"/a b|\nexit_code: 0", outside.Text)
	require.NoError(t, os.Remove(r.work+"/a b"))
	assert.Equal(t, r.work+"|x\ny-value\n[a b is gone, so this ran in the workspace]", r.ok(`echo "$PWD|$KEPT"`))
}

func TestSecrets(t *testing.T) {
	const token = "tok-0123456789"
	t.Setenv("TOKEN", token)
	t.Setenv("OPENAI_API_KEY", "not-for-commands")
	r := newRig(t)
	r.session.Settings.PassEnv = []string{"TOKEN"}
	assert.NotContains(t, r.ok("env"), "not-for-commands")

	var live strings.Builder
	call := r.call(arguments{Command: `export AUTH="Bearer $TOKEN"; printf %s "${TOKEN:0:5}"; sleep 0.2; echo "${TOKEN:5}"`})
	call.Output = &live
	assert.Equal(t, "[secret]\nexit_code: 0", r.do(call).Text)
	assert.Equal(t, "[secret]\n", live.String())
	r.ok(`printf %s "$AUTH" > auth; mkdir "$TOKEN"; cd "$TOKEN"`)
	assert.Equal(t, "Bearer "+token, r.read("auth"))
	assert.NotContains(t, string(r.session.State[stateKey]), token)
	require.NoError(t, filepath.WalkDir(r.home, func(path string, _ fs.DirEntry, err error) error {
		assert.NotContains(t, r.read(path), token, path)
		return err
	}))
}

func TestSweep(t *testing.T) {
	r := newRig(t)
	released, last := r.call(arguments{Command: "true"}), r.call(arguments{Command: "true"})
	r.do(released)
	r.do(last)
	running := r.orphan()
	left := func(age time.Duration) (keys []string) {
		for _, call := range []*agent.Call{released, last, running} {
			_ = os.Chtimes(filepath.Join(r.cfg.JobsDir, runsDir, call.Key), time.Time{}, time.Now().Add(-age))
		}
		r.cfg.sweep()
		entries, err := os.ReadDir(filepath.Join(r.cfg.JobsDir, runsDir))
		require.NoError(t, err)
		for _, entry := range entries {
			keys = append(keys, entry.Name())
		}
		return keys
	}
	assert.Len(t, left(time.Minute), 3)
	assert.ElementsMatch(t, []string{last.Key, running.Key}, left(2*keepReleased))
	assert.Equal(t, []string{running.Key}, left(2*keepUnused))
	require.NoError(t, r.tool().Abort(t.Context(), running))
}

func TestLongOutputKeepsHeadAndTail(t *testing.T) {
	var all strings.Builder
	for i := range 1_000_000 {
		fmt.Fprintln(&all, i+1)
	}
	whole := all.String()
	want := fmt.Sprintf("%s\n[%d bytes dropped]\n%sexit_code: 0", whole[:job.Keep], len(whole)-2*job.Keep, whole[len(whole)-job.Keep:])
	assert.True(t, want == newRig(t).run("seq -f %.0f 1000000").Text)
}
