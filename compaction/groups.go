package compaction

import (
	"slices"

	"github.com/harness/harness/agent"
)

// Groups splits messages into the units that stay or go together: a message
// with tool calls and its results, or any other message alone. The groups
// share the memory of messages.
func Groups(messages []agent.Message) [][]agent.Message {
	var groups [][]agent.Message
	for len(messages) > 0 {
		n := 1
		for len(messages[0].Calls) > 0 && n < len(messages) && messages[n].Role == agent.RoleTool {
			n++
		}
		groups, messages = append(groups, messages[:n:n]), messages[n:]
	}
	return groups
}

// remains returns the length of what earlier cuts left at the start of
// messages: requests and summaries, up to the last summary.
func remains(messages []agent.Message) int {
	n := 0
	for i := range messages {
		if messages[i].Kind == agent.KindSummary {
			n = i + 1
		} else if !messages[i].IsRequest() {
			break
		}
	}
	return n
}

// pins returns the indexes of the first and the latest request, or -1.
func pins(messages []agent.Message) (first, latest int) {
	first = slices.IndexFunc(messages, agent.Message.IsRequest)
	latest = len(messages) - 1
	for latest >= 0 && !messages[latest].IsRequest() {
		latest--
	}
	return first, latest
}

// pinned counts the first and the latest request, which no cut touches.
func pinned(messages []agent.Message) int {
	first, latest := pins(messages)
	switch {
	case first < 0:
		return 0
	case first == latest:
		return tokensOf(&messages[first])
	}
	return tokensOf(&messages[first]) + tokensOf(&messages[latest])
}

// history is a conversation as the built-in strategies see it.
type history struct {
	all    []agent.Message
	head   []agent.Message   // the remains of earlier cuts
	groups [][]agent.Message // the rest, oldest first
}

func newHistory(messages []agent.Message) history {
	n := remains(messages)
	return history{all: messages, head: messages[:n], groups: Groups(messages[n:])}
}

// spare limits a cut of the n oldest groups. The newest group stays, as do
// results that the model has yet to see, and a cut does not end in requests,
// which would only be put back.
func (h history) spare(n int) int {
	n = min(n, len(h.groups)-1)
	for i, group := range slices.Backward(h.groups) {
		if len(group[0].Calls) > 0 {
			n = min(n, i)
		}
		if group[0].Role != agent.RoleUser {
			break
		}
	}
	for n > 0 && h.groups[n-1][0].IsRequest() {
		n--
	}
	return max(n, 0)
}

// split returns the messages up to and after the n oldest groups.
func (h history) split(n int) (old, recent []agent.Message) {
	at := len(h.head)
	for _, group := range h.groups[:n] {
		at += len(group)
	}
	return h.all[:at], h.all[at:]
}

// drop removes the n oldest groups, but for their requests. A summary, if
// given, takes their place and that of earlier summaries.
func (h history) drop(n int, summary string) []agent.Message {
	if n == 0 {
		return h.all
	}
	_, recent := h.split(n)
	stays := slices.DeleteFunc(slices.Clone(h.head), agent.Message.IsRequest)
	if summary != "" {
		stays = []agent.Message{marker(removedText + "\nA summary of them:\n\n" + summary)}
	}
	return mend(h.all, slices.Concat(stays, recent))
}

// foldedTokens is the size of a folded result, or of a folded call's arguments.
const foldedTokens = 100

// foldSaves returns the tokens that folding m frees: none unless it is a call
// or a result, and folding at least halves it.
func foldSaves(m *agent.Message) int {
	folded := foldedTokens * (1 + len(m.Calls))
	if n := tokensOf(m); n > 2*folded && (m.Role == agent.RoleTool || len(m.Calls) > 0) {
		return n - folded
	}
	return 0
}

// fold shortens the results and long calls in the n oldest groups.
func (h history) fold(n int) []agent.Message {
	old, _ := h.split(n)
	folded := slices.Clone(h.all)
	for i := range old {
		if saved := foldSaves(&old[i]); saved > 0 {
			folded[i] = Admit(old[i], tokensOf(&old[i])-saved)
		}
	}
	return folded
}
