package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/logs"
	"github.com/harness/harness/signals"
)

const (
	queue = "test"
	// patience is below every timeout of the test workflows.
	patience = time.Minute
	tick     = 10 * time.Millisecond
)

// TestMain lets the test binary stand in for the starter command's background
// process, and for a Go program that is the host until its stdin closes.
func TestMain(m *testing.M) {
	var err error
	switch os.Args[len(os.Args)-1] {
	case "as-starter":
		var logger *zap.Logger
		if logger, _, err = logs.File(resolve("").LogPath(), zap.InfoLevel); err == nil {
			err = Run(context.Background(), "", logger, startWorker)
		}
	case "as-program":
		var stop func() error
		if _, stop, err = Host(context.Background(), "", nil); err == nil {
			_, _ = io.Copy(io.Discard, os.Stdin)
			err = stop()
		}
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func startWorker(c client.Client, _ string) (func(), error) {
	w := worker.New(c, queue, worker.Options{StickyScheduleToStartTimeout: time.Hour})
	w.RegisterWorkflow(Ask)
	w.RegisterWorkflow(Hang)
	w.RegisterActivity(HangOnce)
	return w.Stop, w.Start()
}

// Ask returns the first answer that it is sent, by signal or update.
func Ask(ctx workflow.Context) (answer string, err error) {
	workflow.SetCurrentDetails(ctx, "Waiting for **an answer**")
	err = errors.Join(
		workflow.UpsertTypedSearchAttributes(ctx, temporal.NewSearchAttributeKeyKeyword(signals.StateAttribute).ValueSet("waiting")),
		workflow.SetUpdateHandler(ctx, "echo", func(_ workflow.Context, s string) (string, error) { return s, nil }),
	)
	workflow.GetSignalChannel(ctx, "answer").Receive(ctx, &answer)
	return answer, err
}

// Hang runs HangOnce with timeouts and a retry delay that outlast the test. As
// a local activity it holds the workflow task open.
func Hang(ctx workflow.Context, marker string, local bool) (attempt int32, err error) {
	if local {
		ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Hour})
		err = workflow.ExecuteLocalActivity(ctx, HangOnce, marker).Get(ctx, &attempt)
		return attempt, err
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: time.Hour,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: time.Hour},
	})
	err = workflow.ExecuteActivity(ctx, HangOnce, marker).Get(ctx, &attempt)
	return attempt, err
}

// HangOnce creates marker and waits until it is removed, unless it was there.
func HangOnce(ctx context.Context, marker string) (int32, error) {
	if !exists(marker) {
		if err := os.WriteFile(marker, nil, 0o600); err != nil {
			return 0, err
		}
		for exists(marker) {
			time.Sleep(tick)
		}
	}
	return activity.GetInfo(ctx).Attempt, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// newHome has a name that a URI or a shell would misread.
func newHome(t *testing.T) (context.Context, home.Dir) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx, home.Dir(filepath.Join(t.TempDir(), "it's 100% a #home?"))
}

func serve(ctx context.Context, t *testing.T, dir home.Dir) *Server {
	t.Helper()
	s, err := Start(ctx, Config{Home: string(dir)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func work(t *testing.T, s *Server) {
	t.Helper()
	stop, err := startWorker(s.Client(), s.Identity())
	require.NoError(t, err)
	t.Cleanup(stop)
}

func connect(t *testing.T, dir home.Dir) client.Client {
	t.Helper()
	options, err := dir.ClientOptions()
	require.NoError(t, err)
	c, err := client.Dial(options)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func options(id string) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{ID: id, TaskQueue: queue, WorkflowTaskTimeout: maxWorkflowTaskTimeout}
}

// hang starts Hang, and returns once it hangs.
func hang(ctx context.Context, t *testing.T, c client.Client, id string, local bool) (_ client.WorkflowRun, marker string) {
	t.Helper()
	marker = filepath.Join(t.TempDir(), "marker")
	run, err := c.ExecuteWorkflow(ctx, options(id), Hang, marker, local)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return exists(marker) }, patience, tick)
	return run, marker
}

func result[T any](ctx context.Context, t *testing.T, run client.WorkflowRun) (value T) {
	t.Helper()
	require.NoError(t, run.Get(ctx, &value))
	return value
}
