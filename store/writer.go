package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
)

// maxGroup is the most writes that share a commit.
const maxGroup = 128

// writer makes all of a process's writes to a SQLite file, so that they never
// wait on each other in SQLite's sleeping lock. Those that queue up during one
// commit share the next, and its sync.
type writer struct {
	jobs    chan *job
	closing chan struct{}
	running sync.WaitGroup

	mu   sync.Mutex // guards the rest
	conn *prepared  // of one connection
	sync string     // the pragma in force
}

type job struct {
	durability durability
	fn         func(conn) error
	err        error
	done       chan struct{}
}

func startWriter(c *prepared) *writer {
	w := &writer{jobs: make(chan *job), closing: make(chan struct{}), conn: c}
	w.running.Go(w.run)
	return w
}

func (w *writer) stop() error {
	close(w.closing)
	w.running.Wait()
	return w.conn.db.Close()
}

// write gives up with ctx only while it queues. Once taken, it is seen through.
func (w *writer) write(ctx context.Context, d durability, fn func(conn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	j := &job{durability: d, fn: fn, done: make(chan struct{})}
	select {
	case w.jobs <- j:
		<-j.done
		return j.err
	case <-ctx.Done():
		return ctx.Err()
	case <-w.closing:
		return ErrClosed
	}
}

// alone runs statements that cannot be part of a transaction. It runs them all,
// even if one fails.
func (w *writer) alone(statements ...string) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, statement := range statements {
		_, failed := w.conn.db.Exec(statement)
		err = errors.Join(err, failed)
	}
	return err
}

func (w *writer) run() {
	for {
		select {
		case first := <-w.jobs:
			group := w.gather(first)
			err := w.commit(group)
			for _, j := range group {
				// A job's own verdict may rest on writes that were just undone.
				j.err = cmp.Or(err, j.err)
				close(j.done)
			}
		case <-w.closing:
			return
		}
	}
}

func (w *writer) gather(first *job) []*job {
	group := []*job{first}
	for len(group) < maxGroup {
		select {
		case j := <-w.jobs:
			group = append(group, j)
		default:
			return group
		}
	}
	return group
}

func (w *writer) commit(group []*job) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	pragma := `PRAGMA synchronous = normal`
	if slices.ContainsFunc(group, func(j *job) bool { return j.durability == synced }) {
		pragma = `PRAGMA synchronous = full`
	}
	if pragma != w.sync {
		// This pragma acts when it is parsed, so it cannot be kept prepared.
		if _, err := w.conn.db.Exec(pragma); err != nil {
			return err
		}
		w.sync = pragma
	}
	if err := w.conn.exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = w.conn.exec(`ROLLBACK`) // fails if SQLite has rolled back already
		}
	}()
	if len(group) == 1 {
		if err := group[0].fn(w.conn); err != nil {
			return err
		}
	} else {
		for _, j := range group {
			if err := w.isolate(j); err != nil {
				return err
			}
		}
	}
	return w.conn.exec(`COMMIT`)
}

// isolate runs a job so that its failure undoes only its own writes. It returns
// an error if the whole transaction is lost.
func (w *writer) isolate(j *job) error {
	if err := w.conn.exec(`SAVEPOINT job`); err != nil {
		return err
	}
	if j.err = j.fn(w.conn); j.err != nil && w.conn.exec(`ROLLBACK TO job`) != nil {
		return j.err
	}
	return w.conn.exec(`RELEASE job`)
}
