// Package storetest checks that an [agent.Store] keeps its contract:
//
//	func TestStore(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) (a, b agent.Store) {
//			url := emptyDatabase(t)
//			return open(t, url), open(t, url)
//		})
//	}
package storetest

import (
	"context"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

// Run runs the suite. For each of its tests, open returns two handles on one
// empty store, as two processes would have, and closes them with t.Cleanup.
func Run(t *testing.T, open func(t *testing.T) (a, b agent.Store)) {
	for _, test := range []struct {
		name string
		run  func(suite)
	}{
		{"Create", suite.create},
		{"LaterWritesWin", suite.laterWritesWin},
		{"List", suite.list},
		{"Charge", suite.charge},
		{"Delete", suite.delete},
		{"AnyBytes", suite.anyBytes},
		{"Blobs", suite.blobs},
		{"Append", suite.append},
		{"AppendRace", suite.appendRace},
		{"Entries", suite.entries},
		{"Journal", suite.journal},
		{"JournalRace", suite.journalRace},
		{"Memory", suite.memory},
		{"MemoryRace", suite.memoryRace},
		{"Fork", suite.fork},
		{"ForkTree", suite.forkTree},
		{"Feed", suite.feed},
		{"FeedRace", suite.feedRace},
	} {
		t.Run(test.name, func(t *testing.T) {
			a, b := open(t)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			defer reportBroken(t)
			test.run(suite{require.New(t), t, ctx, a, b})
		})
	}
}

// suite is what one test works with.
type suite struct {
	*require.Assertions
	t    *testing.T
	ctx  context.Context
	a, b agent.Store
}

// broken carries an error from must to the test that it ends.
type broken struct {
	err   error
	stack []byte
}

// must returns a call's value, or fails the test with its error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(broken{err, debug.Stack()})
	}
	return value
}

func reportBroken(t *testing.T) {
	switch b := recover().(type) {
	case nil:
	case broken:
		t.Fatalf("%v\n%s", b.err, b.stack)
	default:
		panic(b)
	}
}

// failure returns a call's error.
func failure[T any](_ T, err error) error { return err }

func (s suite) session(id string) agent.Key { return s.child(id, "") }

func (s suite) child(id string, parent agent.Key) agent.Key {
	return must(s.a.Create(s.ctx, agent.Record{ID: id, Parent: parent})).Key
}

// racers is how many goroutines race.
const racers = 16

// race runs fn many times at once, on both handles, and returns the results.
func race[T any](s suite, fn func(store agent.Store, i int) (T, error)) []T {
	var wg sync.WaitGroup
	results, errs := make([]T, racers), make([]error, racers)
	for i := range racers {
		wg.Go(func() { results[i], errs[i] = fn([]agent.Store{s.a, s.b}[i%2], i) })
	}
	wg.Wait()
	for _, err := range errs {
		s.NoError(err)
	}
	return results
}

// agree checks that all racers came to the same result.
func agree[T any](s suite, results []T) {
	for _, result := range results {
		s.Equal(results[0], result)
	}
}
