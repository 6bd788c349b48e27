package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
)

// A sequence number must mean the same event to every caller, on every server,
// for good. The transcript cannot promise that, since it has no trace of a
// failed attempt's text, and neither can the live feed, which may lose events.
//
// So each response has a log of the order in which things were told. Its pages
// are blobs of the session, and mostly point into the transcript. Whoever looks
// at a response extends the log, the first writer of a page wins, and nothing
// is sent before its page is stored. The events and the response object are
// both a function of the log.

// responseID is a session and the number of one of its responses.
type responseID struct {
	session string
	number  int
}

var idPattern = regexp.MustCompile(`^resp_([a-z0-9]{1,64})_([1-9][0-9]{0,8})$`)

// parseID returns, for what is no id, one that no response has.
func parseID(s string) responseID {
	match := idPattern.FindStringSubmatch(s)
	if match == nil {
		return responseID{session: "-"}
	}
	number, _ := strconv.Atoi(match[2])
	return responseID{match[1], number}
}

func (id responseID) String() string { return fmt.Sprintf("resp_%s_%d", id.session, id.number) }

// approval names a session's request, whichever response shows it.
func (id responseID) approval(request string) string { return "mcpr_" + id.session + "_" + request }

// page is one step of a log. It has one of its fields set.
type page struct {
	Opening *opening `json:"opening,omitempty"`
	// Delivered means that the session has the input.
	Delivered bool `json:"delivered,omitempty"`
	// Through takes in the transcript up to this entry.
	Through int `json:"through,omitempty"`
	// Began and Finished are positions among the calls of the latest entry.
	Began    []int   `json:"began,omitempty"`
	Finished []int   `json:"finished,omitempty"`
	Piece    *piece  `json:"piece,omitempty"`
	End      *ending `json:"end,omitempty"`
}

// opening is the request, and where the session stood when it came.
type opening struct {
	// Nonce tells the writer whether it was the first.
	Nonce        string            `json:"nonce"`
	Created      int64             `json:"created"`
	Model        string            `json:"model"`
	Background   bool              `json:"background,omitempty"`
	Previous     string            `json:"previous,omitempty"`
	Instructions string            `json:"instructions,omitempty"`
	Metadata     map[string]string `json:"metadata,omitempty"`
	Format       format            `json:"format"`
	Input        input             `json:"input"`
	// Schema is the caller's or else the agent's.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Start is set if the response begins its session.
	Start *agent.Settings `json:"start,omitempty"`

	Head   int   `json:"head,omitempty"`
	Cursor int64 `json:"cursor,omitempty"`
	Since  mark  `json:"since,omitzero"`
	// Finished are the head's calls whose results the response before has shown,
	// and Settled are those of its requests that the input answers.
	Finished []int     `json:"finished,omitempty"`
	Settled  []pending `json:"settled,omitempty"`
}

// mark is a moment of a session: its latest checkpoint, and all that it had spent.
type mark struct {
	Version int         `json:"version"`
	Spent   agent.Usage `json:"spent"`
}

func markOf(r agent.Record) mark { return mark{r.Version, r.Usage} }

// piece is live text of the reply that the model is writing.
type piece struct {
	// Attempt is the feed's cursor at the start of the attempt that wrote it.
	Attempt int64  `json:"attempt"`
	Text    string `json:"text"`
	// Anew withdraws the text so far.
	Anew bool `json:"anew,omitempty"`
}

// ending is how a response came out.
type ending struct {
	Time   int64  `json:"time"`
	Status string `json:"status"`
	// Reason is the limit of one that is incomplete, or the error of one that failed.
	Reason  string      `json:"reason,omitempty"`
	Pending []pending   `json:"pending,omitempty"`
	Usage   agent.Usage `json:"usage"`
	At      mark        `json:"at"`
}

// pending is a request for approval, or a question.
type pending struct {
	ID        string `json:"id"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments,omitempty"`
	Question  string `json:"question,omitempty"`
	// Position is that of the call in its entry, or -1 for a background agent's.
	Position int `json:"position"`
}

// response is a log, read up to some page.
type response struct {
	output
	session *harness.Session
	store   agent.Store
	pages   int
	// record is the session's row as last read. It is zero until a worker has made it.
	record    agent.Record
	delivered bool
}

func (h *handler) response(id responseID) *response {
	return &response{output: output{id: id, writing: none}, session: h.client.Session(id.session), store: h.client.Store()}
}

func (r *response) pageName() string { return fmt.Sprintf("response-%d-%d", r.id.number, r.pages) }

// read takes in the next page, and reports whether there was one.
func (r *response) read(ctx context.Context) (bool, error) {
	data, err := r.store.Blob(ctx, r.id.session, r.pageName())
	switch {
	case errors.Is(err, agent.ErrNotFound) && r.pages == 0:
		return false, errNoResponse
	case errors.Is(err, agent.ErrNotFound):
		return false, nil
	case err != nil:
		return false, err
	}
	var p page
	if err := json.Unmarshal([]byte(data), &p); err != nil {
		return false, fmt.Errorf("page %d of %s is damaged: %w", r.pages, r.id, err)
	}
	r.pages++
	return true, r.apply(ctx, p)
}

// write offers the next page, and takes in the one that stands.
func (r *response) write(ctx context.Context, p *page) error {
	data, err := json.Marshal(p)
	if err == nil {
		err = r.store.PutBlob(ctx, r.id.session, r.pageName(), string(data))
	}
	if err == nil {
		_, err = r.read(ctx)
	}
	return err
}
