package main

import (
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
)

// assertOneLine checks that a command said one line, besides the session's id.
func assertOneLine(t *testing.T, stderr, pattern string) {
	t.Helper()
	if strings.HasPrefix(stderr, "session ") {
		_, stderr, _ = strings.Cut(stderr, "\n")
	}
	assert.Regexp(t, `^.*`+pattern+`.*\n$`, stderr)
}

func TestAFaultIsOneLineAndResumeGoesOnOnceItIsMended(t *testing.T) {
	hello := harnesstest.Steps(harnesstest.Say("Hello."))
	u := newUser(t, hello, harnesstest.WithKey("the-right-key"))
	u.env = append(u.env, "OPENAI_API_KEY=the-right-key")
	with := func(variable string) *user {
		shell := *u
		shell.env = append(u.env[:len(u.env):len(u.env)], variable)
		return &shell
	}

	// The first of these also starts the host, whose environment must not count.
	for _, c := range []struct{ id, variable, want string }{
		{"key", "OPENAI_API_KEY=a-wrong-key", `key.*OPENAI_API_KEY.*starter resume key`},
		{"model", "HARNESS_MODEL=", `no model is set.*HARNESS_MODEL.*starter resume model`},
	} {
		stdout, stderr := with(c.variable).run(1, "run", "--id", c.id, "hi")
		assert.Empty(t, stdout)
		assertOneLine(t, stderr, c.want)
		assert.Equal(t, "Hello.", u.answer("resume", c.id))
	}

	down := harnesstest.NewServer(hello)
	down.Close()
	_, stderr := with("OPENAI_BASE_URL="+down.URL).run(1, "run", "--id", "down", "hi")
	assertOneLine(t, stderr, down.Addr()+`.*starter resume down`)
	up := harnesstest.NewServer(hello, harnesstest.WithAddr(down.Addr()))
	defer up.Close()
	assert.Equal(t, "Hello.", with("OPENAI_BASE_URL="+down.URL).answer("resume", "down"))
	assert.Equal(t, 1, up.Count())

	for _, command := range []string{"resume nope", "send nope hi", "approve nope a1", "mode nope plan", "compact nope", "memory nope", "fork nope", "cancel nope", "ui nope"} {
		_, stderr = u.run(1, strings.Fields(command)...)
		assertOneLine(t, stderr, `nope.*starter list`)
	}

	u.put(".harness/config.toml", "max-stepz = 3")
	_, stderr = u.run(1, "send", "key", "again")
	assertOneLine(t, stderr, `config.toml.*max-stepz.*max-steps`)
	u.put(".harness/config.toml", "max-steps = 3")
	assert.Equal(t, "Hello.", u.answer("send", "key", "again"))
}

func TestALimitExitsFourAndAHigherOneGoesOn(t *testing.T) {
	script := harnesstest.Steps(shellCall("echo 1 >> ledger"), shellCall("echo 2 >> ledger"), shellCall("echo 3 >> ledger"),
		shellCall("echo 4 >> ledger"), harnesstest.Say("Finished."))
	u := newUser(t, func(r harnesstest.Request) harnesstest.Reply {
		if r.NoTools {
			return harnesstest.Say("Half way.")
		}
		return script(r)
	})
	stdout, stderr := u.run(4, "run", "--id", "s", "--allow", "run_shell", "--max-steps", "2", "count")
	assert.Equal(t, "Half way.\n", stdout)
	assert.Contains(t, stderr, "starter resume s --max-steps N")
	u.run(4, "wait", "s")
	assert.Equal(t, "Finished.", u.answer("resume", "s", "--max-steps", "10"))
	assert.Equal(t, "1\n2\n4\n", u.text("ledger"), "the report took the third reply's place")

	_, stderr = u.run(4, "run", "--allow", "run_shell", "--until", "command=false", "--max-iterations", "2", "count")
	assert.Contains(t, stderr, "not finished")
}

func TestAPlanAQuestionAndARequestExitThree(t *testing.T) {
	u := newUser(t, harnesstest.Steps(
		harnesstest.Calls(writeCall("early", "x"), harnesstest.Call("ask_user", `{"question":"Which name?"}`)), harnesstest.Say("The plan."),
		writeCall("a", "x"), writeCall("b", "x"), writeCall("c", "x"), harnesstest.Say("Done.")))
	_, stderr := u.run(3, "run", "--id", "s", "--mode", "plan", "the task")
	assert.Contains(t, stderr, "Which name?")
	stdout, stderr := u.run(3, "send", "s", "any name")
	assert.Equal(t, "The plan.\n", stdout)
	assert.Contains(t, stderr, "starter mode s execute")

	request := func() string {
		u.run(3, "wait", "s")
		pending := u.statusOf("s").Pending
		require.Len(t, pending, 1)
		return pending[0].ID
	}
	u.run(0, "mode", "s", "execute")
	u.run(0, "deny", "s", request(), "--reason", "not that name")
	u.run(0, "approve", "s", request(), "--always", "tool")
	assert.Equal(t, "Done.", u.answer("wait", "s"))
	written, err := fs.Glob(os.DirFS(u.dir), "*")
	require.NoError(t, err)
	assert.Equal(t, []string{"b", "c"}, written)
	for i, want := range []string{"plan mode", "any name", "not that name"} {
		assert.Contains(t, resultsIn(u.lastRequest())[i], want)
	}
}

func TestCtrlCPausesAndAClosedTerminalOnlyDetaches(t *testing.T) {
	l := newLatch()
	u := newUser(t, l.at(0, harnesstest.Steps(harnesstest.Say("Hello."))))
	run := u.enter(nil, "run", "--id", "s", "hi")
	u.untilHeld(l, 1)
	require.NoError(t, run.Process.Signal(os.Interrupt))
	_, stderr := run.ends(130)
	assert.Contains(t, stderr, "starter resume s")
	assert.Equal(t, agent.Paused, u.statusOf("s").State)

	// A follower that dies with its terminal leaves the session at work.
	resume := u.enter(nil, "resume", "s")
	u.untilHeld(l, 2)
	require.NoError(t, resume.Process.Signal(syscall.SIGHUP))
	resume.ends(-1)
	assert.Equal(t, agent.Running, u.statusOf("s").State)
	l.release()
	assert.Equal(t, "Hello.", u.answer("wait", "s"))
}

func TestCancelKillsTheCommandOfAnEarlierHost(t *testing.T) {
	u := newUser(t, harnesstest.Steps(shellCall("echo $$ > pid; "+heldCommand)))
	u.run(0, "run", "--detach", "--id", "s", "--allow", "run_shell", "build it")
	u.untilWritten("ledger")
	pid, err := strconv.Atoi(strings.TrimSpace(u.text("pid")))
	require.NoError(t, err)
	u.crash()
	u.run(0, "cancel", "s")
	u.run(1, "wait", "s")
	assert.Equal(t, agent.Cancelled, u.statusOf("s").State)
	u.until("the command's death", func() bool { return syscall.Kill(pid, 0) != nil })
	assert.Equal(t, "start\n", u.text("ledger"))
}
