package serve_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/providers/files"
	"github.com/harness/harness/serve"
	"github.com/harness/harness/worker/embedded"
)

// beServer is Temporal, the worker and the handler in one process. It prints
// its URL, and lasts until it is killed or its parent has gone.
func beServer() error {
	cfg := harness.Config{Name: "writer", Files: &files.Config{}, Rules: agent.Rules{Allow: []agent.Rule{"file_access_write"}}}
	a, err := harness.New(context.Background(), cfg, harness.WithHost(embedded.Host))
	if err != nil {
		return err
	}
	handler, err := serve.New(a.Client, serve.Config{Token: token, Workspaces: "conversations"})
	if err != nil {
		return err
	}
	fmt.Println(httptest.NewServer(handler).URL)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func startServer(t *testing.T, dir, modelURL string) (c caller, kill func()) {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, "as-server")
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	cmd.Env = []string{"HARNESS_HOME=" + filepath.Join(dir, "home"), "OPENAI_BASE_URL=" + modelURL, "HARNESS_MODEL=" + harnesstest.Model}
	_, err = cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t.Cleanup(kill)
	url, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return newCaller(t, strings.TrimSpace(url)), kill
}

func TestKillInMidStream(t *testing.T) {
	t.Parallel()
	const story = "A second telling, in other words than the first."
	var killed atomic.Bool
	script := steps(call("file_access_write", `{"file_name":"draft.txt","content":"kept"}`), say(story).Slow(20*time.Millisecond),
		call("file_access_delete", `{"file_name":"draft.txt"}`), say("Deleted."))
	scripted := harnesstest.NewServer(func(req harnesstest.Request) harnesstest.Reply {
		if req.Step() == 1 && !killed.Load() {
			return say("The first telling").Stall()
		}
		return script(req)
	})
	defer scripted.Close()
	dir := t.TempDir()

	c, kill := startServer(t, dir, scripted.URL)
	s := c.Responses.NewStreaming(c.ctx, inBackground(ask("write")))
	events := c.readUntil(s, "The first telling")
	kill()
	killed.Store(true)
	for s.Next() {
		events = append(events, s.Current())
	}
	require.Error(t, s.Err())

	c, kill = startServer(t, dir, scripted.URL)
	told := c.whole(append(events, c.readAll(c.attach(events[0].Response.ID, events))...))
	assert.EqualValues(t, "completed", told.Status)
	assert.Equal(t, []string{"mcp_call file_access_write completed", "message incomplete", "message completed"}, outline(told))
	assert.Equal(t, story, told.OutputText())

	// An open request and the conversation's folder also last while no server runs.
	asked := c.create(after(told, ask("delete it")))
	kill()
	c, _ = startServer(t, dir, scripted.URL)
	draft := filepath.Join(dir, "conversations", strings.Split(told.ID, "_")[1], "draft.txt")
	assert.FileExists(t, draft)
	assert.Equal(t, "Deleted.", c.streamed(after(asked, items(decision(asked.Output[0], true, "")))).OutputText())
	assert.NoFileExists(t, draft)
}
