package harness_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/harnesstest"
)

var reader = agent.NewTool("read", "", func(_ context.Context, in target) (string, error) {
	return "page " + in.To + strings.Repeat(" words of a long document", 160), nil
}, agent.ReadOnly, agent.Short)

// reads notes a todo, then reads n pages, and writes summaries when asked.
func reads(n int32) harnesstest.Script {
	var page atomic.Int32
	return func(req request) reply {
		switch {
		case len(req.Tools) == 0:
			return say("The agent has read some pages of a long document, and is to go on.")
		case page.Add(1) == 1:
			return call("todos_add", `{"todos":[{"title":"find the moral"}]}`)
		case page.Load() > n:
			return say("done")
		}
		return to("read", fmt.Sprint(page.Load()))
	}
}

func (r *rig) cuts() (n int) {
	for entry, err := range r.Transcript(r.ctx, 1) {
		r.ok(err)
		if entry.Cut != nil {
			n++
		}
	}
	return n
}

func TestLongTaskKeepsItsTaskAndTodosInASmallWindow(t *testing.T) {
	r := newRig(t, harness.Config{Tools: []agent.Tool{reader}}, reads(150), harnesstest.WithWindow(16_000), harnesstest.EnforceWindow())
	r.start("read the saga", agent.Settings{})
	r.reaches(agent.Done)
	for _, req := range r.model.Requests()[1:] {
		assert.LessOrEqual(t, req.Tokens(), 16_000)
		if len(req.Tools) > 0 {
			assert.Contains(t, said(req), "read the saga")
			assert.Contains(t, said(req), "find the moral")
		}
	}
	assert.InDelta(t, 15, r.cuts(), 10, "cuts are rare")
	assert.Len(t, r.messages(agent.RoleTool), 150, "the transcript is whole")
}

func TestOverflowCompactsAndResends(t *testing.T) {
	r := newRig(t, harness.Config{Tools: []agent.Tool{reader}}, reads(40), harnesstest.WithWindow(12_000), harnesstest.EnforceWindow())
	r.start("task", agent.Settings{ContextWindow: 100_000})
	r.reaches(agent.Done)
	refused := 0
	for _, req := range r.model.Requests() {
		if req.Tokens() > 12_000 {
			refused++
		}
	}
	assert.Equal(t, 1, refused)
}

func TestWindowThatHasNoRoomPausesWithTheReason(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(say("done")), harnesstest.WithWindow(300), harnesstest.EnforceWindow())
	r.start("task", agent.Settings{ContextWindow: 100_000})
	assert.Contains(t, r.reaches(agent.Paused).Reason, "no room")
	r.model.SetWindow(100_000)
	r.ok(r.Resume(r.ctx, agent.Settings{}))
	r.reaches(agent.Done)
}

func TestUnknownWindowIsAnnounced(t *testing.T) {
	r := newRig(t, harness.Config{}, steps(say("done")), harnesstest.WithWindow(0))
	r.start("task", agent.Settings{Model: "unheard-of"})
	for event, err := range r.Events(r.ctx, 0) {
		r.ok(err)
		require.NotEqual(t, agent.Done, event.Phase)
		if event.Type == agent.EventNotice {
			assert.Contains(t, event.Text, "--context-window")
			break
		}
	}
}

func TestWorkerLostWhileSummarisingLosesNothing(t *testing.T) {
	gate, script := newLatch(), reads(30)
	strategy := compaction.Summarize(compaction.GroupsExceed(20))
	r := newRig(t, harness.Config{Tools: []agent.Tool{reader}, Compaction: strategy}, func(req request) reply {
		if len(req.Tools) == 0 {
			_ = gate.pass(req.Context)
		}
		return script(req)
	})
	r.start("task", agent.Settings{})
	r.await(gate.reached)
	r.ok(r.Send(r.ctx, "sent during the summary"))
	r.restart()
	gate.open()
	r.reaches(agent.Done)
	assert.Len(t, r.messages(agent.RoleTool), 30)
	assert.Contains(t, said(r.lastRequest()), "has read some pages")
	assert.Equal(t, []string{"task", "sent during the summary"}, r.messages(agent.RoleUser))
}

func TestEndedSessionCanBeCompacted(t *testing.T) {
	r := newRig(t, harness.Config{Tools: []agent.Tool{reader}}, reads(12))
	r.start("task", agent.Settings{})
	r.reaches(agent.Done)
	before := r.lastRequest().Tokens()
	r.ok(r.Compact(r.ctx))
	assert.Equal(t, "done", r.reaches(agent.Done).Answer)
	assert.Equal(t, 1, r.cuts())
	_, err := r.Run(r.ctx, "more")
	r.ok(err)
	assert.Less(t, r.lastRequest().Tokens(), before/2)
}
