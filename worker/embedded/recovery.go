package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	failurepb "go.temporal.io/api/failure/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/server/api/adminservice/v1"
	persistencespb "go.temporal.io/server/api/persistence/v1"
	"go.temporal.io/server/common"
	"go.temporal.io/server/common/tasktoken"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/harness/harness/internal/home"
)

// identityPrefix marks the workers that live and die with a host process.
const identityPrefix = "host:"

// newIdentity is short, because most history events carry it.
func newIdentity() string { return identityPrefix + strings.ToLower(rand.Text()[:6]) }

// restarted is the failure of an attempt that died with its host. It asks for a
// retry at once; the retry policy still decides whether there is one.
var restarted = &failurepb.Failure{
	Message: "the host was restarted",
	FailureInfo: &failurepb.Failure_ApplicationFailureInfo{ApplicationFailureInfo: &failurepb.ApplicationFailureInfo{
		Type:           "HostRestarted",
		NextRetryDelay: durationpb.New(time.Millisecond),
	}},
}

// A recovery fails the attempts of dead hosts, which Temporal could only learn
// of by waiting for their timeouts. Each request names the exact attempt, so it
// cannot hit one that another worker has started since.
type recovery struct {
	workflows workflowservice.WorkflowServiceClient
	admin     adminservice.AdminServiceClient
	identity  string
	alive     []string
}

// recoverWork gets the runs in work going again. Timeouts remain the backstop,
// so a run that it cannot help is only logged.
func (s *Server) recoverWork(ctx context.Context, conn *grpc.ClientConn, work []inFlight) error {
	if len(work) == 0 {
		return nil
	}
	r := recovery{
		workflows: workflowservice.NewWorkflowServiceClient(conn),
		admin:     adminservice.NewAdminServiceClient(conn),
		identity:  s.Identity(),
		alive:     []string{s.Identity()},
	}
	if starter, err := s.dir.Holder(home.Starter); err == nil {
		r.alive = append(r.alive, starter.Identity)
	}
	namespace, err := r.workflows.DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: home.Namespace})
	if err != nil {
		return err
	}

	var group errgroup.Group
	group.SetLimit(8)
	for _, w := range work {
		if w.namespaceID != namespace.GetNamespaceInfo().GetId() {
			continue
		}
		group.Go(func() error {
			errs := []error{r.workflowTask(ctx, w)}
			for _, activity := range w.activities {
				errs = append(errs, r.activity(ctx, w.run, activity))
			}
			// Not found means that the attempt's timeout came first.
			errs = slices.DeleteFunc(errs, func(err error) bool { return status.Code(err) == codes.NotFound })
			if err := errors.Join(errs...); err != nil {
				s.logger.Warn("a run is left to its timeouts", zap.String("workflow", w.workflowID), zap.Error(err))
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func (r recovery) dead(identity string) bool {
	return strings.HasPrefix(identity, identityPrefix) && !slices.Contains(r.alive, identity)
}

func (r recovery) activity(ctx context.Context, in run, a *persistencespb.ActivityInfo) error {
	if !r.dead(a.StartedIdentity) {
		return nil
	}
	token, err := tasktoken.NewSerializer().Serialize(tasktoken.NewActivityTaskToken(
		in.namespaceID, in.workflowID, in.runID, a.ScheduledEventId, a.ActivityId, a.GetActivityType().GetName(),
		a.Attempt, nil, a.Version, a.StartVersion, nil, a.Stamp))
	if err != nil {
		return err
	}
	_, err = r.workflows.RespondActivityTaskFailed(ctx, &workflowservice.RespondActivityTaskFailedRequest{
		Namespace: home.Namespace, TaskToken: token, Failure: restarted, Identity: r.identity,
	})
	return err
}

func (r recovery) workflowTask(ctx context.Context, w inFlight) error {
	state := w.state
	if state.WorkflowTaskStartedEventId == common.EmptyEventID {
		if state.WorkflowTaskScheduledEventId == common.EmptyEventID || state.StickyTaskQueue == "" {
			return nil
		}
		// The task may lie in a dead worker's sticky queue. Dispatched again, it
		// goes to the shared queue, as every later task of a sticky run will.
		_, err := r.admin.RefreshWorkflowTasks(ctx, &adminservice.RefreshWorkflowTasksRequest{
			NamespaceId: w.namespaceID, Execution: w.execution(),
		})
		return err
	}
	if identity, err := r.startedBy(ctx, w); err != nil || !r.dead(identity) {
		return err
	}
	token, err := tasktoken.NewSerializer().Serialize(tasktoken.NewWorkflowTaskToken(
		w.namespaceID, w.workflowID, w.runID, state.WorkflowTaskScheduledEventId, state.WorkflowTaskStartedEventId,
		state.WorkflowTaskStartedTime, state.WorkflowTaskAttempt, nil, state.WorkflowTaskVersion))
	if err != nil {
		return err
	}
	_, err = r.workflows.RespondWorkflowTaskFailed(ctx, &workflowservice.RespondWorkflowTaskFailedRequest{
		Namespace: home.Namespace, TaskToken: token, Failure: restarted, Identity: r.identity,
		Cause: enumspb.WORKFLOW_TASK_FAILED_CAUSE_FORCE_CLOSE_COMMAND,
	})
	return err
}

// startedBy returns who started w's workflow task. Only the history says, in
// its last event. It is empty for a task's retries, which are not recorded.
func (r recovery) startedBy(ctx context.Context, w inFlight) (string, error) {
	page, err := r.workflows.GetWorkflowExecutionHistoryReverse(ctx, &workflowservice.GetWorkflowExecutionHistoryReverseRequest{
		Namespace: home.Namespace, Execution: w.execution(), MaximumPageSize: 1,
	})
	for _, event := range page.GetHistory().GetEvents() {
		if event.EventId == w.state.WorkflowTaskStartedEventId {
			return event.GetWorkflowTaskStartedEventAttributes().GetIdentity(), nil
		}
	}
	return "", err
}
