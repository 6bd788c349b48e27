package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
	"github.com/harness/harness/workflows"
)

// maxScheduledTask is the most bytes of a schedule's task, which Temporal keeps.
const maxScheduledTask = 16 << 10

// scheduleMemo is the memo that holds a [Schedule] as it was given.
const scheduleMemo = "harness"

// Schedule starts a session at set times. It is a Temporal Schedule. A time is
// skipped while the session before is still open, and times that were missed
// while Temporal was down are made up by one session.
type Schedule struct {
	// ID and the time of a run make up the id of its session.
	ID string `json:"id"`
	// Cron has five fields, or is a word such as @daily or @every 2h.
	Cron string `json:"cron"`
	// TimeZone is an IANA name. Empty means UTC.
	TimeZone string         `json:"time_zone,omitempty"`
	Task     string         `json:"task"`
	Settings agent.Settings `json:"settings"`

	// Next is the time of the next run, and Latest the session of the last one.
	// Temporal sets both.
	Next   time.Time `json:"next,omitzero"`
	Latest string    `json:"latest,omitempty"`
}

// AddSchedule creates a schedule on the client's task queue, and returns it with
// its Next time, and a new ID if it had none.
func (c *Client) AddSchedule(ctx context.Context, s Schedule) (Schedule, error) {
	s.ID = cmp.Or(s.ID, newID(8))
	if !validID.MatchString(s.ID + "-" + time.RFC3339) {
		return s, fmt.Errorf("%.50q cannot start a session's id: use up to 170 letters, digits and . _ : @ -", s.ID)
	}
	if n := len(strings.TrimSpace(s.Task)); n == 0 || n > maxScheduledTask {
		return s, fmt.Errorf("a scheduled task is 1 to %d bytes: put a longer one in a file, and name that in the task", maxScheduledTask)
	}
	if err := s.Settings.Validate(); err != nil {
		return s, err
	}
	schedules, err := c.schedules(ctx)
	if err != nil {
		return s, err
	}
	handle, err := schedules.Create(ctx, client.ScheduleOptions{
		ID:      s.ID,
		Spec:    client.ScheduleSpec{CronExpressions: []string{s.Cron}, TimeZoneName: s.TimeZone},
		Overlap: enumspb.SCHEDULE_OVERLAP_POLICY_SKIP,
		Memo:    map[string]any{scheduleMemo: s},
		Action: &client.ScheduleWorkflowAction{
			ID: s.ID, Workflow: signals.Workflow, TaskQueue: c.queue, WorkflowTaskTimeout: workflows.TaskTimeout,
			Args: []any{signals.Start{Task: s.Task, Settings: s.Settings}},
		},
	})
	if errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return s, fmt.Errorf("schedule %s %w: remove it, or choose another id", s.ID, agent.ErrExists)
	} else if is[*serviceerror.InvalidArgument](err) {
		return s, fmt.Errorf("%w; a cron spec looks like \"0 9 * * MON-FRI\" or \"@every 2h\"", err)
	} else if err != nil {
		return s, err
	}
	if described, err := handle.Describe(ctx); err == nil && len(described.Info.NextActionTimes) > 0 {
		s.Next = described.Info.NextActionTimes[0]
	}
	return s, nil
}

// Schedules returns the schedules that start sessions, in order of id. One that
// was added a moment ago may be missing, since Temporal's list lags.
func (c *Client) Schedules(ctx context.Context) ([]Schedule, error) {
	schedules, err := c.schedules(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := schedules.List(ctx, client.ScheduleListOptions{})
	if err != nil {
		return nil, err
	}
	all := []Schedule{}
	for entries.HasNext() {
		entry, err := entries.Next()
		if err != nil {
			return nil, err
		}
		// The list also lags behind a removal, so each entry is read afresh.
		described, err := schedules.GetHandle(ctx, entry.ID).Describe(ctx)
		if is[*serviceerror.NotFound](err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if s, ours := scheduleOf(described.Memo, described.Info); ours {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b Schedule) int { return strings.Compare(a.ID, b.ID) })
	return all, nil
}

func scheduleOf(memo *commonpb.Memo, info client.ScheduleInfo) (s Schedule, ours bool) {
	payload := memo.GetFields()[scheduleMemo]
	if payload == nil || converter.GetDefaultDataConverter().FromPayload(payload, &s) != nil {
		return s, false
	}
	if len(info.NextActionTimes) > 0 {
		s.Next = info.NextActionTimes[0]
	}
	for _, run := range info.RecentActions {
		if run.StartWorkflowResult != nil {
			s.Latest = run.StartWorkflowResult.WorkflowID
		}
	}
	return s, true
}

// RemoveSchedule deletes a schedule that [Client.AddSchedule] made, and leaves
// its sessions as they are.
func (c *Client) RemoveSchedule(ctx context.Context, id string) error {
	schedules, err := c.schedules(ctx)
	if err != nil {
		return err
	}
	handle := schedules.GetHandle(ctx, id)
	described, err := handle.Describe(ctx)
	if is[*serviceerror.NotFound](err) || err == nil && described.Memo.GetFields()[scheduleMemo] == nil {
		return fmt.Errorf("schedule %s %w: `starter schedule list` shows those there are", id, agent.ErrNotFound)
	} else if err != nil {
		return err
	}
	return handle.Delete(ctx)
}

func (c *Client) schedules(ctx context.Context) (client.ScheduleClient, error) {
	t, err := c.Temporal(ctx)
	if err != nil {
		return nil, err
	}
	return t.ScheduleClient(), nil
}
