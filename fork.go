package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sort"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/notes"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/internal/transcript"
)

// Fork branches the conversation after a step, or where it stands if step is
// zero, with the todos, mode and memory of that time. It copies nothing and runs
// nothing: the fork is an ended session, which a message continues. The
// workspace is shared, and background tasks stay with the origin. Memory in a
// [Config.MemoryDir] has no past, so that is copied as it is now.
func (s *Session) Fork(ctx context.Context, step int, id string) (*Session, error) {
	fork := s.c.Session(id)
	origin, err := s.snapshot(ctx)
	if err := cmp.Or(err, fork.claim(ctx)); err != nil {
		return nil, err
	}
	if step < 0 || step > origin.Steps || origin.Steps == 0 {
		return nil, fmt.Errorf("session %s has %d steps, so it cannot be forked at step %d", s.id, origin.Steps, step)
	}
	at, err := s.entryOf(ctx, origin.Record, step)
	if err != nil {
		return nil, err
	}
	closing, err := s.closingEntry(ctx, origin.Record, at)
	if err != nil {
		return nil, err
	}

	settings := origin.Settings
	if step > 0 {
		settings.Mode = cmp.Or(closing.Mode, at.Mode)
	}
	if settings.Profile != "" { // its own, so that either can move to another endpoint
		settings.Profile = home.NewProfileName()
	}
	record, err := s.c.store.Fork(ctx, origin.Key, at.Seq, agent.Record{
		ID: fork.id, Title: origin.Title, TaskQueue: origin.TaskQueue, Settings: settings, Progress: agent.Progress{Phase: agent.Done},
	})
	if err == nil && settings.Profile != "" {
		err = s.c.home.CopyProfile(origin.Settings.Profile, settings.Profile)
	}
	if err == nil && closing.Seq > 0 {
		_, err = s.c.store.Append(ctx, record.Key, closing)
	}
	if err != nil {
		return nil, err
	}
	before := origin.state
	if dir := before.Outline.MemoryDir; dir != "" && settings.MemoryScope == "" {
		own := notes.Open(s.c.store, dir, record.Key, "")
		if err := notes.Each(ctx, origin.memory, func(file agent.File) error { return notes.Put(ctx, own, file) }); err != nil {
			return nil, err
		}
	}
	return fork, fork.seal(ctx, payload.State{Defaulted: before.Defaulted, Outline: before.Outline, Answered: before.Answered})
}

// entryOf returns the entry with a step's reply, or the head for step zero.
func (s *Session) entryOf(ctx context.Context, r agent.Record, step int) (entry agent.Entry, err error) {
	seq := r.Head
	if step > 0 {
		seq = 1 + sort.Search(r.Head, func(i int) bool {
			e, readErr := transcript.Entry(ctx, s.c.store, r.Key, i+1)
			err = errors.Join(err, readErr)
			return e.Step >= step
		})
	}
	if err != nil {
		return entry, err
	}
	return transcript.Entry(ctx, s.c.store, r.Key, seq)
}

// closingEntry returns an entry with the results of last's calls, so that a
// copy of the session has none to run. It is zero if last has no calls.
func (s *Session) closingEntry(ctx context.Context, r agent.Record, last agent.Entry) (agent.Entry, error) {
	reply, _ := transcript.Reply(last)
	if len(reply.Calls) == 0 {
		return agent.Entry{}, nil
	}
	closing := agent.Entry{
		Seq: last.Seq + 1, Step: last.Step, Base: last.Base, Time: time.Now().UTC(),
		Mode: last.Mode, Edition: last.Edition, Scale: last.Scale, State: agent.State{},
	}
	for i, call := range reply.Calls {
		attempt, err := s.c.store.Lookup(ctx, agent.CallID{Key: r.Key, Entry: last.Seq, Position: i})
		if err != nil {
			return closing, err
		}
		outcome := cmp.Or(attempt.Outcome, &agent.Outcome{Result: agent.Result{IsError: true,
			Text: "Error: the conversation was copied before this call finished. It was not run here, but may have been in the original."}})
		result := transcript.Result(call, *outcome)
		result.Ref = transcript.Ref(closing.Seq, i)
		closing.Messages, closing.Mode = append(closing.Messages, result), cmp.Or(outcome.Mode, closing.Mode)
		maps.Copy(closing.State, outcome.State)
	}

	// Once the next entry is there, it has the results, and the journal need not.
	next, err := transcript.Entry(ctx, s.c.store, r.Key, last.Seq+1)
	if errors.Is(err, agent.ErrNotFound) {
		return closing, nil
	} else if err != nil {
		return closing, err
	}
	closing.Messages = next.Messages[:min(len(reply.Calls), len(next.Messages))]
	maps.Copy(closing.State, next.State)
	return closing, nil
}

// seal saves the checkpoint from which a copied session goes on.
func (s *Session) seal(ctx context.Context, state payload.State) error {
	record, err := s.Record(ctx)
	if err != nil {
		return err
	}
	view, err := transcript.Load(ctx, s.c.store, record.Key, record.Head, transcript.View{}, func(m agent.Message) agent.Message { return m })
	if err != nil {
		return err
	}
	state.Head, state.Edition, state.Steps, state.Providers = record.Head, view.Last.Edition, record.Steps, view.State
	state.Ended = agent.Done
	for _, m := range view.Messages {
		if m.Kind != agent.KindNote {
			state.MidTurn = m.Role != agent.RoleAssistant
			state.Answer = payload.Answer{Text: text.Head(m.Text, 200), Cut: len(m.Text) > 200}
		}
	}
	if state.MidTurn {
		state.Answer = payload.Answer{}
	}
	checkpoint, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return s.c.store.Save(ctx, record.Key, agent.Progress{Version: 1, Phase: agent.Done, Checkpoint: checkpoint})
}
