//go:build linux

package campaign

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
)

// random returns the source of all that is left to chance about a subject.
func random(subject string) *rand.Rand {
	h := fnv.New64a()
	_, _ = h.Write([]byte(subject)) // never fails
	return rand.New(rand.NewPCG(*seed, h.Sum64()))
}

// A call is a side effect that a session is to have. Its name is also its id.
type call struct{ name, tool string }

func (c call) needsApproval() bool { return c.tool == toolGuarded || c.tool == toolShell }

// denied reports whether the user refuses the call of this name.
func denied(name string) bool { return random("deny "+name).IntN(3) == 0 }

func isChild(id string) bool   { return strings.Contains(id, ".") }
func childOf(id string) string { return id + ".1" }

// plan returns the calls that a session makes, step by step.
func plan(id string) (all [][]call) {
	r, kinds := random("plan "+id), []string{toolPlain, toolShort, toolGuarded, toolIdempotent, toolShell}
	count := 4
	if isChild(id) {
		count = 2
	}
	for step := range count {
		var calls []call
		for position := range 1 + r.IntN(2) {
			calls = append(calls, call{fmt.Sprintf("%s-%d-%d", strings.ReplaceAll(id, ".", "-child"), step, position), kinds[r.IntN(len(kinds))]})
		}
		all = append(all, calls)
	}
	return all
}

func (c call) reply() harnesstest.Reply {
	if c.tool != toolShell {
		return toolCall(c.name, c.tool, `{"name":%q}`, c.name)
	}
	// The job in the background is there to be left behind.
	return toolCall(c.name, c.tool, `{"command":"sleep 900 & echo %s %s $$ >> %s; sleep 0.1; echo did %[2]s"}`, ran, c.name, ledgerFile)
}

func toolCall(id, tool, format string, args ...any) harnesstest.Reply {
	reply := harnesstest.Call(tool, fmt.Sprintf(format, args...))
	reply.Calls[0].ID = id
	return reply
}

var (
	taskPattern    = regexp.MustCompile(`job (s[\d.]+)`)
	messagePattern = regexp.MustCompile(`message-\d+`)
	callPattern    = regexp.MustCompile(`s\d+(-child1)?-\d+-\d+`)
	reportPattern  = regexp.MustCompile(`<.*>`)
)

// answer is what a session says once it has seen all this.
func answer(id string, results int, messages []string, child string) string {
	return fmt.Sprintf("<%s: %d results, messages %v, child %s>", id, results, messages, child)
}

// next is the scripted model. It goes by the request alone, so whatever the
// harness loses or repeats shows in the answer.
func next(r harnesstest.Request) harnesstest.Reply {
	var said string
	results, effects, childStopped := map[string]string{}, 0, false
	for _, m := range r.Messages {
		switch m.Role {
		case agent.RoleUser:
			said += m.Text + "\n"
		case agent.RoleTool:
			results[m.CallID] = m.Text
			childStopped = childStopped || strings.HasPrefix(m.Text, "Stopped")
			if callPattern.MatchString(m.CallID) {
				effects++
			}
		}
	}
	id := taskPattern.FindStringSubmatch(said)[1]
	if !isChild(id) && results["start"] == "" {
		return harnesstest.Calls(
			toolCall("todo", "todos_add", `{"todos":[{"title":"the only one"}]}`),
			toolCall("start", "background_agents_start_task", `{"agent_name":%q,"input":"job %s"}`, helper, childOf(id)))
	}
	for _, step := range plan(id) {
		if results[step[0].name] == "" {
			var replies []harnesstest.Reply
			for _, c := range step {
				replies = append(replies, c.reply())
			}
			return harnesstest.Calls(replies...)
		}
	}
	switch {
	case isChild(id):
	case !childStopped:
		return toolCall(fmt.Sprint("wait", r.Step()), "background_agents_wait_for_first_completion", `{"task_ids":[1]}`)
	case results["report"] == "":
		return toolCall("report", "background_agents_get_task_results", `{"task_id":1}`)
	}
	return harnesstest.Say(answer(id, effects, messagePattern.FindAllString(said, -1), reportPattern.FindString(results["report"])))
}

// steps counts the requests to the model, less those that are repeats.
const steps = "steps"

// unreliable spoils one reply in twelve. It spares a session's first, since a
// model that has never answered is not retried for long.
func unreliable(counts *tally) harnesstest.Script {
	var mu sync.Mutex
	chance, seen := random("model"), map[string]bool{}
	return func(r harnesstest.Request) harnesstest.Reply {
		step := fmt.Sprint(taskPattern.FindString(string(r.Body)), " ", r.Step())
		mu.Lock()
		if !seen[step] {
			seen[step] = true
			counts.add(steps, 1)
		}
		roll := chance.IntN(48)
		mu.Unlock()
		reply := next(r)
		spoilt := []harnesstest.Reply{
			reply.Stall(), reply.Cut(),
			harnesstest.Fail(http.StatusTooManyRequests, "slow down"), harnesstest.Fail(http.StatusInternalServerError, "broken"),
		}
		if roll >= len(spoilt) || r.Step() == 0 {
			return reply
		}
		counts.add("model faults", 1)
		return spoilt[roll]
	}
}

// calls returns the side effects of a session, without those of its child.
func calls(id string) []call { return slices.Concat(plan(id)...) }
