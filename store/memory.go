package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"

	"github.com/harness/harness/agent"
)

// removed is the size of the version that records a file's removal.
const removed = -1

// Memory implements [agent.Store]. A session's own files keep every version, so
// that a fork can see them as they were; a named scope keeps only the latest.
func (db *DB) Memory(key agent.Key, scope string) agent.Files {
	if scope != "" {
		return files{db: db, key: agent.Key(fmt.Sprintf("scope-%x", sha256.Sum256([]byte(scope)))), shared: true}
	}
	return files{db: db, key: key}
}

type files struct {
	db     *DB
	key    agent.Key
	shared bool
}

func (f files) List(ctx context.Context) (list []agent.File, err error) {
	err = f.db.read(ctx, func(c conn) error {
		list = nil
		return each(c, func(rows *sql.Rows) error {
			var file agent.File
			err := rows.Scan(&file.Name, &file.Description, &file.Size)
			list = append(list, file)
			return err
		}, `SELECT f.name, f.description, f.size
			FROM (SELECT v.name, max(v.version) AS version
				FROM lineage l JOIN files v ON v.key = l.source AND v.version <= l.memory
				WHERE l.key = $1 GROUP BY v.name) latest
			CROSS JOIN lineage l CROSS JOIN files f
			WHERE l.key = $1 AND f.key = l.source AND f.name = latest.name AND f.version = latest.version
				AND f.version <= l.memory AND f.size >= 0
			ORDER BY f.name`, f.key)
	})
	return list, err
}

// fromLatest finds the latest version of file $2 that session $1 sees.
const fromLatest = ` FROM lineage l CROSS JOIN files f WHERE l.key = $1 AND f.key = l.source AND f.name = $2
		AND f.version = (SELECT max(version) FROM files WHERE key = l.source AND name = $2 AND version <= l.memory)
	ORDER BY f.version DESC LIMIT 1`

// latest returns a file, or nil, and its version, which is 0 if it never was.
func (f files) latest(ctx context.Context, name string) (*agent.File, int64, error) {
	file, version := agent.File{Name: name, Size: removed}, int64(0)
	err := f.db.read(ctx, func(c conn) error {
		_, err := one(c, []any{&version, &file.Size, &file.Description, &file.Content},
			`SELECT f.version, f.size, f.description, f.content`+fromLatest, f.key, []byte(name))
		return err
	})
	if err != nil || file.Size == removed {
		return nil, version, err
	}
	return &file, version, nil
}

func (f files) Read(ctx context.Context, name string) (agent.File, error) {
	file, _, err := f.latest(ctx, name)
	if err != nil {
		return agent.File{}, err
	}
	if file == nil {
		return agent.File{}, fmt.Errorf("file %q %w", name, agent.ErrNotFound)
	}
	return *file, nil
}

var errOvertaken = errors.New("the file changed meanwhile")

// Update calls change outside any transaction, so that a slow one holds nobody
// up, and calls it again if another writer came first.
func (f files) Update(ctx context.Context, name string, change func(*agent.File) (*agent.File, error)) error {
	if err := checkNames(name); err != nil {
		return err
	}
	for {
		old, version, err := f.latest(ctx, name)
		if err != nil {
			return err
		}
		file, err := change(old)
		if err != nil || old == nil && file == nil {
			return err
		}
		next := agent.File{Name: name, Size: removed}
		if file != nil {
			next = agent.File{Name: name, Description: file.Description, Content: file.Content, Size: len(file.Content)}
		}
		err = f.db.write(ctx, synced, func(c conn) error { return f.replace(c, version, next) })
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// replace adds a version of a file, if its latest is still old.
func (f files) replace(c conn, old int64, file agent.File) error {
	version, err := f.reserve(c, old)
	if err != nil {
		return err
	}
	var latest int64
	if _, err := one(c, []any{&latest}, `SELECT f.version`+fromLatest, f.key, []byte(file.Name)); err != nil {
		return err
	}
	if latest != old {
		return errOvertaken
	}
	if f.shared {
		if err := c.exec(`DELETE FROM files WHERE key = $1 AND name = $2`, f.key, []byte(file.Name)); err != nil {
			return err
		}
	}
	return c.exec(`INSERT INTO files (key, name, version, size, description, content) VALUES ($1, $2, $3, $4, $5, $6)`,
		f.key, []byte(file.Name), version, file.Size, []byte(file.Description), []byte(file.Content))
}

// reserve locks the files, and returns the number for the version after old.
func (f files) reserve(c conn, old int64) (int64, error) {
	if f.shared {
		if err := ownSource(c, f.key); err != nil {
			return 0, err
		}
		return old + 1, c.exec(`SELECT 1 FROM lineage WHERE key = $1 {lock}`, f.key)
	}
	p, _, err := lock(c, f.key)
	if err != nil {
		return 0, err
	}
	return p.memory + 1, c.exec(`UPDATE sessions SET memory = memory + 1 WHERE key = $1`, f.key)
}
