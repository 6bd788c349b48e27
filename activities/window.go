package activities

import (
	"cmp"
	"context"
	"fmt"

	"github.com/harness/harness/agent"
)

const (
	// cautiousWindow is assumed if nobody knows better. An overflow corrects it.
	cautiousWindow = 32 << 10
	// The most tokens of one result that the model is shown, and the most that
	// are kept free for a reply when no output cap is set.
	maxShown   = 25_000
	maxReserve = 16 << 10
)

// window returns the context window: the setting, else the server's word, else
// a cautious guess; but never more than an overflow has shown it to be.
func (k *kit) window(ctx context.Context, settings agent.Settings) (tokens int, guessed bool) {
	if d, ok := k.Model.(agent.Describer); ok && settings.ContextWindow == 0 && !k.asked.Load() {
		k.reported.Store(int64(d.Window(ctx, settings.Model)))
		k.asked.Store(ctx.Err() == nil)
	}
	known, learned := cmp.Or(settings.ContextWindow, int(k.reported.Load())), int(k.learned.Load())
	tokens = cmp.Or(known, cautiousWindow)
	if learned > 0 {
		tokens = min(tokens, learned)
	}
	return tokens, known == 0 && learned == 0
}

// forgetWindow is called after a fault: a local server may come back with another window.
func (k *kit) forgetWindow() {
	k.asked.Store(false)
	k.learned.Store(0)
}

// announceWindow tells the user of a guess, once. A server that loads its
// model on demand knows the window only now that it has answered, so it is
// asked again first.
func (v *visit) announceWindow(ctx context.Context) {
	if !v.guessed || v.kit.announced.Swap(true) {
		return
	}
	v.kit.asked.Store(false)
	if _, guessed := v.kit.window(ctx, v.settings); guessed {
		v.notice(fmt.Sprintf("the model's context window is not known, so %d tokens are assumed; set --context-window to use more", cautiousWindow))
	}
}

// reserve is the part of the window that is kept for the reply.
func (v *visit) reserve() int {
	return cmp.Or(v.Settings.MaxOutput, min(v.Settings.ContextWindow/6, maxReserve))
}

// shown returns the most tokens of a result, and of a request, that the model sees.
func (v *visit) shown() (result, request int) {
	room := v.Settings.ContextWindow - v.reserve()
	return min(room/4, maxShown), room / 3
}
