package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
)

// BenchmarkFeatures times what is not a step, through the command, the library
// and the Responses server, at a usual size and at ten times that.
func BenchmarkFeatures(b *testing.B) {
	starter := filepath.Join(b.TempDir(), "starter")
	out, err := exec.Command("go", "build", "-o", starter, "../cmd/starter").CombinedOutput()
	require.NoError(b, err, "%s", out)
	for _, group := range []struct {
		name string
		run  func(*testing.B, *site, int)
	}{{"long", longSession}, {"many", manySessions}, {"large", largeInputs}} {
		for _, scale := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/%dx", group.name, scale), func(b *testing.B) { group.run(b, newSite(b, starter), scale) })
		}
	}
}

func measure(b *testing.B, name string, do func(*testing.B)) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			do(b)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(ms(b.Elapsed())/float64(b.N), "ms")
	})
}

// both times a command, and what a program calls to the same end.
func (s *site) both(b *testing.B, name, command string, call func() error) {
	measure(b, name+"/cli", func(b *testing.B) { s.command(b, "", strings.Fields(command)...) })
	measure(b, name+"/library", func(b *testing.B) { require.NoError(b, call()) })
}

func failed[T any](_ T, err error) error { return err }

func encoded[T any](value T) string {
	data, _ := json.Marshal(value) // text always encodes
	return string(data)
}

// longSession has 500 steps with results of 4 KB.
func longSession(b *testing.B, s *site, scale int) {
	ctx, steps := b.Context(), 500*scale
	long := s.session(b, "long", "Read it all.", s.reads(b, steps)...)
	s.both(b, "status", "status long", func() error { return failed(long.Status(ctx)) })
	s.both(b, "show", "show long", func() (err error) {
		for _, err = range long.Transcript(ctx, 1) { //nolint:revive // reading is the work
		}
		return err
	})
	s.both(b, "fork", fmt.Sprint("fork long --at ", steps/2), func() error { return failed(long.Fork(ctx, steps/2, "")) })
	s.both(b, "export", "export long", func() error { return long.Export(ctx, io.Discard) })
	s.both(b, "continue", "send long more", func() error { return failed(long.Run(ctx, "more")) })
	measure(b, "search/library", func(b *testing.B) {
		s.play(harnesstest.Call("transcript_search", `{"query":"nowhere to be found"}`))
		require.NoError(b, failed(long.Run(ctx, "Look back.")))
	})

	var export bytes.Buffer
	require.NoError(b, long.Export(ctx, &export))
	copies := 0
	copyID := func() string { copies++; return fmt.Sprint("copy", copies) }
	measure(b, "import/cli", func(b *testing.B) { s.command(b, export.String(), "import", "-", "--id", copyID()) })
	measure(b, "import/library", func(b *testing.B) {
		require.NoError(b, failed(s.Import(ctx, bytes.NewReader(export.Bytes()), copyID())))
	})
	lastID := func() string { copies--; return fmt.Sprint("copy", copies+1) }
	measure(b, "delete/cli", func(b *testing.B) { s.command(b, "", "delete", lastID()) })
	measure(b, "delete/library", func(b *testing.B) { require.NoError(b, s.Session(lastID()).Delete(ctx)) })
}

