// Package recall lets the model read what compaction or clipping took out of
// its context: it pages through any message of the session, and searches them all.
package recall

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

const (
	readTool   = "transcript_read"
	searchTool = "transcript_search"

	maxQuery = 1000
	// A search shows so many matches of one message, and so many bytes around each.
	matchesPerMessage = 3
	around            = 80
	// span is how many entries a search takes at a time, on its way back.
	span = 64
)

// New returns the provider, named "recall".
func New() agent.Provider {
	return agent.Provider{Name: "recall", Tools: []agent.Tool{
		agent.NewTool(readTool, "Read a shortened message whole.", read, agent.ReadOnly, agent.Short),
		agent.NewTool(searchTool, "Find text in all earlier messages.", search, agent.ReadOnly),
	}}
}

// pageSize is a tenth of the window even at two bytes a token. A page that was
// clipped in turn would hide the very text that the model came for.
func pageSize(s *agent.Session) int { return s.Settings.PageSize() * 2 / 5 }

// whole returns the text that offsets count bytes in.
func whole(m agent.Message) string {
	if len(m.Calls) == 0 {
		return m.Text
	}
	var b strings.Builder
	b.WriteString(m.Text)
	for _, call := range m.Calls {
		fmt.Fprintf(&b, "\n%s %s", call.Name, call.Arguments)
	}
	return b.String()
}

type readArgs struct {
	Ref    string `json:"ref"`
	Offset int    `json:"offset,omitempty"`
}

func read(ctx context.Context, in readArgs) (string, error) {
	s := agent.CallFrom(ctx).Session
	m, err := find(ctx, s, in.Ref)
	if err != nil {
		return "", err
	}
	all := whole(m)
	if in.Offset < 0 || in.Offset > len(all) {
		return "", fmt.Errorf("offset must be from 0 to %d, the message's size in bytes", len(all))
	}
	start := len(text.Head(all, in.Offset))
	page := text.Head(all[start:], pageSize(s))
	if end := start + len(page); end < len(all) {
		return fmt.Sprintf("%s\n[%d bytes in all; go on with offset %d]", page, len(all), end), nil
	}
	return page + "\n[end of message]", nil
}

func find(ctx context.Context, s *agent.Session, ref string) (agent.Message, error) {
	left, right, _ := strings.Cut(strings.TrimSpace(ref), ".")
	seq, badSeq := strconv.Atoi(left)
	index, badIndex := strconv.Atoi(right)
	if badSeq == nil && badIndex == nil && index >= 0 {
		for e, err := range s.Store.Entries(ctx, s.Key, seq, seq) {
			if err != nil {
				return agent.Message{}, err
			}
			if index < len(e.Messages) {
				return e.Messages[index], nil
			}
		}
	}
	return agent.Message{}, fmt.Errorf(`no message has the ref %.40q; a ref is like "12.0", and %s finds them`, ref, searchTool)
}

type searchArgs struct {
	Query  string `json:"query"`
	Before int    `json:"before,omitempty"`
}

// search returns a page of matches, newest first. It holds one entry at a time.
func search(ctx context.Context, in searchArgs) (string, error) {
	s := agent.CallFrom(ctx).Session
	if strings.TrimSpace(in.Query) == "" || len(in.Query) > maxQuery {
		return "", fmt.Errorf("query must be the text to find, of 1 to %d bytes", maxQuery)
	}
	query, last := fold(in.Query), s.Head
	if in.Before > 0 {
		last = min(last, in.Before-1)
	}
	var page strings.Builder
	for ; last > 0; last -= span {
		type result struct {
			seq   int
			lines string
		}
		var results []result
		for e, err := range s.Store.Entries(ctx, s.Key, max(last-span+1, 1), last) {
			if err != nil {
				return "", err
			}
			if lines := matches(e, query, pageSize(s)); lines != "" {
				results = append(results, result{e.Seq, lines})
			}
		}
		for _, r := range slices.Backward(results) {
			if page.Len() > 0 && page.Len()+len(r.lines) > pageSize(s) {
				return fmt.Sprintf("%s[for older matches, set before to %d]", &page, r.seq+1), nil
			}
			page.WriteString(r.lines)
		}
	}
	if page.Len() == 0 {
		return "No matches. The query is plain text, in any letter case; try a shorter one.", nil
	}
	return strings.TrimSuffix(page.String(), "\n"), nil
}

// matches returns a line for each match in an entry, within about size bytes.
// It passes over these tools' own calls and results, which only repeat the rest.
func matches(e agent.Entry, query string, size int) string {
	own := func(tool string) bool { return tool == readTool || tool == searchTool }
	var b strings.Builder
	for i, m := range slices.Backward(e.Messages) {
		if own(m.Tool) || len(m.Calls) > 0 && !slices.ContainsFunc(m.Calls, func(c agent.ToolCall) bool { return !own(c.Name) }) {
			continue
		}
		all := whole(m)
		folded, from := fold(all), 0
		for range matchesPerMessage {
			at := strings.Index(folded[from:], query)
			if at < 0 {
				break
			}
			at += from
			before, after := text.Tail(all[:at], around), text.Head(all[at:], 2*around)
			line := fmt.Sprintf("ref %d.%d offset %d (%s): %s\n", e.Seq, i, at-len(before),
				strings.TrimSpace(string(m.Role)+" "+m.Tool), text.Line(before+after, 3*around))
			if b.Len() > 0 && b.Len()+len(line) > size {
				return b.String() + fmt.Sprintf("[entry %d has more; narrow the query]\n", e.Seq)
			}
			b.WriteString(line)
			from = at + len(after)
		}
	}
	return b.String()
}

// fold lowers the letters whose size that does not change, so that offsets hold.
func fold(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if lower := unicode.ToLower(r); lower != r && utf8.RuneLen(lower) == size {
			b.WriteRune(lower)
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}
