package store

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/pgtest"
	"github.com/harness/harness/store/storetest"
)

func newFile(t testing.TB) string { return filepath.Join(t.TempDir(), "store.db") }

func open(t testing.TB, target string) *DB {
	t.Helper()
	db, err := Open(t.Context(), target)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func create(t testing.TB, db *DB, id string) agent.Key {
	t.Helper()
	r, err := db.Create(t.Context(), agent.Record{ID: id})
	require.NoError(t, err)
	return r.Key
}

func number(t testing.TB, db *DB, query string) (n int) {
	t.Helper()
	require.NoError(t, db.read(t.Context(), func(c conn) error {
		_, err := one(c, []any{&n}, query)
		return err
	}))
	return n
}

// step does to the store what one step with one short tool does.
func step(ctx context.Context, db *DB, key agent.Key, seq int, result string) error {
	call := agent.CallID{Key: key, Entry: seq - 1}
	if _, err := db.Get(ctx, key); err != nil {
		return err
	}
	if _, err := db.Lookup(ctx, call); err != nil {
		return err
	}
	db.Publish(key, agent.Event{Type: agent.EventToolCall, Tool: "read"})
	if _, err := db.Finish(ctx, call, agent.Outcome{Result: agent.Result{Text: result}}); err != nil {
		return err
	}
	db.Publish(key, agent.Event{Type: agent.EventToolResult, Text: "the start of the result"})
	if _, err := db.Lookup(ctx, call); err != nil {
		return err
	}
	db.Publish(key, agent.Event{Type: agent.EventStep, Step: seq})
	db.Publish(key, agent.Event{Type: agent.EventText, Text: "a piece"})
	_, err := db.Append(ctx, key, agent.Entry{Seq: seq, Step: seq, Usage: agent.Usage{Steps: 1}, Messages: []agent.Message{
		{Role: agent.RoleTool, Text: result}, {Role: agent.RoleAssistant, Text: "a piece"},
	}})
	db.Publish(key, agent.Event{Type: agent.EventReply, Text: "a piece"})
	return err
}

func TestSQLite(t *testing.T) { testEngine(t, newFile) }

func TestPostgres(t *testing.T) {
	server := pgtest.Start(t)
	testEngine(t, server.NewDatabase)
	t.Run("Restart", func(t *testing.T) { testRestart(t, server) })
	t.Run("FrozenWriter", func(t *testing.T) { testFrozenWriter(t, server) })
	t.Run("Faults", func(t *testing.T) { testPostgresFaults(t, server) })
}

func testEngine(t *testing.T, empty func(testing.TB) string) {
	storetest.Run(t, func(t *testing.T) (a, b agent.Store) {
		target := empty(t)
		return open(t, target), open(t, target)
	})
	for name, test := range map[string]func(*testing.T, string){
		"OpenTogether":  testOpenTogether,
		"Formats":       testFormats,
		"NothingIsLeft": testNothingIsLeft,
		"OldEventsGo":   testOldEventsGo,
		"Close":         testClose,
		"Kill":          testKill,
	} {
		t.Run(name, func(t *testing.T) { test(t, empty(t)) })
	}
}

func testOpenTogether(t *testing.T, target string) {
	var wg sync.WaitGroup
	ids := make([]string, 12)
	for i := range ids {
		wg.Go(func() {
			if db, err := Open(t.Context(), target); assert.NoError(t, err) {
				ids[i] = db.ID()
				assert.NoError(t, db.Close())
			}
		})
	}
	wg.Wait()
	for _, id := range ids {
		assert.Equal(t, open(t, target).ID(), id)
	}
}

func testFormats(t *testing.T, target string) {
	old := open(t, target)
	create(t, old, "one")
	released := migrations
	defer func() { migrations = released }()

	migrations = append(released[:len(released):len(released)], `CREATE TABLE added (n BIGINT); NOT SQL`)
	_, err := Open(t.Context(), target)
	require.Error(t, err)

	migrations[len(released)] = `CREATE TABLE added (n BIGINT)`
	upgraded := open(t, target)
	assert.Equal(t, old.ID(), upgraded.ID())
	assert.Equal(t, 1, number(t, upgraded, `SELECT count(*) FROM sessions LEFT JOIN added ON true`))

	migrations = released
	_, err = Open(t.Context(), target)
	assert.ErrorContains(t, err, "newer than this program's")
}

func testNothingIsLeft(t *testing.T, target string) {
	ctx, db := t.Context(), open(t, target)
	origin := create(t, db, "origin")
	require.NoError(t, db.PutBlob(ctx, "origin", "task", "text"))
	for seq := 1; seq <= 5; seq++ {
		require.NoError(t, step(ctx, db, origin, seq, "result"))
		require.NoError(t, db.Memory(origin, "").Update(ctx, "note", func(*agent.File) (*agent.File, error) { return &agent.File{}, nil }))
	}
	assert.Zero(t, number(t, db, `SELECT count(text) FROM journal`), "results are kept twice")
	fork, err := db.Fork(ctx, origin, 2, agent.Record{ID: "fork"})
	require.NoError(t, err)

	require.NoError(t, db.Delete(ctx, origin))
	assert.Equal(t, 2, number(t, db, `SELECT count(*) FROM entries`))
	assert.Equal(t, 2, number(t, db, `SELECT count(*) FROM files`))

	require.NoError(t, db.Delete(ctx, fork.Key))
	db.Publish(origin, agent.Event{})
	require.NoError(t, db.flush(ctx))
	for table := range strings.FieldsSeq("sessions checkpoints lineage entries journal files blobs feeds events") {
		assert.Zero(t, number(t, db, `SELECT count(*) FROM `+table), table)
	}
}

func testOldEventsGo(t *testing.T, target string) {
	db := open(t, target)
	for i, c := range []struct {
		text        string
		count, kept int
	}{
		{"", 25_000, keepEvents},
		{strings.Repeat("x", 100_000), 120, keepBytes / 100_000},
	} {
		key := create(t, db, fmt.Sprint(i))
		for n := range c.count {
			db.Publish(key, agent.Event{Text: c.text})
			if (n+1)%(c.count/40) == 0 {
				require.NoError(t, db.flush(t.Context()))
			}
		}
		next, stop := iter.Pull2(db.Follow(t.Context(), key, 0))
		oldest, err, _ := next()
		stop()
		require.NoError(t, err)
		assert.InDelta(t, 1.05, float64(c.count-int(oldest.Cursor)+1)/float64(c.kept), 0.06)
	}
}

func testClose(t *testing.T, target string) {
	ctx, db := t.Context(), open(t, target)
	key := create(t, db, "one")
	db.Publish(key, agent.Event{})
	next, stop := iter.Pull2(db.Follow(ctx, key, 0))
	defer stop()
	_, err, _ := next()
	require.NoError(t, err)

	for range 999 {
		db.Publish(key, agent.Event{})
	}
	require.NoError(t, db.Close())
	for err == nil {
		_, err, _ = next()
	}
	assert.ErrorIs(t, err, ErrClosed)
	assert.ErrorIs(t, db.Charge(ctx, key, agent.Usage{}), ErrClosed)
	db.Publish(key, agent.Event{})

	cursor, err := open(t, target).Cursor(ctx, key)
	require.NoError(t, err)
	assert.EqualValues(t, 1000, cursor)
}

func TestQueueDropsTheOldest(t *testing.T) {
	q, line := newQueue(), make([]byte, maxQueued/4)
	for _, key := range []agent.Key{"a", "b", "c", "d", "e"} {
		q.add([]queued{{key, line}})
	}
	lines := q.take()
	assert.Equal(t, []int{4, 0, 1}, []int{len(lines), len(lines["a"]), len(lines["e"])})
}

func TestBadTargetsHideThePassword(t *testing.T) {
	for _, target := range []string{
		"",
		"mysql://me:hunter2@127.0.0.1/db",
		"host=127.0.0.1 password=hunter2",
		"postgres://me:hunter2%zz@127.0.0.1/db",
		"postgres://me:1/hunter2@127.0.0.1/db",
		"postgres://me:1#hunter2@127.0.0.1/db",
		"postgres://me:1?hunter2@127.0.0.1/db",
		"postgres://me:hunter2@127.0.0.1/db?sslmode=wrong",
		"postgres://127.0.0.1/db?password=hunter2&connect_timeout=soon",
	} {
		_, err := Open(t.Context(), target)
		require.Error(t, err, target)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.NotContains(t, err.Error(), "\n")
	}
}
