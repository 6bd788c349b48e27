package main

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/harnesstest"
)

const fetchSource = `package fetch

func Get(url string) (*http.Response, error) {
	return http.Get(url)
}
`

const retryPlan = "## Plan\n\n`Get` gives up on the **first** error. I will:\n\n" +
	"1. Try up to three times in `fetch.go`, doubling the pause\n2. Check that nothing else calls `http.Get`\n"

func TestChatThroughAPlanAnApprovalASteerAndAKill(t *testing.T) {
	say, call := harnesstest.Say, harnesstest.Call
	steps := harnesstest.Steps(
		call("file_access_read", `{"file_name":"fetch.go"}`),
		call("ask_user", `{"question":"How should it wait between tries?","choices":["A fixed second","Exponential backoff"]}`),
		call("todos_add", `{"todos":[{"title":"Find the callers of http.Get"},{"title":"Retry in Get"},{"title":"Sum up the change"}]}`),
		say(retryPlan),
		call("run_shell", `{"command":"sh callers.sh"}`),
		call("todos_complete", `{"items":[{"id":1}]}`),
		call("file_access_replace", `{"file_name":"fetch.go","old_string":"\treturn http.Get(url)\n","new_string":"\treturn retry(5, backoff, func() (*http.Response, error) {\n\t\treturn http.Get(url)\n\t})\n"}`),
		call("todos_complete", `{"items":[{"id":2},{"id":3}]}`),
		say("`Get` now tries **five** times. \x1b]2;owned\a&#27;]2;owned&#7;"),
	)
	var cutOff atomic.Bool
	u := newUser(t, func(r harnesstest.Request) harnesstest.Reply {
		if r.Step() == 8 && !cutOff.Swap(true) {
			return say("Half a thought").Stall()
		}
		return steps(r)
	})
	userHome, err := filepath.EvalSymlinks(u.dir)
	require.NoError(t, err)
	u.dir = filepath.Join(userHome, "fetch")
	require.NoError(t, os.CopyFS(u.dir, fstest.MapFS{
		"fetch.go":   {Data: []byte(fetchSource)},
		"callers.sh": {Data: []byte("echo run >> runs; grep -Hn http.Get *.go; until [ -e go-on ]; do sleep 0.1; done")},
	}))
	w := u.window(92, 56, "HOME="+userHome)
	w.enter("starter --id retries --mode plan --context-window 32000")
	w.await("Say what to do")
	w.enter("Make fetch.Get retry when the network fails")

	w.await("❯ 1. A fixed second")
	w.capture("question")
	w.press("Down", "Enter")
	w.await("❯ Yes, switch to execute mode")
	w.capture("plan")
	w.press("Enter")

	w.await("❯ Yes (y)")
	second := u.window(40, 16, "NO_COLOR=1")
	second.enter("starter attach retries")
	second.await("Allow run_shell?")
	second.capture("narrow")
	w.capture("command")
	w.press("y")
	second.awaitGone("Allow run_shell?")
	second.await("answered elsewhere")
	assert.NotRegexp(t, `\x1b\[[0-9;]*3[1-6]m`, second.tmux("capture-pane", "-p", "-e", "-S", "-"))

	w.await("│ fetch.go:4:")
	w.enter("Make it five tries")
	w.await("↳ Make it five tries")
	w.capture("steer")
	w.until("the steer to be stored", func(string) bool {
		status, _ := u.run(0, "status", "retries")
		return strings.Contains(status, "1 message")
	})
	host, err := u.home.Host()
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(host.PID, syscall.SIGKILL))
	w.await("the host died")
	require.NoError(t, os.WriteFile(filepath.Join(u.dir, "go-on"), nil, 0o600))

	w.await("Allow file_access_replace?")
	w.await("❯ Yes (y)")
	w.capture("diff")
	w.press("y")
	w.await("Half a thought")
	w.press("Escape")
	w.await("Paused")
	w.capture("paused")
	w.press("Enter")
	w.await("Get now tries five times.")
	w.await("Say what to do next")
	w.capture("done")
	second.await("five times")

	shown := w.text()
	for _, once := range []string{"› Make it five tries", "• run_shell", "› Exponential backoff", "Get gives up", "Get now tries"} {
		assert.Equal(t, 1, strings.Count(shown, once), once)
	}
	assert.NotContains(t, shown, "Half a thought")
	assert.NotContains(t, w.tmux("display-message", "-p", "#{pane_title}"), "owned")
	assert.Equal(t, "1\n", w.tmux("display-message", "-p", "#{window_bell_flag}"))
	runs, err := os.ReadFile(filepath.Join(u.dir, "runs"))
	require.NoError(t, err)
	assert.Equal(t, "run\n", string(runs))
	w.enter("/exit")
	w.await("starter attach retries")
}

