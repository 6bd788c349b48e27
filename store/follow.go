package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"sync"

	"github.com/harness/harness/agent"
)

// Cursor implements [agent.Feed]. It counts all that this DB has published.
func (db *DB) Cursor(ctx context.Context, key agent.Key) (cursor int64, err error) {
	// The queue holds others' events too, so the end of ctx must not drop it.
	flushed := make(chan struct{})
	go func() {
		defer close(flushed)
		_ = db.flush(db.life) // a viewer can attach even on a full disk
	}()
	select {
	case <-flushed:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	err = db.read(ctx, func(c conn) error {
		_, err := one(c, []any{&cursor}, `SELECT latest FROM feeds WHERE key = $1`, key)
		return err
	})
	return cursor, err
}

// Follow implements [agent.Feed]. It ends without an error when ctx does, and
// with [ErrClosed] when the store is closed.
func (db *DB) Follow(ctx context.Context, key agent.Key, after int64) iter.Seq2[agent.Event, error] {
	return func(yield func(agent.Event, error) bool) {
		err := db.follow(ctx, key, after, func(e agent.Event) bool { return yield(e, nil) })
		if err != nil && ctx.Err() == nil {
			yield(agent.Event{}, err)
		}
	}
}

func (db *DB) follow(ctx context.Context, key agent.Key, after int64, yield func(agent.Event) bool) error {
	news := db.hub.join(key)
	defer db.hub.leave(key, news)
	pages := pager{db, `SELECT latest, data FROM events WHERE key = $1 AND latest > $2 ORDER BY latest LIMIT CAST($3 AS BIGINT)`, pageRows}
	for {
		page, more, err := pages.next(ctx, key, after)
		if err != nil {
			return err
		}
		for _, row := range page {
			cursor := row.number - int64(bytes.Count(row.data, []byte("\n")))
			for line := range bytes.Lines(row.data) {
				if cursor++; cursor <= after {
					continue
				}
				e := agent.Event{Cursor: cursor}
				if err := json.Unmarshal(line, &e); err != nil {
					return fmt.Errorf("a stored event is damaged: %w", err)
				}
				if !yield(e) {
					return nil
				}
			}
			after = row.number
		}
		if more {
			continue
		}
		select {
		case <-news:
		case <-ctx.Done():
			return nil
		case <-db.life.Done():
			return ErrClosed
		}
	}
}

// hub wakes the followers of a session. While it has any, it runs one watch for
// the events of other processes.
type hub struct {
	watch    func(context.Context, func(agent.Key))
	watching sync.WaitGroup

	mu        sync.Mutex
	followers map[agent.Key]map[chan struct{}]bool
	stop      context.CancelFunc
	closed    bool
}

// join returns a channel that has a token whenever the session may have news.
func (h *hub) join(key agent.Key) chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	news := make(chan struct{}, 1)
	if h.closed {
		return news
	}
	if len(h.followers) == 0 {
		ctx, stop := context.WithCancel(context.Background())
		h.followers, h.stop = map[agent.Key]map[chan struct{}]bool{}, stop
		h.watching.Go(func() { h.watch(ctx, h.wake) })
	}
	if h.followers[key] == nil {
		h.followers[key] = map[chan struct{}]bool{}
	}
	h.followers[key][news] = true
	return news
}

func (h *hub) leave(key agent.Key, news chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.followers[key], news)
	if len(h.followers[key]) == 0 {
		delete(h.followers, key)
	}
	if len(h.followers) == 0 && h.stop != nil {
		h.stop()
	}
}

// wake wakes the followers of one session or, with no key, of all.
func (h *hub) wake(key agent.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for news := range h.followers[key] {
		signal(news)
	}
	if key == "" {
		for _, followers := range h.followers {
			for news := range followers {
				signal(news)
			}
		}
	}
}

func (h *hub) close() {
	h.mu.Lock()
	h.closed = true
	if h.stop != nil {
		h.stop()
	}
	h.mu.Unlock()
	h.watching.Wait()
}
