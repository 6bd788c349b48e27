package compaction

import (
	"context"

	"github.com/harness/harness/agent"
)

// Default returns Window(0.9, 0.35).
func Default() Strategy { return Window(0.9, 0.35) }

// Window keeps a conversation within its budget by rare, deep cuts. It acts
// when the share start of the room is used, and aims for the share target,
// where the room is the budget less the first and the latest request.
//
// The newest groups stay as they are, up to a third of the target. Older
// results are folded. If that is not enough, the older groups are summarized,
// and if no summary can be had they are removed.
func Window(start, target float64) Strategy { return window{start, min(target, start)} }

type window struct{ start, target float64 }

func (window) String() string { return "window" }

func (w window) Due(c Context) bool {
	fixed := pinned(c.Messages)
	if float64(total(c.Messages)-fixed) <= w.start*float64(c.Budget-fixed) {
		return false
	}
	_, n, _ := w.plan(c)
	return n > 0
}

// plan returns how many groups are old, and the size to aim for.
func (w window) plan(c Context) (h history, n, aim int) {
	fixed, size := pinned(c.Messages), c.Budget
	if c.Force {
		size = min(size, total(c.Messages))
	}
	room := int(w.target * float64(size-fixed))
	h = newHistory(c.Messages)
	n = len(h.groups)
	for recent := 0; n > 0; n-- {
		if group := h.groups[n-1]; !group[0].IsRequest() || n < len(h.groups) {
			if recent += total(group); recent > room/3 {
				break
			}
		}
	}
	return h, h.spare(n), fixed + room
}

func (w window) Compact(ctx context.Context, c Context) ([]agent.Message, error) {
	h, n, aim := w.plan(c)
	if folded := h.fold(n); n == 0 || total(folded) <= aim {
		return folded, nil
	}
	// The model reads the groups as they were before this folding.
	summary, err := summarize(ctx, c, h, n)
	if err != nil {
		return nil, err
	}
	return h.drop(n, summary), nil
}