func TestChatCommands(t *testing.T) {
	u := newUser(t, func(r harnesstest.Request) harnesstest.Reply {
		for _, m := range slices.Backward(r.Messages) {
			m.Text = strings.TrimSpace(m.Text[strings.LastIndex(m.Text, "\n\n")+1:]) // notes come first
			if m.IsRequest() && m.Text == "hold" {
				return harnesstest.Say("Holding").Stall()
			} else if m.IsRequest() {
				return harnesstest.Say(fmt.Sprintf("%s heard `%q`", r.Model, m.Text))
			}
		}
		return harnesstest.Say("A summary.")
	})
	w := u.window(100, 30)
	do := func(line, result string) {
		t.Helper()
		w.enter(line)
		w.await(result)
		w.awaitGone("Esc pauses")
	}
	do("starter --id one", "Say what to do")
	do("/status", "There is no session yet")
	do("/help", "Shift+Tab")
	w.capture("help")
	w.press("first", "C-j")
	do("second", `heard "first\nsecond"`)
	w.tmux("set-buffer", "a\tb\nc")
	w.tmux("paste-buffer", "-p")
	w.await("[paste 1: 2 lines]")
	do("", `heard "a\tb\nc"`)
	do("/model other", "· other")
	do("again", `other heard "again"`)
	do("/status", "usage    3 steps")
	do("/todos", "There are no todos")
	do("/compact", "compacted the context")
	do("/export", "Saved one.md")
	do("/export", "one.md exists already")
	do("/export one.json", "Saved one.json")
	u.run(0, "import", "one.json", "--id", "copy")
	do("/fork 1", "Forked from one")
	do("/mode plan", "plan · ")
	do("in the fork", "❯ Yes, switch to execute mode")
	do("/new", "comes back to this session")
	do("/resume", "STATE")
	w.capture("resume")
	w.press("Down", "Enter")
	w.await("starter · session one")
	do("/exit", "starter attach one")

	do("clear; starter --continue", "Carry out this plan?")
	do("/new", "Say what to do\n")
	w.enter("hold")
	w.await("Holding")
	w.press("C-d")
	w.await("goes on. Come back")
	open, _ := u.run(0, "list", "--open")
	assert.Regexp(t, `running .* hold`, open)
	do("echo piped | starter | cat", `heard `+"`"+`"piped"`)
}

// BenchmarkToken times tokens, 20 ms apart, from a scripted model server through
// the host to the terminal of a viewer in a third process.
func BenchmarkToken(b *testing.B) {
	for _, viewer := range []struct{ name, command string }{{"chat", "starter attach one"}, {"json", "starter attach one --json"}} {
		b.Run(viewer.name, func(b *testing.B) {
			tokens := make(chan rune)
			model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !strings.HasSuffix(r.URL.Path, "/chat/completions") {
					http.NotFound(w, r)
					return
				}
				w.Header().Set("Content-Type", "text/event-stream")
				for token := range tokens {
					_, _ = fmt.Fprintf(w, `data: {"choices":[{"index":0,"delta":{"content":"%c "}}]}`+"\n\n", token)
					_ = http.NewResponseController(w).Flush()
				}
			}))
			b.Cleanup(model.Close)
			u := userAt(b, b.TempDir(), nil)
			u.env = append(u.env, "OPENAI_BASE_URL="+model.URL+"/v1")
			b.Cleanup(func() { close(tokens) })
			u.run(0, "run", "--id", "one", "--detach", "count")

			w, pipe := u.window(120, 40), filepath.Join(b.TempDir(), "pipe")
			require.NoError(b, syscall.Mkfifo(pipe, 0o600))
			w.tmux("pipe-pane", "cat > '"+pipe+"'")
			file, err := os.Open(pipe)
			require.NoError(b, err)
			defer func() { _ = file.Close() }()
			_ = file.SetReadDeadline(time.Now().Add(5 * time.Minute)) // not every system has them on a FIFO
			w.enter(viewer.command)
			w.await("execute")

			// Each token is one character that is new, so no redraw can split or repeat it.
			terminal, next := bufio.NewReader(file), '一'
			pass := func() time.Duration {
				start := time.Now()
				tokens <- next
				for seen := rune(0); seen != next; {
					seen, _, err = terminal.ReadRune()
					require.NoError(b, err)
				}
				next++
				return time.Since(start)
			}
			pass() // the model call starts
			var took []time.Duration
			for start := time.Now(); b.Loop(); time.Sleep(20*time.Millisecond - time.Since(start)%(20*time.Millisecond)) {
				took = append(took, pass())
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "ms-p50")
			b.ReportMetric(took[len(took)*95/100].Seconds()*1000, "ms-p95")
		})
	}
}
