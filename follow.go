package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

// ErrStopped is wrapped by the error of a session that was paused or cancelled
// before it finished. The status that comes with it says why.
var ErrStopped = errors.New("the session stopped")

// Wait returns when the session is done, or waits for a person, or has stopped.
// Only the last is an error. If ctx ends first, the session goes on.
func (s *Session) Wait(ctx context.Context) (Status, error) {
	cursor, err := s.Cursor(ctx)
	if err != nil {
		return Status{ID: s.id}, err
	}
	for event, err := range s.Events(ctx, cursor) {
		if err != nil {
			return Status{ID: s.id}, err
		}
		if event.Status == nil {
			continue
		}
		status := *event.Status
		approval := slices.IndexFunc(status.Pending, func(r Request) bool { return r.Question == "" })
		switch {
		case status.State == agent.Paused || status.State == agent.Cancelled:
			return status, fmt.Errorf("%w: %s is %s: %s", ErrStopped, s.id, status.State, cmp.Or(status.Reason, "on request"))
		case approval >= 0 && s.c.approver != nil:
			if err := s.decide(ctx, status.Pending[approval]); err != nil {
				return status, err
			}
		case status.State != agent.Running:
			return status, nil
		}
	}
	return Status{ID: s.id}, ctx.Err()
}

func (s *Session) decide(ctx context.Context, r Request) error {
	d, err := s.c.approver(ctx, r)
	if err != nil {
		return err
	}
	if d.Approve {
		err = s.Approve(ctx, signals.Approval{ID: r.ID, Always: d.Always})
	} else {
		err = s.Deny(ctx, signals.Denial{ID: r.ID, Reason: d.Reason})
	}
	if err != nil {
		status, statusErr := s.Status(ctx)
		if statusErr == nil && !slices.ContainsFunc(status.Pending, func(open Request) bool { return open.ID == r.ID }) {
			return nil // it was settled elsewhere
		}
	}
	return err
}

// Event is something that happened in a session. One of type [agent.EventState]
// has the status.
type Event struct {
	agent.Event
	Status *Status `json:"status,omitempty"`
}

// Cursor returns the place of the session's latest event.
func (s *Session) Cursor(ctx context.Context) (int64, error) {
	record, err := s.Record(ctx)
	if errors.Is(err, agent.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return s.c.store.Cursor(ctx, record.Key)
}

// The status is asked for when the feed says that it changed, and when the feed
// is silent, since it may be in another store, or the worker may have died.
const (
	pollWithFeed    = 2 * time.Second
	pollWithoutFeed = 250 * time.Millisecond
	// feedLag is how far a worker's events may be behind its workflow.
	feedLag = 25 * time.Millisecond
)

// Events yields the events after a cursor, then the status, and then both as
// they come. It rides out restarts of the host. It ends only with an error, such
// as that of ctx, so break when you have seen enough.
func (s *Session) Events(ctx context.Context, after int64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		f := &follower{Session: s, cursor: after, yield: yield, told: map[string]bool{}}
		if err := f.run(ctx); !errors.Is(err, errBreak) {
			yield(Event{}, err)
		}
	}
}

var errBreak = errors.New("the consumer has seen enough")

type follower struct {
	*Session
	yield  func(Event, error) bool
	key    agent.Key
	feed   chan agent.Event // nil until the store knows the session
	cursor int64
	// said is the phase in the feed's latest state event, and stale means that
	// the event came after the status was last asked for.
	said  agent.Phase
	stale bool
	last  *Status
	// told holds the ids of the messages since the latest reply.
	told map[string]bool
}

func (f *follower) run(ctx context.Context) error {
	for {
		if err := f.refresh(ctx); err != nil {
			return err
		}
		poll := pollWithFeed
		if f.feed == nil {
			poll = pollWithoutFeed
		}
		for heard := int64(-1); !f.stale && heard != f.cursor; {
			heard = f.cursor
			if err := f.pass(ctx, time.After(poll), func() bool { return f.stale }); err != nil {
				return err
			}
		}
	}
}

// pass passes events on until done, or until the timer fires.
func (f *follower) pass(ctx context.Context, timer <-chan time.Time, done func() bool) error {
	for !done() {
		select {
		case event := <-f.feed:
			f.cursor = event.Cursor
			if event.Type == agent.EventState {
				f.said, f.stale = event.Phase, true
			} else if !f.repeats(event) && !f.yield(Event{Event: event}, nil) {
				return errBreak
			}
		case <-timer:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// repeats reports whether an earlier attempt at a step announced the same message.
func (f *follower) repeats(event agent.Event) (known bool) {
	switch event.Type {
	case agent.EventReply:
		clear(f.told)
	case agent.EventMessage:
		known, f.told[event.ID] = f.told[event.ID], true
	}
	return known
}

// refresh yields the status if it is new, after the events that led up to it.
func (f *follower) refresh(ctx context.Context) error {
	closing := f.stale && f.said.Ended()
	f.stale = false
	status, err := f.status(ctx, closing)
	switch {
	case err != nil && f.last != nil && ctx.Err() == nil && !errors.Is(err, agent.ErrNotFound):
		return nil // the store or Temporal is restarting
	case err != nil:
		return err
	}
	if f.attach(ctx) {
		if status.State != agent.Running && status.State != f.said {
			if err := f.pass(ctx, time.After(feedLag), func() bool { return status.State == f.said }); err != nil {
				return err
			}
		}
		latest, _ := f.c.store.Cursor(ctx, f.key) // without it the status merely comes early
		for before := int64(-1); f.cursor < latest && f.cursor != before; {
			before = f.cursor
			if err := f.pass(ctx, time.After(time.Second), func() bool { return f.cursor >= latest }); err != nil {
				return err
			}
		}
	}
	if f.last != nil && reflect.DeepEqual(*f.last, status) {
		return nil
	}
	f.last = &status
	event := agent.Event{Type: agent.EventState, Cursor: f.cursor, Time: time.Now().UTC(), Step: status.Steps, Phase: status.State, Text: status.Reason}
	if !f.yield(Event{Event: event, Status: new(status)}, nil) {
		return errBreak
	}
	return nil
}

// status takes a run's result if it is known to be closing, which spares a worker the replay.
func (f *follower) status(ctx context.Context, closing bool) (Status, error) {
	if t, err := f.c.Temporal(ctx); closing && err == nil {
		wait, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		if status, ok := f.result(wait, t); ok {
			return f.wholeAnswer(ctx, status), nil
		}
	}
	return f.Status(ctx)
}

// attach starts to read the feed once the store knows the session, and reports whether it does.
func (f *follower) attach(ctx context.Context) bool {
	if f.feed != nil {
		return true
	}
	record, err := f.Record(ctx)
	if err != nil {
		return false
	}
	f.key, f.feed = record.Key, make(chan agent.Event)
	go func(cursor int64) {
		for ctx.Err() == nil {
			for event, err := range f.c.store.Follow(ctx, record.Key, cursor) {
				if err != nil {
					break
				}
				select {
				case f.feed <- event:
					cursor = event.Cursor
				case <-ctx.Done():
				}
			}
			time.Sleep(pollWithoutFeed)
		}
	}(f.cursor)
	return true
}
