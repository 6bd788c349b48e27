//go:build linux

package cluster

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/signals"
)

var (
	waiting = flag.Int("waiting", 10_000, "how many sessions BenchmarkWaiting leaves waiting")
	atOnce  = flag.Int("at-once", 1_000, "how many sessions BenchmarkAtOnce runs")
)

func (s *site) client(b *testing.B) *harness.Client {
	c, err := harness.Connect(b.Context(), harness.WithEnv(Getenv(append(s.Env(), "HARNESS_HOME="+b.TempDir()))))
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, c.Close()) })
	return c
}

// each calls do for the sessions s0, s1 and so on, some of them at a time.
func each(b *testing.B, c *harness.Client, n, atATime int, do func(context.Context, *harness.Session) error) {
	group, ctx := errgroup.WithContext(b.Context())
	group.SetLimit(atATime)
	for i := range n {
		group.Go(func() error { return do(ctx, c.Session(fmt.Sprint("s", i))) })
	}
	require.NoError(b, group.Wait())
}

// BenchmarkTakeover kills a worker in the middle of a model call, and measures
// the time until the other worker has made that call again.
func BenchmarkTakeover(b *testing.B) {
	asked := make(chan time.Time)
	s := newSite(b, func(r harnesstest.Request) harnesstest.Reply {
		asked <- time.Now()
		<-r.Context.Done()
		return harnesstest.Reply{}
	})
	busy := s.worker(b, s.Env())
	require.NoError(b, s.client(b).Session("").Start(b.Context(), "think", agent.Settings{}))
	<-asked
	var took []float64
	for b.Loop() {
		other := s.worker(b, s.Env())
		time.Sleep(time.Duration(len(took)%10) * 100 * time.Millisecond) // to meet every phase of the heartbeat
		killed := time.Now()
		busy.Kill()
		took, busy = append(took, (<-asked).Sub(killed).Seconds()), other
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2], "median-s")
	b.ReportMetric(slices.Max(took), "worst-s")
}

// BenchmarkWaiting has one worker bring sessions to a request for approval, and
// measures it while they all wait.
func BenchmarkWaiting(b *testing.B) {
	s := newSite(b, harnesstest.Steps(harnesstest.Call("run_shell", `{"command":"true"}`), harnesstest.Say("done")))
	w, c := s.worker(b, s.Env()), s.client(b)
	each(b, c, *waiting, 16, func(ctx context.Context, session *harness.Session) error {
		err := session.Start(ctx, "ask first", agent.Settings{})
		for record := (agent.Record{}); err == nil && record.Phase != agent.Waiting; err = ctx.Err() {
			time.Sleep(100 * time.Millisecond)
			record, _ = session.Record(ctx) // there is none until the worker has made it
			if record.Phase == agent.Paused {
				return fmt.Errorf("%s is paused: %s", record.ID, record.Reason)
			}
		}
		return err
	})

	const settle, window = 5 * time.Second, 30 * time.Second
	time.Sleep(settle)
	resident, before := w.Usage()
	time.Sleep(window)
	_, after := w.Usage()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(resident)/1e6, "MB")
	b.ReportMetric(100*float64(after-before)/float64(window), "%cpu")

	oldest := c.Session("s0")
	require.NoError(b, oldest.Approve(b.Context(), signals.Approval{ID: "a1"}))
	status, err := oldest.Wait(b.Context())
	require.NoError(b, err)
	require.Equal(b, "done", status.Answer)
}

// BenchmarkAtOnce runs sessions of three steps on two workers, against a model
// that takes 2 s for a reply. The first replies are held back until all the
// sessions have asked for theirs, so all are at work at the same time.
func BenchmarkAtOnce(b *testing.B) {
	var (
		tasks sync.Map
		first atomic.Int64
	)
	all := make(chan struct{})
	steps := harnesstest.Steps(
		harnesstest.Call("todos_add", `{"todos":[{"title":"one"}]}`),
		harnesstest.Call("todos_complete", `{"items":[{"id":1}]}`), harnesstest.Say("done"))
	s := newSite(b, func(r harnesstest.Request) harnesstest.Reply {
		if r.Step() == 0 {
			if _, repeat := tasks.LoadOrStore(r.Last().Text, true); !repeat && first.Add(1) == int64(*atOnce) {
				close(all)
			}
		}
		<-all
		time.Sleep(2 * time.Second)
		return steps(r)
	})
	s.worker(b, s.Env())
	s.worker(b, s.Env())
	c, began := s.client(b), time.Now()
	temporal, err := c.Temporal(b.Context())
	require.NoError(b, err)

	each(b, c, *atOnce, 32, func(ctx context.Context, session *harness.Session) error {
		return session.Start(ctx, "work on "+session.ID(), agent.Settings{})
	})
	var failed atomic.Int64
	each(b, c, *atOnce, *atOnce, func(ctx context.Context, session *harness.Session) error {
		ctx, cancel := context.WithDeadline(ctx, began.Add(10*time.Minute))
		defer cancel()
		var status harness.Status
		if err := temporal.GetWorkflow(ctx, session.ID(), "").Get(ctx, &status); err != nil || status.Answer != "done" {
			failed.Add(1)
		}
		return nil
	})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(time.Since(began).Seconds(), "s")
	b.ReportMetric(float64(failed.Load()), "failed")
	b.ReportMetric(float64(s.model.Count()-3**atOnce), "repeated-calls")
}
