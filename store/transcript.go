package store

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/harness/harness/agent"
)

// Append implements [agent.Transcripts]. If the entry holds tool results, the
// journal drops its copy of their text.
func (db *DB) Append(ctx context.Context, key agent.Key, e agent.Entry) (agent.Entry, error) {
	data, err := encode(e)
	if err != nil {
		return agent.Entry{}, fmt.Errorf("entry %d: %w", e.Seq, err)
	}
	var first []byte
	err = db.write(ctx, synced, func(c conn) error {
		p, parent, err := lock(c, key)
		switch {
		case err != nil:
			return err
		case e.Seq < 1 || e.Seq > p.head+1:
			return fmt.Errorf("entry %d does not follow the session's last, which is %d", e.Seq, p.head)
		case e.Seq <= p.head:
			_, err := one(c, []any{&first}, `SELECT e.data`+fromEntry, key, e.Seq)
			return err
		}
		if slices.ContainsFunc(e.Messages, func(m agent.Message) bool { return m.Role == agent.RoleTool }) {
			// This comes first, so that the entry can take the pages that it frees.
			if err := c.exec(`UPDATE journal SET text = NULL WHERE key = $1 AND entry = $2`, key, p.head); err != nil {
				return err
			}
		}
		err = c.exec(`INSERT INTO entries (key, seq, step, memory, data) VALUES ($1, $2, $3, $4, $5)`, key, e.Seq, e.Step, p.memory, data)
		if err != nil {
			return err
		}
		return advance(c, key, parent, place{head: e.Seq, steps: e.Step}, e.Usage)
	})
	if err != nil {
		return agent.Entry{}, err
	}
	if first != nil {
		return decodeEntry(first)
	}
	return e, nil
}

func decodeEntry(data []byte) (e agent.Entry, err error) {
	if err := json.Unmarshal(data, &e); err != nil {
		return e, fmt.Errorf("a stored entry is damaged: %w", err)
	}
	return e, nil
}

// Entries implements [agent.Transcripts]. It yields [agent.ErrNotFound] for a
// session that is not there.
func (db *DB) Entries(ctx context.Context, key agent.Key, from, to int) iter.Seq2[agent.Entry, error] {
	return func(yield func(agent.Entry, error) bool) {
		var all []source
		err := db.read(ctx, func(c conn) (err error) {
			all, err = sources(c, key)
			return err
		})
		if err != nil {
			yield(agent.Entry{}, err)
			return
		}
		pages := pager{db, `SELECT seq, data FROM entries WHERE key = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq LIMIT CAST($4 AS BIGINT)`, pageRows}
		next := int64(from)
		for _, s := range all {
			for last, more := min(s.head, int64(to)), true; more && next <= last; {
				var page []numbered
				if page, more, err = pages.next(ctx, s.key, next, last); err != nil {
					yield(agent.Entry{}, err)
					return
				}
				for _, row := range page {
					if e, err := decodeEntry(row.data); !yield(e, err) || err != nil {
						return
					}
					next = row.number + 1
				}
			}
		}
	}
}

// PutBlob implements [agent.Store].
func (db *DB) PutBlob(ctx context.Context, session, name, text string) error {
	if err := checkNames(session, name); err != nil {
		return err
	}
	return db.write(ctx, synced, func(c conn) error {
		return c.exec(`INSERT INTO blobs (session, name, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			[]byte(session), []byte(name), []byte(text))
	})
}

// Blob implements [agent.Store].
func (db *DB) Blob(ctx context.Context, session, name string) (text string, err error) {
	err = db.read(ctx, func(c conn) error {
		found, err := one(c, []any{&text}, `SELECT data FROM blobs WHERE session = $1 AND name = $2`, []byte(session), []byte(name))
		if err == nil && !found {
			err = fmt.Errorf("text %q of session %q %w in the store %s", name, session, agent.ErrNotFound, db)
		}
		return err
	})
	return text, err
}
