package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/internal/hostctl"
)

func (u *user) hostLog() string {
	data, err := os.ReadFile(u.home.LogPath())
	require.NoError(u.t, err)
	return string(data)
}

func TestFirstCommandsAtOnceGetOneHost(t *testing.T) {
	u := newUser(t, harnesstest.Steps(harnesstest.Say("Hello.")))
	for _, command := range []*entered{u.enter(nil, "run", "one"), u.enter(nil, "run", "two"), u.enter(nil, "run", "three")} {
		stdout, _ := command.ends(0)
		assert.Equal(t, "Hello.\n", stdout)
	}
	assert.Equal(t, 1, strings.Count(u.hostLog(), "server ready"))
	var host map[string]any
	require.NoError(t, json.Unmarshal([]byte(u.answer("host", "status", "--json")), &host))
	assert.EqualValues(t, u.hostPID(), host["pid"])
	assert.Contains(t, host["address"], "127.0.0.1:")
	assert.Contains(t, host["ui_url"], "http://127.0.0.1:")
	assert.Regexp(t, `KillMode=process|AbandonProcessGroup`, u.answer("host", "install", "--print"), "a service's commands outlive it too")
}

// otherBuild returns a copy of the command that differs in its build id.
func (u *user) otherBuild() string {
	id, err := hostctl.BuildID(u.program)
	require.NoError(u.t, err)
	binary, err := os.ReadFile(u.program)
	require.NoError(u.t, err)
	at := bytes.Index(binary, []byte(id))
	if at < 0 || !bytes.HasPrefix(binary, []byte("\x7fELF")) {
		u.t.Skip("only an ELF file with a build id can be altered and still run")
	}
	copy(binary[at:], "anotherbuild")
	other := filepath.Join(u.t.TempDir(), "starter")
	// A child that was forked meanwhile would hold the file open, and so busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(u.t, os.WriteFile(other, binary, 0o700))
	return other
}

func TestAHostOfAnotherBuildIsReplacedAndLosesNoSession(t *testing.T) {
	l := newLatch()
	scripts := map[string]harnesstest.Script{
		"think": l.at(0, harnesstest.Steps(harnesstest.Say("Thought."))),
		"build": harnesstest.Steps(shellCall(heldCommand), harnesstest.Say("Built.")),
		"write": harnesstest.Steps(writeCall("out.txt", "written"), harnesstest.Say("Wrote.")),
	}
	u := newUser(t, func(r harnesstest.Request) harnesstest.Reply { return scripts[r.Model](r) })
	upgrade := u.otherBuild()
	u.run(3, "run", "--id", "write", "--model", "write", "the task")
	u.run(0, "run", "--detach", "--id", "build", "--model", "build", "--allow", "run_shell", "the task")
	follower := u.enter(nil, "run", "--id", "think", "--model", "think", "the task")
	u.untilHeld(l, 1)
	u.untilWritten("ledger")
	old := u.hostPID()

	u.program = upgrade
	u.run(0, "approve", "write", "a1")
	replacement := u.hostPID()
	assert.NotEqual(t, old, replacement)
	u.untilHeld(l, 2)
	l.release()
	u.put("go", "")
	stdout, _ := follower.ends(0)
	assert.Equal(t, "Thought.\n", stdout)
	assert.Equal(t, "Built.", u.answer("wait", "build"))
	assert.Equal(t, "Wrote.", u.answer("wait", "write"))
	assert.Equal(t, "start\nend\n", u.text("ledger"))
	assert.Contains(t, u.answer("show", "build", "--markdown"), "built\nexit_code: 7")
	assert.Equal(t, replacement, u.hostPID(), "the old build's follower leaves the new host alone")
}

func TestALargeTaskOnStdinStaysOutOfHistory(t *testing.T) {
	u := newUser(t, harnesstest.Steps(harnesstest.Call("transcript_search", `{"query":"the needle"}`), harnesstest.Say("Found.")),
		harnesstest.EnforceWindow())
	half := strings.Repeat("a line of a long log\n", 5<<20/2/21)
	u.enter(strings.NewReader(half+"the needle is 4711\n"+half), "run", "--id", "s", "find it", "-").ends(0)
	assert.Contains(t, u.lastRequest().Messages[0].Text, "find it\n\na line")
	assert.Contains(t, resultsIn(u.lastRequest())[0], "4711")

	options, err := u.home.ClientOptions()
	require.NoError(t, err)
	temporal, err := client.DialContext(t.Context(), options)
	require.NoError(t, err)
	defer temporal.Close()
	run, err := temporal.DescribeWorkflowExecution(t.Context(), "s", "")
	require.NoError(t, err)
	assert.Greater(t, run.GetWorkflowExecutionInfo().GetHistorySizeBytes(), int64(1<<10))
	assert.Less(t, run.GetWorkflowExecutionInfo().GetHistorySizeBytes(), int64(32<<10))
}

// filesWith returns the files in the home that hold a text.
func (u *user) filesWith(text string) (names []string) {
	root := os.DirFS(string(u.home))
	require.NoError(u.t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(root, name)
		if bytes.Contains(data, []byte(text)) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestKeysAreOnlyInTheProfile(t *testing.T) {
	const key, searchKey, token, serverKey = "sk-of-the-model", "tvly-of-the-search", "token-for-commands", "key-of-an-mcp-server"
	u := newUser(t, harnesstest.Steps(
		harnesstest.Calls(shellCall(`env > env.txt; echo "$DEPLOY_TOKEN"`), harnesstest.Call("file_access_read", `{"file_name":"stray.txt"}`)),
		harnesstest.Fail(401, `{"error":{"message":"Incorrect API key provided: `+key+`"}}`),
	), harnesstest.WithKey(key))
	u.env = append(u.env, "OPENAI_API_KEY="+key, "TAVILY_API_KEY="+searchKey, "DEPLOY_TOKEN="+token, "BANK_KEY="+serverKey)
	u.put("stray.txt", key+" "+searchKey+" "+serverKey)
	u.trustBank()
	stdout, stderr := u.run(1, "run", "--id", "s", "--allow", "run_shell", "--pass-env", "DEPLOY_TOKEN", "a-harmless-task")
	shown := stdout + stderr + u.answer("export", "s") + u.answer("status", "s", "--json") + string(u.lastRequest().Body)
	require.Len(t, resultsIn(u.lastRequest()), 2)
	assert.Contains(t, u.text("env.txt"), "DEPLOY_TOKEN="+token)
	for _, secret := range []string{key, searchKey, serverKey} {
		assert.NotContains(t, u.text("env.txt"), secret)
	}

	u.run(0, "host", "stop")
	assert.Regexp(t, `host/.* store\.db`, fmt.Sprint(u.filesWith("a-harmless-task")), "the search sees into history and the store")
	profiles := u.profiles()
	require.Len(t, profiles, 1)
	for _, secret := range []string{key, searchKey, serverKey, token} {
		assert.NotContains(t, shown, secret)
		assert.Equal(t, []string{"profiles/" + filepath.Base(profiles[0])}, u.filesWith(secret))
	}
	info, err := os.Stat(profiles[0])
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
	assert.Equal(t, agent.Paused, u.statusOf("s").State)
}
