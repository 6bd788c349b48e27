package chat

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/text"
)

const sample = "# Findings\n\nThe *cache* is **never** cleared, see [the report](https://example.com/r) &amp; `Vec<T>`.\n\n" +
	"1. First\n   - nested, and long enough that it has to wrap in a narrow window\n2. Second\n\n> A quotation\n\n" +
	"```go\nif x {\n\treturn\n}\n```\n\n```diff\n-old\n+new\n```\n\n| File | Lines |\n|---|--:|\n| a.go | 12 |\n| long_name.go | 1,300 |\n\n---\n"

func result(tool, summary, text, arguments string) update {
	e := agent.Event{Type: agent.EventToolResult, Tool: tool, Summary: summary, Text: text, IsError: strings.HasPrefix(text, "Error")}
	return update{Event: harness.Event{Event: e}, arguments: json.RawMessage(arguments)}
}

func atWork(r *rig) {
	r.state(harness.Status{
		State: agent.Running, Mode: "execute",
		Todos: []agent.Todo{{ID: 1, Title: "Find the leak", IsComplete: true}, {ID: 2, Title: "Mend it"}},
		Tasks: []agent.Task{{ID: 1, Agent: "explore", Description: "read the logs", Session: "one.1", State: agent.TaskRunning}},
	})
	r.event(agent.Event{Type: agent.EventMessage, Text: "Why does memory grow?"},
		agent.Event{Type: agent.EventReply, Text: sample, Context: 8000, Window: 32000, Usage: &agent.Usage{InputTokens: 12345, OutputTokens: 678, Cost: 0.0123}})
	r.tell(result("todos_complete", "", "ok", `{"items":[{"id":1}]}`),
		result("file_access_read", "gone.go", "Error: there is no such file", `{}`),
		result("run_shell", "make", "10%\r100%\n\x1b[31mFAIL\x1b[0m\nexit_code: 2", `{}`),
		result("file_access_replace", "a.go", "ok", `{"old_string":"keep\nold","new_string":"keep\nnew"}`))
	r.event(agent.Event{Type: agent.EventToolCall, Tool: "run_shell", Summary: "go test ./..."},
		agent.Event{Type: agent.EventToolOutput, Text: "1\n2\n3\n4\n5\n6\n"})
	r.wait(3 * time.Second)
	r.write("and the docs")
}

func waiting(requests ...harness.Request) harness.Status {
	return harness.Status{State: agent.Waiting, Mode: "execute", Pending: requests}
}

func request(r *rig, id, preview string) harness.Request {
	require.NoError(r.t, r.Client.Store().PutBlob(r.ctx, "one", id, preview))
	return harness.Request{ID: id, Tool: "file_access_replace", Summary: "a.go", Session: "one", Preview: id}
}

const aDiff = "--- a/a.go\n+++ b/a.go\n@@ -1 +1 @@\n-old\n+new\n"

var aQuestion = harness.Request{ID: "q1", Question: "Which database?", Choices: []string{"SQLite", "PostgreSQL"}}

func TestGolden(t *testing.T) {
	for name, play := range map[string]func(*rig){
		"working":  atWork,
		"approval": func(r *rig) { r.state(waiting(request(r, "a1", aDiff))) },
		"question": func(r *rig) { r.state(waiting(aQuestion)) },
		"plan": func(r *rig) {
			r.event(agent.Event{Type: agent.EventReply, Text: "1. Measure\n2. Mend"})
			r.state(harness.Status{State: agent.Waiting, Mode: "plan"})
		},
		"retrying": func(r *rig) {
			r.state(harness.Status{State: agent.Running, Reason: "the endpoint is overloaded", RetryAt: r.clock.Add(9 * time.Second)})
		},
		"failed": func(r *rig) {
			r.state(harness.Status{State: agent.Paused, Failed: true, Reason: "the key was refused"})
		},
		"commands": func(r *rig) { r.write("/mo") },
	} {
		t.Run(name, func(t *testing.T) {
			var views []string
			for _, window := range [][2]int{{80, 40}, {30, 14}} {
				r := newRig(t, window[0], window[1], false)
				play(r)
				r.wait(time.Second)
				views = append(views, fmt.Sprintf("== %dx%d\n%s", window[0], window[1], r.shown()))
				assert.NotRegexp(t, `\x1b\[[0-9;]*[349]\d`, r.raw(), "NO_COLOR")
			}
			r := newRig(t, 80, 40, true)
			play(r)
			r.wait(time.Second)
			golden(t, name, strings.Join(views, "\n")+"\n== in colour\n"+strings.ReplaceAll(r.raw(), "\x1b", "␛"))
		})
	}
}

