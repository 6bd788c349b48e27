package harness

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/notes"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/text"
)

// exportFormat is the version of the file that Export writes.
const exportFormat = 1

// exportHeader is the "session" of an export. Its "transcript" follows, also
// after a tool has sorted the keys.
type exportHeader struct {
	Format   int            `json:"format"`
	ID       string         `json:"id"`
	Title    string         `json:"title"`
	Settings agent.Settings `json:"settings"`
	Memory   []agent.File   `json:"memory,omitempty"`
}

// Export writes the session's transcript, todos, mode and memory as one JSON
// object, an entry a line. Its background agents are sessions of their own.
func (s *Session) Export(ctx context.Context, w io.Writer) error {
	record, err := s.snapshot(ctx)
	if err != nil {
		return err
	}
	header := exportHeader{Format: exportFormat, ID: record.ID, Title: record.Title, Settings: portable(record.Settings)}
	if err := notes.Each(ctx, record.memory, func(file agent.File) error { header.Memory = append(header.Memory, file); return nil }); err != nil {
		return err
	}

	out := bufio.NewWriter(w) // it keeps the first error for Flush
	enc := json.NewEncoder(out)
	enc.SetEscapeHTML(false)
	_, _ = out.WriteString(`{"session":`)
	if err := enc.Encode(header); err != nil {
		return err
	}
	_, _ = out.WriteString(`,"transcript":[`)
	write := func(e agent.Entry) error {
		if e.Seq > 1 {
			_ = out.WriteByte(',')
		}
		return enc.Encode(e)
	}
	var last agent.Entry
	for last, err = range s.c.store.Entries(ctx, record.Key, 1, record.Head) {
		if err := cmp.Or(err, write(last)); err != nil {
			return err
		}
	}
	closing, err := s.closingEntry(ctx, record.Record, last)
	if err == nil && closing.Seq > 0 {
		err = write(closing)
	}
	_, _ = out.WriteString("]}\n")
	return cmp.Or(err, out.Flush())
}

// portable returns the settings that travel with a session. A file is not the
// user, so it grants nothing: no allow rule, workspace, command or secret.
func portable(s agent.Settings) agent.Settings {
	return agent.Settings{Mode: s.Mode, Rules: agent.Rules{Ask: s.Ask, Deny: s.Deny}, NoNetwork: s.NoNetwork, OutputSchema: s.OutputSchema}
}

// Import reads what [Session.Export] wrote into an ended session on this
// client's task queue, under its old id if id is empty. [Session.Resume] gives
// it a workspace and other settings. If it fails, nothing is kept.
func (c *Client) Import(ctx context.Context, r io.Reader, id string) (*Session, error) {
	dec := json.NewDecoder(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	var header exportHeader
	if err := expect(dec, "{", "session"); err != nil {
		return nil, err
	}
	if err := dec.Decode(&header); err != nil {
		return nil, notAnExport(err)
	}
	if header.Format < 1 {
		return nil, notAnExport(errors.New("it names no format"))
	}
	if header.Format > exportFormat {
		return nil, fmt.Errorf("the export has format %d, and this version reads format %d: upgrade to read it", header.Format, exportFormat)
	}
	s, settings := c.Session(cmp.Or(id, header.ID)), portable(header.Settings)
	if err := cmp.Or(settings.Validate(), s.claim(ctx)); err != nil {
		return nil, err
	}
	record, err := c.store.Create(ctx, agent.Record{
		ID: s.id, Title: text.Line(header.Title, 200), TaskQueue: c.queue, Settings: settings, Progress: agent.Progress{Phase: agent.Done},
	})
	if err != nil {
		return nil, err
	}
	if err := s.fill(ctx, record.Key, header.Memory, dec); err != nil {
		return nil, errors.Join(err, c.store.Delete(context.WithoutCancel(ctx), record.Key))
	}
	return s, nil
}

func (s *Session) fill(ctx context.Context, key agent.Key, memory []agent.File, dec *json.Decoder) error {
	if err := expect(dec, "transcript", "["); err != nil {
		return err
	}
	for _, file := range memory {
		if err := notes.Put(ctx, s.c.store.Memory(key, ""), file); err != nil {
			return err
		}
	}
	for seq := 1; dec.More(); seq++ {
		var entry agent.Entry
		if err := dec.Decode(&entry); err != nil {
			return notAnExport(err)
		}
		if entry.Seq != seq || entry.Base < 1 || entry.Base > seq {
			return notAnExport(fmt.Errorf("entry %d is missing or out of place", seq))
		}
		if _, err := s.c.store.Append(ctx, key, entry); err != nil {
			return err
		}
	}
	if err := expect(dec, "]", "}"); err != nil {
		return err
	}
	return s.seal(ctx, payload.State{})
}

// expect reads past the given tokens. Entries are read one by one, since a
// session may be larger than memory.
func expect(dec *json.Decoder, tokens ...string) error {
	for _, want := range tokens {
		token, err := dec.Token()
		if err == nil && fmt.Sprint(token) != want {
			err = fmt.Errorf("found %.40q where %q belongs", fmt.Sprint(token), want)
		}
		if err != nil {
			return notAnExport(err)
		}
	}
	return nil
}

func notAnExport(err error) error {
	return fmt.Errorf("this is not a whole export of a session: %w", err)
}
