package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/harness/harness/agent"
)

// maxName is the most bytes in an id, or in the name of a blob, scope or file.
// Two of them fit a row of a PostgreSQL index.
const maxName = 1000

func checkNames(names ...string) error {
	for _, name := range names {
		if name == "" || len(name) > maxName {
			return fmt.Errorf("the name %.40q has %d bytes: use 1 to %d", name, len(name), maxName)
		}
	}
	return nil
}

// newKey returns 60 random bits.
func newKey() string { return strings.ToLower(rand.Text()[:12]) }

func noSession[T ~string](name T) error { return fmt.Errorf("session %q %w", name, agent.ErrNotFound) }

// place is how far a session has come.
type place struct {
	head, steps int
	memory      int64
}

// lock holds a session against other writers until the transaction ends.
func lock(c conn, key agent.Key) (p place, parent agent.Key, err error) {
	found, err := one(c, []any{&p.head, &p.steps, &p.memory, &parent},
		`SELECT head, steps, memory, parent FROM sessions WHERE key = $1 {lock}`, key)
	if err == nil && !found {
		err = noSession(key)
	}
	return p, parent, err
}

// change runs fn in a transaction that holds a session.
func (db *DB) change(ctx context.Context, d durability, key agent.Key, fn func(conn) error) error {
	return db.write(ctx, d, func(c conn) error {
		if _, _, err := lock(c, key); err != nil {
			return err
		}
		return fn(c)
	})
}

// Create implements [agent.Catalog].
func (db *DB) Create(ctx context.Context, r agent.Record) (agent.Record, error) {
	return db.create(ctx, r, func(conn, agent.Key) (place, error) { return place{}, nil })
}

// create adds a session that starts at the place which inherit gives it.
func (db *DB) create(ctx context.Context, r agent.Record, inherit func(conn, agent.Key) (place, error)) (stored agent.Record, err error) {
	settings, err := encode(r.Settings)
	if err := errors.Join(err, checkNames(r.ID)); err != nil {
		return stored, err
	}
	key, now := agent.Key(newKey()), time.Now().UnixMicro()
	err = db.write(ctx, synced, func(c conn) (err error) {
		if r.Parent != "" {
			if _, _, err := lock(c, r.Parent); err != nil {
				return err
			}
		}
		p, err := inherit(c, key)
		if err != nil {
			return err
		}
		err = c.exec(`INSERT INTO sessions (key, id, parent, root, depth, phase, version, revision, head, steps, memory,
				created, updated, dir, title, task_queue, reason, settings)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $12, $13, $14, $15, $16, $17) ON CONFLICT (id) DO NOTHING`,
			key, []byte(r.ID), r.Parent, r.Root, r.Depth, r.Phase, r.Version, r.Revision, p.head, p.steps, p.memory,
			now, []byte(r.Settings.Dir), []byte(r.Title), []byte(r.TaskQueue), []byte(r.Reason), settings)
		if err != nil {
			return err
		}
		if stored, err = find(c, r.ID); err != nil {
			return err
		}
		if stored.Key != key {
			return fmt.Errorf("session %q %w", r.ID, agent.ErrExists)
		}
		stored.Checkpoint = r.Checkpoint
		if err := c.exec(`INSERT INTO checkpoints (key, data) VALUES ($1, $2)`, key, []byte(r.Checkpoint)); err != nil {
			return err
		}
		if err := c.exec(`INSERT INTO feeds (key, latest, volume) VALUES ($1, 0, 0)`, key); err != nil {
			return err
		}
		return ownSource(c, key)
	})
	return stored, err
}

const recordColumns = `key, id, parent, root, depth, phase, version, revision, head, steps,
	used_steps, input_tokens, output_tokens, cached_tokens, cost, created, updated, title, task_queue, reason, settings`

// scanRecord reads recordColumns, and then any more. It scans into the driver's
// own types, since database/sql reaches others through reflection and text.
func scanRecord(rows *sql.Rows, r *agent.Record, more ...any) error {
	var (
		depth, version, revision, head, steps, used, input, output, cached, created, updated int64

		settings sql.RawBytes
	)
	err := rows.Scan(append([]any{
		(*string)(&r.Key), &r.ID, (*string)(&r.Parent), (*string)(&r.Root), &depth, (*string)(&r.Phase),
		&version, &revision, &head, &steps, &used, &input, &output, &cached, &r.Usage.Cost, &created, &updated,
		&r.Title, &r.TaskQueue, &r.Reason, &settings,
	}, more...)...)
	if err != nil {
		return err
	}
	r.Depth, r.Version, r.Revision, r.Head, r.Steps = int(depth), int(version), int(revision), int(head), int(steps)
	r.Usage.Steps, r.Usage.InputTokens, r.Usage.OutputTokens, r.Usage.CachedTokens = int(used), int(input), int(output), int(cached)
	r.Created, r.Updated = time.UnixMicro(created), time.UnixMicro(updated)
	return json.Unmarshal(settings, &r.Settings)
}

