package main

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
)

func TestKillDuringAModelCall(t *testing.T) {
	l := newLatch()
	u := newUser(t, l.at(1, harnesstest.Steps(shellCall("echo ran >> ledger"), harnesstest.Say("Done."))))
	u.run(0, "run", "--detach", "--id", "s", "--allow", "run_shell", "the task")
	u.untilHeld(l, 1)
	u.crash()
	assert.Equal(t, 1, u.statusOf("s").Steps, "reading needs no host")

	// The second time a command is following, and it starts the host by itself.
	follower := u.enter(nil, "resume", "s")
	u.untilHeld(l, 2)
	u.until("the follower", func() bool { return strings.Contains(follower.stderr.String(), "session s") })
	u.crash()
	u.untilHeld(l, 3)
	l.release()
	stdout, stderr := follower.ends(0)
	assert.Equal(t, "Done.\n", stdout)
	assert.Contains(t, stderr, "the host died; starting it again")
	assert.Equal(t, []int{0, 1, 1, 1}, u.stepsAsked())
	assert.Equal(t, "ran\n", u.text("ledger"))
	requests := u.model.Requests()
	assert.Equal(t, string(requests[1].Body), string(requests[3].Body), "a restart keeps the prompt cached")
}

func TestKillInMidCommand(t *testing.T) {
	for name, call := range map[string]harnesstest.Reply{
		"run_shell":        shellCall(heldCommand),
		"run_skill_script": harnesstest.Call("run_skill_script", `{"skill_name":"build","script_name":"run.sh"}`),
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, harnesstest.Steps(call, harnesstest.Say("It failed.")))
			u.put(".harness/skills/build/SKILL.md", "---\nname: build\ndescription: Builds.\n---\nRun run.sh.")
			u.put(".harness/skills/build/run.sh", heldCommand)
			u.run(0, "trust")
			u.run(0, "run", "--detach", "--id", "s", "--allow", name, "build it")
			u.untilWritten("ledger")
			u.crash()

			// One host finds it running, and the next finds it finished.
			u.run(0, "host", "start")
			assert.Equal(t, agent.Running, u.statusOf("s").State)
			u.crash()
			u.put("go", "")
			u.until("the command's end", func() bool { return strings.Contains(u.text("ledger"), "end") })

			assert.Equal(t, "It failed.", u.answer("resume", "s"))
			assert.Equal(t, "start\nend\n", u.text("ledger"))
			assert.Equal(t, []string{"built\nexit_code: 7"}, resultsIn(u.lastRequest()))
			assert.Equal(t, []int{0, 1}, u.stepsAsked())
		})
	}
}

func TestKillDuringTheCheckOfUntil(t *testing.T) {
	u := newUser(t, harnesstest.Steps(harnesstest.Say("Too early."), writeCall("fixed", "yes"), harnesstest.Say("Fixed.")))
	u.run(0, "run", "--detach", "--id", "s", "--allow", "file_access_write", "--until", "command=[ -e fixed ] || { "+heldCommand+"; }", "fix it")
	u.untilWritten("ledger")
	u.crash()
	u.put("go", "")

	assert.Equal(t, "Fixed.", u.answer("resume", "s"))
	assert.Equal(t, "start\nend\n", u.text("ledger"))
	assert.Equal(t, []int{0, 1, 2}, u.stepsAsked())
	assert.Equal(t, 1, strings.Count(string(u.lastRequest().Body), `built\nexit_code: 7`))
}

