package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/internal/home"
)

// TestMain lets the test binary stand in for the command, which saves a link.
// The go command gives a test only flags, and these tests always a command first,
// or else the name starter.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == mcpServerCommand {
		serveMCP(os.Args[2])
	}
	if filepath.Base(os.Args[0]) == "starter" || len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		main()
	}
	os.Exit(m.Run())
}

// user has a home, a workspace and a scripted model of their own.
type user struct {
	t     testing.TB
	dir   string
	home  home.Dir
	env   []string
	model *harnesstest.Server
	// program is the starter command.
	program string
}

func newUser(t *testing.T, script harnesstest.Script, options ...harnesstest.Option) *user {
	t.Parallel()
	return userAt(t, t.TempDir(), script, options...)
}

func userAt(t testing.TB, state string, script harnesstest.Script, options ...harnesstest.Option) *user {
	self, err := os.Executable()
	require.NoError(t, err)
	u := &user{t: t, dir: t.TempDir(), home: home.Dir(state), model: harnesstest.NewServer(script, options...), program: self}
	u.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "HARNESS_HOME=" + string(u.home),
		"OPENAI_BASE_URL=" + u.model.URL, "HARNESS_MODEL=" + harnesstest.Model,
	}
	t.Cleanup(func() {
		u.program = self
		u.run(0, "host", "stop")
		u.model.Close()
	})
	return u
}

// run enters a command, and requires its exit code.
func (u *user) run(code int, args ...string) (stdout, stderr string) {
	u.t.Helper()
	return u.enter(nil, args...).ends(code)
}

func (u *user) profiles() []string {
	found, err := filepath.Glob(u.home.Path("profiles", "*"))
	require.NoError(u.t, err)
	return found
}

func TestMistakesAreOneLineAndStartNoHost(t *testing.T) {
	u := newUser(t, nil)
	for line, code := range map[string]int{
		"rnu x": 2, "run": 2, "run --max-stepz 1 x": 2, "run --allow a( x": 2, "run --id a --continue x": 2,
		"status": 2, "host strat": 2, "approve a b --always x": 2, "prune --older-than 7": 2,
		"status nope": 1, "show nope": 1, "attach nope": 1, "host status": 1,
	} {
		stdout, stderr := u.run(code, strings.Fields(line)...)
		assert.Empty(t, stdout, line)
		assert.Regexp(t, `^starter: .+\n$`, stderr, line)
	}
	stdout, _ := u.run(0, "list", "--json")
	assert.Equal(t, "[]\n", stdout)
	assert.False(t, u.home.Claimed(home.Starter))
}

func TestASessionFromRequestToDeletion(t *testing.T) {
	u := newUser(t, harnesstest.Steps(
		harnesstest.Call("file_access_write", `{"file_name":"a.txt","content":"hello\n"}`), harnesstest.Say("Written.")))
	_, stderr := u.run(3, "run", "--id", "one", "write a.txt")
	assert.Contains(t, stderr, "+hello\n  starter approve one a1\n")
	stdout, _ := u.run(0, "__complete", "approve", "one", "")
	assert.Contains(t, stdout, "a1\tfile_access_write")

	u.run(0, "approve", "one", "a1")
	stdout, _ = u.run(0, "wait", "one")
	assert.Equal(t, "Written.\n", stdout)
	stdout, _ = u.run(0, "show", "one")
	assert.Contains(t, stdout, "file_access_write was approved by ")

	u.run(1, "run", "--id", "one", "again")
	u.run(1, "run", "--id", "not an id", "again")
	assert.Len(t, u.profiles(), 1, "a start that fails keeps no key")
	u.run(0, "fork", "one", "--id", "two")
	u.run(0, "delete", "one")
	assert.Len(t, u.profiles(), 1, "the fork needs it")
	u.run(0, "run", "--continue", "and again")
	u.run(0, "prune", "--older-than", "0s")
	assert.Empty(t, u.profiles())
}

