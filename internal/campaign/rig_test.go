//go:build linux

package campaign

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/internal/cluster"
)

// rig is the program under test, running, and a client of it.
type rig struct {
	home, workspace string
	// workers are the embedded host alone, or the workers of a cluster.
	workers []*cluster.Process
	client  *harness.Client
}

// newRig starts a process for each role, with its home in dir.
func newRig(t testing.TB, dir string, script harnesstest.Script, env []string, roles ...string) *rig {
	r := &rig{home: filepath.Join(dir, "home"), workspace: t.TempDir()}
	model := harnesstest.NewServer(script, harnesstest.Unrecorded())
	t.Cleanup(model.Close)
	require.NoError(t, os.WriteFile(filepath.Join(r.workspace, ledgerFile), nil, 0o600))
	self, err := os.Executable()
	require.NoError(t, err)

	env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "HARNESS_HOME=" + r.home,
		"OPENAI_BASE_URL=" + model.URL, "HARNESS_MODEL=" + harnesstest.Model,
		"GOGC=400", // a life is short, and mostly a start
	}, env...)
	logs := t.TempDir()
	for i, role := range roles {
		log := filepath.Join(logs, fmt.Sprint(role, i))
		own := slices.Concat(env, []string{roleVariable + "=" + role})
		if role == roleWorker { // as on another machine, it cannot collect the other's commands
			own = append(own, fmt.Sprint("HARNESS_HOME=", r.home, i))
		}
		r.workers = append(r.workers, cluster.Run(t, log, own, self))
	}
	for _, worker := range r.workers {
		worker.Await(ready)
	}
	r.client, err = harness.Connect(t.Context(), harness.WithEnv(cluster.Getenv(env)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.client.Close()) })
	return r
}
