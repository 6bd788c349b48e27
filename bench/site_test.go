package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/serve"
)

// site is the built command with its host and default agent, a client of the
// library on the same home, and a Responses server on that client.
type site struct {
	*harness.Client
	starter, dir, url string
	env               []string
	// text is other text than steps are tuned on: the source of go/types.
	text string

	mu      sync.Mutex
	replies []harnesstest.Reply
}

func newSite(b *testing.B, starter string) *site {
	s := &site{starter: starter, dir: b.TempDir(), text: source("go/types")}
	model := harnesstest.NewServer(s.script, harnesstest.Unparsed(), harnesstest.WithWindow(128_000))
	b.Cleanup(model.Close)
	home := b.TempDir()
	s.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + b.TempDir(), "HARNESS_HOME=" + home,
		"OPENAI_BASE_URL=" + model.URL, "HARNESS_MODEL=" + harnesstest.Model,
	}
	b.Cleanup(func() { s.command(b, "", "host", "stop") })
	s.command(b, "", "run", "--id", "first", "Say done.")

	var err error
	s.Client, err = harness.Connect(b.Context(), harness.WithHome(home), harness.WithEnv(func(string) string { return "" }))
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, s.Close()) })
	handler, err := serve.New(s.Client, serve.Config{NoToken: true, Workspaces: b.TempDir(), Agents: map[string]agent.Settings{"harness": s.settings(b)}})
	require.NoError(b, err)
	server := httptest.NewServer(handler)
	b.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// play queues the model's next replies. After them it says "done".
func (s *site) play(replies ...harnesstest.Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies = replies
}

func (s *site) script(req harnesstest.Request) (reply harnesstest.Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !contains(req.Body, `"tools":[`):
		return summary
	case len(s.replies) == 0:
		return harnesstest.Say("done")
	}
	reply, s.replies = s.replies[0], s.replies[1:]
	return reply
}

// settings are those that the command gave its first session, with room for long ones.
func (s *site) settings(b *testing.B) agent.Settings {
	first, err := s.Session("first").Record(b.Context())
	require.NoError(b, err)
	first.Settings.MaxSteps = 1 << 30
	return first.Settings
}

// session runs a new session on these replies, until it ends or needs a person.
func (s *site) session(b *testing.B, id, task string, replies ...harnesstest.Reply) *harness.Session {
	s.play(replies...)
	session := s.Session(id)
	require.NoError(b, session.Start(b.Context(), task, s.settings(b)))
	_, err := session.Wait(b.Context())
	require.NoError(b, err)
	return session
}

func (s *site) command(b *testing.B, stdin string, args ...string) string {
	var stderr bytes.Buffer
	cmd := exec.Command(s.starter, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, s.env, &stderr
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	out, err := cmd.Output()
	require.NoError(b, err, "%s: %s", args, &stderr)
	return string(out)
}

// request calls the Responses server, and returns the id of the response.
func (s *site) request(b *testing.B, method, path, body string) string {
	req, err := http.NewRequestWithContext(b.Context(), method, s.url+"/v1/responses"+path, strings.NewReader(body))
	require.NoError(b, err)
	req.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(req)
	require.NoError(b, err)
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	require.NoError(b, err)
	require.Equal(b, "completed", gjson.GetBytes(data, "status").Str, "%.500s", data)
	return gjson.GetBytes(data, "id").Str
}

// reads writes n pages of 4 KB to the workspace, and returns a call that reads each.
func (s *site) reads(b *testing.B, n int) (calls []harnesstest.Reply) {
	for i := range n {
		name := fmt.Sprint(i, ".txt")
		require.NoError(b, os.WriteFile(filepath.Join(s.dir, name), []byte(s.page(i, 4<<10)), 0o600))
		calls = append(calls, harnesstest.Call("file_access_read", fmt.Sprintf(`{"file_name":%q}`, name)))
	}
	return calls
}

func (s *site) page(i, size int) string {
	return strings.ToValidUTF8(s.text[i*4099%(len(s.text)-size):][:size], "")
}
