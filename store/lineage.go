package store

import (
	"context"
	"database/sql"
	"fmt"
	"math"

	"github.com/harness/harness/agent"
)

// source is a row of lineage: the part of one session's entries and files that
// another sees. Entries and versions of files keep their numbers along a line
// of forks, so no two sources of a session offer the same number.
type source struct {
	key          agent.Key
	head, memory int64
}

// sources returns a session's sources in the order of their entries.
func sources(c conn, key agent.Key) (all []source, err error) {
	err = each(c, func(rows *sql.Rows) error {
		var s source
		err := rows.Scan(&s.key, &s.head, &s.memory)
		all = append(all, s)
		return err
	}, `SELECT source, head, memory FROM lineage WHERE key = $1 ORDER BY head`, key)
	if err == nil && len(all) == 0 {
		err = noSession(key)
	}
	return all, err
}

func addSource(c conn, key agent.Key, s source) error {
	return c.exec(`INSERT INTO lineage (key, source, head, memory) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		key, s.key, s.head, s.memory)
}

func ownSource(c conn, key agent.Key) error {
	return addSource(c, key, source{key, math.MaxInt64, math.MaxInt64})
}

// fromEntry finds entry $2 of session $1, wherever it is kept.
const fromEntry = ` FROM lineage l JOIN entries e ON e.key = l.source AND e.seq = $2 WHERE l.key = $1 AND l.head >= $2`

// Fork implements [agent.Catalog]. It writes one row for each ancestor, and
// copies no entry or file.
func (db *DB) Fork(ctx context.Context, from agent.Key, at int, r agent.Record) (agent.Record, error) {
	return db.create(ctx, r, func(c conn, key agent.Key) (place, error) {
		origin, _, err := lock(c, from)
		if err != nil {
			return origin, err
		}
		if at < 0 || at > origin.head {
			return origin, fmt.Errorf("entry %d %w: the session has %d", at, agent.ErrNotFound, origin.head)
		}
		// Each keeps its value here if there is no such entry.
		p := place{head: at, steps: 0, memory: origin.memory}
		if _, err := one(c, []any{&p.steps}, `SELECT e.step`+fromEntry, from, at); err != nil {
			return p, err
		}
		if _, err := one(c, []any{&p.memory}, `SELECT e.memory`+fromEntry, from, at+1); err != nil {
			return p, err
		}
		inherited, err := sources(c, from)
		if err != nil {
			return p, err
		}
		for _, s := range inherited {
			if err := addSource(c, key, source{s.key, min(s.head, int64(at)), min(s.memory, p.memory)}); err != nil {
				return p, err
			}
		}
		return p, nil
	})
}

// Delete implements [agent.Catalog]. A SQLite file shrinks; PostgreSQL reuses
// the space. Files in a named scope stay.
func (db *DB) Delete(ctx context.Context, key agent.Key) error {
	err := db.write(ctx, synced, func(c conn) error {
		// Two deletes at once would each keep what they share for the other.
		if err := c.exec(`{exclusive}`); err != nil {
			return err
		}
		return remove(c, key)
	})
	if err != nil {
		return err
	}
	return explain(db.engine, db.engine.shrink(ctx))
}

func remove(c conn, key agent.Key) error {
	if _, _, err := lock(c, key); err != nil {
		return err
	}
	children, err := column[agent.Key](c, `SELECT key FROM sessions WHERE parent <> '' AND parent = $1`, key)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := remove(c, child); err != nil {
			return err
		}
	}
	released, err := sources(c, key)
	if err != nil {
		return err
	}
	if err := c.exec(`DELETE FROM blobs WHERE session = (SELECT id FROM sessions WHERE key = $1)`, key); err != nil {
		return err
	}
	for _, table := range []string{"sessions", "checkpoints", "lineage", "journal", "feeds", "events"} {
		if err := c.exec(`DELETE FROM `+table+` WHERE key = $1`, key); err != nil {
			return err
		}
	}
	for _, s := range released {
		for _, garbage := range []string{
			`DELETE FROM entries WHERE key = $1 AND seq > (SELECT coalesce(max(head), 0) FROM lineage WHERE source = $1)`,
			`DELETE FROM files WHERE key = $1 AND version > (SELECT coalesce(max(memory), 0) FROM lineage WHERE source = $1)`,
		} {
			if err := c.exec(garbage, s.key); err != nil {
				return err
			}
		}
	}
	return nil
}
