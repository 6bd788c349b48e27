package compaction

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/harness/harness/agent"
)

const (
	removedText = "[Earlier steps were removed to save room. They did happen: go on from here, and do not repeat them. " +
		"transcript_search finds their details.]"
	answeredText = "[The requests above were answered: that work is done, do not redo it. transcript_search finds the answers.]"
)

func marker(text string) agent.Message {
	m := agent.Message{Role: agent.RoleUser, Kind: agent.KindSummary, Text: text}
	m.Tokens = CountMessage(m)
	return m
}

// markerTokens is the most that mend adds beside requests.
var markerTokens = sync.OnceValue(func() int { return marker(removedText).Tokens + marker(answeredText).Tokens })

// placed is a group, and the index in the original that it belongs at.
type placed struct {
	group []agent.Message
	at    int
	// added means that the group is new, and stands just before that index.
	added bool
}

// mend makes a sound conversation of what a strategy left of the original. It
// puts every request back in its place, and tells the model that steps are
// missing and which requests have been answered.
func mend(original, left []agent.Message) []agent.Message {
	groups := place(original, Groups(paired(left)))
	survives, explained := make([]bool, len(original)), false
	for _, p := range groups {
		if !p.added {
			survives[p.at] = true
		}
		explained = explained || p.group[0].Kind == agent.KindSummary
	}

	answered, removed := -1, -1
	for i, m := range original {
		switch {
		case m.IsRequest():
			groups = append(groups, placed{group: original[i : i+1], at: i})
		case m.Kind == agent.KindSummary && m.Text == answeredText:
			answered = i
		case !survives[i] && m.Role != agent.RoleTool:
			removed = i
			// An answer that feedback follows did not end the work.
			if m.Role == agent.RoleAssistant && len(m.Calls) == 0 && (i+1 == len(original) || original[i+1].IsRequest()) {
				answered = i
			}
		}
	}
	if answered >= 0 {
		groups = append(groups, placed{group: []agent.Message{marker(answeredText)}, at: answered})
	}
	if removed >= 0 && !explained {
		groups = append(groups, placed{group: []agent.Message{marker(removedText)}, at: removed})
	}

	// Of groups with one index, those from the strategy come first, in its order.
	slices.SortStableFunc(groups, func(a, b placed) int { return cmp.Compare(a.at, b.at) })
	mended := make([]agent.Message, 0, len(left))
	for _, p := range groups {
		mended = append(mended, p.group...)
	}
	return mended
}

// identity tells messages apart in a way that survives shortening.
type identity struct {
	role      agent.Role
	kind      agent.Kind
	ref, mark string
}

func identify(m agent.Message) identity {
	id := identity{role: m.Role, kind: m.Kind, ref: m.Ref}
	if len(m.Calls) > 0 {
		id.mark = m.Calls[0].ID
	} else if m.Ref == "" {
		id.mark = m.Text
	}
	return id
}

// place finds groups in the original, from the end, since strategies keep the
// newest. It leaves out what mend restores. A request that the user never made
// becomes a summary.
func place(original []agent.Message, groups [][]agent.Message) []placed {
	indexes := map[identity][]int{}
	for i, m := range original {
		id := identify(m)
		indexes[id] = append(indexes[id], i)
	}
	unanswered := len(original)
	for unanswered > 0 && original[unanswered-1].IsRequest() {
		unanswered--
	}

	var all []placed
	next := len(original)
	for _, group := range slices.Backward(groups) {
		m := &group[0]
		candidates := indexes[identify(*m)]
		if m.IsRequest() && len(candidates) == 0 {
			m.Kind = agent.KindSummary
		}
		before, _ := slices.BinarySearch(candidates, next)
		found := before > 0 && m.Kind != agent.KindSummary
		if found {
			next = candidates[before-1]
		}
		if m.Kind == agent.KindSummary && !strings.Contains(m.Text, "transcript_search") {
			*m = marker(removedText + "\n\n" + m.Text)
		}
		if !m.IsRequest() && (m.Kind != agent.KindSummary || m.Text != answeredText) {
			all = append(all, placed{group: group, at: min(next, unanswered), added: !found})
		}
	}
	slices.Reverse(all)
	return all
}

// paired returns a copy of messages without the calls that lack a result, the
// results that lack a call, and anything else that an endpoint would refuse.
func paired(messages []agent.Message) []agent.Message {
	var sound []agent.Message
	for _, group := range Groups(messages) {
		m, results := group[0], slices.Clone(group[1:])
		var calls []agent.ToolCall
		var answers []agent.Message
		for _, call := range m.Calls {
			i := slices.IndexFunc(results, func(r agent.Message) bool { return r.CallID == call.ID && len(r.Calls) == 0 })
			if i >= 0 && m.Role == agent.RoleAssistant && json.Valid(call.Arguments) {
				calls, answers = append(calls, call), append(answers, results[i])
				results = slices.Delete(results, i, i+1)
			}
		}
		emptied := false
		if len(calls) < len(m.Calls) {
			m.Calls, m.Extra = calls, nil
			m.Tokens, emptied = CountMessage(m), len(calls) == 0 && m.Text == ""
		}
		if !emptied && (m.Role == agent.RoleUser || m.Role == agent.RoleAssistant) {
			sound = append(append(sound, m), answers...)
		}
	}
	return sound
}
