package mcp

import (
	"os"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/text"
)

// grace is how long a program gets to end after each request that it should.
const grace = time.Second

// inherited lists all that a program gets of our environment.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "LC_ALL", "TZ", "TMPDIR",
	"SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PATHEXT", "TEMP",
}

func environment(spec Server, getenv func(string) string) []string {
	env := []string{} // nil would pass on everything
	for _, name := range inherited {
		if value := getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range spec.Env {
		env = append(env, name+"="+value)
	}
	return env
}

// startProgram starts a server. stop ends it and its children, and waits for that.
func startProgram(spec Server, getenv func(string) string, stderr *lastWords) (_ sdk.Transport, stop func(), err error) {
	cmd, group, err := newGroup(spec)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			group.kill()
		}
	}()
	// Unlike StdoutPipe, a pipe of our own stays readable after the program ends.
	stdout, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = writeEnd.Close() }()
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = spec.Dir, environment(spec, getenv), writeEnd, stderr, grace
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = stdout.Close()
		return nil, nil, err
	}

	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its stderr says more than its exit code
		close(ended)
	}()
	stop = func() {
		for _, request := range []func(){func() { _ = stdin.Close() }, group.terminate, group.kill} {
			request()
			select {
			case <-ended:
			case <-time.After(grace):
			}
		}
		_ = stdout.Close()
	}
	return &sdk.IOTransport{Reader: stdout, Writer: stdin}, stop, nil
}

// lastWords keeps the end of a program's stderr, which says why it failed.
type lastWords struct {
	mu   sync.Mutex
	tail string
}

func (w *lastWords) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tail = text.Tail(w.tail+string(p), 16<<10)
	return len(p), nil
}

func (w *lastWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.TrimSpace(w.tail)
}
