package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/transcript"
)

// apply tells a page. It reads only what never changes, so every reader of a
// log comes to the same events.
func (r *response) apply(ctx context.Context, p page) error {
	if r.record.Key == "" && (p.Through > 0 || p.Opening != nil && p.Opening.Head > 0) {
		if err := r.refresh(ctx); err != nil {
			return err
		}
	}
	switch {
	case p.Opening != nil:
		return r.applyOpening(ctx, p.Opening)
	case p.Delivered:
		r.delivered = true
		r.announce("response.in_progress")
	case p.Piece != nil:
		r.addPiece(*p.Piece)
	case p.End != nil:
		r.finish(p.End)
	case p.Through > 0:
		for entry, err := range r.store.Entries(ctx, r.record.Key, r.head+1, p.Through) {
			if err != nil {
				return err
			}
			r.addEntry(entry)
		}
		if r.head != p.Through {
			return errNoResponse
		}
	}
	for _, position := range p.Began {
		r.beginCall(position)
	}
	for _, position := range p.Finished {
		result, err := r.result(ctx, position)
		if err != nil {
			return err
		}
		r.endCall(position, result)
	}
	return nil
}

func (r *response) applyOpening(ctx context.Context, o *opening) error {
	r.opening = o
	if o.Head > 0 {
		entry, err := transcript.Entry(ctx, r.store, r.record.Key, o.Head)
		if err != nil {
			return err
		}
		r.standAt(entry)
		r.inherit()
	}
	r.announce("response.created")
	return nil
}

// result returns the result of a call that has finished. The journal may drop
// it once the next entry has it, so the two are read in that order.
func (r *response) result(ctx context.Context, position int) (agent.Message, error) {
	outcome, err := r.outcome(ctx, position)
	if err != nil {
		return agent.Message{}, err
	}
	next, err := transcript.Entry(ctx, r.store, r.record.Key, r.head+1)
	switch {
	case err == nil && position < len(next.Messages):
		return next.Messages[position], nil
	case errors.Is(err, agent.ErrNotFound) && outcome != nil:
		return transcript.Result(r.calls[position].ToolCall, *outcome), nil
	}
	return agent.Message{}, cmp.Or(err, fmt.Errorf("call %d of entry %d has no result", position, r.head))
}

func (r *response) outcome(ctx context.Context, position int) (*agent.Outcome, error) {
	attempt, err := r.store.Lookup(ctx, agent.CallID{Key: r.record.Key, Entry: r.head, Position: position})
	return attempt.Outcome, err
}

// refresh reads the session's row, if it has one yet.
func (r *response) refresh(ctx context.Context) error {
	record, err := r.store.Find(ctx, r.id.session)
	switch {
	case err == nil:
		r.record = record
	case !errors.Is(err, agent.ErrNotFound):
		return err
	case r.record.Key != "":
		return errNoResponse
	}
	return nil
}
