package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
)

func team() harness.Config {
	return harness.Config{Background: []harness.Config{{Name: "reader", Tools: []agent.Tool{reader(4<<10, kinds[0].opts...)}}}}
}

// delegate is the calls that start task id, wait for it and read its result.
func delegate(id int) (start, wait, result harnesstest.Reply) {
	return harnesstest.Call("background_agents_start_task", `{"agent_name":"reader","input":"Read the book."}`),
		harnesstest.Call("background_agents_wait_for_first_completion", fmt.Sprintf(`{"task_ids":[%d]}`, id)),
		harnesstest.Call("background_agents_get_task_results", fmt.Sprintf(`{"task_id":%d}`, id))
}

// leading gives the parent these replies in turn, and its children a script.
func leading(children harnesstest.Script, replies []harnesstest.Reply, times *[]time.Time) harnesstest.Script {
	return func(req harnesstest.Request) harnesstest.Reply {
		if !contains(req.Body, "background_agents_start_task") {
			return children(req)
		}
		if *times = append(*times, time.Now()); len(*times) > len(replies) {
			return harnesstest.Say("done")
		}
		return replies[len(*times)-1]
	}
}

// BenchmarkChildren starts children of 10 steps each at once, and collects them.
func BenchmarkChildren(b *testing.B) {
	for _, n := range []int{10, 100} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var starts, waits, results []harnesstest.Reply
			for id := 1; id <= n; id++ {
				start, wait, result := delegate(id)
				starts, waits, results = append(starts, start), append(waits, wait), append(results, result)
			}
			var times []time.Time
			replies := []harnesstest.Reply{harnesstest.Calls(starts...), harnesstest.Calls(waits...), harnesstest.Calls(results...)}
			a, _ := open(b, team(), leading(reading(9), replies, &times), 128_000)
			var status harness.Status
			for b.Loop() {
				times = nil
				status = run(b, a, "Have the books read.")
			}
			require.Equal(b, 10*n+4, status.Usage.Steps)
			b.ReportMetric(float64(historyBytes(b, a, status.ID))/float64(n), "parent-history-B/child")
		})
	}
}

// BenchmarkChildRoundTrip is a step that starts a child which answers at once,
// waits for it and reads its result. The child's own step is included.
func BenchmarkChildRoundTrip(b *testing.B) {
	var replies []harnesstest.Reply
	for id := 1; id <= 50; id++ {
		replies = append(replies, harnesstest.Calls(delegate(id)))
	}
	p := &pacer{n: len(replies)}
	a, _ := open(b, team(), leading(reading(0), replies, &p.times), 128_000)
	for b.Loop() {
		p.times = nil
		run(b, a, "Have the books read.")
	}
	b.ReportMetric(p.mean(0, p.n), "ms/child")
}
