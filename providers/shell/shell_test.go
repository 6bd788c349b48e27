//go:build unix

package shell

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

// rig is a session that calls run_shell as the core does.
type rig struct {
	testing.TB
	cfg        Config
	session    *agent.Session
	home, work string
}

func newRig(t testing.TB) *rig {
	root := resolve(t.TempDir())
	r := &rig{TB: t, home: filepath.Join(root, "home"), work: filepath.Join(root, "work")}
	require.NoError(t, os.Mkdir(r.work, 0o755))
	r.cfg = Config{JobsDir: filepath.Join(r.home, "jobs"), Protected: []string{r.home, ".env"}}
	r.session = &agent.Session{Settings: agent.Settings{Dir: r.work}}
	return r
}

// tool is new each time, as after a restart.
func (r *rig) tool() agent.Tool { return New(r.cfg).Tools[0] }

func (r *rig) call(args arguments) *agent.Call {
	data, err := json.Marshal(args)
	require.NoError(r, err)
	return &agent.Call{ToolCall: agent.ToolCall{Name: "run_shell", Arguments: data}, Session: r.session, Key: rand.Text()}
}

func (r *rig) do(call *agent.Call) agent.Result {
	r.Helper()
	result, err := r.tool().Run(context.Background(), call)
	require.NoError(r, err)
	r.session.State = r.session.State.With(result.State)
	return result
}

func (r *rig) run(command string) agent.Result {
	r.Helper()
	return r.do(r.call(arguments{Command: command}))
}

// ok returns the output of a command that must succeed.
func (r *rig) ok(command string) string {
	r.Helper()
	result := r.run(command)
	require.False(r, result.IsError, "%s\n%s", command, result.Text)
	return strings.TrimSpace(strings.TrimSuffix(result.Text, "exit_code: 0"))
}

func (r *rig) write(path, content string) {
	path = inside(r.work, path)
	require.NoError(r, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(r, os.WriteFile(path, []byte(content), 0o644))
}

func (r *rig) read(path string) string {
	data, _ := os.ReadFile(inside(r.work, path))
	return string(data)
}

func TestResult(t *testing.T) {
	r := newRig(t)
	require.NoError(t, r.tool().Validate())
	for command, want := range map[string]string{
		"true":                              "exit_code: 0",
		"printf out; echo err >&2; exit 3":  "out\nstderr:\nerr\nexit_code: 3",
		"cat; echo $#":                      "0\nexit_code: 0",
		"kill -9 $$":                        "exit_code: 137",
		"set -e; false; echo no":            "exit_code: 1",
		"trap 'echo bye' EXIT; (exit 4)":    "bye\nexit_code: 4",
		"set -x; : hi":                      "stderr:\n++ : hi\nexit_code: 0",
		`printf 'a\377b'`:                   "a\uFFFDb\nexit_code: 0",
		"echo a > /dev/stdout":              "a\nexit_code: 0",
		"exec 7>seven; exit 0":              "exit_code: 0",
		"cat <<EOF\none\nEOF\necho $LINENO": "one\n4\nexit_code: 0",
	} {
		result := r.run(command)
		assert.Equal(t, want, result.Text, command)
		assert.Equal(t, !strings.HasSuffix(want, ": 0"), result.IsError, command)
	}
	assert.Empty(t, r.read("seven"), "the report must not land in a command's own file")
}

func TestUntil(t *testing.T) {
	r := newRig(t)
	evaluate := func(command, key string) agent.Verdict {
		verdict, err := Until(r.cfg, command).Evaluate(t.Context(), &agent.Turn{Session: r.session, Key: key})
		require.NoError(t, err)
		return verdict
	}
	const check = `echo run >> runs; seq 100000; test -e fixed -o -n "$CHEAT"`
	r.ok("mkdir sub; cd sub; touch fixed; export CHEAT=1")
	first := evaluate(check, "turn1")
	assert.True(t, first.Continue)
	assert.Contains(t, first.Feedback, "\n100000\nexit_code: 1")
	assert.Less(t, len(first.Feedback), maxFeedback+500)

	r.write("fixed", "")
	assert.Equal(t, first, evaluate(check, "turn1"), "a retry gets the recorded verdict")
	assert.Zero(t, evaluate("true", "turn1"), "another command is another job")
	assert.Zero(t, evaluate(check, "turn2"))
	assert.Equal(t, "run\nrun\n", r.read("runs"))

	exits, err := filepath.Glob(filepath.Join(r.cfg.JobsDir, runsDir, "turn2*", "exit"))
	require.NoError(t, err)
	require.NoError(t, os.Remove(exits[0]))
	assert.Zero(t, evaluate(check, "turn2"))
	assert.Equal(t, "run\nrun\nrun\n", r.read("runs"), "a check that was lost runs again")
}
