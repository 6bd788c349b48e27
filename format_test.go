package harness_test

// What format 1 stored must open in every later version. The files under
// testdata were written by the version that introduced it, and are never
// recorded again: a later format adds a folder of its own.

import (
	"archive/zip"
	"compress/gzip"
	"context"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/internal/logs"
	"github.com/harness/harness/signals"
	"github.com/harness/harness/worker/embedded"
	"github.com/harness/harness/workflows"
)

var record = flag.String("record", "", "write histories and a home to this folder")

func TestRecordedHistoriesReplay(t *testing.T) {
	names, err := filepath.Glob("testdata/format*/*.json.gz")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			file, err := os.Open(name)
			require.NoError(t, err)
			defer file.Close()
			text, err := gzip.NewReader(file)
			require.NoError(t, err)
			events, err := client.HistoryFromJSON(text, client.HistoryJSONOptions{})
			require.NoError(t, err)
			replay(t, events)
		})
	}
}

func replay(t *testing.T, events *history.History) {
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(workflows.Session, workflow.RegisterOptions{Name: signals.Workflow})
	started := events.Events[0].GetWorkflowExecutionStartedEventAttributes()
	require.NoError(t, replayer.ReplayWorkflowHistoryWithOptions(logs.Temporal(zap.NewNop()), events, worker.ReplayWorkflowHistoryOptions{
		OriginalExecution: workflow.Execution{ID: started.GetWorkflowId(), RunID: started.GetOriginalExecutionRunId()},
	}))
}

// snapshot replays the session's history as it stands, and records it if asked to.
func (r *rig) snapshot(name string) {
	events := &history.History{Events: r.history()}
	replay(r.t, proto.CloneOf(events)) // a replay writes into its events
	if *record == "" {
		return
	}
	text, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(events)
	r.ok(err)
	machine, err := os.Hostname()
	r.ok(err)
	file, err := os.Create(filepath.Join(*record, name+".json.gz"))
	r.ok(err)
	packed := gzip.NewWriter(file)
	_, err = io.WriteString(packed, strings.NewReplacer("@"+machine, "@host", `"`+machine+":", `"host:`).Replace(string(text)))
	r.ok(err)
	r.ok(packed.Close())
	r.ok(file.Close())
}

func TestEveryStageOfASessionReplays(t *testing.T) {
	var l ledger
	var due atomic.Bool
	child, summary := newLatch(), newLatch()
	cfg := delegating(l.tool("deploy", agent.NeedsApproval))
	cfg.Tools, cfg.Compaction = []agent.Tool{reader, l.tool("deploy", agent.NeedsApproval)}, compaction.Summarize(func(compaction.Size) bool { return due.Load() }).Keep(1)
	parent := []reply{
		calls(call("todos_add", `{"todos":[{"title":"ship"}]}`), to("read", "1"), to("read", "2"), to("read", "3")), harnesstest.Fail(500, "oops"),
		calls(to("deploy", "a"), to("deploy", "b")), calls(startTask("helper", "c"), waitFor(1)), say("nearly"), say("DONE"),
	}
	r := newRig(t, cfg, team(func(req request) (next reply) {
		if len(req.Tools) == 0 {
			_ = summary.pass(req.Context)
			due.Store(false)
			return say("The agent has read two pages and deployed twice.")
		}
		next, parent = parent[0], parent[1:]
		return next
	}, func(req request, input string) reply {
		_ = child.pass(req.Context)
		return deploys(req, input)
	}))
	r.start("task", agent.Settings{Until: []string{"marker=DONE"}})
	r.reaches(agent.Waiting)
	r.snapshot("approval-open")

	r.ok(r.Pause(r.ctx))
	signal(r, "approve", "a1")
	signal(r, "deny", "a2")
	signal(r, "aprove", "a2")
	r.ok(r.ChangeRules(r.ctx, signals.RuleChange{Rules: agent.Rules{Deny: []agent.Rule{"deploy(z)"}}}))
	r.reaches(agent.Paused)
	r.snapshot("paused")

	r.ok(r.Resume(r.ctx, agent.Settings{}))
	r.await(child.reached)
	r.snapshot("children-running")

	child.open()
	pending := r.reaches(agent.Waiting).Pending
	due.Store(true)
	r.child(1).snapshot("child-waiting")
	r.ok(r.Approve(r.ctx, signals.Approval{ID: pending[0].ID, Always: signals.AlwaysArgs}))
	r.await(summary.reached)
	r.snapshot("mid-compaction")

	summary.open()
	r.reaches(agent.Done)
	r.snapshot("continued-and-done")
	assert.Equal(t, []string{"a", "c"}, l.all())
}

// openHome runs a server of its own, and an agent whose session "kept" wants to deploy.
func openHome(t *testing.T, dir string, l *ledger) *harness.Agent {
	model := harnesstest.NewServer(steps(
		calls(call("todos_add", `{"todos":[{"title":"ship"}]}`), call("file_memory_write", `{"file_name":"note.md","content":"kept"}`)),
		to("deploy", "prod"), say("shipped")))
	t.Cleanup(model.Close)
	cfg := guarded(l)
	cfg.Name, cfg.Model = "shipper", modelAt(t, model.URL)
	a, err := harness.New(t.Context(), cfg, harness.WithHome(dir), harness.WithHost(embedded.Host), harness.WithEnv(func(string) string { return "" }))
	require.NoError(t, err)
	return a
}

func TestStoredHomeOpensAndItsSessionFinishes(t *testing.T) {
	if *record != "" {
		recordHome(t, filepath.Join(*record, "home.zip"))
	}
	names, err := filepath.Glob("testdata/format*/home.zip")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		archive, err := zip.OpenReader(name)
		require.NoError(t, err)
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, archive))
		require.NoError(t, archive.Close())

		var l ledger
		a := openHome(t, dir, &l)
		defer a.Close()
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		r := &rig{t: t, ctx: ctx, Session: a.Session("kept")}
		r.ok(r.Approve(ctx, signals.Approval{ID: r.reaches(agent.Waiting).Pending[0].ID}))
		status := r.reaches(agent.Done)
		assert.Equal(t, "shipped", status.Answer)
		assert.Equal(t, []agent.Todo{{ID: 1, Title: "ship"}}, status.Todos)
		assert.Equal(t, []string{"prod"}, l.all())
		memory, err := r.Memory(ctx)
		r.ok(err)
		note, err := memory.Read(ctx, "note.md")
		r.ok(err)
		assert.Equal(t, "kept", note.Content)
	}
}

// recordHome keeps a home's databases, and none of its keys.
func recordHome(t *testing.T, name string) {
	dir := t.TempDir()
	a := openHome(t, dir, new(ledger))
	_, err := a.Session("kept").Run(t.Context(), "ship it")
	require.NoError(t, err)
	require.NoError(t, a.Close())
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, ".db") || strings.HasSuffix(path, ".db-wal") {
			return err
		}
		return os.Remove(path)
	}))
	file, err := os.Create(name)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(dir)))
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
}
