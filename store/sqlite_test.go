package store

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

// onDisk returns the size of a store with its side files, which must all be private.
func onDisk(t *testing.T, path string) (size int64) {
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	for _, file := range files {
		info, err := file.Info()
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode(), file.Name())
		size += info.Size()
	}
	return size
}

func TestOddPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder?#%20", "störe.db")
	create(t, open(t, path), "one")
	assert.Greater(t, onDisk(t, path), int64(4096))
}

func TestOpenWritesNothingAndWaitsForNoWriter(t *testing.T) {
	path := newFile(t)
	first := open(t, path)
	create(t, first, "one")
	before := onDisk(t, path)
	require.NoError(t, first.write(t.Context(), synced, func(conn) error {
		second, err := Open(t.Context(), path)
		if err != nil {
			return err
		}
		_, err = second.Find(t.Context(), "one")
		return errors.Join(err, second.Close())
	}))
	assert.Equal(t, before, onDisk(t, path))
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	notes, database := newFile(t), newFile(t)
	require.NoError(t, os.WriteFile(notes, []byte(strings.Repeat("notes\n", 100)), 0o600))
	other, err := sql.Open("sqlite", database)
	require.NoError(t, err)
	_, err = other.Exec(`CREATE TABLE customers (name)`)
	require.NoError(t, errors.Join(err, other.Close()))

	for _, path := range []string{notes, database} {
		before, err := os.ReadFile(path)
		require.NoError(t, err)
		_, err = Open(t.Context(), path)
		assert.ErrorContains(t, err, path)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, before, after)
	}
}

func TestDeleteShrinksTheFile(t *testing.T) {
	path := newFile(t)
	db := open(t, path)
	large, small := create(t, db, "large"), create(t, db, "small")
	for seq := 1; seq <= 100; seq++ {
		require.NoError(t, step(t.Context(), db, large, seq, strings.Repeat("x", 100_000)))
		require.NoError(t, step(t.Context(), db, small, seq, "x"))
	}
	require.Greater(t, onDisk(t, path), int64(10_000_000))
	require.NoError(t, db.Delete(t.Context(), large))
	assert.Less(t, onDisk(t, path), int64(500_000))
}

func TestFullDisk(t *testing.T) {
	path := newFile(t)
	db := open(t, path)
	key, result := create(t, db, "one"), strings.Repeat("x", 1<<20)
	file := db.engine.(*sqlite)

	// At its page limit SQLite fails as it does on a full disk.
	require.NoError(t, file.alone(`PRAGMA max_page_count = 100`))
	err := step(t.Context(), db, key, 1, result)
	assert.ErrorIs(t, err, ErrFull)
	assert.ErrorContains(t, err, path)

	require.NoError(t, file.alone(`PRAGMA max_page_count = 100000`))
	assert.NoError(t, step(t.Context(), db, key, 1, result))
}

func TestAFailedWriteSparesItsGroup(t *testing.T) {
	db := open(t, newFile(t))
	refusal := errors.New("refused")
	put := func(d durability, name string, verdict error) *job {
		return &job{durability: d, fn: func(c conn) error {
			return errors.Join(c.exec(`INSERT INTO blobs VALUES ($1, $2, '')`, []byte("one"), []byte(name)), verdict)
		}}
	}
	w := db.engine.(*sqlite).writer
	synchronous := func() (level int) {
		require.NoError(t, w.conn.db.QueryRow(`PRAGMA synchronous`).Scan(&level))
		return level
	}
	require.NoError(t, w.commit([]*job{put(unsynced, "first", nil)}))
	assert.Equal(t, 1, synchronous())

	group := []*job{put(unsynced, "a", nil), put(unsynced, "b", refusal), put(synced, "c", nil)}
	require.NoError(t, w.commit(group))
	assert.Equal(t, 2, synchronous(), "one durable write syncs its group")
	assert.ErrorIs(t, group[1].err, refusal)
	_, err := db.Blob(t.Context(), "one", "b")
	assert.ErrorIs(t, err, agent.ErrNotFound)
	assert.Equal(t, 3, number(t, db, `SELECT count(*) FROM blobs`))
}
