package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/internal/uitest"
)

const salesTask = "summarise sales.csv into summary.md"

// waitingToWrite returns a user whose session "sales" has todos and a request.
func waitingToWrite(t *testing.T) *user {
	u := newUser(t, harnesstest.Steps(
		harnesstest.Call("todos_add", `{"todos":[{"title":"Read sales.csv"},{"title":"Write summary.md"}]}`),
		harnesstest.Calls(harnesstest.Call("file_access_read", `{"file_name":"sales.csv"}`), harnesstest.Call("todos_complete", `{"items":[{"id":1}]}`)),
		writeCall("summary.md", "# Sales\n\nNorth sold 120 units and South 80, which makes 200 in all.\n"),
		harnesstest.Call("todos_complete", `{"items":[{"id":2}]}`),
		harnesstest.Say("Wrote summary.md."),
	))
	u.put("sales.csv", "region,units\nNorth,120\nSouth,80\n")
	u.run(3, "run", "--id", "sales", salesTask)
	return u
}

func TestTheTemporalCLIReadsApprovesAndStarts(t *testing.T) {
	if _, err := exec.LookPath("temporal"); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), "temporal is not on PATH")
		t.Skip("temporal is not on PATH")
	}
	u := waitingToWrite(t)
	shell := *u
	shell.program = "sh"
	temporal := func(line string) string {
		return shell.answer("-c", `eval "$("$0" env)" && temporal workflow `+line, u.program)
	}

	var query struct{ QueryResult [][]agent.Todo }
	require.NoError(t, json.Unmarshal([]byte(temporal(`query --workflow-id sales --name todos --output json`)), &query))
	assert.Equal(t, [][]agent.Todo{{{ID: 1, Title: "Read sales.csv", IsComplete: true}, {ID: 2, Title: "Write summary.md"}}}, query.QueryResult)
	u.until("the list to show it", func() bool { return strings.Contains(temporal(`list --query 'HarnessState = "waiting"'`), "sales") })

	temporal(`signal --workflow-id sales --name approve --input '"a1"'`)
	u.untilWritten("summary.md")
	assert.Equal(t, "Wrote summary.md.", u.answer("wait", "sales"))

	temporal(`start --type Session --task-queue harness --workflow-id bare --input '{"task":"write it again"}'`)
	u.until("the bare session's request", func() bool { return u.model.Count() == 8 })
	_, stderr := u.run(3, "wait", "bare")
	assert.Contains(t, stderr, "starter approve bare a1")
}

func TestARequestIsApprovedInTheTemporalUI(t *testing.T) {
	u := waitingToWrite(t)
	page := uitest.Open(t, u.answer("ui", "sales"))
	page.WaitText("RUNNING")
	page.Tab("User Metadata")
	shown := page.WaitText("Request a1")
	for _, want := range []string{salesTask, "execute", "Read sales.csv", "Write summary.md", "North sold 120", "approve", `"a1"`} {
		assert.Contains(t, shown, want)
	}
	assert.NotRegexp(t, `North sold.*in all`, shown, "a long line is broken, or its end would be out of sight")
	assert.Contains(t, shown, "in all.")
	page.Screenshot(filepath.Join(t.ArtifactDir(), "request.png"))

	page.Signal("approve", `"a1"`)
	u.untilWritten("summary.md")
	assert.Equal(t, "Wrote summary.md.", u.answer("wait", "sales"))
	page.Go(u.answer("ui", "sales"))
	page.WaitText("COMPLETED")
	page.WaitText("file_access_write summary.md")
	page.Screenshot(filepath.Join(t.ArtifactDir(), "timeline.png"))
}
