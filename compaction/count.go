package compaction

import (
	"math"

	"github.com/harness/harness/agent"
)

// What a chat template adds around the text, in tokens.
const (
	messageOverhead = 4
	callOverhead    = 8
)

// Count returns the number of o200k_base tokens in text. Text that spells a
// special token is ordinary text. The time it takes is linear in any input.
// The first text that is counted waits for the vocabulary to load.
func Count(text string) int { return countTo(text, math.MaxInt) }

// CountMessage counts m as the model sees it. It ignores m.Tokens.
func CountMessage(m agent.Message) int {
	n := framing(m)
	for _, part := range parts(m) {
		n += Count(part)
	}
	return n
}

// CountPrompt counts the instructions and the tools' specifications.
func CountPrompt(p agent.Prompt) int {
	n := messageOverhead + Count(p.System)
	for _, tool := range p.Tools {
		n += callOverhead + Count(tool.Name) + Count(tool.Description) + Count(string(tool.Schema))
	}
	return n
}

// parts returns what can be shortened in m: its text, its reasoning, and then
// each call's arguments.
func parts(m agent.Message) []string {
	all := []string{m.Text, m.Reasoning}
	for _, call := range m.Calls {
		all = append(all, string(call.Arguments))
	}
	return all
}

// framing counts what cannot be shortened in m.
func framing(m agent.Message) int {
	n := messageOverhead
	for _, call := range m.Calls {
		n += callOverhead + Count(call.Name)
	}
	return n
}

// countTo is Count, but stops at the first count above limit.
func countTo(text string, limit int) int {
	_, n := scan(text, limit)
	return n
}

// scan counts text until the count passes limit, and returns that count with
// the length of the start of text that is within the limit.
func scan(text string, limit int) (within, count int) {
	if text == "" {
		return 0, 0
	}
	v := loadVocabulary()
	for within < len(text) {
		piece := nextPiece(text[within:])
		if count += v.count(piece); count > limit {
			break
		}
		within += len(piece)
	}
	return within, count
}

func total(messages []agent.Message) int {
	n := 0
	for i := range messages {
		n += tokensOf(&messages[i])
	}
	return n
}

func tokensOf(m *agent.Message) int {
	if m.Tokens > 0 {
		return m.Tokens
	}
	return CountMessage(*m)
}
