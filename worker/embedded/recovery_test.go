package embedded

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	commandpb "go.temporal.io/api/command/v1"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/harness/harness/internal/home"
)

// Every timeout and retry delay here is longer than the test's own, so only the
// recovery can make it pass.
func TestWorkGoesOnAfterSIGKILL(t *testing.T) {
	ctx, dir := newHome(t)
	first := ensure(ctx, t, dir)
	c := connect(t, dir)
	waiting, err := c.ExecuteWorkflow(ctx, options("waiting"), Ask)
	require.NoError(t, err)
	inActivity, _ := hang(ctx, t, c, "in-activity", false)
	inTask, _ := hang(ctx, t, c, "in-task", true)

	require.NoError(t, syscall.Kill(first.PID, syscall.SIGKILL))
	require.Eventually(t, func() bool { return !dir.Claimed(home.Starter) }, patience, tick)
	began := time.Now()
	require.NotEqual(t, first.Identity, ensure(ctx, t, dir).Identity)

	require.EqualValues(t, 2, result[int32](ctx, t, inActivity))
	require.EqualValues(t, 1, result[int32](ctx, t, inTask))
	require.NoError(t, c.SignalWorkflow(ctx, "waiting", "", "answer", "yes"))
	require.Equal(t, "yes", result[string](ctx, t, waiting))
	t.Log("from the restart until all three ended:", time.Since(began))
}

// The test plays a worker by hand, to leave each kind of task in flight.
func TestRecoverySparesOtherWorkersAndEmptiesStickyQueues(t *testing.T) {
	ctx, dir := newHome(t)
	s := serve(ctx, t, dir)
	c := connect(t, dir)
	service := c.WorkflowService()
	normal := &taskqueuepb.TaskQueue{Name: queue}
	sticky := &taskqueuepb.TaskQueue{Name: "sticky", Kind: enumspb.TASK_QUEUE_KIND_STICKY, NormalName: queue}
	poll := func(from *taskqueuepb.TaskQueue) (*workflowservice.PollWorkflowTaskQueueResponse, error) {
		return service.PollWorkflowTaskQueue(ctx, &workflowservice.PollWorkflowTaskQueueRequest{
			Namespace: home.Namespace, TaskQueue: from, Identity: "other",
		})
	}
	begin := func(id string) []byte {
		_, err := c.ExecuteWorkflow(ctx, options(id), Ask)
		require.NoError(t, err)
		task, err := poll(normal)
		require.NoError(t, err)
		return task.TaskToken
	}
	complete := func(token []byte, commands ...*commandpb.Command) *workflowservice.RespondWorkflowTaskCompletedResponse {
		reply, err := service.RespondWorkflowTaskCompleted(ctx, &workflowservice.RespondWorkflowTaskCompletedRequest{
			Namespace: home.Namespace, TaskToken: token, Identity: "other", Commands: commands,
			StickyAttributes: &taskqueuepb.StickyExecutionAttributes{WorkerTaskQueue: sticky, ScheduleToStartTimeout: durationpb.New(100 * time.Second)},
		})
		require.NoError(t, err)
		return reply
	}

	openTask := begin("in-task")
	eager := complete(begin("in-activity"), &commandpb.Command{
		CommandType: enumspb.COMMAND_TYPE_SCHEDULE_ACTIVITY_TASK,
		Attributes: &commandpb.Command_ScheduleActivityTaskCommandAttributes{
			ScheduleActivityTaskCommandAttributes: &commandpb.ScheduleActivityTaskCommandAttributes{
				ActivityId: "1", ActivityType: &commonpb.ActivityType{Name: "A"}, TaskQueue: normal,
				StartToCloseTimeout: durationpb.New(time.Hour), RequestEagerExecution: true,
			},
		},
	}).ActivityTasks
	require.Len(t, eager, 1, "eager activities are on")

	// The sticky queue is polled once, so that it looks alive, and never again.
	complete(begin("on-sticky"))
	polled := make(chan []byte, 1)
	go func() {
		task, _ := poll(sticky)
		polled <- task.GetTaskToken()
	}()
	require.Eventually(t, func() bool {
		reply, _ := service.DescribeTaskQueue(ctx, &workflowservice.DescribeTaskQueueRequest{
			Namespace: home.Namespace, TaskQueue: sticky, TaskQueueType: enumspb.TASK_QUEUE_TYPE_WORKFLOW,
		})
		return len(reply.GetPollers()) > 0
	}, patience, tick)
	require.NoError(t, c.SignalWorkflow(ctx, "on-sticky", "", "first", nil))
	complete(<-polled)
	require.NoError(t, c.SignalWorkflow(ctx, "on-sticky", "", "second", nil))

	// Until its next checkpoint, a restarted server would dispatch it again unasked.
	db := openDatabase(dir, executionsDB)
	require.Eventually(t, func() bool {
		var n int
		return db.QueryRow("SELECT count(*) FROM transfer_tasks").Scan(&n) == nil && n == 0
	}, patience, 10*tick)
	require.NoError(t, db.Close())
	require.NoError(t, s.Close())
	serve(ctx, t, dir)

	task, err := poll(normal)
	require.NoError(t, err)
	require.Equal(t, "on-sticky", task.GetWorkflowExecution().GetWorkflowId())
	complete(openTask)
	require.NoError(t, c.CompleteActivity(ctx, eager[0].TaskToken, nil, nil))
}
