package store

import (
	"context"
	"iter"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/pgtest"
)

func testRestart(t *testing.T, server *pgtest.Server) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	target := server.NewDatabase(t)
	db, viewer := open(t, target), open(t, target)
	key := create(t, db, "one")
	next, stop := iter.Pull2(viewer.Follow(ctx, key, 0))
	defer stop()

	for i, outage := range []func(){func() {}, server.Stop, server.Crash} {
		outage()
		var wg sync.WaitGroup
		wg.Go(func() {
			db.Publish(key, agent.Event{Step: i})
			assert.NoError(t, db.flush(ctx))
			_, err := db.Append(ctx, key, agent.Entry{Seq: i + 1})
			assert.NoError(t, err)
		})
		wg.Go(func() {
			e, err, _ := next()
			assert.NoError(t, err)
			assert.Equal(t, []int{i, i + 1}, []int{e.Step, int(e.Cursor)})
		})
		if i > 0 {
			server.Restart()
		}
		wg.Wait()
	}
}

// testFrozenWriter stalls in a transaction, as a stopped process would.
func testFrozenWriter(t *testing.T, server *pgtest.Server) {
	ctx, target := t.Context(), server.NewDatabase(t)
	frozen, other := open(t, target+"&idle_in_transaction_session_timeout=300ms"), open(t, target)
	key := create(t, other, "one")
	freeze := sync.OnceFunc(func() { assert.NoError(t, other.Charge(ctx, key, agent.Usage{Steps: 10})) })
	require.NoError(t, frozen.write(ctx, synced, func(c conn) error {
		defer freeze()
		return charge(c, key, agent.Usage{Steps: 1})
	}))
	assert.Equal(t, 11, number(t, other, `SELECT used_steps FROM sessions`))
}

func testPostgresFaults(t *testing.T, server *pgtest.Server) {
	target := server.NewDatabase(t)
	db := open(t, target)
	u, err := url.Parse(target)
	require.NoError(t, err)
	password, _ := u.User.Password()
	check := func(err error, cause string) {
		t.Helper()
		require.ErrorContains(t, err, cause)
		assert.ErrorContains(t, err, u.Host)
		assert.NotContains(t, err.Error(), password)
		assert.NotContains(t, err.Error(), "\n")
	}

	check(db.write(t.Context(), synced, func(c conn) error {
		return c.exec(`DO 'BEGIN RAISE disk_full; END'`)
	}), ErrFull.Error())
	_, err = Open(t.Context(), strings.Replace(target, password, password+"x", 1))
	check(err, "password authentication failed")
	server.Stop()
	_, err = Open(t.Context(), target)
	check(err, "check the URL and that the server runs")
}
