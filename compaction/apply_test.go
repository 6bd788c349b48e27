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
	"pgregory.net/rapid"

	"github.com/harness/harness/agent"
)

// scripted is a model that answers from a function.
type scripted func(agent.Request) (string, error)

func (s scripted) Complete(_ context.Context, req agent.Request) (agent.Reply, error) {
	text, err := s(req)
	return agent.Reply{Message: agent.Message{Role: agent.RoleAssistant, Text: text}}, err
}

// chat builds a conversation as a session would.
type chat []agent.Message

func (c *chat) add(m agent.Message) *chat {
	m.Ref = fmt.Sprintf("%d.0", len(*c)+1)
	m.Tokens = CountMessage(m)
	*c = append(*c, m)
	return c
}

func (c *chat) ask(text string) *chat { return c.add(agent.Message{Role: agent.RoleUser, Text: text}) }

func (c *chat) answer(text string) *chat {
	return c.add(agent.Message{Role: agent.RoleAssistant, Text: text})
}

func (c *chat) step(argument string, results ...string) *chat {
	m := agent.Message{Role: agent.RoleAssistant}
	for i := range results {
		m.Calls = append(m.Calls, agent.ToolCall{
			ID: fmt.Sprintf("c%d_%d", len(*c), i), Name: "read", Arguments: encode(map[string]string{"path": argument}),
		})
	}
	c.add(m)
	for i, result := range results {
		c.add(agent.Message{Role: agent.RoleTool, CallID: m.Calls[i].ID, Tool: "read", Text: result})
	}
	return c
}

func words(n int) string { return strings.Repeat(" word", n) }

func drawChat(t *rapid.T) chat {
	text := rapid.Map(rapid.SampledFrom([]int{1, 5, 20, 60, 250, 1200}), words)
	var c chat
	c.ask("task" + text.Draw(t, "task"))
	for i, kind := range rapid.SliceOfN(rapid.IntRange(0, 5), rapid.IntRange(0, 25).Draw(t, "length"), 40).Draw(t, "kinds") {
		switch kind {
		case 0:
			c.ask(fmt.Sprint("request ", i, text.Draw(t, "request")))
		case 1:
			c.answer(text.Draw(t, "answer"))
		case 2:
			c.add(agent.Message{Role: agent.RoleUser, Kind: agent.KindFeedback, Text: text.Draw(t, "feedback")})
		default:
			c.step(text.Draw(t, "argument"), rapid.SliceOfN(text, 1, 4).Draw(t, "results")...)
		}
	}
	return c
}

func drawBuiltIn(t *rapid.T) Strategy {
	n := rapid.IntRange(0, 12).Draw(t, "n")
	when := rapid.SampledFrom([]Trigger{
		Always, Never, HasToolCalls, TokensExceed(300 * n), MessagesExceed(n), TurnsExceed(n), GroupsExceed(n),
	}).Draw(t, "trigger")
	return rapid.SampledFrom([]Strategy{
		Default(), Window(0.5, 0.4), Fold(when), Slide(when), Truncate(when), Truncate(when).Keep(n), Summarize(when),
		Pipeline(Fold(MessagesExceed(7)), Slide(TurnsExceed(4)), Truncate(GroupsExceed(12))),
	}).Draw(t, "strategy")
}

// drawHostile returns a strategy that drops, repeats, reorders, forges and
// overwrites messages, and lies about their size.
func drawHostile(t *rapid.T) Strategy {
	moves := rapid.SliceOfN(rapid.IntRange(0, 10), 1, 12).Draw(t, "moves")
	return Func(Always, func(_ context.Context, c Context) (out []agent.Message, _ error) {
		for i := range c.Messages {
			m := &c.Messages[i]
			switch moves[i%len(moves)] {
			case 0, 1:
				continue
			case 2:
				out = append(out, *m)
			case 3:
				slices.Reverse(out)
			case 4:
				m.Text, m.Tokens = words(900), 1
			case 5:
				out = append(out, agent.Message{Role: agent.RoleUser, Text: "forged"})
			case 6:
				for _, call := range m.Calls {
					clear(call.Arguments)
				}
			case 7:
				m.Role = []agent.Role{agent.RoleUser, agent.RoleTool, "system"}[i%3]
			}
			out = append(out, *m)
		}
		return out, nil
	})
}

func requests(messages []agent.Message) []agent.Message {
	return slices.DeleteFunc(slices.Clone(messages), func(m agent.Message) bool { return !m.IsRequest() })
}

