package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
)

func contains(body []byte, text string) bool { return bytes.Contains(body, []byte(text)) }

// BenchmarkStep is the time from one request to the next, and the history that it adds.
func BenchmarkStep(b *testing.B) {
	for _, kind := range kinds {
		for _, size := range []int{200, 4 << 10, 100 << 10} {
			b.Run(fmt.Sprintf("%s/%dB", kind.name, size), func(b *testing.B) {
				p := &pacer{n: 300}
				a, _ := open(b, harness.Config{Tools: []agent.Tool{reader(size, kind.opts...)}}, p.script, 128_000)
				var status harness.Status
				for b.Loop() {
					p.times = nil
					status = run(b, a, "Read the book.")
				}
				b.ReportMetric(p.mean(0, p.n), "ms/step")
				b.ReportMetric(float64(historyBytes(b, a, status.ID))/float64(p.n), "history-B/step")
			})
		}
	}
}

// BenchmarkLongTask is 10,000 steps with 4 KB results in a 32k window.
func BenchmarkLongTask(b *testing.B) {
	const size = 4 << 10
	var previous []byte
	var uncached int
	heap := map[int]float64{}
	p := &pacer{n: 10_000, each: func(step int, req harnesstest.Request) {
		prompt := promptOf(req.Body)
		uncached += len(prompt) - sharedPrefix(prompt, previous)
		if !isSummary(req) {
			previous = prompt
		}
		if step == 1000 || step == 10_000 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heap[step] = float64(stats.HeapAlloc) / (1 << 20)
		}
	}}
	a, _ := open(b, harness.Config{Tools: []agent.Tool{reader(size, kinds[0].opts...)}}, p.script, 32_000)
	for b.Loop() {
		p.times, uncached = nil, 0
		run(b, a, "Read the book.")
	}
	b.ReportMetric(p.mean(0, p.n), "ms/step")
	b.ReportMetric(p.median(9800, 9999)/p.median(1, 200), "step10000/step100")
	b.ReportMetric(float64(uncached)/float64(p.n*size), "uncached-B/output-B")
	b.ReportMetric(heap[1000], "heap-MB@1000")
	b.ReportMetric(heap[10_000], "heap-MB@10000")
}

// promptOf returns a request's tools and then its messages, the order in which
// a server caches them. Unparsed bodies have their messages last or before the tools.
func promptOf(body []byte) []byte {
	messages, tools := bytes.Index(body, []byte(`"messages":[`)), bytes.LastIndex(body, []byte(`"tools":[`))
	if tools > messages {
		return slices.Concat(body[tools:], body[messages:tools])
	}
	return slices.Clone(body)
}

func sharedPrefix(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// BenchmarkFullWindow compares a step in a full window of 1,050,000 tokens with
// only sending that request's body.
func BenchmarkFullWindow(b *testing.B) {
	var body []byte
	fullAt := 0
	p := &pacer{n: 880}
	p.each = func(step int, req harnesstest.Request) {
		if len(req.Body) > cap(body) {
			body = make([]byte, 0, 2*len(req.Body))
		}
		if len(req.Body) > len(body) {
			body, fullAt = append(body[:0], req.Body...), step
		}
	}
	a, server := open(b, harness.Config{Tools: []agent.Tool{reader(4<<10, kinds[0].opts...)}}, p.script, 1_050_000)
	var status harness.Status
	for b.Loop() {
		p.times = nil
		status = run(b, a, "Read the book.")
	}
	step := p.median(fullAt-40, fullAt)

	var sends []float64
	for sent := slices.Clone(body); len(sends) < 40; {
		start := time.Now()
		body = body[:0] // so that the script copies it, as it did in each step
		res, err := http.Post(server.URL+"/chat/completions", "application/json", bytes.NewReader(sent))
		require.NoError(b, err)
		_, err = io.Copy(io.Discard, res.Body)
		require.NoError(b, err)
		require.NoError(b, res.Body.Close())
		sends = append(sends, ms(time.Since(start)))
	}
	b.ReportMetric(float64(len(body))/1e6, "body-MB")
	b.ReportMetric(float64(status.Steps), "steps")
	b.ReportMetric(step, "ms/step")
	b.ReportMetric(step/median(sends), "step/send")
}

// lastPage returns the number of the latest page that a request has read.
func lastPage(body []byte) int {
	const mark = `"arguments":"{\"n\":`
	i := bytes.LastIndex(body, []byte(mark))
	if i < 0 {
		return 0
	}
	digits, _, _ := bytes.Cut(body[i+len(mark):], []byte("}"))
	n, _ := strconv.Atoi(string(digits))
	return n
}

// reading scripts any number of sessions of n steps each.
func reading(n int) harnesstest.Script {
	return func(req harnesstest.Request) harnesstest.Reply {
		if page := lastPage(req.Body); page < n {
			return read(page + 1)
		}
		return harnesstest.Say("done")
	}
}

// BenchmarkSessions is the steps a second of 50 sessions at once.
func BenchmarkSessions(b *testing.B) {
	const sessions, steps = 50, 40
	for _, kind := range kinds {
		b.Run(kind.name, func(b *testing.B) {
			a, _ := open(b, harness.Config{Tools: []agent.Tool{reader(4<<10, kind.opts...)}}, reading(steps), 128_000)
			for b.Loop() {
				var group errgroup.Group
				for range sessions {
					group.Go(func() error {
						_, err := a.Run(b.Context(), "Read the book.")
						return err
					})
				}
				require.NoError(b, group.Wait())
			}
			b.ReportMetric(float64(b.N*sessions*steps)/b.Elapsed().Seconds(), "steps/s")
		})
	}
}
