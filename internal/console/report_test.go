package console

import (
	"encoding/json"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

func transcript(t *testing.T, format Format, entries ...agent.Entry) string {
	var all iter.Seq2[agent.Entry, error] = func(yield func(agent.Entry, error) bool) {
		for _, e := range entries {
			yield(e, nil)
		}
	}
	var out strings.Builder
	require.NoError(t, Style{}.WriteTranscript(&out, format, all))
	return out.String()
}

func TestTranscript(t *testing.T) {
	result := agent.Message{
		Role: agent.RoleTool, Tool: "run_shell", Text: "````\n" + strings.Repeat("ok\n", 20),
		Decision: &agent.Decision{Approved: true, By: "ops"},
	}
	entries := []agent.Entry{
		{Seq: 1, Step: 1, Messages: []agent.Message{
			{Role: agent.RoleUser, Text: "Build it"},
			{Role: agent.RoleAssistant, Calls: []agent.ToolCall{{Name: "run_shell", Arguments: []byte(`{"command":"make"}`)}}},
		}},
		{Seq: 2, Step: 1, Messages: []agent.Message{result}, Cut: &agent.Cut{Before: 900, After: 100}},
	}
	for _, format := range []Format{Text, Markdown} {
		for _, want := range []string{"Build it", `{"command":"make"}`, "run_shell was approved by ops at ", "cut from 900 to 100 tokens"} {
			assert.Contains(t, transcript(t, format, entries...), want, format)
		}
	}
	assert.Contains(t, transcript(t, Text, entries...), "  │ ok\n  │ … 45 more bytes\n")
	assert.Contains(t, transcript(t, Markdown, entries...), "`````\n"+result.Text+"`````\n")

	for n := range 3 {
		var got []agent.Entry
		require.NoError(t, json.Unmarshal([]byte(transcript(t, JSON, entries[:n]...)), &got))
		assert.Equal(t, entries[:n], got)
	}
}

func TestListPutsChildrenUnderTheirParent(t *testing.T) {
	now := time.Now()
	record := func(id, parent string) agent.Record {
		return agent.Record{
			ID: id, Key: agent.Key(id), Parent: agent.Key(parent), Title: "task\n" + id,
			Progress: agent.Progress{Phase: agent.Done}, Updated: now.Add(-2 * time.Hour),
		}
	}
	rows := Rows([]agent.Record{record("a-1", "a"), record("b", ""), record("a", ""), record("c-1", "c")})
	assert.Equal(t, `ID     STATE      STEPS  UPDATED         TASK
b      done           0  2 hours ago     task b
a      done           0  2 hours ago     task a
  a-1  done           0  2 hours ago     task a-1
c-1    done           0  2 hours ago     task c-1`, Style{}.List(rows, now))
}

func TestOnlyADiffIsColouredAsOne(t *testing.T) {
	color := Style{Color: true}
	assert.Contains(t, color.Diff("--- a\n+++ b\n@@ -1 +1 @@\n-old\n+new\n"), "\x1b[31m-old\x1b[0m\n\x1b[32m+new\x1b[0m")
	assert.Equal(t, "ls \\\n-l \\\n-a", color.Diff("ls \\\n-l \\\n-a"))
}

func TestNoViewPassesOnAnEscape(t *testing.T) {
	const x = "\x1b]0;title\a\u009b\r"
	request := signals.Request{ID: "a1", Session: x, Tool: x, Summary: x}
	question := signals.Request{ID: "q1", Question: x, Choices: []string{x}}
	status := signals.Status{
		ID: x, State: agent.Paused, Reason: x, Title: x, Parent: x, Agent: x, Model: x, Dir: x, Mode: x, Answer: x,
		Pending: []signals.Request{request, question}, Todos: []agent.Todo{{Title: x}}, Ignored: []string{x},
		Tasks: []agent.Task{{Agent: x, Description: x, Session: x, Reason: x}}, Rules: agent.Rules{Ask: []agent.Rule{x}},
	}
	entry := agent.Entry{Messages: []agent.Message{
		{Role: agent.RoleUser, Text: x},
		{Role: agent.RoleUser, Kind: agent.KindFeedback, From: x, Text: x},
		{Role: agent.RoleAssistant, Text: x, Calls: []agent.ToolCall{{Name: x, Arguments: []byte("\"\u009b\"")}}},
		{Role: agent.RoleTool, Tool: x, Text: x, Decision: &agent.Decision{By: x, Reason: x}},
	}}
	var s Style
	var live strings.Builder
	p := newPrinter(&live, s, signals.Status{})
	for _, kind := range []agent.EventType{
		agent.EventText, agent.EventReasoning, agent.EventReply, agent.EventMessage, agent.EventToolCall,
		agent.EventToolOutput, agent.EventToolResult, agent.EventTodos, agent.EventCompaction, agent.EventNotice,
	} {
		p.event(agent.Event{Type: kind, Text: x, From: x, Tool: x, Summary: x, IsError: true, Todos: status.Todos})
	}
	for _, view := range []string{
		live.String(), s.Status(status), s.Outcome(status), s.Diff(x), s.List([]Row{{ID: x, Title: x}}, time.Now()),
		transcript(t, Text, entry), transcript(t, Markdown, entry), transcript(t, JSON, entry),
	} {
		assert.False(t, strings.ContainsAny(view, "\x1b\a\u009b\r"), "%q", view)
	}
}

func TestOutcomeOffersOnlyALimitThatWouldHelp(t *testing.T) {
	outcome := func(limit, reason string) string {
		return Style{}.Outcome(signals.Status{ID: "s", State: agent.Paused, Limit: limit, Reason: reason})
	}
	assert.Equal(t, "s paused: unmet. Go on with: starter resume s --max-iterations N", outcome("iterations", "unmet; resume with a higher --max-iterations"))
	assert.Equal(t, "s paused: idle; send a hint. Go on with: starter resume s", outcome("idle", "idle; send a hint, or resume"))
}
