package harness

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/transcript"
	"github.com/harness/harness/signals"
)

// Status is where a session stands.
type Status = signals.Status

// Request is a call that waits for a person.
type Request = signals.Request

// queryTimeout is long enough for another worker to take a session over.
const queryTimeout = 5 * time.Second

// Status asks the session's workflow where it stands. If that cannot answer,
// the status is the one last saved, and its reason says why.
func (s *Session) Status(ctx context.Context) (Status, error) {
	status, err := s.query(ctx)
	if err != nil {
		return Status{ID: s.id}, err
	}
	return s.wholeAnswer(ctx, status), nil
}

func (s *Session) query(ctx context.Context) (status Status, err error) {
	t, err := s.c.Temporal(ctx)
	if errors.Is(err, errNoHost) {
		return s.saved(ctx, agent.Running, "the host is not running: `starter resume` starts it")
	} else if err != nil {
		return status, err
	}
	wait, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// A closed run is not queried, since a worker would have to replay it.
	response, err := t.QueryWorkflowWithOptions(wait, &client.QueryWorkflowWithOptionsRequest{
		WorkflowID: s.id, QueryType: signals.QueryStatus, QueryRejectCondition: enums.QUERY_REJECT_CONDITION_NOT_OPEN,
	})
	switch {
	case ctx.Err() != nil:
		return status, ctx.Err()
	case is[*serviceerror.NotFound](err):
		return s.saved(ctx, agent.Paused, "its workflow is gone: resume goes on from the last step")
	case is[*serviceerror.QueryFailed](err), is[*serviceerror.InvalidArgument](err), is[*serviceerror.PermissionDenied](err), is[*serviceerror.NamespaceNotFound](err):
		_, _, unknown := s.locate(ctx)
		return status, cmp.Or(unknown, err)
	case err != nil:
		return s.unanswered(ctx, err)
	case response.QueryRejected == nil:
		return status, response.QueryResult.Get(&status)
	case response.QueryRejected.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
		return s.query(ctx)
	}
	if status, ok := s.result(wait, t); ok {
		if _, _, err := s.locate(ctx); err != nil && !status.Failed {
			return status, err // it has been deleted
		}
		return status, nil
	}
	return s.saved(ctx, agent.Paused, "its workflow was ended from outside: resume goes on from the last step")
}

// result returns the status with which the session's run closes, if it does.
func (s *Session) result(ctx context.Context, t client.Client) (status Status, ok bool) {
	err := t.GetWorkflow(ctx, s.id, "").Get(ctx, &status)
	if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok {
		err = cancelled.Details(&status)
	}
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		status, err = (&payload.State{ID: s.id, Stop: &payload.Stop{Failed: true}}).Status(agent.Cancelled, failed.Message()), nil
	}
	return status, err == nil
}

// unanswered is the status of an open run that no worker speaks for.
func (s *Session) unanswered(ctx context.Context, cause error) (Status, error) {
	reason := s.c.explain(s.noAnswer(ctx)).Error()
	if is[*serviceerror.Unavailable](cause) {
		reason = "Temporal does not answer: " + cause.Error()
	}
	status, err := s.saved(ctx, agent.Running, reason)
	if errors.Is(err, agent.ErrNotFound) || status.State.Ended() {
		return (&payload.State{ID: s.id}).Status(agent.Running, reason), nil
	}
	return status, err
}

// saved returns the status in the store. If that is not an end, it gets the
// reason why it is all there is; and the phase, if that is a pause.
func (s *Session) saved(ctx context.Context, phase agent.Phase, reason string) (Status, error) {
	record, err := s.Record(ctx)
	if err != nil {
		return Status{}, err
	}
	state, err := payload.Checkpoint(record)
	if err != nil {
		return Status{}, err
	}
	if state.Head != record.Head {
		view, err := transcript.Load(ctx, s.c.store, record.Key, record.Head, transcript.View{}, nil)
		if err != nil {
			return Status{}, err
		}
		state.Steps, state.Providers = record.Steps, view.State
	}
	switch {
	case record.Phase.Ended():
		return state.Status(record.Phase, record.Reason), nil
	case phase == agent.Paused:
		state.Pending, state.Stop = nil, &payload.Stop{Failed: true}
		return state.Status(phase, reason), nil
	case record.Phase != agent.Running:
		reason = record.Reason + "; " + reason
	}
	return state.Status(record.Phase, reason), nil
}

// wholeAnswer replaces an answer that was cut for history by the stored one, if
// this client can see it.
func (s *Session) wholeAnswer(ctx context.Context, status Status) Status {
	if !status.AnswerCut {
		return status
	}
	record, err := s.Record(ctx)
	for seq := record.Head; err == nil && seq > 0; seq-- {
		var entry agent.Entry
		entry, err = transcript.Entry(ctx, s.c.store, record.Key, seq)
		if reply, ok := transcript.Reply(entry); ok && len(reply.Calls) == 0 {
			status.Answer, status.AnswerCut = reply.Text, false
			break
		}
	}
	return status
}
