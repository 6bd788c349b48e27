package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

// locate returns the session's task queue, and whether this client's store has it.
func (s *Session) locate(ctx context.Context) (queue string, stored bool, err error) {
	record, err := s.c.store.Find(ctx, s.id)
	if !errors.Is(err, agent.ErrNotFound) {
		return cmp.Or(record.TaskQueue, s.c.queue), true, err
	}
	t, err := s.c.Temporal(ctx)
	if errors.Is(err, errNoHost) {
		return "", false, s.unknown()
	} else if err != nil {
		return "", false, err
	}
	run, err := t.DescribeWorkflowExecution(ctx, s.id, "")
	info := run.GetWorkflowExecutionInfo()
	deleted := err == nil && s.c.shared && info.GetCloseTime() != nil
	if is[*serviceerror.NotFound](err) || deleted || err == nil && info.GetType().GetName() != signals.Workflow {
		return "", false, s.unknown()
	}
	return info.GetTaskQueue(), s.c.shared, err
}

// reopen sends an update that also reaches a session that has ended.
func reopen[T any](ctx context.Context, s *Session, name string, value T) error {
	queue, _, err := s.locate(ctx)
	if err != nil {
		return err
	}
	return update(ctx, s, queue, name, value)
}

// update sends an update and waits for its answer. Given a task queue, it
// starts a new run if none is open, in the same atomic request.
func update[T any](ctx context.Context, s *Session, queue, name string, value T) error {
	t, err := s.c.Temporal(ctx)
	if err != nil {
		return err
	}
	wait, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	options := client.UpdateWorkflowOptions{
		WorkflowID: s.id, UpdateID: newID(12), UpdateName: name, Args: []any{value}, WaitForStage: client.WorkflowUpdateStageCompleted,
	}
	for {
		err := s.send(wait, t, queue, options)
		rejected, ok := errors.AsType[*temporal.ApplicationError](err)
		switch {
		case err == nil:
			return nil
		case ok && rejected.Type() == signals.Rejected:
			return errors.New(rejected.Message())
		case ok && queue != "": // the run that was started for it failed
			_, err := s.Status(ctx)
			return cmp.Or(err, fmt.Errorf("session %s: %s", s.id, rejected.Message()))
		case ctx.Err() != nil:
			return ctx.Err()
		case wait.Err() != nil:
			return s.c.explain(s.noAnswer(ctx))
		case is[*serviceerror.NotFound](err) && queue == "":
			_, _, err := s.locate(ctx)
			return cmp.Or(err, fmt.Errorf("session %s has ended: a message continues it", s.id))
		case is[*serviceerror.InvalidArgument](err), is[*serviceerror.PermissionDenied](err), is[*serviceerror.NamespaceNotFound](err):
			return err
		}
		time.Sleep(50 * time.Millisecond) // it met a run that was closing, or a restart
	}
}

func (s *Session) send(ctx context.Context, t client.Client, queue string, options client.UpdateWorkflowOptions) (err error) {
	var handle client.WorkflowUpdateHandle
	if queue == "" {
		handle, err = t.UpdateWorkflow(ctx, options)
	} else {
		start := s.startOptions(queue)
		start.WorkflowIDConflictPolicy = enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING
		handle, err = t.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
			StartWorkflowOperation: t.NewWithStartWorkflowOperation(start, signals.Workflow, signals.Start{}),
			UpdateOptions:          options,
		})
	}
	if err != nil {
		return err
	}
	return handle.Get(ctx, nil)
}

// noAnswer words the silence of a session's workers.
func (s *Session) noAnswer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	queue, _, err := s.locate(ctx)
	if err != nil {
		return err
	}
	return fmt.Errorf("no worker is answering on task queue %q: start `starter worker --task-queue %[1]s`, or the program that owns it", queue)
}
