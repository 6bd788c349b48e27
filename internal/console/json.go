package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

// The lines of --json.
type (
	sessionLine struct {
		Type string `json:"type"`
		ID   string `json:"id"`
	}
	eventLine struct {
		agent.Event
		Status *signals.Status `json:"status,omitempty"`
	}
	statusLine struct {
		Type string `json:"type"`
		signals.Status
	}
)

// WriteStarted writes the line that opens a session's events in JSON.
func WriteStarted(w io.Writer, id string) error { return WriteJSON(w, sessionLine{"session", id}) }

// WriteJSON writes a value as one line of JSON that is safe on a terminal.
func WriteJSON[T any](w io.Writer, value T) error {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return err
	}
	// The encoder escapes only the controls below the space.
	obeyed := func(r rune) bool { return r >= 0x7f && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) }
	line := buf.Bytes()
	if bytes.ContainsFunc(line, obeyed) {
		line = nil
		for _, r := range buf.String() {
			if obeyed(r) {
				line = fmt.Appendf(line, `\u%04x`, r)
			} else {
				line = append(line, string(r)...)
			}
		}
	}
	_, err := w.Write(line)
	return err
}
