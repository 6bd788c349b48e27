//go:build linux

package cluster

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience bounds a wait for something that should take a second or two.
const Patience = 2 * time.Minute

// Process is a program that a test starts, kills and starts again. It never
// outlives the test.
type Process struct {
	t       testing.TB
	log     string
	env     []string
	command []string

	process *os.Process
	exited  chan struct{}
	code    int
}

// Run starts a program with exactly this environment. Its output goes to the
// file log, which holds that of its latest life.
func Run(t testing.TB, log string, env []string, command ...string) *Process {
	t.Helper()
	p := &Process{t: t, log: log, env: env, command: command}
	p.Start()
	t.Cleanup(func() {
		p.Kill()
		if out := p.Output(); t.Failed() {
			t.Logf("the end of %s:\n%s", log, out[max(0, len(out)-3000):])
		}
	})
	return p
}

// Start starts the program again, after it has ended.
func (p *Process) Start() {
	p.t.Helper()
	log, err := os.Create(p.log)
	require.NoError(p.t, err)
	defer func() { require.NoError(p.t, log.Close()) }()

	cmd := exec.Command(p.command[0], p.command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = p.env, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(p.t, cmd.Start())
	p.process, p.exited = cmd.Process, make(chan struct{})
	go func() {
		_ = cmd.Wait() // the exit code says it all
		p.code = cmd.ProcessState.ExitCode()
		close(p.exited)
	}()
}

// Running reports whether the program has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Output returns what the program has printed since its latest start.
func (p *Process) Output() string {
	out, _ := os.ReadFile(p.log) // Start made it
	return string(out)
}

// Await returns once the program has printed a text.
func (p *Process) Await(text string) {
	p.t.Helper()
	for deadline := time.Now().Add(Patience); !strings.Contains(p.Output(), text); time.Sleep(10 * time.Millisecond) {
		require.True(p.t, p.Running() && time.Now().Before(deadline), "%s did not print %q", p.log, text)
	}
}

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.process.Signal(signal) }

// Wait returns the exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not end", p.log)
	}
	return p.code
}

// Kill ends the program with SIGKILL.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Stop asks the program to stop, and returns its exit code.
func (p *Process) Stop() int {
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Usage returns the program's resident bytes, and the CPU time it has used.
func (p *Process) Usage() (resident int, cpu time.Duration) {
	p.t.Helper()
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(p.process.Pid) + "/stat")
	require.NoError(p.t, err)
	// The fields are numbered as in proc_pid_stat(5). The second may hold spaces.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	field := func(number int) int {
		n, err := strconv.Atoi(fields[number-3])
		require.NoError(p.t, err)
		return n
	}
	const tick = 10 * time.Millisecond
	return field(24) * os.Getpagesize(), time.Duration(field(14)+field(15)) * tick
}
