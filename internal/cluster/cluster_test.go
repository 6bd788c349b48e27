//go:build linux

package cluster

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

func TestCluster(t *testing.T) {
	s := newSite(t, runTask)
	own := []string{"--deny", "run_shell(touch denied)", "--ask", "run_shell(touch asked)"}
	workers := []worker{s.worker(t, s.Env(), own...), s.worker(t, s.Env(), own...)}
	temporal := func(args ...string) string {
		return s.Command(s.TemporalEnv(), append([]string{"temporal"}, args...)...)
	}
	inWorkspace := func(name string) string { return filepath.Join(s.workspace, name) }

	t.Run("Temporal's own command starts and approves a session", func(t *testing.T) {
		temporal("workflow", "start", "--type", "Session", "--task-queue", "harness", "-w", "bare", "--input", `{"task":"$ touch bare"}`)
		eventually(t, func(t *assert.CollectT) {
			assert.Contains(t, temporal("workflow", "list", "--query", "HarnessState = 'waiting'"), "bare")
		})
		assert.NoFileExists(t, inWorkspace("bare"))
		temporal("workflow", "signal", "-w", "bare", "--name", "approve", "--input", `"a1"`)
		assert.Contains(t, temporal("workflow", "result", "-w", "bare"), `"state":"done"`)
		assert.FileExists(t, inWorkspace("bare"))
	})

	t.Run("starting, approving, status and todos need no store", func(t *testing.T) {
		p := s.person(t, s.TemporalEnv())
		p.run(3, "run", "--id", "alone", "$ echo $((6*7))")
		status := p.await("alone", agent.Waiting)
		todos, _ := p.run(0, "todos", "alone")
		assert.Contains(t, todos, "run the command")
		p.run(0, "approve", "alone", status.Pending[0].ID)
		assert.Contains(t, p.await("alone", agent.Done).Answer, "42")

		_, stderr := p.run(1, "show", "alone")
		assert.Contains(t, stderr, "HARNESS_STORE")
		transcript, _ := s.person(t, s.Env()).run(0, "show", "alone")
		assert.Contains(t, transcript, "42")
	})

	t.Run("a client cannot loosen the worker's rules", func(t *testing.T) {
		p := s.person(t, s.Env())
		answer, _ := p.run(0, "run", "--allow", "*", "--disable", "approvals", "$ touch denied")
		assert.Contains(t, answer, "denies this call")
		assert.NoFileExists(t, inWorkspace("denied"))

		p.run(3, "run", "--id", "asked", "--allow", "*", "--disable", "approvals", "$ touch asked")
		temporal("workflow", "signal", "-w", "asked", "--name", "rules", "--input", `{"remove":["run_shell(touch asked)"]}`)
		assert.Len(t, p.await("asked", agent.Waiting).Pending, 1)
		assert.NoFileExists(t, inWorkspace("asked"))
	})

	t.Run("a workspace must be within the worker's", func(t *testing.T) {
		p, outside := s.person(t, s.Env()), t.TempDir()
		require.NoError(t, os.Symlink(outside, inWorkspace("link")))
		for _, dir := range []string{outside, inWorkspace("link")} {
			_, stderr := p.run(1, "run", "--dir", dir, "--allow", "*", "$ touch made")
			assert.Contains(t, stderr, "allows workspaces only within "+s.workspace)
		}
		require.NoError(t, os.Mkdir(inWorkspace("within"), 0o700))
		p.run(0, "run", "--dir", inWorkspace("within"), "--allow", "*", "$ touch made")
		assert.FileExists(t, inWorkspace("within/made"))
		assert.NoFileExists(t, filepath.Join(outside, "made"))
	})

	t.Run("a command can neither read the worker's key nor do without it", func(t *testing.T) {
		p := s.person(t, s.Env())
		answer, _ := p.run(0, "run", "--allow", "*", "$ cat "+s.Secret("worker/key.pem")+" "+s.Secret("worker/pgpass")+"; env")
		assert.NotRegexp(t, "PRIVATE KEY|:agents:|passfile", answer)
		assert.Contains(t, answer, "PATH=")

		keyless := s.person(t, []string{"TEMPORAL_ADDRESS=" + s.Address, "TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + s.Secret("worker/ca.pem")})
		_, stderr := keyless.run(1, "approve", "asked", "a1")
		assert.Contains(t, stderr, "cannot reach Temporal")
		assert.NoFileExists(t, inWorkspace("asked"))
	})

	t.Run("a namespace without the search attribute works", func(t *testing.T) {
		temporal("operator", "namespace", "create", "--namespace", "plain")
		env := append(s.Env(), "TEMPORAL_NAMESPACE=plain")
		s.worker(t, env)
		p := s.person(t, env)
		p.run(3, "run", "--id", "plain", "$ echo fine")
		p.run(0, "approve", "plain", "a1")
		assert.Contains(t, p.await("plain", agent.Done).Answer, "fine")
	})

	t.Run("a queue without a worker is named", func(t *testing.T) {
		p := s.person(t, s.Env())
		_, stderr := p.run(1, "run", "--task-queue", "late", "$ true")
		assert.Contains(t, stderr, "starter worker --task-queue late")
		temporal("workflow", "start", "--type", "Session", "--task-queue", "late", "-w", "early", "--input", `{"task":"$ echo at last","allow":["*"]}`)
		assert.Contains(t, p.await("early", agent.Running).Reason, "starter worker --task-queue late")
		s.worker(t, s.Env(), "--task-queue", "late")
		assert.Contains(t, p.await("early", agent.Done).Answer, "at last")
	})

	t.Run("a worker on another store says so, and loses nothing", func(t *testing.T) {
		p, first := s.person(t, s.Env()), s.worker(t, s.Env(), "--task-queue", "moved")
		p.run(3, "run", "--id", "moved", "--task-queue", "moved", "$ echo kept")
		require.Zero(t, first.Stop())
		wrong := s.worker(t, s.TemporalEnv(), "--task-queue", "moved")
		p.run(0, "approve", "moved", "a1")
		assert.Contains(t, p.await("moved", agent.Paused).Reason, "the same HARNESS_STORE")

		require.Zero(t, wrong.Stop())
		first.Start()
		first.Await(ready)
		answer, _ := p.run(0, "resume", "moved")
		assert.Contains(t, answer, "kept")
	})

	t.Run("a stop lets a running command finish", func(t *testing.T) {
		p, w := s.person(t, s.Env()), s.worker(t, s.Env(), "--task-queue", "stopped")
		p.run(0, "run", "--detach", "--id", "stopped", "--task-queue", "stopped", "--allow", "*",
			"$ echo once >> begun; until [ -e go ]; do sleep 0.1; done; echo finished")
		eventually(t, func(t *assert.CollectT) { assert.FileExists(t, inWorkspace("begun")) })
		w.Signal(syscall.SIGTERM)
		w.Await("stopping")
		s.worker(t, s.Env(), "--task-queue", "stopped")
		require.NoError(t, os.WriteFile(inWorkspace("go"), nil, 0o600))
		assert.Zero(t, w.Wait())
		assert.Contains(t, p.await("stopped", agent.Done).Answer, "finished")
		begun, err := os.ReadFile(inWorkspace("begun"))
		require.NoError(t, err)
		assert.Equal(t, "once\n", string(begun))
	})

	t.Run("the probes follow the database", func(t *testing.T) {
		var metrics string
		for _, w := range workers {
			_, body := get(t, "http://"+w.address+"/metrics")
			metrics += body
		}
		assert.Contains(t, metrics, "temporal_workflow_completed")

		health := func(want int) {
			eventually(t, func(t *assert.CollectT) {
				status, _ := get(t, "http://"+workers[0].address+"/healthz")
				assert.Equal(t, want, status)
			})
		}
		health(http.StatusOK)
		s.Postgres.Stop()
		health(http.StatusServiceUnavailable)
		s.Postgres.Restart()
		health(http.StatusOK)
	})

	t.Run("the set-up can be repeated", func(t *testing.T) {
		s.Command(nil, script("secrets.sh"), s.secrets)
		s.Command(s.serverEnv, script("schema.sh"))
		s.RestartTemporal()
		assert.Contains(t, temporal("workflow", "list"), "bare")
	})
}