func TestKillDuringAToolThatCannotBeJoined(t *testing.T) {
	u := newUser(t, harnesstest.Steps(
		harnesstest.Call("mcp__bank__pay", `{"to":"rent"}`), harnesstest.Call("mcp__bank__pay", `{"to":"slow"}`),
		harnesstest.Call("mcp__bank__pay", `{"to":"gas"}`), harnesstest.Say("Check the second.")))
	u.trustBank()
	u.run(0, "run", "--detach", "--id", "s", "--allow", "mcp__bank__*", "pay the bills")
	u.until("the second payment", func() bool { return strings.Contains(u.text("ledger"), "slow") })
	u.crash()

	assert.Equal(t, "Check the second.", u.answer("resume", "s"))
	assert.Equal(t, "rent\nslow\ngas\n", u.text("ledger"))
	results := resultsIn(u.lastRequest())
	require.Len(t, results, 3)
	assert.Equal(t, "paid rent", results[0])
	assert.Contains(t, results[1], agent.ErrOutcomeUnknown.Error())
	assert.Equal(t, "paid gas", results[2])
	assert.Equal(t, []int{0, 1, 2, 3}, u.stepsAsked())
}

func TestKillWhileARequestWaits(t *testing.T) {
	u := newUser(t, harnesstest.Steps(
		harnesstest.Calls(harnesstest.Call("todos_add", `{"todos":[{"title":"note it"}]}`), shellCall("echo ran >> ledger")),
		harnesstest.Call("todos_complete", `{"items":[{"id":1}]}`), harnesstest.Say("Done.")))
	u.run(3, "run", "--id", "s", "the task")
	u.run(0, "send", "--detach", "s", "and be brief")
	before := u.statusOf("s")
	require.Len(t, before.Pending, 1)
	require.Len(t, before.Todos, 1)
	u.crash()

	assert.Contains(t, u.answer("approvals"), "echo ran >> ledger")
	u.run(3, "resume", "s")
	after := u.statusOf("s")
	assert.Equal(t, before.Pending, after.Pending)
	assert.Equal(t, before.Todos, after.Todos)
	assert.Empty(t, u.text("ledger"))

	u.run(0, "approve", "s", after.Pending[0].ID)
	u.untilWritten("ledger")
	assert.Equal(t, "Done.", u.answer("wait", "s"))
	assert.Equal(t, "ran\n", u.text("ledger"))
	assert.Equal(t, []int{0, 1, 2}, u.stepsAsked())
	assert.Equal(t, 1, strings.Count(string(u.lastRequest().Body), "and be brief"))
}

func TestKillDuringSummarisation(t *testing.T) {
	const pages = 12
	var read atomic.Int32
	l := newLatch()
	u := newUser(t, func(r harnesstest.Request) harnesstest.Reply {
		switch {
		case len(r.Tools) == 0:
			l.hold(r)
			return harnesstest.Say("Some pages have been read.")
		case read.Add(1) > pages:
			return harnesstest.Say("Read them all.")
		}
		// Long remarks, which folding the results cannot shorten.
		remark := harnesstest.Say(strings.Repeat("That page was worth a remark. ", 90))
		return harnesstest.Calls(remark, shellCall(fmt.Sprintf("echo page-%d | tee -a ledger", read.Load())))
	}, harnesstest.WithWindow(8000), harnesstest.EnforceWindow())
	u.run(0, "run", "--detach", "--id", "s", "--allow", "run_shell", "read the whole book")
	u.untilHeld(l, 1)
	u.crash()
	l.release()

	assert.Equal(t, "Read them all.", u.answer("resume", "s"))
	assert.Len(t, strings.Fields(u.text("ledger")), pages)
	assert.Equal(t, pages+1, u.statusOf("s").Steps)
	last := string(u.lastRequest().Body)
	assert.Contains(t, last, "read the whole book")
	assert.Contains(t, last, "Some pages have been read.")
	transcript := u.answer("show", "s", "--markdown")
	for page := 1; page <= pages; page++ {
		assert.Contains(t, transcript, fmt.Sprintf("page-%d\nexit_code: 0", page))
	}
}

