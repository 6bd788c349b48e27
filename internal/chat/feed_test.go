package chat

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
)

// story is a stored session, and what a feed has told of it.
type story struct {
	feed
	t     *testing.T
	store agent.Store
	key   agent.Key
	head  int
	lines []string
}

func newStory(t *testing.T) *story {
	client := connect(t)
	record, err := client.Store().Create(t.Context(), agent.Record{ID: "one"})
	require.NoError(t, err)
	s := &story{t: t, store: client.Store(), key: record.Key}
	s.feed = feed{session: client.Session("one"), emit: func(u update) {
		if u.Text != "" {
			s.lines = append(s.lines, strings.TrimSpace(fmt.Sprint(u.Type, " ", u.Text, " ", u.Summary)))
		}
	}}
	return s
}

// step stores the result of the last step's call, some messages, and a reply with one call.
func (s *story) step(messages ...string) {
	s.head++
	entry := agent.Entry{Seq: s.head, Step: s.head, Base: 1}
	if s.head > 1 {
		entry.Messages = append(entry.Messages, agent.Message{Role: agent.RoleTool, Text: fmt.Sprint(s.head - 1)})
	}
	for _, text := range messages {
		entry.Messages = append(entry.Messages, agent.Message{Role: agent.RoleUser, ID: text, Text: text})
	}
	entry.Messages = append(entry.Messages, agent.Message{
		Role: agent.RoleAssistant, Text: fmt.Sprint(s.head), Calls: []agent.ToolCall{{Name: "run_shell", Arguments: []byte(`{"timeout":5,"command":"ls"}`)}},
	})
	_, err := s.store.Append(s.t.Context(), s.key, entry)
	require.NoError(s.t, err)
}

func (s *story) hear(kind agent.EventType, step int, text string) {
	s.event(s.t.Context(), harness.Event{Event: agent.Event{Type: kind, Step: step, ID: text, Text: text}}, false)
}

func TestLostAndRepeatedEventsAreToldOnce(t *testing.T) {
	s := newStory(t)
	s.tail(t.Context())
	for range 2 { // the first attempt is paused
		s.hear(agent.EventMessage, 1, "task")
		s.hear(agent.EventStep, 1, "")
	}
	s.step("task", "unannounced")
	s.hear(agent.EventToolResult, 1, "1") // the reply's event was lost
	s.hear(agent.EventToolResult, 1, "1")
	s.step()
	s.hear(agent.EventReply, 2, "2")
	s.step("steer") // all events of this step were lost
	s.hear(agent.EventStep, 4, "")
	s.hear(agent.EventText, 3, "late")
	assert.Equal(t, []string{
		"message task", "message unannounced", "reply 1", "tool_result 1 ls", "reply 2", "tool_result 2 ls", "message steer", "reply 3",
	}, s.lines)
}

func TestAViewerWhoJoinsSeesTheTailAndTheStepInProgress(t *testing.T) {
	s := newStory(t)
	for range 3 * tailEntries {
		s.step()
		s.store.Publish(s.key, agent.Event{Type: agent.EventReply, Step: s.head, Text: "again"}, agent.Event{Type: agent.EventNotice, Text: "old"})
	}
	s.store.Publish(s.key, agent.Event{Type: agent.EventToolOutput, Step: s.head, Text: "so far"})
	ctx, stop := context.WithCancel(t.Context())
	emit := s.emit
	s.emit = func(u update) {
		if emit(u); u.Type == agent.EventToolOutput {
			stop()
		}
	}
	require.ErrorIs(t, s.follow(ctx), context.Canceled)
	assert.Equal(t, []string{"notice from step 41 on; `starter show one` has it all", "reply 41", "tool_result 41 ls"}, s.lines[:3])
	assert.Equal(t, []string{"reply 60", "tool_output so far"}, s.lines[2*tailEntries-1:2*tailEntries+1])
}
