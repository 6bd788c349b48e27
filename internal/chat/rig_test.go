package chat

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
)

var updateGolden = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *updateGolden {
		require.NoError(t, os.WriteFile(path, []byte(got+"\n"), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, strings.ReplaceAll(string(want), "\r\n", "\n"), got+"\n")
}

func connect(t *testing.T) *harness.Client {
	client, err := harness.Connect(t.Context(), harness.WithHome(t.TempDir()), harness.WithEnv(func(string) string { return "" }))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

// rig runs a model with a clock of its own and a host that never starts, so
// that every attempt to act is counted, and fails.
type rig struct {
	*model
	Starter
	t          *testing.T
	clock      time.Time
	scrollback []string
	acts       int
	bells      int
}

func (r *rig) Wake(context.Context) error {
	r.acts++
	return errors.New("the host is out of order")
}

func newRig(t *testing.T, width, height int, color bool) *rig {
	r := &rig{t: t, clock: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	r.model = newModel(t.Context(), Config{
		Client: connect(t), Starter: r, ID: "one", Model: "scripted", Mode: "execute", Modes: []string{"execute", "plan"},
		Style: console.Style{Color: color},
	})
	r.now, r.ticking, r.started, r.updates = func() time.Time { return r.clock }, true, true, make(chan update)
	close(r.updates)
	r.deliver(tea.WindowSizeMsg{Width: width, Height: height})
	return r
}

// deliver stands in for Bubble Tea's loop, whose messages for printing are not exported.
func (r *rig) deliver(msg tea.Msg) {
	switch v := reflect.ValueOf(msg); {
	case msg == nil:
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			r.deliver(v.Index(i).Interface().(tea.Cmd)())
		}
	case v.Type().Name() == "printLineMessage":
		piece := strings.Split(v.Field(0).String(), "\n")
		require.LessOrEqual(r.t, len(piece)+strings.Count(r.screen.frame, "\n")+1, r.screen.height, "more is printed than fits")
		r.scrollback = append(r.scrollback, piece...)
	case v.Type() == reflect.TypeFor[tea.RawMsg]():
		r.bells++
	default:
		if _, cmd := r.Update(msg); cmd != nil {
			r.deliver(cmd())
		}
	}
}

func (r *rig) tell(updates ...update) { r.deliver(news{r.watch, updates}) }

func (r *rig) event(events ...agent.Event) {
	for _, e := range events {
		r.tell(update{Event: harness.Event{Event: e}})
	}
}

func (r *rig) state(s harness.Status) {
	s.ID = "one"
	r.tell(update{Event: harness.Event{Event: agent.Event{Type: agent.EventState}, Status: &s}})
}

func (r *rig) wait(d time.Duration) {
	r.clock = r.clock.Add(d)
	r.deliver(tea.FocusMsg{}) // any message redraws
}

func (r *rig) write(s string) {
	for _, c := range s {
		r.deliver(tea.KeyPressMsg{Code: c, Text: string(c)})
	}
}

func (r *rig) key(code rune, mod tea.KeyMod) { r.deliver(tea.KeyPressMsg{Code: code, Mod: mod}) }

// raw returns the scrollback and the frame, and checks that they fit the window.
func (r *rig) raw() string {
	lines := append(append([]string{}, r.scrollback...), strings.Split(r.View().Content, "\n")...)
	for i, line := range lines {
		require.LessOrEqual(r.t, ansi.StringWidth(line), r.screen.width, line)
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n")
}

func (r *rig) shown() string {
	lines := strings.Split(ansi.Strip(r.raw()), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.Join(lines, "\n")
}
