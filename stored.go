package harness

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/notes"
	"github.com/harness/harness/internal/payload"
)

// Record returns the store's row for the session.
func (s *Session) Record(ctx context.Context) (agent.Record, error) {
	record, err := s.c.store.Find(ctx, s.id)
	switch {
	case errors.Is(err, agent.ErrNotFound) && s.c.shared:
		err = s.unknown()
	case errors.Is(err, agent.ErrNotFound):
		err = fmt.Errorf("session %s %w in this machine's store: set HARNESS_STORE to that of the workers", s.id, agent.ErrNotFound)
	}
	return record, err
}

// Transcript yields all that was said, whatever compaction has cut, from the
// entry with this number on.
func (s *Session) Transcript(ctx context.Context, from int) iter.Seq2[agent.Entry, error] {
	return func(yield func(agent.Entry, error) bool) {
		if record, err := s.Record(ctx); err != nil {
			yield(agent.Entry{}, err)
		} else {
			s.c.store.Entries(ctx, record.Key, max(from, 1), record.Head)(yield)
		}
	}
}

// Preview returns what a person should see before deciding on a request: the
// whole command, a diff or, failing those, the arguments.
func (s *Session) Preview(ctx context.Context, r Request) (string, error) {
	preview, err := s.c.store.Blob(ctx, r.Session, r.Preview)
	if errors.Is(err, agent.ErrNotFound) && !r.Cut {
		return string(r.Arguments), nil
	}
	return preview, err
}

// Memory returns the session's memory files. Those in a [Config.MemoryDir] can
// be had only where that folder is.
func (s *Session) Memory(ctx context.Context) (agent.Files, error) {
	snapshot, err := s.snapshot(ctx)
	return snapshot.memory, err
}

// snapshot is what one read of the store says of a session.
type snapshot struct {
	agent.Record
	state  payload.State
	memory agent.Files
}

func (s *Session) snapshot(ctx context.Context) (snapshot, error) {
	record, err := s.Record(ctx)
	if err != nil {
		return snapshot{}, err
	}
	state, err := payload.Checkpoint(record)
	if err != nil {
		return snapshot{}, err
	}
	dir := state.Outline.MemoryDir
	if dir != "" {
		if _, err := os.Stat(dir); err != nil {
			return snapshot{}, fmt.Errorf("session %s keeps its memory in a folder of its worker's, which must be here too: %w", s.id, err)
		}
	}
	return snapshot{record, state, notes.Open(s.c.store, dir, record.Key, record.Settings.MemoryScope)}, nil
}

// Delete cancels the session if it is open, and removes it and its background
// agents. Its forks, and memory in a named scope or a folder, stay whole.
func (s *Session) Delete(ctx context.Context) error {
	record, err := s.Record(ctx)
	if err != nil {
		return err
	}
	// With no host running, a session that was saved as ended is so.
	t, err := s.c.Temporal(ctx)
	if err == nil {
		err = s.Cancel(ctx)
	}
	if err != nil && (!errors.Is(err, errNoHost) || !record.Phase.Ended()) {
		return err
	}
	if err := s.c.store.Delete(ctx, record.Key); err != nil || t == nil || s.c.namespace == "" {
		return err
	}
	// Temporal forgets it anyway once its retention has passed.
	_, _ = t.WorkflowService().DeleteWorkflowExecution(ctx, &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace: s.c.namespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: s.id, RunId: t.GetWorkflow(ctx, s.id, "").GetRunID()},
	})
	return nil
}

// List returns sessions from the store, latest first.
func (c *Client) List(ctx context.Context, filter agent.Filter) ([]agent.Record, error) {
	return c.store.List(ctx, filter)
}

// Approvals returns the sessions that wait for a person, or have a background
// agent that does, as they were last saved.
func (c *Client) Approvals(ctx context.Context) ([]Status, error) {
	records, err := c.store.List(ctx, agent.Filter{Roots: true, Phases: []agent.Phase{agent.Running, agent.Waiting, agent.Paused}})
	if err != nil {
		return nil, err
	}
	waiting := []Status{}
	for _, r := range records {
		if r, err = c.store.Find(ctx, r.ID); errors.Is(err, agent.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		state, err := payload.Checkpoint(r)
		if err != nil {
			return nil, err
		}
		if len(state.Pending) > 0 || r.Phase == agent.Waiting {
			waiting = append(waiting, state.Status(r.Phase, r.Reason))
		}
	}
	return waiting, nil
}

// Prune deletes the sessions that ended before a time, and returns their ids.
func (c *Client) Prune(ctx context.Context, before time.Time) (ids []string, err error) {
	records, err := c.store.List(ctx, agent.Filter{Roots: true, Before: before, Phases: []agent.Phase{agent.Done, agent.Cancelled}})
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		if r, err = c.store.Get(ctx, r.Key); err == nil && r.Phase.Ended() { // it may have been continued meanwhile
			if err = c.store.Delete(ctx, r.Key); err == nil {
				ids = append(ids, r.ID)
			}
		}
		if err != nil && !errors.Is(err, agent.ErrNotFound) {
			return ids, err
		}
	}
	return ids, nil
}