func TestDetachReportsAFaultThatResumeMends(t *testing.T) {
	u := newUser(t, harnesstest.Steps(harnesstest.Say("Hello.")))
	u.env = append(u.env, "HARNESS_MODEL=")
	u.run(1, "run", "hi")
	stdout, stderr := u.run(1, "run", "--detach", "--id", "one", "hi")
	assert.Equal(t, "one\n", stdout)
	assert.Regexp(t, `^one paused: no model is set.*starter resume one\n$`, stderr)
	stdout, _ = u.run(0, "resume", "one", "--model", harnesstest.Model)
	assert.Equal(t, "Hello.\n", stdout)
}

func TestAScheduleFiresAndNotifies(t *testing.T) {
	u := newUser(t, harnesstest.Steps(harnesstest.Say("All quiet.")))
	notices := filepath.Join(u.dir, "notices")
	u.env = append(u.env, `HARNESS_NOTIFY_COMMAND=echo "$HARNESS_STATE" >>'`+notices+`'`)
	_, stderr := u.run(1, "schedule", "add", "sometimes", "check the log")
	assert.Contains(t, stderr, "a cron spec looks like")
	u.run(0, "schedule", "add", "--id", "watch", "@every 1s", "check the log")

	var schedules []harness.Schedule
	for deadline := time.Now().Add(time.Minute); len(schedules) == 0 || schedules[0].Latest == ""; {
		require.True(t, time.Now().Before(deadline), "the schedule never fired")
		stdout, _ := u.run(0, "schedule", "list", "--json")
		require.NoError(t, json.Unmarshal([]byte(stdout), &schedules))
	}
	stdout, _ := u.run(0, "wait", schedules[0].Latest)
	assert.Equal(t, "All quiet.\n", stdout)
	assert.Eventually(t, func() bool {
		data, _ := os.ReadFile(notices)
		return strings.HasPrefix(string(data), "done\n")
	}, time.Minute, 20*time.Millisecond)

	other := harnesstest.NewServer(func(harnesstest.Request) harnesstest.Reply { return harnesstest.Say("From elsewhere.") })
	defer other.Close()
	moved := schedules[0].Latest
	u.run(0, "resume", moved, "--endpoint", other.URL)
	assert.Equal(t, "From elsewhere.", u.answer("send", moved, "again"))
	for range 2 { // the first may have begun before the move
		last := schedules[0].Latest
		u.until("another run", func() bool {
			require.NoError(t, json.Unmarshal([]byte(u.answer("schedule", "list", "--json")), &schedules))
			return schedules[0].Latest != last
		})
	}
	assert.Equal(t, "All quiet.", u.answer("wait", schedules[0].Latest))

	u.run(0, "delete", moved, schedules[0].Latest)
	assert.Len(t, u.profiles(), 1, "the schedule needs it")
	u.run(0, "schedule", "remove", "watch")
	stdout, _ = u.run(0, "schedule", "list", "--json")
	assert.Equal(t, "[]\n", stdout)
}

func TestTheLocalZoneIsAName(t *testing.T) {
	link := filepath.Join(t.TempDir(), "localtime")
	require.NoError(t, os.Symlink("/usr/share/zoneinfo/Europe/Oslo", link))
	for _, tz := range []string{"Europe/Oslo", ":Europe/Oslo", "/usr/share/zoneinfo/Europe/Oslo", ":" + link} {
		t.Setenv("TZ", tz)
		assert.Equal(t, "Europe/Oslo", localZone(), tz)
	}
}

func TestDemo(t *testing.T) {
	u := newUser(t, nil)
	scratch := t.TempDir()
	u.env = append(u.env, "TMPDIR="+scratch)
	stdout, _ := u.run(0, "demo")
	for _, want := range []string{"The model is scripted", "the demo answers for you", "$ kill -9 ", "5 lines for 5 invoices", "4 calls for 4 steps"} {
		assert.Contains(t, stdout, want)
	}
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}
