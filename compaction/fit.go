package compaction

import (
	"slices"

	"github.com/harness/harness/agent"
)

// thinRequests keeps the requests of removed turns from crowding out the work.
// They may take a quarter of the room, or more while half of it stays free.
func thinRequests(messages []agent.Message, budget int) []agent.Message {
	fixed := pinned(messages)
	room, rest := budget-fixed, total(keepRequests(messages, 0))-fixed
	return keepRequests(messages, max(room/4, room/2-rest))
}

// keepRequests keeps, of the requests that cuts left between the first and the
// latest, the newest that fit in allowance.
func keepRequests(messages []agent.Message, allowance int) []agent.Message {
	first, latest := pins(messages)
	head := remains(messages)
	kept := make([]agent.Message, 0, len(messages))
	for i, m := range slices.Backward(messages) {
		if i < head && m.IsRequest() && i != first && i != latest {
			if m.Tokens > allowance {
				continue
			}
			allowance -= m.Tokens
		}
		kept = append(kept, m)
	}
	slices.Reverse(kept)
	return kept
}

// squeeze is the last resort, when only the latest step is left to shorten.
// The result is over budget if even that fails.
func squeeze(messages []agent.Message, budget int) []agent.Message {
	if short := clipLargest(messages, budget); total(short) <= budget {
		return short
	}
	return clipLargest(keepRequests(messages, 0), budget)
}

// clipLargest clips messages to one size, the largest at which they fit.
func clipLargest(messages []agent.Message, budget int) []agent.Message {
	first, latest := pins(messages)
	head := remains(messages)
	short, room := slices.Clone(messages), budget
	var flexible, sizes []int
	for i, m := range messages {
		isMarker := m.Kind == agent.KindSummary && m.Tokens <= markerTokens()
		if i == first || i == latest || isMarker || i < head && m.IsRequest() {
			room -= m.Tokens
		} else {
			flexible, sizes = append(flexible, i), append(sizes, m.Tokens)
		}
	}
	// A message may not shrink as far as it is asked to, so the others give more.
	for limit := min(level(sizes, room), budget); total(short) > budget; limit = limit * 7 / 8 {
		for _, i := range flexible {
			short[i] = Admit(messages[i], limit)
		}
		if limit <= 0 {
			break
		}
	}
	return short
}
