// Package chat is the terminal chat: a view of one session at a time, which
// holds nothing that the session needs.
//
// What is settled goes to the terminal's own scrollback. Only what may still
// change is redrawn: the reply in progress, running calls, todos, the open
// request, the input and the status line. Foreign text is made safe where it is
// formatted, so every string that reaches the screen is ours or disarmed.
package chat

import (
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
)

// Config is what a chat works with.
type Config struct {
	Client  *harness.Client
	Starter Starter
	// ID names the first session. Unless Exists is set, the first message starts
	// it, and an empty id makes a new one.
	ID     string
	Exists bool
	// Dir is the workspace, whose sessions /resume lists.
	Dir string
	// Model, Mode and Modes are shown until a session has its own.
	Model, Mode string
	Modes       []string
	// Chosen is a mode or model for the first session, from its next message on.
	Chosen agent.Settings
	Style  console.Style
	// Reasoning shows the model's reasoning as it streams.
	Reasoning bool
	// Notices are shown as they come.
	Notices <-chan string
}

// Starter is what the command knows and the chat does not: how sessions are
// configured, and where they run. The chat makes one call at a time.
type Starter interface {
	// Wake starts the host unless it runs.
	Wake(ctx context.Context) error
	// Start starts a session with the user's settings, and chosen laid over them.
	Start(ctx context.Context, s *harness.Session, task string, chosen agent.Settings) error
	// Refresh takes up the user's settings for a session that is about to go on,
	// and returns what to lay over its own.
	Refresh(ctx context.Context, s *harness.Session) (agent.Settings, error)
}

// framesPerSecond is Bubble Tea's most. A token waits half a frame on average.
const framesPerSecond = 120

// Run shows the chat until the person leaves or ctx ends. Sessions go on.
func Run(ctx context.Context, cfg Config) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := tea.NewProgram(newModel(ctx, cfg), tea.WithContext(ctx), tea.WithFPS(framesPerSecond)).Run()
	if errors.Is(err, tea.ErrInterrupted) {
		return nil
	}
	return err
}