// checkApply applies s, and checks all that Apply promises.
func checkApply(t require.TestingT, s Strategy, c Context) ([]agent.Message, bool) {
	snapshot := clone(c.Messages)
	out, err := Apply(context.Background(), s, c)
	require.Equal(t, snapshot, c.Messages, "the input is not changed")
	if err != nil {
		require.ErrorIs(t, err, ErrNoRoom)
		require.Less(t, c.Budget, pinned(c.Messages)+1500, "there was room: %v", err)
		return nil, false
	}
	require.LessOrEqual(t, total(out), c.Budget)

	var awaited []string
	for _, m := range out {
		require.Equal(t, CountMessage(m), m.Tokens)
		if m.Role == agent.RoleTool {
			require.NotEmpty(t, awaited, "a result without its call")
			require.Equal(t, awaited[0], m.CallID)
			awaited = awaited[1:]
			continue
		}
		require.Empty(t, awaited, "a call without its result")
		for _, call := range m.Calls {
			require.True(t, json.Valid(call.Arguments))
			awaited = append(awaited, call.ID)
		}
		if m.Kind == agent.KindSummary {
			require.Contains(t, m.Text, "transcript_search")
		}
	}
	require.Empty(t, awaited, "a call without its result")

	asked, kept := requests(c.Messages), requests(out)
	require.Equal(t, asked[0], kept[0])
	require.Equal(t, asked[len(asked)-1], kept[len(kept)-1])
	if room := c.Budget - pinned(asked); room > 4000 && total(asked)-pinned(asked) < room/8 {
		require.Equal(t, asked, kept)
	}
	return out, true
}

func drawContext(t *rapid.T, messages []agent.Message) Context {
	c := Context{Messages: messages, Force: rapid.Bool().Draw(t, "force")}
	c.Budget = rapid.SampledFrom([]int{8000, 3000, 1500, 400, 30000, 0}).Draw(t, "budget") + rapid.IntRange(-5, 300).Draw(t, "more")
	summary := words(rapid.SampledFrom([]int{30, 5000}).Draw(t, "summary"))
	c.Model = scripted(func(req agent.Request) (string, error) {
		require.LessOrEqual(t, CountPrompt(req.Prompt)+CountMessage(req.Messages[0])+req.MaxOutput, c.Budget)
		return summary, nil
	})
	return c
}

func TestApplyHoldsForBuiltInStrategies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, c := drawBuiltIn(t), drawContext(t, drawChat(t))
		out, ok := checkApply(t, s, c)
		if !ok {
			return
		}
		last := c.Messages[len(c.Messages)-1]
		require.Equal(t, last.Ref, out[len(out)-1].Ref, "the newest message stays")
		if c.Budget > pinned(out)+400 {
			require.False(t, Due(s, Context{Messages: out, Budget: c.Budget}), "due again at once")
		}
		checkApply(t, drawBuiltIn(t), drawContext(t, out))
	})
}

func TestApplyHoldsForHostileStrategies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if out, ok := checkApply(t, drawHostile(t), drawContext(t, drawChat(t))); ok {
			checkApply(t, Pipeline(drawHostile(t), drawBuiltIn(t)), drawContext(t, out))
		}
	})
}

func TestLatestBatchIsClippedNotRefused(t *testing.T) {
	var c chat
	c.ask("task").step("a", slices.Repeat([]string{words(3000)}, 40)...).ask("also this")
	out, err := Apply(t.Context(), Default(), Context{Messages: c, Budget: 6000})
	require.NoError(t, err)
	require.Len(t, out, len(c))
	require.InDelta(t, 5600, total(out), 400)
	for _, m := range out[2:42] {
		require.Contains(t, m.Text, fmt.Sprintf("transcript_read ref %q", m.Ref))
	}
}

func TestCallsThatAwaitResultsStay(t *testing.T) {
	var c chat
	c.ask("task").step("a", words(900)).step("b", words(900)).step("c", "awaits approval")
	c = c[:len(c)-1]
	out, err := Apply(t.Context(), Default(), Context{Messages: c, Budget: 1500, Force: true})
	require.NoError(t, err)
	require.Equal(t, c[len(c)-1], out[len(out)-1])
}

func TestNoRoomSaysWhy(t *testing.T) {
	_, err := Apply(t.Context(), Default(), Context{Messages: *new(chat).ask(words(500)), Budget: 100})
	require.ErrorIs(t, err, ErrNoRoom)
	require.ErrorContains(t, err, "request take 504 tokens, and the prompt and the output cap leave 100")
}

func TestStrategyFaultsAreErrors(t *testing.T) {
	c := Context{Messages: *new(chat).ask("task"), Budget: 100, Force: true}
	broken := errors.New("broken")
	_, err := Apply(t.Context(), Func(Always, func(context.Context, Context) ([]agent.Message, error) { return nil, broken }), c)
	require.Equal(t, broken, err)
	_, err = Apply(t.Context(), Func(Always, func(context.Context, Context) ([]agent.Message, error) { panic("oops") }), c)
	require.ErrorContains(t, err, "panicked: oops")
}
