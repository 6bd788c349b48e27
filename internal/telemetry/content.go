package telemetry

import (
	"encoding/json"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// maxContent is the most bytes of one text that a span holds.
const maxContent = 16 << 10

// message and part have the shape that the conventions give content.
type message struct {
	Role         agent.Role `json:"role"`
	Parts        []part     `json:"parts"`
	FinishReason string     `json:"finish_reason,omitempty"`
}

type part struct {
	Type      string `json:"type"`
	Content   string `json:"content,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Response  string `json:"response,omitempty"`
}

func (s *Span) takesContent() bool { return s.session.content && s.span.IsRecording() }

func (s *Span) clean(content string) string {
	content = s.session.Mask.Replace(content)
	if len(content) > maxContent {
		content = text.Head(content, maxContent) + "[cut]"
	}
	return strings.ToValidUTF8(content, "\uFFFD")
}

func (s *Span) recordText(key attribute.Key, content string) {
	if s.takesContent() {
		s.span.SetAttributes(key.String(s.clean(content)))
	}
}

// recordRequest records what is new since the model's last reply. With the whole
// context in every span, a trace would grow with the square of its steps.
func (s *Span) recordRequest(req agent.Request) {
	if !s.takesContent() {
		return
	}
	first := len(req.Messages)
	for first > 0 && req.Messages[first-1].Role != agent.RoleAssistant {
		first--
	}
	if first == 0 {
		recordJSON(s, "gen_ai.system_instructions", []part{{Type: "text", Content: s.clean(req.System)}})
	}
	messages := []message{}
	for _, m := range req.Messages[first:] {
		messages = append(messages, message{Role: m.Role, Parts: s.parts(m)})
	}
	recordJSON(s, "gen_ai.input.messages", messages)
}

func (s *Span) recordReply(reply agent.Reply) {
	if s.takesContent() {
		recordJSON(s, "gen_ai.output.messages", []message{{agent.RoleAssistant, s.parts(reply.Message), reply.FinishReason}})
	}
}

func (s *Span) parts(m agent.Message) []part {
	if m.Role == agent.RoleTool {
		return []part{{Type: "tool_call_response", ID: m.CallID, Response: s.clean(m.Text)}}
	}
	parts := []part{}
	if m.Reasoning != "" {
		parts = append(parts, part{Type: "reasoning", Content: s.clean(m.Reasoning)})
	}
	if m.Text != "" {
		parts = append(parts, part{Type: "text", Content: s.clean(m.Text)})
	}
	for _, call := range m.Calls {
		parts = append(parts, part{Type: "tool_call", ID: call.ID, Name: call.Name, Arguments: s.clean(string(call.Arguments))})
	}
	return parts
}

func recordJSON[T message | part](s *Span, key attribute.Key, list []T) {
	encoded, _ := json.Marshal(list) // strings always encode
	s.span.SetAttributes(key.String(string(encoded)))
}
