package embedded

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/harness/harness/internal/disktest"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/hostctl"
)

func TestHostOutlivesAFullDisk(t *testing.T) {
	ctx, _ := newHome(t)
	disk := disktest.Small(t)
	if disk == "" {
		return
	}
	dir := home.Dir(filepath.Join(disk, "home"))
	before := ensure(ctx, t, dir)
	c := connect(t, dir)
	run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: "ask", TaskQueue: queue, WorkflowTaskTimeout: 3 * time.Second}, Ask)
	require.NoError(t, err)

	filler := filepath.Join(disk, "filler")
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 32<<20), 0o600), syscall.ENOSPC)
	brief, cancel := context.WithTimeout(ctx, 4*watchInterval)
	defer cancel()
	require.Error(t, c.SignalWorkflow(brief, "ask", "", "answer", strings.Repeat("lost", 200_000)))
	<-brief.Done()
	_, err = hostctl.Ensure(ctx, dir, starterCommand(t, dir))
	require.ErrorIs(t, err, home.ErrDiskFull)

	require.NoError(t, os.Remove(filler))
	require.Eventually(t, func() bool {
		log, _ := os.ReadFile(dir.LogPath())
		return strings.Count(string(log), "server ready") == 2
	}, patience, tick)
	require.Equal(t, before, ensure(ctx, t, dir))
	require.NoError(t, c.SignalWorkflow(ctx, "ask", "", "answer", "yes"))
	require.Equal(t, "yes", result[string](ctx, t, run))
}
