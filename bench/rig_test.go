package bench

import (
	"context"
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"google.golang.org/protobuf/proto"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/model"
	"github.com/harness/harness/worker/embedded"
)

// open starts a server and an agent in a fresh home.
func open(b *testing.B, cfg harness.Config, script harnesstest.Script, window int) (*harness.Agent, *harnesstest.Server) {
	b.Helper()
	server := harnesstest.NewServer(script, harnesstest.Unparsed(), harnesstest.WithWindow(window))
	b.Cleanup(server.Close)
	var err error
	cfg.Model, err = model.New(model.Config{BaseURL: server.URL, Model: harnesstest.Model})
	require.NoError(b, err)
	cfg.Settings.MaxSteps = 1 << 30
	a, err := harness.New(b.Context(), cfg, harness.WithHome(b.TempDir()), harness.WithHost(embedded.Host),
		harness.WithTaskQueue("bench"), harness.WithEnv(func(string) string { return "" }))
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, a.Close()) })
	return a, server
}

// corpus is real text for tools to return: the source of Go's net/http.
var corpus = sync.OnceValue(func() string { return source("net/http") })

// source joins the files of a package of Go's own.
func source(pkg string) string {
	names, _ := filepath.Glob(filepath.Join(build.Default.GOROOT, "src", pkg, "*.go"))
	var all strings.Builder
	for _, name := range names {
		data, _ := os.ReadFile(name)
		all.Write(data)
	}
	return strings.ToValidUTF8(all.String(), "")
}

type page struct {
	N int `json:"n"`
}

// reader returns a tool whose results have this size, and all differ.
func reader(size int, opts ...agent.ToolOption) agent.Tool {
	text := corpus()
	return agent.NewTool("read", "Read a page.", func(_ context.Context, in page) (string, error) {
		from := in.N * 4099 % (len(text) - size)
		return text[from : from+size], nil
	}, opts...)
}

var kinds = []struct {
	name string
	opts []agent.ToolOption
}{{"short", []agent.ToolOption{agent.Short, agent.ReadOnly}}, {"open-ended", nil}}

func read(n int) harnesstest.Reply { return harnesstest.Call("read", fmt.Sprintf(`{"n":%d}`, n)) }

// isSummary tells the summariser's requests, which offer no tools, from steps.
func isSummary(req harnesstest.Request) bool { return !contains(req.Body, `"name":"read"`) }

var summary = harnesstest.Say(strings.Repeat("The agent has read pages of an HTTP server's source, and found nothing amiss so far. ", 12))

// pacer scripts one session of n steps, and notes when each request came.
type pacer struct {
	n     int
	times []time.Time
	each  func(step int, req harnesstest.Request)
}

func (p *pacer) script(req harnesstest.Request) harnesstest.Reply {
	arrived := time.Now()
	if p.each != nil {
		p.each(len(p.times), req)
	}
	if isSummary(req) {
		return summary
	}
	if p.times = append(p.times, arrived); len(p.times) > p.n {
		return harnesstest.Say("done")
	}
	return read(len(p.times))
}

// mean is the milliseconds a step over a range of steps, compaction and
// continue-as-new included.
func (p *pacer) mean(from, to int) float64 {
	return ms(p.times[to].Sub(p.times[from])) / float64(to-from)
}

func (p *pacer) median(from, to int) float64 {
	var gaps []float64
	for i := from; i < to; i++ {
		gaps = append(gaps, p.mean(i, i+1))
	}
	return median(gaps)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func run(b *testing.B, a *harness.Agent, task string) harness.Status {
	b.Helper()
	status, err := a.Run(b.Context(), task)
	require.NoError(b, err)
	require.Equal(b, agent.Done, status.State)
	return status
}

// historyBytes is the size of all runs of a session.
func historyBytes(b *testing.B, a *harness.Agent, id string) (size int) {
	temporal, err := a.Temporal(b.Context())
	require.NoError(b, err)
	for run, more := "", true; more; more = run != "" {
		events := temporal.GetWorkflowHistory(b.Context(), id, run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			event, err := events.Next()
			require.NoError(b, err)
			size += proto.Size(event)
			if started := event.GetWorkflowExecutionStartedEventAttributes(); started != nil {
				run = started.GetContinuedExecutionRunId()
			}
		}
	}
	return size
}
