package serve

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
)

// current returns a response, brought level with its session.
func (h *handler) current(ctx context.Context, id responseID) (*response, error) {
	r := h.response(id)
	if err := r.advance(ctx, live{}); err != nil {
		return nil, err
	}
	return r, r.checkAlive(ctx)
}

// advance reads the log to its end, and then adds what it has yet to tell.
func (r *response) advance(ctx context.Context, seen live) error {
	for r.end == nil {
		if more, err := r.read(ctx); err != nil {
			return err
		} else if more {
			continue
		}
		next, err := r.next(ctx, seen)
		if next == nil || err != nil {
			return err
		}
		if err := r.write(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

// next returns the page that should follow, or nil. It takes the session from
// its row, in which the phase and the head are of one moment, and so needs no worker.
func (r *response) next(ctx context.Context, seen live) (*page, error) {
	if !r.delivered {
		return &page{Delivered: true}, r.deliver(ctx)
	}
	if err := r.refresh(ctx); err != nil {
		return nil, err
	}
	if r.record.Head > r.head {
		return r.nextEntries(ctx)
	}
	if p, err := r.nextCalls(ctx, seen); p != nil || err != nil {
		return p, err
	}
	if end, err := r.ending(); end != nil || err != nil {
		return &page{End: end}, err
	}
	return r.nextPiece(seen), nil
}

// nextEntries takes in the new entries. If nobody looked when the response
// ended, and the session has since been sent more by other means, it stops there.
func (r *response) nextEntries(ctx context.Context) (*page, error) {
	through, answered := r.head, r.answer != nil
	for entry, err := range r.store.Entries(ctx, r.record.Key, r.head+1, r.record.Head) {
		if err != nil {
			return nil, err
		}
		if answered && slices.ContainsFunc(entry.Messages, agent.Message.IsRequest) {
			break
		}
		through, answered = entry.Seq, endsTurn(entry) || answered && entry.Cut != nil
	}
	if through == r.head {
		return &page{End: &ending{Time: time.Now().Unix(), Status: completed, Usage: r.usage}}, nil
	}
	return &page{Through: through}, nil
}

func (r *response) nextCalls(ctx context.Context, seen live) (*page, error) {
	var p page
	for position, c := range r.calls {
		if c.finished {
			continue
		}
		outcome, err := r.outcome(ctx, position)
		switch {
		case err != nil:
			return nil, err
		case outcome != nil:
			p.Finished = append(p.Finished, position)
		case c.item == none && seen.step == r.steps && slices.Contains(seen.began, position):
			p.Began = append(p.Began, position)
		}
	}
	if len(p.Began)+len(p.Finished) == 0 {
		return nil, nil
	}
	return &p, nil
}

// nextPiece returns the live text that has not been sent. A new attempt that
// writes the same words again goes unnoticed until it is past them.
func (r *response) nextPiece(seen live) *page {
	sent := r.sent.String()
	if r.typed() || seen.step != r.steps+1 || seen.attempt < r.attempt || strings.HasPrefix(sent, seen.text) {
		return nil
	}
	rest, continues := strings.CutPrefix(seen.text, sent)
	if !continues && seen.attempt == r.attempt {
		return nil // the feed has a hole, which the entry will mend
	}
	return &page{Piece: &piece{Attempt: seen.attempt, Text: rest, Anew: !continues}}
}

// ending returns how the response ends, if the session has stopped since it had
// the input. A stop from before that may still be the latest that is saved.
func (r *response) ending() (*ending, error) {
	if r.record.Phase == agent.Running || r.record.Version <= r.opening.Since.Version {
		return nil, nil
	}
	state, err := payload.Checkpoint(r.record)
	if err != nil {
		return nil, err
	}
	end := r.endAs(completed, "")
	switch stop := state.Stop; {
	case r.record.Phase == agent.Cancelled:
		end.Status = cancelled
	case stop != nil && stop.Failed:
		end.Status, end.Reason = failed, stop.Reason
	case stop != nil:
		end.Status, end.Reason = incomplete, cmp.Or(stop.Limit, "paused")
	case state.Head != r.head, len(state.Pending) == 0 && r.replies == 0:
		return nil, nil
	}
	if end.Status != completed {
		return end, nil
	}
	for _, request := range state.Pending {
		if slices.ContainsFunc(r.opening.Settled, func(settled pending) bool { return settled.ID == request.ID }) {
			return nil, nil
		}
		end.Pending = append(end.Pending, r.pending(request))
	}
	return end, nil
}

func (r *response) pending(request *payload.Request) pending {
	p := pending{ID: request.ID, Tool: request.Tool, Arguments: string(request.Arguments), Question: request.Question, Position: none}
	if request.Task == 0 && request.Position < len(r.calls) { // the transcript has the arguments whole
		p.Position, p.Arguments = request.Position, string(r.calls[request.Position].Arguments)
	}
	for _, choice := range request.Choices {
		p.Question += "\n- " + choice
	}
	return p
}

// endAs returns an ending with what the session and its background agents have spent since the input.
func (r *response) endAs(status, reason string) *ending {
	now, before := r.record.Usage, r.opening.Since.Spent
	return &ending{Time: time.Now().Unix(), Status: status, Reason: reason, At: markOf(r.record), Usage: agent.Usage{
		InputTokens: now.InputTokens - before.InputTokens, OutputTokens: now.OutputTokens - before.OutputTokens,
		CachedTokens: now.CachedTokens - before.CachedTokens,
	}}
}

// force ends the response although its session has saved no stop.
func (r *response) force(ctx context.Context, status, reason string) error {
	for {
		if err := r.advance(ctx, live{}); err != nil || r.end != nil {
			return err
		}
		if err := r.write(ctx, &page{End: r.endAs(status, reason)}); err != nil {
			return err
		}
	}
}

func (r *response) cancel(ctx context.Context) error {
	if err := r.session.Cancel(ctx); err != nil {
		return err
	}
	return r.force(ctx, cancelled, "")
}

// quiet is how long a session may be silent before Temporal is asked about it.
const quiet = 15 * time.Second

// checkAlive fails a response whose workflow was ended from outside, which
// leaves no trace in the store.
func (r *response) checkAlive(ctx context.Context) error {
	if r.end != nil || time.Since(r.record.Updated) < quiet || time.Since(time.Unix(r.opening.Created, 0)) < quiet {
		return nil
	}
	ask, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// Without an answer it is merely held up, and goes on when a worker is back.
	if status, err := r.session.Status(ask); err == nil && status.Failed && status.State == agent.Paused && r.record.Phase != agent.Paused {
		return r.force(ctx, failed, status.Reason)
	}
	return nil
}
