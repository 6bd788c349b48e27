//go:build linux

package campaign

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

// ledger is what really happened to each call, by its name.
type ledger map[string]deeds

type deeds struct {
	runs            []string // distinct tokens
	approved, early bool     // early means that it ran before it was approved
}

func (c *campaign) ledger() ledger {
	text, err := os.ReadFile(filepath.Join(c.workspace, ledgerFile))
	require.NoError(c.t, err)
	all := ledger{}
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		what, name, token := fields[0], fields[1], fields[2]
		d := all[name]
		if what == approved {
			d.approved = true
		} else if !slices.Contains(d.runs, token) {
			d.runs, d.early = append(d.runs, token), d.early || !d.approved
		}
		all[name] = d
	}
	return all
}

// check compares a session that has ended, and its child, with what the user
// did and with the ledger.
func (c *campaign) check(u *user, happened ledger) {
	id, child := u.ID(), childOf(u.ID())
	c.checkTranscript(child, happened)
	heard := c.checkTranscript(id, happened)
	c.counts.add("messages acknowledged", len(u.messages))
	c.counts.add("decisions acknowledged", len(u.decided))

	if len(slices.Compact(slices.Sorted(slices.Values(heard)))) != len(heard) {
		c.violation(id, "a message arrived twice: %v", heard)
	}
	// One that was not acknowledged may have arrived or not.
	acknowledged := slices.DeleteFunc(slices.Clone(heard), func(m string) bool { return !slices.Contains(u.messages, m) })
	if !slices.Equal(acknowledged, u.messages) {
		c.violation(id, "messages %v were acknowledged, but %v arrived", u.messages, heard)
	}
	status, err := u.Status(c.t.Context())
	require.NoError(c.t, err)
	want := answer(id, len(calls(id)), heard, answer(child, len(calls(child)), nil, ""))
	if status.State != agent.Done || status.Answer != want {
		c.violation(id, "it is %s with the answer %s, not done with %s", status.State, status.Answer, want)
	}
	if len(status.Todos) != 1 || len(status.Tasks) != 1 || status.Tasks[0].State != agent.TaskCompleted {
		c.violation(id, "it has the todos %v and the tasks %v, not one of each", status.Todos, status.Tasks)
	}
}

// checkTranscript checks a session's calls, and returns the user's messages.
func (c *campaign) checkTranscript(id string, happened ledger) (heard []string) {
	made, results := map[string]int{}, map[string][]agent.Message{}
	for entry, err := range c.client.Session(id).Transcript(c.t.Context(), 1) {
		require.NoError(c.t, err)
		for _, m := range entry.Messages {
			for _, call := range m.Calls {
				made[call.ID]++
			}
			if m.Role == agent.RoleTool {
				results[m.CallID] = append(results[m.CallID], m)
			} else if m.IsRequest() {
				heard = append(heard, messagePattern.FindAllString(m.Text, -1)...)
			}
		}
	}
	for name, times := range made {
		if times != 1 || len(results[name]) != 1 {
			c.violation(id, "%s was called %d times, and has %d results", name, times, len(results[name]))
		}
	}
	for _, call := range calls(id) {
		if len(results[call.name]) == 0 {
			c.violation(id, "%s has no result", call.name)
		} else if problem := c.judge(call, results[call.name][0], happened[call.name]); problem != "" {
			c.violation(id, "%s (%s) %s; its result is %q", call.name, call.tool, problem, results[call.name][0].Text)
		}
	}
	return heard
}

const ranTwice = "ran more than once"

// judge says what is wrong with a call, if anything.
func (c *campaign) judge(call call, result agent.Message, d deeds) string {
	refused := call.needsApproval() && denied(call.name)
	c.counts.add("calls", 1)
	switch decision := result.Decision; {
	case len(d.runs) > 1:
		return ranTwice
	case call.needsApproval() && d.early:
		return "ran unapproved"
	case call.needsApproval() && (decision == nil || decision.Approved == refused || decision.By != call.name):
		return fmt.Sprintf("has the decision %+v, which is not the user's", decision)
	case refused:
		c.counts.add("calls denied", 1)
	case strings.Contains(result.Text, "outcome unknown") && call.tool != toolIdempotent:
		c.counts.add("outcome unknown", 1)
		c.counts.add("outcome unknown, and had run", len(d.runs))
		if call.tool == toolShell {
			c.counts.add("outcome unknown, of commands", 1)
		}
	case len(d.runs) == 0:
		return "never ran"
	case !strings.Contains(result.Text, "did "+call.name):
		return "ran, but its result was lost"
	}
	return ""
}

// checkProcesses looks for what still works in the workspace, or for the home.
func (c *campaign) checkProcesses() {
	var left []string
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		left = nil
		processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
		for _, process := range processes {
			// These fail for a process that has ended, or is another user's.
			dir, _ := os.Readlink(process + "/cwd")
			command, _ := os.ReadFile(process + "/cmdline")
			if where := dir + string(command); strings.Contains(where, c.workspace) || strings.Contains(where, c.home) {
				left = append(left, fmt.Sprintf("%s %q", process, command))
			}
		}
		if left == nil {
			return
		}
	}
	c.violation("the campaign", "processes are left: %v", left)
}
