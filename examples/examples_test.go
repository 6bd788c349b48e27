package examples_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
)

func TestWeather(t *testing.T) {
	out, requests := run(t, "weather", "", steps(call("get_weather", `{"city":"Oslo"}`), say("Sleet."), say("Yes.")),
		"HARNESS_HOME="+t.TempDir()) // a home with no host
	assert.Equal(t, "Sleet.\nYes.\n", out)
	assert.Regexp(t, "(?s)sleet in Oslo.*coat", last(requests))

	source, err := os.ReadFile("weather/main.go")
	require.NoError(t, err)
	_, main, _ := strings.Cut(string(source), "func main()")
	assert.LessOrEqual(t, strings.Count(main, "\n"), 30)
}

func TestCities(t *testing.T) {
	out, requests := run(t, "cities", "", steps(
		call("todos_add", `{"todos":[{"title":"Lisbon"},{"title":"Oslo"},{"title":"Vienna"}]}`),
		calls(call("city_facts", `{"city":"Lisbon"}`), call("city_facts", `{"city":"Oslo"}`), call("city_facts", `{"city":"Vienna"}`)),
		call("todos_complete", `{"items":[{"id":1},{"id":2},{"id":3}]}`), say("Vienna is the cheapest.")))
	assert.Equal(t, 3, strings.Count(out, "> city_facts"))
	assert.Equal(t, 3, strings.Count(out, "complete=true"))
	assert.Contains(t, out, "Vienna is the cheapest.")
	assert.Contains(t, last(requests), `{"monthly_rent_eur":1100,"sunny_days":160}`)
}

func TestPlan(t *testing.T) {
	out, _ := run(t, "plan", "", steps(
		call("book", `{"what":"too early"}`), call("mode_set", `{"mode":"execute"}`), say("1. Book the train."),
		call("book", `{"what":"the train"}`), say("All set.")))
	assert.Equal(t, "1. Book the train.\n(waiting: its plan needs approval)\nbooked: the train\nAll set.\n", out)
}

func TestMemory(t *testing.T) {
	out, requests := run(t, "memory", "", func(r request) reply {
		if strings.Contains(heard(r), "Remember that") {
			return steps(call("file_memory_write", `{"file_name":"diet.md","content":"eats no meat"}`), say("Noted."))(r)
		}
		return steps(call("file_memory_read", `{"file_name":"diet.md"}`), say("Dal."))(r)
	})
	assert.Equal(t, "remembered: diet.md\nDal.\n", out)
	assert.Regexp(t, "(?s)cook tonight.*eats no meat", last(requests))
}

func TestSales(t *testing.T) {
	out, requests := run(t, "sales", "", steps(call("file_access_read", `{"file_name":"sales.csv"}`),
		call("file_access_write", `{"file_name":"summary.md","content":"North is growing."}`), say("Written.")))
	assert.Regexp(t, `summary.md\n\nNorth is growing.`, out)
	assert.Contains(t, last(requests), "March,North,180,7200")
}

// delegating starts a task for each agent, and reads the results once all have stopped.
func delegating(agents ...string) []reply {
	var start, wait, read []reply
	for i, name := range agents {
		start = append(start, call("background_agents_start_task", fmt.Sprintf(`{"agent_name":%q,"input":"your part"}`, name)))
		wait = append(wait, call("background_agents_wait_for_first_completion", fmt.Sprintf(`{"task_ids":[%d]}`, i+1)))
		read = append(read, call("background_agents_get_task_results", fmt.Sprintf(`{"task_id":%d}`, i+1)))
	}
	return []reply{calls(start...), calls(wait...), calls(read...)}
}

func TestCoordinator(t *testing.T) {
	var arrived atomic.Int32
	together := make(chan struct{})
	release := sync.OnceFunc(func() { close(together) })
	out, requests := run(t, "coordinator", "", func(r request) reply {
		if strings.Contains(r.System, "You coordinate.") {
			return steps(append(delegating("advocate", "critic"), say("Move."))...)(r)
		}
		if arrived.Add(1) == 2 {
			release()
		}
		select { // neither answers unless both are at work
		case <-together:
		case <-r.Context.Done():
		}
		if strings.Contains(r.System, "arguments against") {
			return say("Builds get slow.")
		}
		return say("Changes are atomic.")
	})
	assert.Equal(t, "advocate: completed\ncritic: completed\nMove.\n", out)
	assert.Regexp(t, "(?s)Changes are atomic.*Builds get slow", last(requests))
}

func TestDeploy(t *testing.T) {
	out, _ := run(t, "deploy", "always\n", steps(call("deploy", `{"service":"api"}`), say("One."), call("deploy", `{"service":"web"}`), say("Two.")))
	assert.Equal(t, `Run deploy {"service":"api"}? (yes, no, always) `+"deploying api\nOne.\ndeploying web\nTwo.\n", out)
}

