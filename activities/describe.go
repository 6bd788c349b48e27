package activities

import (
	"hash/fnv"
	"io"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/internal/transcript"
)

// The most bytes of an answer that enter history. A parent reads a background
// agent's answer from the store, so its own history need not grow with it.
const (
	maxAnswer      = 32 << 10
	maxChildAnswer = 200
)

// describe tells the workflow what it needs to know of an entry.
func (v *visit) describe(e agent.Entry, usage agent.Usage) payload.Advance {
	out := payload.Advance{Head: e.Seq, Steps: e.Step, Usage: usage, Limit: e.Limit}
	for _, m := range e.Messages {
		if m.ID != "" {
			out.Taken = append(out.Taken, m.ID)
		}
	}
	reply, ok := transcript.Reply(e)
	switch {
	case !ok:
	case len(reply.Calls) > 0:
		for _, call := range reply.Calls {
			out.Calls = append(out.Calls, v.kit.outline(call))
		}
	case e.Truncated && e.Limit == "":
		out.Truncated = true
	default:
		most := maxAnswer
		if v.Depth > 0 {
			most = maxChildAnswer
		}
		out.Answer = &payload.Answer{Text: text.Head(reply.Text, most), Cut: len(reply.Text) > most}
	}
	return out
}

func (k *kit) outline(call agent.ToolCall) payload.Call {
	t := k.tools[call.Name]
	if t == nil {
		return payload.Call{Tool: text.Line(call.Name, 64), Short: true, ReadOnly: true} // it will only be told so
	}
	main, _ := t.mainArgument(call)
	out := payload.Call{Tool: t.Name, Summary: text.Line(k.mask.Replace(text.Head(main, 1000)), 60), Short: t.Short, ReadOnly: t.ReadOnly}
	if t.Private {
		out.Lane = t.provider
	}
	return out
}

// preview is as much of a text as a live event carries.
func preview(s string) string {
	const most = 2000
	if len(s) <= most {
		return s
	}
	return text.Head(s, most) + "…"
}

func lineOf(s string) string { return text.Line(s, 120) }

// hash is never zero.
func hash(parts ...string) uint32 {
	h := fnv.New32a()
	for _, part := range parts {
		_, _ = io.WriteString(h, part) // a hash cannot fail
	}
	return h.Sum32() | 1
}
