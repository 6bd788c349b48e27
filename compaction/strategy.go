package compaction

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
)

type method string

const (
	folding     method = "fold"
	sliding     method = "slide"
	truncating  method = "truncate"
	summarizing method = "summarize"
)

// Cut is a [Strategy] that works through the oldest groups once its trigger
// fires, until the trigger no longer would or only the newest are left.
type Cut struct {
	method      method
	when, until Trigger
	keep        int
}

func newCut(m method, when Trigger, keep int) Cut {
	return Cut{method: m, when: when, until: func(s Size) bool { return !when(s) }, keep: keep}
}

// Fold shortens old tool results, and long calls, to a head, a tail and a
// reference. It spares the newest 4 groups.
func Fold(when Trigger) Cut { return newCut(folding, when, 4) }

// Slide removes whole turns. It spares the newest.
func Slide(when Trigger) Cut { return newCut(sliding, when, 1) }

// Truncate removes groups. It spares the newest 2.
func Truncate(when Trigger) Cut { return newCut(truncating, when, 2) }

// Summarize has the model condense all groups but the newest 4. If the model
// refuses or says nothing, they stay as they are.
func Summarize(when Trigger) Cut { return newCut(summarizing, when, 4).Until(Never) }

// Keep returns the cut with another number of groups to spare; for [Slide], of turns.
func (c Cut) Keep(n int) Cut {
	c.keep = max(n, 1)
	return c
}

// Until returns the cut, set to stop when target fires. A target well below the
// trigger makes cuts rare, which keeps the prompt cached.
func (c Cut) Until(target Trigger) Cut {
	c.until = target
	return c
}

// String returns "fold", "slide", "truncate" or "summarize".
func (c Cut) String() string { return string(c.method) }

// Due reports whether the trigger fires and there is something to cut.
func (c Cut) Due(in Context) bool {
	_, n := c.plan(in)
	return n > 0
}

// Compact implements [Strategy].
func (c Cut) Compact(ctx context.Context, in Context) ([]agent.Message, error) {
	h, n := c.plan(in)
	switch {
	case n == 0:
		return in.Messages, nil
	case c.method == folding:
		return h.fold(n), nil
	case c.method != summarizing:
		return h.drop(n, ""), nil
	}
	summary, err := summarize(ctx, in, h, n)
	if summary == "" {
		return in.Messages, err
	}
	return h.drop(n, summary), nil
}

// plan returns how many of the oldest groups the cut would work on.
func (c Cut) plan(in Context) (h history, n int) {
	size := measure(in)
	if !c.when(size) || c.until(size) {
		return h, 0
	}
	h = newHistory(in.Messages)
	if c.method == folding {
		return h, c.planFold(h, size)
	}
	size.Tokens += markerTokens()
	for n < len(h.groups)-1 {
		group, endsTurn := h.groups[n], h.groups[n+1][0].IsRequest()
		if c.method == sliding && size.Turns <= c.keep || c.method != sliding && size.Groups <= c.keep {
			break
		}
		n++
		size.Groups--
		size.Messages -= len(group)
		size.ToolCalls -= len(group[0].Calls)
		if endsTurn {
			size.Turns--
		}
		if !group[0].IsRequest() {
			size.Tokens -= total(group)
			if (endsTurn || c.method != sliding) && c.until(size) {
				break
			}
		}
	}
	return h, h.spare(n)
}

func (c Cut) planFold(h history, size Size) (n int) {
	for i, group := range h.groups[:h.spare(len(h.groups)-c.keep)] {
		for j := range group {
			if saved := foldSaves(&group[j]); saved > 0 {
				n, size.Tokens = i+1, size.Tokens-saved
			}
		}
		if c.until(size) {
			break
		}
	}
	return n
}

type pipeline []Strategy

// Pipeline runs each of stages that is due, in order, on what the one before left.
func Pipeline(stages ...Strategy) Strategy { return pipeline(stages) }

func (p pipeline) String() string {
	names := make([]string, len(p))
	for i, stage := range p {
		names[i] = "custom"
		if named, ok := stage.(fmt.Stringer); ok {
			names[i] = named.String()
		}
	}
	return strings.Join(names, ", ")
}

func (p pipeline) Due(c Context) bool {
	return slices.ContainsFunc(p, func(s Strategy) bool { return s.Due(c) })
}

func (p pipeline) Compact(ctx context.Context, c Context) ([]agent.Message, error) {
	for _, stage := range p {
		var err error
		if c.Messages, err = run(ctx, stage, c); err != nil {
			return nil, err
		}
	}
	return c.Messages, nil
}

type custom struct {
	when    Trigger
	compact func(context.Context, Context) ([]agent.Message, error)
}

// Func makes a strategy of a function, which runs when the trigger fires or a
// cut is forced. It should leave the trigger false, or it will run on every
// step. It may change its messages freely: [Apply] mends what it breaks.
func Func(when Trigger, compact func(context.Context, Context) ([]agent.Message, error)) Strategy {
	return custom{when, compact}
}

func (f custom) Due(c Context) bool {
	return f.when(measure(c)) && newHistory(c.Messages).spare(len(c.Messages)) > 0
}

func (f custom) Compact(ctx context.Context, c Context) ([]agent.Message, error) {
	return f.compact(ctx, c)
}
