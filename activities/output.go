package activities

import (
	"sync"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// liveRate is the most bytes a second of a call's output that viewers are shown.
const liveRate = 32 << 10

// liveOutput is a call's [agent.Call.Output].
type liveOutput struct {
	c *invocation

	mu     sync.Mutex
	second time.Time
	used   int
}

func (o *liveOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if now := time.Now(); now.Sub(o.second) >= time.Second {
		o.second, o.used = now, 0
	}
	room := liveRate - o.used
	if room <= 0 {
		return len(p), nil
	}
	shown := text.Head(o.c.kit.mask.Replace(string(p[:min(len(p), 2*liveRate)])), room)
	if o.used += len(p); o.used > liveRate {
		shown += "\n[output is too fast to show; skipping]\n"
	}
	o.c.publish(agent.Event{Type: agent.EventToolOutput, Step: o.c.view.Last.Step, Position: o.c.id.Position, Tool: o.c.call.Name, Text: shown})
	return len(p), nil
}
