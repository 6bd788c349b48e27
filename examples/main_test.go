// Package examples_test runs every example as a process, on a scripted model.
package examples_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/harnesstest"
)

const patience = 2 * time.Minute

// scratch has the programs, and the home whose host they share.
var scratch string

func TestMain(m *testing.M) {
	if err := withHost(m); err != nil {
		log.Fatal(err)
	}
}

func withHost(m *testing.M) (err error) {
	if scratch, err = os.MkdirTemp("", "harness-test-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	ctx := context.Background()
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", filepath.Join(scratch, "bin")+"/", "./...", "../cmd/starter")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	if out, err := command(ctx, "starter", "host", "start").CombinedOutput(); err != nil {
		return errors.Join(fmt.Errorf("%w: %s", err, out), command(ctx, "starter", "host", "stop").Run())
	}
	m.Run()
	return command(ctx, "starter", "host", "stop").Run()
}

func sharedHome() string { return filepath.Join(scratch, "home") }

func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(scratch, "bin", name), args...)
	work := filepath.Join(scratch, "work")
	_ = os.MkdirAll(work, 0o700) // or the command fails, and says so
	cmd.Dir = work
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + work, "TMPDIR=" + work, "HARNESS_HOME=" + sharedHome(), "HARNESS_MODEL=" + harnesstest.Model}
	return cmd
}

// run runs an example, and returns what it printed and what the model was sent.
func run(t *testing.T, name, stdin string, script harnesstest.Script, env ...string) (string, []request) {
	t.Helper()
	t.Parallel()
	// The go command reruns a test only if a file that the test itself read has changed.
	sources, err := filepath.Glob(filepath.Join(name, "*"))
	require.NoError(t, err)
	for _, source := range sources {
		require.FileExists(t, source)
	}
	model := harnesstest.NewServer(script)
	defer model.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := command(ctx, name)
	cmd.Env = append(append(cmd.Env, "OPENAI_BASE_URL="+model.URL), env...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out), model.Requests()
}

type (
	request = harnesstest.Request
	reply   = harnesstest.Reply
)

var (
	say   = harnesstest.Say
	call  = harnesstest.Call
	calls = harnesstest.Calls
	steps = harnesstest.Steps
)

// heard joins the messages of a request.
func heard(r request) (all string) {
	for _, m := range r.Messages {
		all += m.Text + "\n"
	}
	return all
}

func last(requests []request) string { return heard(requests[len(requests)-1]) }