func TestLoop(t *testing.T) {
	out, _ := run(t, "loop", "", func(r request) reply {
		if strings.Contains(heard(r), "haiku") {
			return steps(say("First."), say("Second."), say("Third. DONE"))(r)
		}
		return steps(call("todos_add", `{"todos":[{"title":"title"},{"title":"slogan"}]}`), call("todos_complete", `{"items":[{"id":1}]}`),
			say("Crumbs."), call("todos_complete", `{"items":[{"id":2}]}`), say("Rise early."))(r)
	})
	assert.Equal(t, "marker, iteration 3: Third. DONE\ntodos, iteration 2: Rise early.\n", out)
}

func TestCompaction(t *testing.T) {
	out, requests := run(t, "compaction", "", func(r request) reply {
		if r.Seq < 8 {
			return call("read_log", fmt.Sprintf(`{"number":%d}`, r.Seq+1))
		}
		return say("Nine errors.")
	})
	assert.Regexp(t, `^(after step \d: \d+ tokens became \d+\n)+Nine errors.\n$`, out)
	assert.Contains(t, last(requests), "Read pages 1 to 8")
	assert.Greater(t, strings.Count(last(requests), "page 8: GET"), 99)
	assert.Less(t, strings.Count(last(requests), "page 1: GET"), 10)
}

func TestResearch(t *testing.T) {
	search := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"results":[{"title":"Pumps","url":"https://example.org/pumps","content":"a raw snippet"}]}`)
	}))
	t.Cleanup(search.Close)
	const summary = `{"findings":["It pays."],"sources":["https://example.org/pumps"]}`
	lead := append([]reply{say("Ask all three.")}, delegating("technology", "costs", "regulation")...)
	lead = append(lead, say("Finished, I think."), call("file_memory_write", `{"file_name":"report.md","content":"Buy the pump."}`), say("Saved."))

	out, requests := run(t, "research", "", func(r request) reply {
		switch {
		case strings.Contains(r.System, "You condense"):
			assert.Contains(t, heard(r), "a raw snippet")
			assert.Empty(t, r.Tools)
			return say(summary)
		case !strings.Contains(r.System, "You research"):
			return steps(lead...)(r)
		case r.Step() == 0:
			assert.Contains(t, heard(r), "gas boiler from 1998")
			return call("search", `{"query":"heat pumps"}`)
		}
		return say("I found " + r.Last().Text)
	}, "SEARXNG_URL="+search.URL)
	assert.Equal(t, "Ask all three.\nBuy the pump.\n", out)
	assert.Equal(t, 3, strings.Count(last(requests), "I found "+summary))
	assert.Contains(t, last(requests), "Save the report to your file memory")
	assert.NotContains(t, last(requests), "a raw snippet")
}

func TestOrder(t *testing.T) {
	out, requests := run(t, "order", "", steps(say("Wrap it."), say(`{"gift_wrap":true,"card":"Happy birthday"}`)))
	assert.Equal(t, `shipped A-1042: gift wrap true, card "Happy birthday"`+"\n", out)
	assert.Contains(t, last(requests), "aunt's birthday")
}

func TestStarterDrivesAProgramsSessions(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	model := harnesstest.NewServer(steps(call("ship", `{}`), say("It is on its way.")))
	defer model.Close()
	var shipped atomic.Int32
	ship := agent.NewTool("ship", "", func(context.Context, struct{}) (int32, error) { return shipped.Add(1), nil }, agent.NeedsApproval)
	env := map[string]string{"HARNESS_HOME": sharedHome(), "OPENAI_BASE_URL": model.URL, "HARNESS_MODEL": harnesstest.Model}
	a, err := harness.New(ctx, harness.Config{Name: "shipper", Tools: []agent.Tool{ship}}, harness.WithEnv(func(name string) string { return env[name] }))
	require.NoError(t, err)
	defer func() { assert.NoError(t, a.Close()) }()

	starter := func(code int, args ...string) string {
		cmd := command(ctx, "starter", args...)
		out, _ := cmd.CombinedOutput()
		require.Equal(t, code, cmd.ProcessState.ExitCode(), "starter %v: %s", args, out)
		return string(out)
	}
	assert.Contains(t, starter(3, "run", "--id", "parcel", "--agent", "shipper", "--task-queue", "shipper", "ship it"), "approve parcel a1")
	assert.Regexp(t, `parcel\s+waiting`, starter(0, "list"))
	assert.Zero(t, shipped.Load())
	starter(0, "approve", "parcel", "a1")
	assert.Contains(t, starter(0, "attach", "parcel"), "It is on its way.")
	assert.EqualValues(t, 1, shipped.Load())
}
