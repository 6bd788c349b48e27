package store

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

const (
	// A session keeps about its newest keepEvents, or keepBytes of them if that
	// is less. Old ones go each time a sixteenth of either has been added.
	keepEvents = 20_000
	keepBytes  = 8 << 20
	// maxEventText is where an event's text is cut.
	maxEventText = 1 << 20
	// maxQueued is the most bytes of events that wait. Beyond it the oldest go.
	maxQueued = 32 << 20

	// flushEvery spaces out writes. An event after a quiet spell goes at once.
	flushEvery = 10 * time.Millisecond
	// lastFlush is how long Close tries to write what is queued.
	lastFlush = 5 * time.Second
	// A row takes so many events, and a transaction so many sessions, that
	// neither a reader nor a durable write waits long.
	batchEvents   = 256
	batchSessions = 64
)

// queue holds the events that have yet to be written.
type queue struct {
	ready chan struct{}
	// flushing is held while events are written, which keeps them in order.
	flushing chan struct{}

	mu     sync.Mutex
	events []queued
	size   int
}

type queued struct {
	key  agent.Key
	line []byte
}

func newQueue() *queue {
	return &queue{ready: make(chan struct{}, 1), flushing: make(chan struct{}, 1)}
}

func (q *queue) add(events []queued) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range events {
		q.events, q.size = append(q.events, e), q.size+len(e.line)
	}
	for q.size > maxQueued {
		q.size -= len(q.events[0].line)
		q.events[0], q.events = queued{}, q.events[1:]
	}
	signal(q.ready)
}

// take empties the queue, and returns each session's lines.
func (q *queue) take() map[agent.Key][][]byte {
	q.mu.Lock()
	events := q.events
	q.events, q.size = nil, 0
	q.mu.Unlock()
	lines := map[agent.Key][][]byte{}
	for _, e := range events {
		lines[e.key] = append(lines[e.key], e.line)
	}
	return lines
}

// signal leaves a token in a channel of one, unless there is one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Publish implements [agent.Feed]. It stamps events that have no time, and cuts
// a text at 1 MiB. Events that cannot be written, as on a full disk, are dropped.
func (db *DB) Publish(key agent.Key, events ...agent.Event) {
	lines := make([]queued, 0, len(events))
	for _, e := range events {
		e.Cursor, e.Text = 0, text.Head(e.Text, maxEventText)
		if e.Time.IsZero() {
			e.Time = time.Now()
		}
		if line, err := encode(e); err == nil {
			lines = append(lines, queued{key, line})
		}
	}
	db.queue.add(lines)
}

// deliver writes queued events until the store is closed.
func (db *DB) deliver() {
	for {
		select {
		case <-db.queue.ready:
			_ = db.flush(db.life) // the next durable write meets the same fault, and reports it
			sleep(db.life, flushEvery)
		case <-db.life.Done():
			return
		}
	}
}

// flush writes all that was published before it.
func (db *DB) flush(ctx context.Context) error {
	select {
	case db.queue.flushing <- struct{}{}:
		defer func() { <-db.queue.flushing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	lines := db.queue.take()
	// All processes lock feeds in the same order.
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(lines)), batchSessions) {
		err := db.write(ctx, unsynced, func(c conn) error {
			for _, key := range keys {
				for batch := range slices.Chunk(lines[key], batchEvents) {
					if err := addEvents(c, key, batch); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, key := range keys {
			db.hub.wake(key)
		}
	}
	return nil
}

// addEvents does nothing for a session that is not there.
func addEvents(c conn, key agent.Key, lines [][]byte) error {
	data := bytes.Join(lines, nil)
	count, size := int64(len(lines)), int64(len(data))
	var latest, volume int64
	found, err := one(c, []any{&latest, &volume}, `SELECT latest + $2, volume + $3 FROM feeds WHERE key = $1 {lock}`, key, count, size)
	if err != nil || !found {
		return err
	}
	if err := c.exec(`UPDATE feeds SET latest = $2, volume = $3 WHERE key = $1`, key, latest, volume); err != nil {
		return err
	}
	if err := c.exec(`INSERT INTO events (key, latest, volume, data) VALUES ($1, $2, $3, $4)`, key, latest, volume, data); err != nil {
		return err
	}
	if latest%(keepEvents/16) >= count && volume%(keepBytes/16) >= size {
		return nil
	}
	return c.exec(`DELETE FROM events WHERE key = $1 AND latest <
		(SELECT latest FROM events WHERE key = $1 AND latest > $2 AND volume > $3 ORDER BY latest LIMIT 1)`,
		key, latest-keepEvents, volume-keepBytes)
}
