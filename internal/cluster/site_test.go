//go:build linux

package cluster

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/signals"
)

// site is a cluster with a scripted model, the starter command and a workspace.
type site struct {
	*Cluster
	starter, workspace string
	model              *harnesstest.Server
}

func newSite(t testing.TB, script harnesstest.Script) *site {
	// The command is kept beside Temporal's programs, so that it is linked only when it has changed.
	s := &site{Cluster: Start(t, ""), starter: filepath.Join(os.Getenv(variable), "starter"), workspace: t.TempDir()}
	s.model = harnesstest.NewServer(script, harnesstest.Unrecorded())
	t.Cleanup(s.model.Close)
	build := exec.Command("go", "build", "-buildvcs=false", "-o", s.starter, "./cmd/starter")
	build.Dir = Root()
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return s
}

type worker struct {
	*Process
	address string
}

// worker starts `starter worker` as docker-compose.yml does, with a home of its own.
func (s *site) worker(t testing.TB, env []string, args ...string) worker {
	address := "127.0.0.1:" + FreePort(t)
	env = slices.Concat(env, []string{
		path(), "HOME=" + t.TempDir(), "HARNESS_PROTECT=" + s.Secret("worker"),
		"OPENAI_BASE_URL=" + s.model.URL, "HARNESS_MODEL=" + harnesstest.Model,
	})
	command := append([]string{"env", "-C", s.workspace, s.starter, "worker", "--workspace", s.workspace, "--listen", address}, args...)
	w := worker{Run(t, filepath.Join(t.TempDir(), "worker"), env, command...), address}
	w.Await(ready)
	return w
}

const ready = "the worker is ready"

func get(t require.TestingT, url string) (status int, body string) {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer func() { require.NoError(t, response.Body.Close()) }()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(data)
}

// person uses the starter command on a machine of their own, with no model or key.
type person struct {
	t       *testing.T
	starter string
	dir     string
	env     []string
}

func (s *site) person(t *testing.T, env []string) person {
	return person{t, s.starter, t.TempDir(), slices.Concat(env, []string{"HOME=" + t.TempDir()})}
}

// run expects an exit code, and returns what the command printed.
func (p person) run(code int, args ...string) (stdout, stderr string) {
	p.t.Helper()
	var out, errs strings.Builder
	cmd := exec.CommandContext(p.t.Context(), "timeout", append([]string{"120", p.starter}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, p.env, &out, &errs
	err := cmd.Run()
	require.Equal(p.t, code, cmd.ProcessState.ExitCode(), "starter %s: %v\n%s%s", args, err, &out, &errs)
	return out.String(), errs.String()
}

func (p person) await(id string, phase agent.Phase) (status signals.Status) {
	p.t.Helper()
	for deadline := time.Now().Add(Patience); status.State != phase; time.Sleep(100 * time.Millisecond) {
		require.True(p.t, time.Now().Before(deadline), "%s is not %s: %+v", id, phase, status)
		out, _ := p.run(0, "status", id, "--json")
		status = signals.Status{}
		require.NoError(p.t, json.Unmarshal([]byte(out), &status))
	}
	return status
}

func eventually(t testing.TB, check func(t *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Patience, 100*time.Millisecond)
}

// runTask is a model that takes its task for a command, runs it, and answers with the result.
func runTask(r harnesstest.Request) harnesstest.Reply {
	if r.Step() > 0 {
		result := slices.IndexFunc(r.Messages, func(m agent.Message) bool { return m.CallID == "command" })
		return harnesstest.Say("result: " + r.Messages[result].Text)
	}
	_, task, _ := strings.Cut(r.Last().Text, "$ ")
	arguments, _ := json.Marshal(map[string]string{"command": task}) // strings always encode
	reply := harnesstest.Calls(
		harnesstest.Call("todos_add", `{"todos":[{"title":"run the command"}]}`),
		harnesstest.Call("todos_complete", `{"items":[{"id":1}]}`),
		harnesstest.Call("run_shell", string(arguments)))
	reply.Calls[2].ID = "command"
	return reply
}