func TestAFailedAttemptLeavesNoText(t *testing.T) {
	r := newRig(t, 80, 10, true)
	r.state(harness.Status{State: agent.Running})
	r.event(agent.Event{Type: agent.EventText, Text: "```\n" + strings.Repeat("# wrong\n\n", 500)})
	assert.Contains(t, r.shown(), "  # wrong", "the end of a long code block is still code")
	r.event(agent.Event{Type: agent.EventStep, Attempt: 2}, agent.Event{Type: agent.EventText, Text: "right"}, agent.Event{Type: agent.EventReply, Text: "right"})
	r.state(harness.Status{State: agent.Done})
	assert.NotContains(t, r.shown(), "wrong")
	assert.Equal(t, 1, strings.Count(r.shown(), "right"))
	assert.Equal(t, 1, r.bells)
}

func TestALongRequestIsShownWhole(t *testing.T) {
	r := newRig(t, 30, 12, true)
	command := strings.Repeat("echo  'a long line, with   its spaces'\n", 200) + "rm -r last"
	r.state(waiting(request(r, "a1", command)))
	assert.Contains(t, strings.Join(strings.Fields(r.shown()), ""), strings.Join(strings.Fields(command), ""))
}

var (
	colours = regexp.MustCompile(`\x1b\[(?:(?:[0-7]|2[2-7]|3[0-79]);?)*m`)
	foreign = rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{
			"\x1b[2J", "\x1b]8;;http://x\a", "\x1b[41m", "\u009b2J", "\x9b", "\r", "\b", "\u202e", "&#27;[2J", "&#x1b;", "&#7;", "&#13;", "&rlm;", "&Tab;",
			"[", "](", ")", "![", "]: ", "<", ">", "<div>", "http://a", "`", "```", "```diff\n", "*", "**", "~~", "# ", "> ", "- ", "1. ", "    ",
			"|a|b|\n|-|-|\n", "|", "\\", "\n", "\n\n", "\t", " ", "word", "日本語", strings.Repeat("x", 50),
		}), 1, 25).Draw(t, "pieces"), "")
	})
)

func requireDisarmed(t require.TestingT, shown string) {
	bare := colours.ReplaceAllString(shown, "")
	require.Equal(t, text.Safe(bare), bare)
}

func TestMarkdownIsDisarmedAndFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.IntRange(10, 60).Draw(t, "width")
		shown := markdown(console.Style{Color: rapid.Bool().Draw(t, "color")}, foreign.Draw(t, "text"), width)
		requireDisarmed(t, shown)
		for line := range strings.SplitSeq(shown, "\n") {
			require.LessOrEqual(t, ansi.StringWidth(line), width, shown)
		}
	})
}

func TestNoForeignTextControlsTheTerminal(t *testing.T) {
	r := newRig(t, 60, 30, true)
	r.Reasoning = true
	rapid.Check(t, func(t *rapid.T) {
		s := foreign.Draw(t, "text")
		r.scrollback = nil
		for _, kind := range []agent.EventType{
			agent.EventMessage, agent.EventReasoning, agent.EventText, agent.EventReply, agent.EventToolCall, agent.EventToolOutput, agent.EventNotice,
		} {
			r.event(agent.Event{Type: kind, Text: s, Tool: s, Summary: s})
			requireDisarmed(t, r.raw())
		}
		arguments, _ := json.Marshal(map[string]string{"content": s})
		r.tell(result("file_access_write", s, s, string(arguments)), result(s, s, "Error"+s, "{}"), result("ask_user", s, "The user answered: "+s, "{}"))
		r.deliver(tea.PasteMsg{Content: s})
		for _, pending := range []harness.Request{{ID: "q", Question: s, Choices: []string{s}}, {ID: "a", Tool: s, Summary: s, Arguments: []byte(s)}} {
			r.state(harness.Status{
				State: agent.Running, Reason: s, Mode: s, Model: s, Todos: []agent.Todo{{Title: s}},
				Tasks: []agent.Task{{Description: s, State: agent.TaskRunning}}, Pending: []harness.Request{pending},
			})
			requireDisarmed(t, r.raw())
		}
		r.input.set("")
	})
}

func TestRunawayMarkdownIsShownToItsEnd(t *testing.T) {
	for _, piece := range []string{"> ", "- ", "*a ", "[", "**_", "[a](", "|a"} {
		for _, size := range []int{maxLine - 10, 2 * maxParagraph} {
			assert.Contains(t, markdown(console.Style{Color: true}, strings.Repeat(piece, size/len(piece))+"Z", 80), "Z")
		}
	}
}
