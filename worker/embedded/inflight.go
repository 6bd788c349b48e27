package embedded

import (
	"context"
	"database/sql"
	"errors"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumsspb "go.temporal.io/server/api/enums/v1"
	persistencespb "go.temporal.io/server/api/persistence/v1"
	"go.temporal.io/server/common"
	"go.temporal.io/server/common/primitives"
	"google.golang.org/protobuf/proto"
)

// maxWorkflowTaskTimeout is the longest that the server allows.
const maxWorkflowTaskTimeout = 2 * time.Minute

// A run names one run of a workflow.
type run struct{ namespaceID, workflowID, runID string }

func (r run) execution() *commonpb.WorkflowExecution {
	return &commonpb.WorkflowExecution{WorkflowId: r.workflowID, RunId: r.runID}
}

// inFlight is the work that was under way in a run when the server stopped.
type inFlight struct {
	run
	state      *persistencespb.WorkflowExecutionInfo
	activities []*persistencespb.ActivityInfo
}

// findInFlight reads the stopped server's database for open runs with a started
// activity or a pending workflow task. Temporal's API could only describe every
// open run in turn; here a run that merely waits costs nothing.
func findInFlight(ctx context.Context, db *sql.DB) ([]inFlight, error) {
	busy := map[run][]*persistencespb.ActivityInfo{}
	err := eachRow(ctx, db, func(rows *sql.Rows) error {
		var namespaceID, runID primitives.UUID
		var workflowID string
		activity := new(persistencespb.ActivityInfo)
		if err := rows.Scan(&namespaceID, &workflowID, &runID, blob{activity}); err != nil {
			return err
		}
		if activity.StartedEventId != common.EmptyEventID {
			r := run{namespaceID.String(), workflowID, runID.String()}
			busy[r] = append(busy[r], activity)
		}
		return nil
	}, "SELECT namespace_id, workflow_id, run_id, data FROM activity_info_maps")
	if err != nil {
		return nil, err
	}

	// A workflow task that is started, or waits on a sticky queue, has a timeout
	// timer that is due soon. The timers of sleeping runs are out of this range.
	err = eachRow(ctx, db, func(rows *sql.Rows) error {
		timer := new(persistencespb.TimerTaskInfo)
		if err := rows.Scan(blob{timer}); err != nil {
			return err
		}
		r := run{timer.NamespaceId, timer.WorkflowId, timer.RunId}
		if _, known := busy[r]; !known && timer.TaskType == enumsspb.TASK_TYPE_WORKFLOW_TASK_TIMEOUT {
			busy[r] = nil
		}
		return nil
	}, "SELECT data FROM timer_tasks WHERE shard_id = 1 AND visibility_timestamp <= ?",
		time.Now().UTC().Add(maxWorkflowTaskTimeout+time.Minute).Format(time.DateTime))
	if err != nil {
		return nil, err
	}

	var found []inFlight
	for r, activities := range busy {
		state, status := new(persistencespb.WorkflowExecutionInfo), new(persistencespb.WorkflowExecutionState)
		err := db.QueryRowContext(ctx,
			"SELECT data, state FROM executions WHERE shard_id = 1 AND namespace_id = ? AND workflow_id = ? AND run_id = ?",
			primitives.MustParseUUID(r.namespaceID), r.workflowID, primitives.MustParseUUID(r.runID),
		).Scan(blob{state}, blob{status})
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return nil, err
		}
		if err == nil && status.State != enumsspb.WORKFLOW_EXECUTION_STATE_COMPLETED {
			found = append(found, inFlight{r, state, activities})
		}
	}
	return found, nil
}

func eachRow(ctx context.Context, db *sql.DB, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// blob scans a column into a protobuf message.
type blob struct{ into proto.Message }

func (b blob) Scan(column any) error {
	data, _ := column.([]byte)
	return proto.Unmarshal(data, b.into)
}
