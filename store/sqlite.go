package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/harness/harness/agent"
)

const (
	sqliteReaders = 4
	// busyTimeout is how long a write waits for another process to finish its own.
	busyTimeout = 15 * time.Second
	// pollEvery is how often a process with followers looks for others' events.
	pollEvery = 15 * time.Millisecond
)

// A write holds the whole file, so nothing more needs locking.
var sqliteWords = strings.NewReplacer(
	"{lock}", "",
	"{exclusive}", "SELECT 1",
	"{now}", "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
	"{bytes}", "BLOB",
	"{serial}", "INTEGER PRIMARY KEY AUTOINCREMENT",
	"{announce events}", "",
)

// sqlite is the engine for a file: a few readers, and one writer.
type sqlite struct {
	path    string
	readers *prepared
	*writer
}

func openSQLite(path string) (*sqlite, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = createPrivate(path)
	}
	if errors.Is(err, syscall.ENOSPC) {
		err = ErrFull
	}
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", path, err)
	}
	readers, err := openPrepared(path, sqliteReaders, "query_only(1)")
	if err != nil {
		return nil, err
	}
	only, err := openPrepared(path, 1, "temp_store(memory)", "journal_size_limit(16777216)")
	if err != nil {
		return nil, errors.Join(err, readers.db.Close())
	}
	return &sqlite{path: path, readers: readers, writer: startWriter(only)}, nil
}

// creating keeps SQLite off a new file until our own descriptor is closed:
// closing any descriptor of a file drops all the process's locks on it.
var creating sync.Mutex

// createPrivate makes an empty file for its owner alone, unless there is one.
// SQLite gives its side files the same mode.
func createPrivate(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func (s *sqlite) String() string { return s.path }

func (s *sqlite) read(ctx context.Context, fn func(conn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return fn(s.readers)
}

func (s *sqlite) blank(c conn) (blank bool, err error) {
	_, err = one(c, []any{&blank}, `SELECT count(*) = 0 FROM sqlite_schema`)
	return blank, err
}

func (s *sqlite) setUp(ctx context.Context, fn func(conn) error) error {
	// Both settings stay with the file. Of two processes that switch to WAL at
	// once, one is refused without waiting, so it has to ask again.
	for deadline := time.Now().Add(busyTimeout); ; {
		err := s.alone(`PRAGMA auto_vacuum = incremental; PRAGMA journal_mode = wal`)
		if err == nil {
			return s.write(ctx, synced, fn)
		}
		if sqliteCode(err)&0xff != sqlite3.SQLITE_BUSY || time.Now().After(deadline) || !sleep(ctx, pollEvery) {
			return err
		}
	}
}

// watch polls. While nothing happens, a poll reads no page from the file.
func (s *sqlite) watch(ctx context.Context, wake func(agent.Key)) {
	var seen int64
	for {
		if _, err := one(s.readers, []any{&seen}, `SELECT coalesce(max(id), 0) FROM events`); err == nil {
			break
		}
		if !sleep(ctx, pollEvery) {
			return
		}
	}
	wake("")
	for sleep(ctx, pollEvery) {
		err := each(s.readers, func(rows *sql.Rows) error {
			var key agent.Key
			err := rows.Scan(&seen, &key)
			wake(key)
			return err
		}, `SELECT id, key FROM events WHERE id > $1 ORDER BY id`, seen)
		if err != nil {
			wake("") // the followers meet the fault themselves, and report it
		}
	}
}

// shrink moves pages a few at a time, so that running sessions can write in
// between and the log stays small.
func (s *sqlite) shrink(ctx context.Context) error {
	for free := 1; free > 0; {
		err := s.write(ctx, unsynced, func(c conn) error {
			var before int
			if _, err := one(c, []any{&before}, `PRAGMA freelist_count`); err != nil {
				return err
			}
			if err := c.exec(`PRAGMA incremental_vacuum(1000)`); err != nil {
				return err
			}
			_, err := one(c, []any{&free}, `PRAGMA freelist_count`)
			if free == before {
				free = 0 // someone turned auto_vacuum off
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	// The file shrinks at a checkpoint. If a reader is in the way, a later one
	// will do: writers must not wait for it.
	return s.alone(`PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(truncate)`,
		fmt.Sprintf(`PRAGMA busy_timeout = %d`, busyTimeout.Milliseconds()))
}

func (s *sqlite) full(err error) bool {
	code := sqliteCode(err)
	return code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR_SHMSIZE
}

func (s *sqlite) close() error { return errors.Join(s.readers.db.Close(), s.stop()) }

func sqliteCode(err error) int {
	if e, ok := errors.AsType[*driver.Error](err); ok {
		return e.Code()
	}
	return sqlite3.SQLITE_OK
}

// prepared is a pool of connections that parses each statement once. It takes
// no context: statements are short, and one would cost each a goroutine.
type prepared struct {
	db         *sql.DB
	statements sync.Map // of *sql.Stmt, by text
}

func openPrepared(path string, size int, pragmas ...string) (*prepared, error) {
	pragmas = append(pragmas, fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()))
	uri := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"_pragma": pragmas, "mode": {"rw"}}.Encode(),
	}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return &prepared{db: db}, nil
}

func (p *prepared) prepare(text string) (*sql.Stmt, error) {
	if known, ok := p.statements.Load(text); ok {
		return known.(*sql.Stmt), nil
	}
	statement, err := p.db.Prepare(sqliteWords.Replace(text))
	if err == nil {
		p.statements.Store(text, statement) // one that loses a race is closed with the pool
	}
	return statement, err
}

func (p *prepared) exec(text string, args ...any) error {
	statement, err := p.prepare(text)
	if err == nil {
		_, err = statement.Exec(args...)
	}
	return err
}

func (p *prepared) query(text string, args ...any) (*sql.Rows, error) {
	statement, err := p.prepare(text)
	if err != nil {
		return nil, err
	}
	return statement.Query(args...)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
