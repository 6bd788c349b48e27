package compaction

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// outline spells a conversation with a word for each group.
func outline(messages []agent.Message) string {
	var out []string
	for _, group := range Groups(messages) {
		switch m := group[0]; {
		case m.Text == answeredText:
			out = append(out, "(done)")
		case m.Text == removedText:
			out = append(out, "(removed)")
		case m.Kind == agent.KindSummary:
			out = append(out, "(summary)")
		case len(m.Calls) == 0:
			out = append(out, m.Text)
		case strings.Contains(group[1].Text, "transcript_read"):
			out = append(out, "folded")
		default:
			out = append(out, "call")
		}
	}
	return strings.Join(out, " ")
}

func turns(n int) (c chat) {
	for i := range n {
		c.ask(fmt.Sprint("Q", i+1)).step("a", words(500)).answer(fmt.Sprint("A", i+1))
	}
	return c
}

func TestStrategies(t *testing.T) {
	const whole = "Q1 call A1 Q2 call A2 Q3 call A3"
	for description, want := range map[string]string{
		"":                                      whole,
		"window 15% to 14%":                     "Q1 folded A1 Q2 folded A2 Q3 folded A3",
		"fold past 7 messages":                  "Q1 folded A1 Q2 folded A2 Q3 call A3",
		"fold past 12 messages":                 whole,
		"fold past 1300 tokens":                 "Q1 folded A1 Q2 call A2 Q3 call A3",
		"fold with tool calls keep 1":           "Q1 folded A1 Q2 folded A2 Q3 folded A3",
		"slide past 2 turns":                    "Q1 (done) (removed) Q2 call A2 Q3 call A3",
		"slide past 3 turns":                    whole,
		"slide always":                          "Q1 Q2 (done) (removed) Q3 call A3",
		"truncate past 7 groups":                "Q1 (removed) A1 Q2 call A2 Q3 call A3",
		"truncate always keep 1":                "Q1 Q2 (done) Q3 (removed) A3",
		"summarize past 2 turns":                "Q1 (done) Q2 (summary) A2 Q3 call A3",
		"truncate never or past 7 groups":       "Q1 (removed) A1 Q2 call A2 Q3 call A3",
		"truncate never and past 7 groups":      whole,
		"slide past 2 turns until below 2 turn": "Q1 Q2 (done) (removed) Q3 call A3",
		" Fold PAST 7 messages,\r\nslide past 2 turns, truncate past 12 groups,": "Q1 (done) (removed) Q2 folded A2 Q3 call A3",
	} {
		s, err := Parse(description)
		require.NoError(t, err)
		c := Context{Messages: turns(3), Budget: 10_000, Model: scripted(func(agent.Request) (string, error) { return "Facts.", nil })}
		require.Equal(t, want != whole, Due(s, c), description)
		out, err := Apply(t.Context(), s, c)
		require.NoError(t, err)
		require.Equal(t, want, outline(out), description)
	}
}

func TestOwnStrategyKeepsRequests(t *testing.T) {
	lastTwo := Func(MessagesExceed(5), func(_ context.Context, c Context) ([]agent.Message, error) {
		return c.Messages[len(c.Messages)-2:], nil // a result without its call, and an answer
	})
	out, err := Apply(t.Context(), lastTwo, Context{Messages: turns(2), Budget: 10_000})
	require.NoError(t, err)
	require.Equal(t, "Q1 (done) Q2 (removed) A2", outline(out))
}

func TestAnswerThatWasSentBackIsNotDone(t *testing.T) {
	c := turns(1)
	c.add(agent.Message{Role: agent.RoleUser, Kind: agent.KindFeedback, Text: "again"}).step("a", "b")
	out, err := Apply(t.Context(), Truncate(Always).Keep(1), Context{Messages: c, Budget: 10_000})
	require.NoError(t, err)
	require.Equal(t, "Q1 (removed) call", outline(out))
}

func TestForceCutsDeepWhateverTheStrategy(t *testing.T) {
	for _, s := range []Strategy{Default(), Slide(Never), Pipeline()} {
		out, err := Apply(t.Context(), s, Context{Messages: turns(10), Budget: 100_000, Force: true})
		require.NoError(t, err)
		require.Less(t, total(out), total(turns(10))/2)
	}
}

func TestSummaryFaults(t *testing.T) {
	apply := func(ctx context.Context, model scripted) (string, error) {
		out, err := Apply(ctx, Default(), Context{Messages: turns(30), Budget: 4000, Model: model})
		return outline(out), err
	}
	for _, fault := range []agent.Fault{agent.FaultTransient, agent.FaultThrottled, agent.FaultUnreachable} {
		cause := &agent.ModelError{Fault: fault}
		_, err := apply(t.Context(), func(agent.Request) (string, error) { return "", cause })
		require.Same(t, cause, err)
	}
	for _, cause := range []error{nil, errors.New("odd"), &agent.ModelError{Fault: agent.FaultPermanent}, &agent.ModelError{Fault: agent.FaultOverflow}} {
		got, err := apply(t.Context(), func(agent.Request) (string, error) { return " \n", cause })
		require.NoError(t, err)
		require.Contains(t, got, "Q30 (removed) A30")
	}
	ctx, cancel := context.WithCancel(t.Context())
	_, err := apply(ctx, func(agent.Request) (string, error) { cancel(); return "", errors.New("cut off") })
	require.ErrorIs(t, err, context.Canceled)
}