// One child is in a model call, one in a command, and one waits for approval.
func TestKillWithThreeChildrenInFlight(t *testing.T) {
	l := newLatch()
	scripts := map[string]harnesstest.Script{
		"think": l.at(0, harnesstest.Steps(harnesstest.Say("result of thinking"))),
		"build": harnesstest.Steps(shellCall(heldCommand), harnesstest.Say("result of building")),
		"write": harnesstest.Steps(writeCall("out.txt", "written"), harnesstest.Say("result of writing")),
	}
	var parent []harnesstest.Reply
	var starts, results harnesstest.Reply
	for i, task := range []string{"think", "build", "write"} {
		starts = harnesstest.Calls(starts, harnesstest.Call("background_agents_start_task", fmt.Sprintf(`{"agent_name":"general","input":%q}`, task)))
		parent = append(parent, harnesstest.Call("background_agents_wait_for_first_completion", fmt.Sprintf(`{"task_ids":[%d]}`, i+1)))
		results = harnesstest.Calls(results, harnesstest.Call("background_agents_get_task_results", fmt.Sprintf(`{"task_id":%d}`, i+1)))
	}
	scripts["split"] = harnesstest.Steps(starts, harnesstest.Calls(parent...), results, harnesstest.Say("All three are in."))
	tasks := regexp.MustCompile(`(?m)^(split|think|build|write)$`)
	taskOf := func(r harnesstest.Request) string { return tasks.FindString(r.Messages[0].Text) }
	u := newUser(t, func(r harnesstest.Request) harnesstest.Reply { return scripts[taskOf(r)](r) })

	u.run(0, "run", "--detach", "--id", "s", "--allow", "run_shell", "split")
	u.untilHeld(l, 1)
	u.untilWritten("ledger")
	u.until("the child's request", func() bool { s := u.statusOf("s"); return len(s.Pending) == 1 && s.Steps == 2 })
	u.crash()
	l.release()
	u.run(0, "resume")
	status := u.statusOf("s")
	require.Len(t, status.Pending, 1)
	require.Len(t, status.Tasks, 3)
	assert.Equal(t, status.Tasks[2].Session, status.Pending[0].Session)
	u.put("go", "")
	u.run(0, "approve", "s", status.Pending[0].ID)

	assert.Equal(t, "All three are in.", u.answer("wait", "s"))
	assert.Equal(t, "start\nend\n", u.text("ledger"))
	assert.Equal(t, "written", u.text("out.txt"))
	for _, result := range []string{"thinking", "building", "writing"} {
		assert.Equal(t, 1, strings.Count(string(u.lastRequest().Body), "result of "+result), result)
	}
	steps := map[string][]int{}
	for _, r := range u.model.Requests() {
		steps[taskOf(r)] = append(steps[taskOf(r)], r.Step())
	}
	assert.Equal(t, map[string][]int{"split": {0, 1, 2, 3}, "think": {0, 0}, "build": {0, 1}, "write": {0, 1}}, steps)
	for _, task := range status.Tasks {
		assert.Contains(t, u.answer("list"), task.Session)
	}
}

// BenchmarkRestart kills the host during a model call, and times how long it is
// from entering `starter resume` until the model is asked again. For
// comparison it gives the same time for a first `starter run` in a new home.
func BenchmarkRestart(b *testing.B) {
	asked := make(chan time.Time, 1)
	u := userAt(b, b.TempDir(), func(r harnesstest.Request) harnesstest.Reply {
		asked <- time.Now()
		<-r.Context.Done()
		return harnesstest.Reply{}
	})
	start := time.Now()
	u.run(0, "run", "--detach", "the task")
	first := (<-asked).Sub(start)
	var total, worst time.Duration
	for b.Loop() {
		u.crash()
		start = time.Now()
		u.run(0, "resume")
		took := (<-asked).Sub(start)
		total, worst = total+took, max(worst, took)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total.Seconds()/float64(b.N), "s/restart")
	b.ReportMetric(first.Seconds(), "s/first-run")
	b.ReportMetric(worst.Seconds(), "s/worst")
}