func find(c conn, id string) (r agent.Record, err error) {
	err = each(c, func(rows *sql.Rows) error { return scanRecord(rows, &r, (*[]byte)(&r.Checkpoint)) },
		`SELECT `+recordColumns+`, data FROM sessions LEFT JOIN checkpoints USING (key) WHERE id = $1`, []byte(id))
	if err == nil && r.Key == "" {
		err = noSession(id)
	}
	return r, err
}

// Find implements [agent.Catalog].
func (db *DB) Find(ctx context.Context, id string) (r agent.Record, err error) {
	err = db.read(ctx, func(c conn) (err error) {
		r, err = find(c, id)
		return err
	})
	return r, err
}

// Get implements [agent.Catalog].
func (db *DB) Get(ctx context.Context, key agent.Key) (agent.Record, error) {
	records, err := db.records(ctx, `SELECT `+recordColumns+` FROM sessions WHERE key = $1`, key)
	if err != nil {
		return agent.Record{}, err
	}
	if len(records) == 0 {
		return agent.Record{}, noSession(key)
	}
	return records[0], nil
}

// List implements [agent.Catalog].
func (db *DB) List(ctx context.Context, filter agent.Filter) ([]agent.Record, error) {
	var args []any
	param := func(value any) string {
		args = append(args, value)
		return fmt.Sprintf("$%d", len(args))
	}
	query := `SELECT ` + recordColumns + ` FROM sessions WHERE true`
	if len(filter.Phases) > 0 {
		var phases []string
		for _, phase := range filter.Phases {
			phases = append(phases, param(phase))
		}
		query += ` AND phase IN (` + strings.Join(phases, ", ") + `)`
	}
	if filter.Dir != "" {
		query += ` AND dir = ` + param([]byte(filter.Dir))
	}
	if filter.Parent != "" {
		query += ` AND parent <> '' AND parent = ` + param(filter.Parent)
	}
	if filter.Roots {
		query += ` AND parent = ''`
	}
	if !filter.Before.IsZero() {
		query += ` AND updated < ` + param(filter.Before.UnixMicro())
	}
	if filter.Limit <= 0 {
		filter.Limit = math.MaxInt
	}
	query += ` ORDER BY updated DESC LIMIT ` + param(filter.Limit)
	return db.records(ctx, query, args...)
}

func (db *DB) records(ctx context.Context, query string, args ...any) (records []agent.Record, err error) {
	err = db.read(ctx, func(c conn) error {
		records = nil
		return each(c, func(rows *sql.Rows) error {
			records = append(records, agent.Record{})
			return scanRecord(rows, &records[len(records)-1])
		}, query, args...)
	})
	return records, err
}

// Configure implements [agent.Catalog].
func (db *DB) Configure(ctx context.Context, key agent.Key, revision int, settings agent.Settings) error {
	data, err := encode(settings)
	if err != nil {
		return err
	}
	return db.change(ctx, synced, key, func(c conn) error {
		return c.exec(`UPDATE sessions SET revision = $2, settings = $3, dir = $4, updated = $5 WHERE key = $1 AND revision <= $2`,
			key, revision, data, []byte(settings.Dir), time.Now().UnixMicro())
	})
}

// Save implements [agent.Catalog].
func (db *DB) Save(ctx context.Context, key agent.Key, p agent.Progress) error {
	return db.change(ctx, synced, key, func(c conn) error {
		saved, err := column[string](c, `UPDATE sessions SET version = $2, phase = $3, reason = $4, updated = $5
			WHERE key = $1 AND version <= $2 RETURNING key`, key, p.Version, p.Phase, []byte(p.Reason), time.Now().UnixMicro())
		if err != nil || len(saved) == 0 {
			return err
		}
		return c.exec(`UPDATE checkpoints SET data = $2 WHERE key = $1`, key, []byte(p.Checkpoint))
	})
}

// Charge implements [agent.Catalog].
func (db *DB) Charge(ctx context.Context, key agent.Key, usage agent.Usage) error {
	return db.write(ctx, synced, func(c conn) error { return charge(c, key, usage) })
}

// charge locks from the leaf to the root, so that no two charges deadlock.
func charge(c conn, key agent.Key, u agent.Usage) error {
	p, parent, err := lock(c, key)
	if err != nil {
		return err
	}
	return advance(c, key, parent, p, u)
}

// advance moves a locked session to a place, and charges it and those above it.
func advance(c conn, key, parent agent.Key, p place, u agent.Usage) error {
	err := c.exec(`UPDATE sessions SET head = $2, steps = $3, updated = $4, used_steps = used_steps + $5,
			input_tokens = input_tokens + $6, output_tokens = output_tokens + $7, cached_tokens = cached_tokens + $8, cost = cost + $9
		WHERE key = $1`,
		key, p.head, p.steps, time.Now().UnixMicro(), u.Steps, u.InputTokens, u.OutputTokens, u.CachedTokens, u.Cost)
	if err != nil || parent == "" {
		return err
	}
	return charge(c, parent, u)
}
