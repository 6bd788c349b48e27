package main

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/harnesstest"
)

func TestWorkerServesAClusterWithItsOwnSettings(t *testing.T) {
	u := newUser(t, harnesstest.Steps(harnesstest.Say("the client's model")))
	model := harnesstest.NewServer(func(r harnesstest.Request) harnesstest.Reply {
		if r.Step() == 0 {
			return harnesstest.Call("run_shell", `{"command":"touch made"}`)
		}
		return harnesstest.Say("the worker's model: " + r.Last().Text)
	})
	defer model.Close()
	_, stderr := u.run(1, "worker")
	assert.Contains(t, stderr, "set TEMPORAL_ADDRESS")

	// The embedded host stands in for a cluster, reached as any other is.
	u.run(0, "host", "start")
	exports, _ := u.run(0, "env")
	cluster := *u
	cluster.env = slices.Concat(u.env, strings.Split(strings.NewReplacer("export ", "", "'", "").Replace(strings.TrimSpace(exports)), "\n"))
	cluster.env = append(cluster.env, "HARNESS_HOME="+t.TempDir())

	self, err := os.Executable()
	require.NoError(t, err)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer func() { _ = log.Close() }()
	worker := exec.Command(self, "worker", "--task-queue", "q", "--listen", "127.0.0.1:0", "--endpoint", model.URL, "--deny", "run_shell(touch *)")
	worker.Dir, worker.Env, worker.Stderr = u.dir, cluster.env, log
	require.NoError(t, worker.Start())
	defer func() { _ = worker.Process.Kill() }()
	var address string
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		logged, _ := os.ReadFile(log.Name())
		require.Contains(t, string(logged), "the worker is ready")
		address = string(regexp.MustCompile(`"address":"(.*?)"`).FindSubmatch(logged)[1])
	}, time.Minute, 20*time.Millisecond)

	answer, _ := cluster.run(0, "run", "--task-queue", "q", "--allow", "*", "make a file")
	assert.Regexp(t, `the worker's model: .*touch \*`, answer)
	assert.NoFileExists(t, filepath.Join(u.dir, "made"))
	_, stderr = cluster.run(1, "run", "--task-queue", "q", "--dir", t.TempDir(), "work elsewhere")
	assert.Contains(t, stderr, "workspace")

	get := func(path string) string {
		resp, err := http.Get("http://" + address + path)
		require.NoError(t, err)
		defer func() { _ = resp.Body.Close() }()
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return string(body)
	}
	assert.Equal(t, "ok\n", get("/healthz"))
	assert.Contains(t, get("/metrics"), "temporal_workflow_completed")

	require.NoError(t, worker.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, worker.Wait())
}
