package store

import (
	"context"
	"fmt"
)

// migrations[n] takes a store from format n to n+1. A released one never changes.
var migrations = []string{`
CREATE TABLE format (version BIGINT NOT NULL, id TEXT PRIMARY KEY);

-- memory counts the writes to the session's files. Times are Unix microseconds.
CREATE TABLE sessions (
	key TEXT PRIMARY KEY,
	id {bytes} NOT NULL UNIQUE,
	parent TEXT NOT NULL,
	root TEXT NOT NULL,
	depth BIGINT NOT NULL,
	phase TEXT NOT NULL,
	version BIGINT NOT NULL,
	revision BIGINT NOT NULL,
	head BIGINT NOT NULL,
	steps BIGINT NOT NULL,
	memory BIGINT NOT NULL,
	used_steps BIGINT NOT NULL DEFAULT 0,
	input_tokens BIGINT NOT NULL DEFAULT 0,
	output_tokens BIGINT NOT NULL DEFAULT 0,
	cached_tokens BIGINT NOT NULL DEFAULT 0,
	cost DOUBLE PRECISION NOT NULL DEFAULT 0,
	created BIGINT NOT NULL,
	updated BIGINT NOT NULL,
	dir {bytes} NOT NULL,
	title {bytes} NOT NULL,
	task_queue {bytes} NOT NULL,
	reason {bytes} NOT NULL,
	settings {bytes} NOT NULL
);
CREATE INDEX sessions_by_update ON sessions (updated);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent <> '';

-- Apart from sessions, whose rows are rewritten at every step.
CREATE TABLE checkpoints (key TEXT PRIMARY KEY, data {bytes});

-- A session sees the entries of each source up to head, and its files up to
-- version memory. It is its own source without bounds, and a fork has a row for
-- each ancestor too. What no row reaches is garbage.
CREATE TABLE lineage (
	key TEXT NOT NULL,
	source TEXT NOT NULL,
	head BIGINT NOT NULL,
	memory BIGINT NOT NULL,
	PRIMARY KEY (key, source)
);
CREATE INDEX lineage_by_source ON lineage (source);

-- memory is the session's when the entry was appended.
CREATE TABLE entries (
	key TEXT NOT NULL,
	seq BIGINT NOT NULL,
	step BIGINT NOT NULL,
	memory BIGINT NOT NULL,
	data {bytes} NOT NULL,
	PRIMARY KEY (key, seq)
);

-- beat is in Unix milliseconds. The text is apart from the outcome so that it
-- can be dropped.
CREATE TABLE journal (
	key TEXT NOT NULL,
	entry BIGINT NOT NULL,
	position BIGINT NOT NULL,
	owner {bytes},
	beat BIGINT,
	outcome {bytes},
	text {bytes},
	PRIMARY KEY (key, entry, position)
);

-- A row is one version of a file. A size of -1 records its removal.
CREATE TABLE files (
	key TEXT NOT NULL,
	name {bytes} NOT NULL,
	version BIGINT NOT NULL,
	size BIGINT NOT NULL,
	description {bytes} NOT NULL,
	content {bytes} NOT NULL,
	PRIMARY KEY (key, name, version)
);

CREATE TABLE blobs (
	session {bytes} NOT NULL,
	name {bytes} NOT NULL,
	data {bytes} NOT NULL,
	PRIMARY KEY (session, name)
);

-- latest and volume count the events that a session ever had, and their bytes.
CREATE TABLE feeds (key TEXT PRIMARY KEY, latest BIGINT NOT NULL, volume BIGINT NOT NULL);

-- A row is a batch of events, one a line, with the feed's counts after it.
CREATE TABLE events (
	id {serial},
	key TEXT NOT NULL,
	latest BIGINT NOT NULL,
	volume BIGINT NOT NULL,
	data {bytes} NOT NULL,
	UNIQUE (key, latest)
);
{announce events}
`}

// format is what a store says of itself.
type format struct {
	version int
	id      string
}

func readFormat(e engine, c conn) (f format, err error) {
	if blank, err := e.blank(c); blank || err != nil {
		return format{id: newKey()}, err
	}
	if _, err := one(c, []any{&f.version, &f.id}, `SELECT version, id FROM format`); err != nil {
		return f, fmt.Errorf("it holds something other than sessions; name another place: %w", err)
	}
	if f.version > len(migrations) {
		return f, fmt.Errorf("its format %d is newer than this program's %d: upgrade the program", f.version, len(migrations))
	}
	return f, nil
}

// migrate brings a store up to date and returns its id. It writes nothing to
// one that is, and fails at once if the database is not there.
func migrate(ctx context.Context, e engine) (string, error) {
	var f format
	err := e.read(ctx, func(c conn) (err error) {
		f, err = readFormat(e, c)
		return err
	})
	if err != nil || f.version == len(migrations) {
		return f.id, err
	}
	err = e.setUp(ctx, func(c conn) (err error) {
		// Another process may have done it while this one waited for the lock.
		if f, err = readFormat(e, c); err != nil {
			return err
		}
		for _, migration := range migrations[f.version:] {
			if err := c.exec(migration); err != nil {
				return err
			}
		}
		return c.exec(`INSERT INTO format (version, id) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET version = $1`,
			len(migrations), f.id)
	})
	return f.id, err
}
