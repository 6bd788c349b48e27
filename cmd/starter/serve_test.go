package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/harnesstest"
)

// serve starts the command, and returns a client of it and what stops it.
func (u *user) serve(args ...string) (openai.Client, func()) {
	self, err := os.Executable()
	require.NoError(u.t, err)
	cmd := exec.CommandContext(u.t.Context(), self, append([]string{"serve", "--address", "127.0.0.1:0"}, args...)...)
	cmd.Dir, cmd.Env = u.dir, u.env
	stdout, err := cmd.StdoutPipe()
	require.NoError(u.t, err)
	require.NoError(u.t, cmd.Start())
	url, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(u.t, err)
	token, err := os.ReadFile(u.home.Path("serve.token"))
	require.NoError(u.t, err)
	return openai.NewClient(option.WithBaseURL(strings.TrimSpace(url)), option.WithAPIKey(strings.TrimSpace(string(token)))), func() {
		require.NoError(u.t, cmd.Process.Signal(syscall.SIGTERM))
		require.NoError(u.t, cmd.Wait())
	}
}

func TestServeScalesToZeroAndBack(t *testing.T) {
	u := newUser(t, harnesstest.Steps(
		harnesstest.Call("file_access_write", `{"file_name":"a.txt","content":"kept"}`), harnesstest.Say("Written."),
		harnesstest.Call("file_access_read", `{"file_name":"a.txt"}`), harnesstest.Say("Read.")))
	conversations := t.TempDir()
	flags := []string{"--conversations", conversations, "--allow", "file_access_write"}
	p := responses.ResponseNewParams{Model: "harness", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("go on")}}

	client, stop := u.serve(flags...)
	first, err := client.Responses.New(t.Context(), p)
	require.NoError(t, err)
	require.Equal(t, "Written.", first.OutputText())
	stop()
	u.run(0, "host", "stop")

	client, stop = u.serve(flags...)
	defer stop()
	p.PreviousResponseID = openai.String(first.ID)
	second, err := client.Responses.New(t.Context(), p)
	require.NoError(t, err)
	assert.Contains(t, second.Output[0].AsMcpCall().Output, "kept")

	session := strings.Split(first.ID, "_")[1]
	assert.FileExists(t, filepath.Join(conversations, session, "a.txt"))
	u.run(0, "delete", session)
	assert.Empty(t, u.profiles())
	p.PreviousResponseID = responses.ResponseNewParams{}.PreviousResponseID
	third, err := client.Responses.New(t.Context(), p)
	require.NoError(t, err)
	assert.Equal(t, "Written.", third.OutputText())
}
