package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"

	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/internal/text"
)

// startLimit is how long a server has to answer, and a contestant to make its first request.
const startLimit = time.Minute

// trial is a cell in progress.
type trial struct {
	kit
	cell
	folder string
	model  *model
	env    []string
	// temporal is nil for a contestant that needs no server.
	temporal     client.Client
	host, worker processes
}

// measure runs a cell. Whatever goes wrong is part of the result.
func (k kit) measure(ctx context.Context, c cell) result {
	folder, err := os.MkdirTemp(k.dir, "cell-")
	if err != nil {
		return result{Cell: c.String(), Failure: err.Error()}
	}
	t := &trial{kit: k, cell: c, folder: folder, model: newModel(c)}
	server := harnesstest.NewServer(t.model.script, harnesstest.Unparsed())
	defer func() {
		if t.temporal != nil {
			t.temporal.Close()
		}
		t.host.kill()
		server.Close()
		_ = os.RemoveAll(folder)
	}()

	err = t.run(ctx, server.URL)
	t.worker.kill()
	res := t.model.result()
	var fault string
	if t.temporal != nil && c.sessions == 1 && res.Reached > 0 {
		var unread error
		res.HistoryBytes, fault, unread = history(ctx, t.temporal, "s0")
		err = cmp.Or(err, unread)
	}
	switch res.TimedOut = errors.Is(err, errLimit) && fault == ""; {
	case res.Failure != "":
	case res.TimedOut:
		res.Failure = fmt.Sprintf("%v of %s", err, c.limit.Round(time.Second))
	case err != nil:
		res.Failure = text.Line(cmp.Or(fault, err.Error()), 200)
	case res.Reached < c.steps:
		res.Failure = "ended early"
	}
	return res
}

var errLimit = errors.New("reached the time limit")

func (t *trial) run(ctx context.Context, modelURL string) error {
	if err := t.furnish(modelURL); err != nil {
		return err
	}
	if err := t.startServer(ctx); err != nil {
		return err
	}
	if err := t.startWorker(ctx, false); err != nil {
		return err
	}
	started, holding, ended := t.model.started, t.model.holding, t.worker.wait()
	for limit := time.After(startLimit); ; {
		select {
		case <-started:
			started, limit = nil, time.After(t.limit)
		case <-holding:
			if err := t.crash(ctx); err != nil {
				return err
			}
			holding, ended = nil, t.worker.wait()
		case err := <-ended:
			return err
		case <-limit:
			if started != nil {
				t.worker.kill()
				return fmt.Errorf("made no request in %s: %w", startLimit, <-ended)
			}
			return errLimit
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// crash kills the worker and starts it again. The CLI's worker is in its host,
// so it loses its server too.
func (t *trial) crash(ctx context.Context) error {
	if t.entrant == cli {
		t.host.kill()
	}
	t.worker.kill()
	t.model.restart()
	if t.entrant == cli {
		if err := t.startHost(ctx); err != nil {
			return err
		}
	}
	return t.startWorker(ctx, true)
}

// furnish writes the book, and makes an environment that has none of the user's settings or keys.
func (t *trial) furnish(modelURL string) error {
	tool := "short"
	if t.openEnded {
		tool = "open-ended"
	}
	t.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.folder, "HARNESS_HOME=" + string(t.home()),
		"OPENAI_BASE_URL=" + modelURL, "OPENAI_API_KEY=not-a-real-key", "HARNESS_MODEL=" + harnesstest.Model,
		"HARNESS_MAX_OUTPUT=4096", "HARNESS_MAX_STEPS=1000000",
		"BENCH_TASK=" + task, "BENCH_TOOL=" + tool, "BENCH_SESSIONS=" + strings.Join(t.ids(), " "),
		"OPENAI_AGENTS_DISABLE_TRACING=1", // or it would send traces to OpenAI
		"PYTHONDONTWRITEBYTECODE=1",
	}
	if t.window > 0 {
		t.env = append(t.env, fmt.Sprint("HARNESS_CONTEXT_WINDOW=", t.window))
	}
	err := os.Mkdir(t.workspace(), 0o700)
	for step := 1; step <= min(t.steps, pages) && err == nil; step++ {
		page := pageTitle(step) + "\n" + t.corpus[step*4099%(len(t.corpus)-t.size):][:t.size]
		err = os.WriteFile(filepath.Join(t.workspace(), pageName(step)), []byte(strings.ToValidUTF8(page[:t.size], "")), 0o600)
	}
	return err
}

func (t *trial) workspace() string { return filepath.Join(t.folder, "book") }

func (t *trial) ids() (ids []string) {
	for i := range t.sessions {
		ids = append(ids, fmt.Sprint("s", i))
	}
	return ids
}

func (t *trial) startWorker(ctx context.Context, again bool) error {
	start := func(args ...string) error { return t.worker.start(ctx, t.workspace(), t.env, args...) }
	switch {
	case t.contestant == agents.contestant:
		return start(t.python(), t.script("openai_agents.py"))
	case t.entrant == microsoft:
		return start(t.python(), t.script("microsoft.py"))
	case t.entrant != cli:
		return start(t.program(t.contestant))
	case again:
		return start(t.program("starter"), "attach", "s0")
	}
	for _, id := range t.ids() {
		if err := start(t.program("starter"), "run", "--id", id, task); err != nil {
			return err
		}
	}
	return nil
}

// history returns the size of all runs of a workflow, and the fault, if any,
// that its latest run ended with or is stuck on.
func history(ctx context.Context, temporal client.Client, id string) (size int, fault string, err error) {
	for run, more := "", true; more; more = run != "" {
		latest := run == ""
		events := temporal.GetWorkflowHistory(ctx, id, run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			event, err := events.Next()
			if err != nil {
				return 0, "", fmt.Errorf("cannot read the history: %w", err)
			}
			size += proto.Size(event)
			if started := event.GetWorkflowExecutionStartedEventAttributes(); started != nil {
				run = started.GetContinuedExecutionRunId()
			}
			switch {
			case !latest:
			case event.GetWorkflowExecutionTerminatedEventAttributes() != nil:
				fault = "terminated: " + event.GetWorkflowExecutionTerminatedEventAttributes().GetReason()
			case event.GetWorkflowExecutionFailedEventAttributes() != nil:
				fault = "failed: " + event.GetWorkflowExecutionFailedEventAttributes().GetFailure().GetMessage()
			case event.GetWorkflowTaskFailedEventAttributes() != nil:
				fault = "stuck: " + event.GetWorkflowTaskFailedEventAttributes().GetFailure().GetMessage()
			case event.GetWorkflowTaskCompletedEventAttributes() != nil:
				fault = ""
			}
		}
	}
	return size, fault, nil
}
