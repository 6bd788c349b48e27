package serve

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/harness/harness/agent"
)

const (
	// pageEvery spaces out the pages of live text, since each is a durable write.
	pageEvery = 50 * time.Millisecond
	// pollEvery covers for events that the feed has lost.
	pollEvery = time.Second
	// writeTimeout is how long a caller may leave a stream unread.
	writeTimeout = time.Minute
)

// stream sends a response's events after a sequence number, until it has ended.
func (h *handler) stream(w http.ResponseWriter, req *http.Request, id responseID, after int) error {
	ctx, hangUp := context.WithCancel(req.Context())
	defer hangUp()
	control, begun := http.NewResponseController(w), false
	write := func(text string) {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // not every writer has deadlines
		if _, err := w.Write([]byte(text)); err != nil {
			hangUp()
		}
	}
	r := h.response(id)
	r.send = func(e event) {
		if !begun {
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Accel-Buffering", "no")
			begun = true
		}
		if e.Sequence > after {
			data, _ := json.Marshal(e) // its one raw part was read from JSON
			write(fmt.Sprintf("event: %s\ndata: %s\n\n", e.Type, data))
		}
	}
	err := r.follow(ctx, func(idle bool) {
		if idle {
			write(": keep-alive\n")
		}
		_ = control.Flush() // a broken connection also ends ctx
	})
	if err != nil && begun {
		// An error event would need a sequence number that is not in the log.
		// A broken stream tells the caller the truth: attach again.
		panic(http.ErrAbortHandler)
	}
	return err
}

// follow advances the response until it has ended. With flush, which is called
// before each wait, it also tells live text and running calls.
func (r *response) follow(ctx context.Context, flush func(idle bool)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	feed := &watcher{news: make(chan struct{}, 1), detailed: flush != nil}
	watch := sync.OnceFunc(func() { go feed.watch(ctx, r.store, r.record.Key, r.opening.Cursor) })
	for checked := time.Now(); ; {
		err := r.advance(ctx, feed.seen())
		idle := time.Since(checked) > quiet
		if err == nil && idle {
			err, checked = r.checkAlive(ctx), time.Now()
		}
		if err != nil || r.end != nil {
			return err
		}
		if flush != nil {
			flush(idle)
		}
		poll := pageEvery
		if r.record.Key != "" {
			poll = pollEvery
			watch()
		}
		if r.writing != none {
			time.Sleep(pageEvery)
		}
		select {
		case <-feed.news:
		case <-time.After(poll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// live is what the feed says of the latest step: the text of its latest attempt
// and, after its reply, the calls that have begun.
type live struct {
	step    int
	attempt int64
	text    string
	began   []int
}

// watcher reads a session's feed.
type watcher struct {
	news     chan struct{}
	detailed bool

	mu   sync.Mutex
	live live
	text strings.Builder
	// number is the attempt's own. An abandoned one may still be writing.
	number int
}

func (w *watcher) watch(ctx context.Context, store agent.Feed, key agent.Key, cursor int64) {
	for ; ctx.Err() == nil; time.Sleep(pollEvery) {
		for e, err := range store.Follow(ctx, key, cursor) {
			if err != nil {
				break
			}
			if w.detailed {
				w.note(e, e.Cursor != cursor+1)
			}
			if cursor = e.Cursor; w.detailed || e.Type == agent.EventState {
				select {
				case w.news <- struct{}{}:
				default:
				}
			}
		}
	}
}

func (w *watcher) note(e agent.Event, gap bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if gap {
		w.number = 0
	}
	switch {
	case e.Type == agent.EventStep:
		w.live, w.number = live{step: e.Step, attempt: e.Cursor}, e.Attempt
		w.text.Reset()
	case e.Type == agent.EventText && e.Step == w.live.step && e.Attempt == w.number:
		w.text.WriteString(e.Text)
	case e.Type == agent.EventToolCall && e.Step >= w.live.step:
		w.live.step, w.live.began = e.Step, append(w.live.began, e.Position)
	}
}

func (w *watcher) seen() live {
	w.mu.Lock()
	defer w.mu.Unlock()
	return live{w.live.step, w.live.attempt, w.text.String(), slices.Clone(w.live.began)}
}
