package store

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/pgtest"
)

func onBoth(b *testing.B, fn func(b *testing.B, target string)) {
	b.Run("SQLite", func(b *testing.B) { fn(b, newFile(b)) })
	b.Run("Postgres", func(b *testing.B) { fn(b, pgtest.Start(b, "fsync = on").URL) })
}

var result4KB = strings.Repeat("a line of output\n", 241)

// BenchmarkStep also compares the median of the last tenth of its steps with
// that of the first. Run it with -benchtime 10000x.
func BenchmarkStep(b *testing.B) {
	onBoth(b, func(b *testing.B, target string) {
		db := open(b, target)
		key := create(b, db, "one")
		var took []time.Duration
		for b.Loop() {
			start := time.Now()
			require.NoError(b, step(b.Context(), db, key, len(took)+1, result4KB))
			took = append(took, time.Since(start))
		}
		tenth := max(len(took)/10, 1)
		b.ReportMetric(percentile(took, 50), "ms-median")
		b.ReportMetric(percentile(took[len(took)-tenth:], 50)/percentile(took[:tenth], 50), "last/first")
	})
}

func percentile(took []time.Duration, p int) float64 {
	return slices.Sorted(slices.Values(took))[len(took)*p/100].Seconds() * 1000
}

func BenchmarkManySessions(b *testing.B) {
	const sessions = 200
	onBoth(b, func(b *testing.B, target string) {
		db := open(b, target)
		var keys []agent.Key
		for i := range sessions {
			keys = append(keys, create(b, db, fmt.Sprint(i)))
		}
		for seq := 1; b.Loop(); seq++ {
			var wg sync.WaitGroup
			for _, key := range keys {
				wg.Go(func() { assert.NoError(b, step(b.Context(), db, key, seq, result4KB)) })
			}
			wg.Wait()
		}
		b.ReportMetric(float64(sessions*b.N)/b.Elapsed().Seconds(), "steps/s")
	})
}

// BenchmarkEvent times events, 3 ms apart, from one handle to another's follower.
func BenchmarkEvent(b *testing.B) {
	onBoth(b, func(b *testing.B, target string) {
		db, viewer := open(b, target), open(b, target)
		key := create(b, db, "one")
		var wg sync.WaitGroup
		b.Cleanup(wg.Wait)
		wg.Go(func() {
			for sleep(b.Context(), 3*time.Millisecond) {
				db.Publish(key, agent.Event{Type: agent.EventText, Text: "token"})
			}
		})
		next, stop := iter.Pull2(viewer.Follow(b.Context(), key, 0))
		defer stop()
		var took []time.Duration
		for b.Loop() {
			e, err, _ := next()
			require.NoError(b, err)
			took = append(took, time.Since(e.Time))
		}
		b.ReportMetric(percentile(took, 95), "ms-p95")
	})
}

func BenchmarkCatalog(b *testing.B) {
	onBoth(b, func(b *testing.B, target string) {
		db := open(b, target)
		var wg sync.WaitGroup
		for i := range 100 {
			wg.Go(func() {
				for j := range 100 {
					_, err := db.Create(b.Context(), agent.Record{
						ID: fmt.Sprint(i, "-", j), Title: "summarise sales.csv into summary.md", TaskQueue: "harness",
						Settings: agent.Settings{Model: "some-model", Dir: "/home/me/project", Mode: "execute", Profile: newKey()},
						Progress: agent.Progress{Phase: agent.Done, Checkpoint: []byte(result4KB)},
					})
					assert.NoError(b, err)
				}
			})
		}
		wg.Wait()
		for _, limit := range []int{20, 10_000} {
			b.Run(fmt.Sprint("List", limit), func(b *testing.B) {
				for b.Loop() {
					records, err := db.List(b.Context(), agent.Filter{Roots: true, Limit: limit})
					require.NoError(b, err)
					require.Len(b, records, limit)
				}
			})
		}
		b.Run("Open", func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, open(b, target).Close())
			}
		})
	})
}
