package embedded

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAnAppendOfEventsSkipsTheSync(t *testing.T) {
	ctx, dir := newHome(t)
	require.NoError(t, dir.Create())
	s := &Server{dir: dir}
	db, err := s.openDatabases(ctx)
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Close()) }()

	type session interface {
		Exec(string, ...any) (sql.Result, error)
		QueryRow(string, ...any) *sql.Row
	}
	synced := func(on session, statement string) (full bool) {
		_, err := on.Exec(statement)
		require.NoError(t, err)
		require.NoError(t, on.QueryRow("SELECT synchronous = 2 FROM pragma_synchronous").Scan(&full))
		return full
	}
	const events, other = appendEvents + "SELECT * FROM history_node", "DELETE FROM timer_tasks"
	require.True(t, synced(db, other))
	require.False(t, synced(db, events))
	require.True(t, synced(db, other))
	for _, end := range []func(*sql.Tx) error{(*sql.Tx).Commit, (*sql.Tx).Rollback} {
		require.False(t, synced(db, events))
		tx, err := db.Begin()
		require.NoError(t, err)
		require.True(t, synced(tx, events))
		require.NoError(t, end(tx))
	}
}

// If a new server version words its statement differently, or keeps its pool
// elsewhere, steps would merely be slower. This test says so.
func TestTheServerUsesOurConnection(t *testing.T) {
	ctx, dir := newHome(t)
	s := serve(ctx, t, dir)
	work(t, s)
	run, err := s.Client().ExecuteWorkflow(ctx, options("ask"), Ask)
	require.NoError(t, err)
	require.NoError(t, s.Client().TerminateWorkflow(ctx, run.GetID(), "", ""))

	pool, err := sharedPool(sqlConfig(dir, executionsDB))
	require.NoError(t, err)
	conn, err := pool.Conn(context.Background())
	require.NoError(t, err)
	defer conn.Close()
	var statements []string
	require.NoError(t, conn.Raw(func(raw any) error {
		statements = raw.(*connection).statements.Keys()
		return nil
	}))
	require.True(t, slices.ContainsFunc(statements, func(s string) bool { return strings.HasPrefix(s, appendEvents) }), statements)
}
