// Package store keeps the content of sessions in SQLite or PostgreSQL:
// transcripts, the tool journal, memory files and live events.
//
// Both databases run the same statements. A write first locks its session's
// row, and then decides in Go, so that the logic reads the same whether the
// database has one writer or many.
//
// Entries, outcomes and events are kept as JSON: bytes that are not UTF-8 come
// back as U+FFFD, and raw JSON without its spaces. Blobs and memory files come
// back byte for byte.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/harness/harness/agent"
)

// Errors of a [DB], beside [agent.ErrNotFound] and [agent.ErrExists].
var (
	ErrFull   = errors.New("the disk is full")
	ErrClosed = errors.New("the store is closed")
)

// DB is an [agent.Store] on a database.
type DB struct {
	engine engine
	id     string
	queue  *queue
	hub    *hub

	// life ends on Close, and with it the goroutines in background.
	life       context.Context
	background sync.WaitGroup
	close      func() error
}

var _ agent.Store = (*DB)(nil)

// Open opens a store, and sets it up or upgrades it if need be. The target is
// the path of a SQLite file, or a postgres:// URL. On PostgreSQL the tables are
// in the schema "harness", unless the URL has a search_path.
func Open(ctx context.Context, target string) (*DB, error) {
	e, err := connect(target)
	if err != nil {
		return nil, err
	}
	id, err := migrate(ctx, e)
	if err != nil {
		return nil, errors.Join(explain(e, err), e.close())
	}
	life, end := context.WithCancel(context.Background())
	db := &DB{engine: e, id: id, life: life, queue: newQueue(), hub: &hub{watch: e.watch}}
	db.background.Go(db.deliver)
	db.close = sync.OnceValue(func() error {
		ctx, cancel := context.WithTimeout(life, lastFlush)
		defer cancel()
		err := db.flush(ctx)
		end()
		db.background.Wait()
		db.hub.close()
		return errors.Join(err, e.close())
	})
	return db, nil
}

func connect(target string) (engine, error) {
	scheme, rest, isURL := strings.Cut(strings.TrimSpace(target), "://")
	switch scheme = strings.ToLower(scheme); {
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		return openPostgres("postgres://" + rest)
	case isURL, target == "", strings.Contains(target, "password="):
		// The target is not quoted, since it may hold a password.
		return nil, errors.New("a store is the path of a SQLite file, or a URL such as postgres://user@host/database")
	}
	return openSQLite(target)
}

// ID returns a random name that the store got when it was set up. It tells
// whether two processes share a store, however each of them reaches it.
func (db *DB) ID() string { return db.id }

// String says where the store is, without any password.
func (db *DB) String() string { return db.engine.String() }

// Close writes the queued events, ends every Follow and closes the database.
func (db *DB) Close() error { return db.close() }

func (db *DB) read(ctx context.Context, fn func(conn) error) error {
	if db.life.Err() != nil {
		return ErrClosed
	}
	return explain(db.engine, db.engine.read(ctx, fn))
}

func (db *DB) write(ctx context.Context, d durability, fn func(conn) error) error {
	if db.life.Err() != nil {
		return ErrClosed
	}
	return explain(db.engine, db.engine.write(ctx, d, fn))
}

// explain adds to a database's fault where that database is.
func explain(e engine, err error) error {
	switch {
	case err == nil, errors.Is(err, agent.ErrNotFound), errors.Is(err, agent.ErrExists):
		return err
	case e.full(err):
		return fmt.Errorf("%w under the store %s: free some space there, then resume", ErrFull, e)
	}
	return fmt.Errorf("store %s: %w", e, err)
}
