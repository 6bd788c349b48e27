package harness_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
)

func TestEveryoneSeesTheMemoryInAFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "memory")
	var l ledger
	peek := agent.NewTool("peek", "", func(ctx context.Context, _ struct{}) (string, error) {
		file, err := agent.CallFrom(ctx).Session.Memory.Read(ctx, "a.md")
		l.add(file.Content)
		return "seen", err
	})
	r := newRig(t, harness.Config{MemoryDir: dir, Tools: []agent.Tool{peek}}, steps(
		call("file_memory_write", `{"file_name":"a.md","content":"kept","description":"about"}`), call("peek", "{}"), say("done"),
		call("peek", "{}"), say("again")))
	r.start("task", agent.Settings{})
	r.reaches(agent.Done)

	fork, err := r.Fork(r.ctx, 0, "")
	r.ok(err)
	var export bytes.Buffer
	r.ok(r.Export(r.ctx, &export))
	imported, err := r.agent.Import(r.ctx, &export, r.ID()+"-imported")
	r.ok(err)
	for _, s := range []*harness.Session{r.Session, fork, imported} {
		for _, goOn := range []bool{true, false} {
			memory, err := s.Memory(r.ctx)
			r.ok(err)
			file, err := memory.Read(r.ctx, "a.md")
			r.ok(err)
			assert.Equal(t, agent.File{Name: "a.md", Description: "about", Content: "kept", Size: 4}, file)
			if goOn {
				_, err = s.Run(r.ctx, "more")
				r.ok(err)
			}
		}
	}
	assert.Equal(t, []string{"kept", "kept", "kept", "kept"}, l.all())
	kept, err := filepath.Glob(filepath.Join(dir, "*", "a.md"))
	r.ok(err)
	assert.Len(t, kept, 3, "each has a folder of its own")

	r.ok(os.RemoveAll(dir)) // as on another machine
	assert.ErrorContains(t, r.Export(r.ctx, &export), dir, "an export must not lack it silently")
}
