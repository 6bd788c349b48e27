package compaction

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// Admit returns m as the model sees it, with Tokens set. If m takes more than
// maxTokens, its longest parts are cut to a head, a tail and a notice of how
// to read the rest by m.Ref. The notice is kept even if it does not fit.
//
// The result depends only on the arguments, and what is left out is not counted.
// A message whose Tokens is set and fits is returned at once.
func Admit(m agent.Message, maxTokens int) agent.Message {
	if m.Tokens > 0 && m.Tokens <= maxTokens {
		return m
	}
	all, frame := parts(m), framing(m)
	sizes := make([]int, len(all))
	m.Tokens = frame
	for i, part := range all {
		sizes[i] = countTo(part, max(maxTokens, 0))
		m.Tokens += sizes[i]
	}
	if m.Tokens <= maxTokens {
		return m
	}
	limit := level(sizes, maxTokens-frame)
	m.Text = clip(m.Text, limit, m.Ref, true)
	m.Reasoning = clip(m.Reasoning, limit, m.Ref, false)
	m.Calls = slices.Clone(m.Calls)
	for i, call := range m.Calls {
		m.Calls[i].Arguments = clipArguments(call.Arguments, limit, m.Ref)
	}
	m.Tokens = CountMessage(m)
	return m
}

// level returns the highest cap on sizes under which their sum is within room.
func level(sizes []int, room int) int {
	for i, size := range slices.Sorted(slices.Values(sizes)) {
		if share := room / (len(sizes) - i); size > share {
			return max(share, 0)
		}
		room -= size
	}
	return math.MaxInt
}

var gapNotice = regexp.MustCompile(`\n\[… (\d+) bytes left out: transcript_read ref "[^"]*", offset (\d+)\]\n`)

// notice stands for a gap. Offsets are known only in a message's text.
func notice(ref string, paged bool, offset, size int) string {
	switch {
	case ref == "":
		return "\n[… left out: see transcript_search]\n"
	case !paged:
		return fmt.Sprintf("\n[… left out: transcript_read ref %q]\n", ref)
	}
	return fmt.Sprintf("\n[… %d bytes left out: transcript_read ref %q, offset %d]\n", size, ref, offset)
}

// clip shortens s to limit tokens: two parts of head to one of tail.
func clip(s string, limit int, ref string, paged bool) string {
	if countTo(s, limit) <= limit {
		return s
	}
	front, back, size := original(s)
	for room := max(limit-Count(notice(ref, paged, size, size)), 0); ; {
		end, _ := scan(front, room-room/3)
		last := tail(text.Tail(back, size-end), room/3)
		short := s[:end] + notice(ref, paged, end, size-end-len(last)) + last
		n := Count(short)
		switch {
		case n <= limit:
			return short
		case room > 0:
			room = max(room-(n-limit), 0)
		case countTo(s, n) <= n:
			return s
		default:
			return short
		}
	}
}

// original returns what s holds of the start and the end of the text that it
// stands for, and that text's size, so that offsets hold when a clipped text is
// clipped again. A notice of ours, unlike one that the text quotes, stands at
// the offset that it names.
func original(s string) (front, back string, size int) {
	for _, at := range gapNotice.FindAllStringSubmatchIndex(s, -1) {
		gap, err := strconv.ParseInt(s[at[2]:at[3]], 10, 32)
		if err == nil && s[at[4]:at[5]] == strconv.Itoa(at[0]) {
			front, back = s[:at[0]], s[at[1]:]
			return front, back, len(front) + int(gap) + len(back)
		}
	}
	return s, s, len(s)
}

// tail returns an end of s that takes about limit tokens at most.
func tail(s string, limit int) string {
	s = text.Tail(s, 6*limit)
	for excess := Count(s) - limit; excess > 0 && s != ""; {
		piece := nextPiece(s)
		excess -= Count(piece)
		s = s[len(piece):]
	}
	return s
}

// clipArguments shortens a JSON object to one of limit tokens. It keeps the
// fields if it can, so that the call still looks like one that the tool takes.
func clipArguments(arguments json.RawMessage, limit int, ref string) json.RawMessage {
	if countTo(string(arguments), limit) <= limit {
		return arguments
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(arguments, &fields) // anything else has no fields to keep
	for share := limit; share > 0 && len(fields) > 0 && len(fields) < limit; share /= 2 {
		short := make(map[string]json.RawMessage, len(fields))
		for name, value := range fields {
			short[name] = value
			if countTo(string(value), share) > share {
				content := string(value)
				_ = json.Unmarshal(value, &content) // a list or object is clipped as its JSON
				short[name] = encode(clip(content, share*3/4, ref, false))
			}
		}
		if data := encode(short); countTo(string(data), limit) <= limit {
			return data
		}
	}
	stub := encode(map[string]string{"arguments": notice(ref, false, 0, 0)})
	if n := Count(string(stub)); countTo(string(arguments), n) <= n {
		return arguments
	}
	return stub
}

func encode[T any](value T) json.RawMessage {
	result, _ := agent.ResultOf(&value) // strings and decoded JSON can be encoded
	return json.RawMessage(result.Text)
}