// manySessions has 1,000 ended sessions, 20 that wait, and a conversation of 20 turns.
func manySessions(b *testing.B, s *site, scale int) {
	ctx := b.Context()
	var forks errgroup.Group
	forks.SetLimit(32)
	for range 1000 * scale {
		forks.Go(func() error { return failed(s.Session("first").Fork(ctx, 0, "")) })
	}
	require.NoError(b, forks.Wait())
	for i := range 20 * scale {
		s.session(b, fmt.Sprint("asks", i), "Ask first.", harnesstest.Call("run_shell", `{"command":"true"}`))
	}
	s.both(b, "list", "list", func() error { return failed(s.List(ctx, agent.Filter{Roots: true, Limit: 200})) })
	s.both(b, "list-all", "list --limit 0", func() error { return failed(s.List(ctx, agent.Filter{})) })
	s.both(b, "approvals", "approvals", func() error { return failed(s.Approvals(ctx)) })
	s.both(b, "status", "status asks0", func() error { return failed(s.Session("asks0").Status(ctx)) })
	approved := 0
	measure(b, "approve-and-wait/cli", func(b *testing.B) {
		approved++
		s.command(b, "", "approve", fmt.Sprint("asks", approved), "a1")
		s.command(b, "", "wait", fmt.Sprint("asks", approved))
	})
	measure(b, "run/cli", func(b *testing.B) { s.command(b, "", "run", "Say done.") })
	measure(b, "run/library", func(b *testing.B) { s.session(b, "", "Say done.") })
	measure(b, "run/serve", func(b *testing.B) { s.request(b, http.MethodPost, "", `{"input":"Say done."}`) })

	id := s.request(b, http.MethodPost, "", `{"input":"Begin."}`)
	turn := func(b *testing.B) {
		id = s.request(b, http.MethodPost, "", fmt.Sprintf(`{"input":%s,"previous_response_id":%q}`, encoded(s.page(len(id), 1000)), id))
	}
	for range 20 * scale {
		turn(b)
	}
	measure(b, "continue/serve", turn)
	measure(b, "get/serve", func(b *testing.B) { s.request(b, http.MethodGet, "/"+id, "") })
}

// largeInputs has a task and an answer of 100 KB, a file of 500 KB, and 12
// calls in a reply, 40 todos and 12 memory files. Each is timed as a whole run.
func largeInputs(b *testing.B, s *site, scale int) {
	text := s.page(0, 100_000*scale)
	measure(b, "task/cli", func(b *testing.B) { s.command(b, text, "run", "-") })
	measure(b, "task/library", func(b *testing.B) { s.session(b, "", text) })
	measure(b, "task/serve", func(b *testing.B) { s.request(b, http.MethodPost, "", `{"input":`+encoded(text)+`}`) })

	var todos []string
	for i := range 40 * scale {
		todos = append(todos, fmt.Sprintf(`{"title":"Check part %d"}`, i))
	}
	var notes []harnesstest.Reply
	for i := range 12 * scale {
		notes = append(notes, harnesstest.Call("file_memory_write", fmt.Sprintf(`{"file_name":"%d.md","content":%s}`, i, encoded(s.page(i, 1000)))))
	}
	file := strings.Repeat(text, 5) + "\nthe very end\n"
	require.NoError(b, os.WriteFile(filepath.Join(s.dir, "large.txt"), []byte(file), 0o600))
	edit := func(from, to string) harnesstest.Reply {
		return harnesstest.Call("file_access_replace", fmt.Sprintf(`{"file_name":"large.txt","old_string":%q,"new_string":%q}`, from, to))
	}
	for _, c := range []struct {
		name    string
		replies []harnesstest.Reply
	}{
		{"answer", []harnesstest.Reply{harnesstest.Say(text)}},
		{"batch", []harnesstest.Reply{harnesstest.Calls(s.reads(b, 12*scale)...)}},
		{"todos", []harnesstest.Reply{harnesstest.Call("todos_add", `{"todos":[`+strings.Join(todos, ",")+`]}`)}},
		{"memory", []harnesstest.Reply{harnesstest.Calls(notes...)}},
		{"edit", []harnesstest.Reply{edit("the very end", "the last line"), edit("the last line", "the very end")}},
		{"output", []harnesstest.Reply{harnesstest.Call("run_shell", `{"command":"cat large.txt"}`)}},
	} {
		measure(b, c.name+"/cli", func(b *testing.B) {
			s.play(c.replies...)
			s.command(b, "", "run", "--allow", "*", "--until", "none", "Go.")
		})
	}
	measure(b, "answer/serve", func(b *testing.B) {
		s.play(harnesstest.Say(text))
		s.request(b, http.MethodPost, "", `{"input":"Go."}`)
	})
}