func TestEndlessChatKeepsRoomToWork(t *testing.T) {
	c := Context{Budget: 4000}
	cuts := 0
	for i := range 500 {
		for _, role := range []agent.Role{agent.RoleUser, agent.RoleAssistant} {
			c.Messages = append(c.Messages, Admit(agent.Message{Role: role, Text: fmt.Sprint(i, words(40))}, 100))
		}
		if Due(Default(), c) {
			var err error
			c.Messages, err = Apply(t.Context(), Default(), c)
			require.NoError(t, err)
			cuts++
		}
	}
	require.Equal(t, "0"+words(40), c.Messages[0].Text)
	require.Less(t, cuts, 35)
}

// TestLongTaskStaysCached runs 10,000 steps with 4 KB results in a 32k window,
// and adds up the bytes that an endpoint could not take from its cache.
func TestLongTaskStaysCached(t *testing.T) {
	const steps, resultSize, budget = 10_000, 4096, 25_000
	code := readAll(t, "../agent/*.go")
	size := func(messages []agent.Message) int {
		data, err := json.Marshal(messages)
		require.NoError(t, err)
		return len(data)
	}
	var uncached, cuts, summaries int
	c := Context{Budget: budget, Messages: *new(chat).ask("The task.")}
	c.Model = scripted(func(req agent.Request) (string, error) {
		require.LessOrEqual(t, CountPrompt(req.Prompt)+total(req.Messages), budget)
		if summaries > 0 {
			require.Contains(t, req.Messages[0].Text, fmt.Sprintf("Summary %d.", summaries), "the last summary is carried over")
		}
		summaries++
		uncached += len(req.System) + size(req.Messages)
		return fmt.Sprintf("Summary %d.%s", summaries, words(600)), nil
	})
	for step := range steps {
		id, cached := fmt.Sprint("call_", step), len(c.Messages)
		result := text.Head(text.Tail(code, resultSize+step*997%(len(code)-resultSize)), resultSize)
		c.Messages = append(c.Messages,
			Admit(agent.Message{Role: agent.RoleAssistant, Ref: fmt.Sprint(2*step, ".0"),
				Calls: []agent.ToolCall{{ID: id, Name: "read", Arguments: []byte(`{"path":"main.go"}`)}}}, budget/4),
			Admit(agent.Message{Role: agent.RoleTool, Ref: fmt.Sprint(2*step+1, ".0"), CallID: id, Text: result}, budget/4))
		if Due(Default(), c) {
			out, err := Apply(t.Context(), Default(), c)
			require.NoError(t, err)
			for cached = 0; out[cached].Ref == c.Messages[cached].Ref && out[cached].Text == c.Messages[cached].Text; {
				cached++
			}
			if slices.ContainsFunc(out, func(m agent.Message) bool { return m.Kind == agent.KindSummary && m.Text == removedText }) {
				t.Fatal("steps were removed without a summary")
			}
			c.Messages, cuts = out, cuts+1
			if summaries > 0 && cached == 1 { // the summariser's request came between
				cached = 0
			}
		}
		require.LessOrEqual(t, total(c.Messages), budget)
		uncached += size(c.Messages[cached:])
	}
	ratio := float64(uncached) / (steps * resultSize)
	t.Logf("%.2f uncached bytes per byte of output; %d cuts, %d with a summary", ratio, cuts, summaries)
	require.Less(t, ratio, 2.0)
	require.Equal(t, "The task.", c.Messages[0].Text)
}

func TestParseNamesTheFault(t *testing.T) {
	for description, want := range map[string]string{
		"default, shrink past 7 messages": `stage "shrink past 7 messages": start with fold`,
		"fold":                            "is not a trigger",
		"fold past seven messages":        `"past seven messages" is not a trigger`,
		"fold always until past 7 pages":  `"past 7 pages" is not a trigger`,
		"fold always keep 0":              "a number above 0",
		"window 30% to 90%":               "two falling shares",
		strings.Repeat("default,", 200):   "at most 1000 bytes",
	} {
		_, err := Parse(description)
		require.ErrorContains(t, err, want)
	}
}

// Any text gives a one-line error, or a strategy under which Apply keeps its promises.
func FuzzParse(f *testing.F) {
	f.Add("fold past 7 messages, slide past 4 turns, truncate past 12 groups")
	f.Add("window 9% to 3%, summarize always and with tool calls or never until below 9 tokens keep 2")
	messages := turns(4)
	f.Fuzz(func(t *testing.T, description string) {
		s, err := Parse(description)
		if err != nil {
			require.NotContains(t, err.Error(), "\n")
			return
		}
		model := scripted(func(agent.Request) (string, error) { return "A summary.", nil })
		_, fits := checkApply(t, s, Context{Messages: messages, Budget: 1500, Model: model})
		require.True(t, fits)
	})
}

func BenchmarkDue(b *testing.B) {
	s, c := Default(), Context{Messages: turns(500), Budget: 1_000_000}
	for b.Loop() {
		Due(s, c)
	}
}
