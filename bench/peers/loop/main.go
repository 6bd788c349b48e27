// Command loop is the baseline: the conventional agent loop on Temporal. The
// workflow holds the transcript and passes it to each model call.
//
// It has what a careful author would add: eager activities and starts, a local
// activity for a short tool, heartbeats, continue-as-new, plain structs that
// encode quickly, and no compression on loopback.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/harness/harness/internal/logs"
)

const (
	queue     = "loop"
	heartbeat = 10 * time.Second
	tools     = `[{"type":"function","function":{"name":"file_access_read","description":"Read a file.",
		"parameters":{"type":"object","properties":{"file_name":{"type":"string"}},"required":["file_name"]}}}]`
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	CallID  string `json:"tool_call_id,omitempty"`
	Calls   []struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls,omitempty"`
}

func loop(ctx workflow.Context, transcript []message, short bool) (string, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: 5 * time.Minute, HeartbeatTimeout: heartbeat})
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: 5 * time.Second})
	execute := workflow.ExecuteActivity
	if short {
		execute = workflow.ExecuteLocalActivity
	}
	for !workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
		var reply message
		if err := workflow.ExecuteActivity(ctx, complete, transcript).Get(ctx, &reply); err != nil || len(reply.Calls) == 0 {
			return reply.Content, err
		}
		transcript = append(transcript, reply)
		for _, call := range reply.Calls {
			result := message{Role: "tool", CallID: call.ID}
			if err := execute(ctx, read, call.Function.Arguments).Get(ctx, &result.Content); err != nil {
				return "", err
			}
			transcript = append(transcript, result)
		}
	}
	return "", workflow.NewContinueAsNewError(ctx, loop, transcript, short)
}

var model = openai.NewClient(option.WithMaxRetries(0))

func complete(ctx context.Context, transcript []message) (message, error) {
	go func() { // the context ends with the activity
		for beats := time.Tick(heartbeat / 2); ; {
			select {
			case <-beats:
				activity.RecordHeartbeat(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	request := map[string]any{"model": "scripted", "messages": transcript, "tools": json.RawMessage(tools)}
	var response struct{ Choices []struct{ Message message } }
	if err := model.Post(ctx, "chat/completions", request, &response); err != nil {
		return message{}, err
	}
	if len(response.Choices) == 0 {
		return message{}, errors.New("the reply has no choices")
	}
	return response.Choices[0].Message, nil
}

func read(_ context.Context, arguments string) (string, error) {
	var in struct {
		FileName string `json:"file_name"`
	}
	if err := json.Unmarshal([]byte(arguments), &in); err != nil {
		return "", err
	}
	data, err := os.ReadFile(in.FileName)
	return string(data), err
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return err
	}
	options.Logger, options.ConnectionOptions.GrpcCompression = logs.Temporal(zap.NewNop()), &client.GrpcCompressionNone{}
	c, err := client.Dial(options)
	if err != nil {
		return err
	}
	defer c.Close()
	w := worker.New(c, queue, worker.Options{MaxConcurrentWorkflowTaskPollers: 8, MaxConcurrentActivityTaskPollers: 4})
	w.RegisterWorkflow(loop)
	w.RegisterActivity(complete)
	w.RegisterActivity(read)
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	task := []message{{Role: "user", Content: os.Getenv("BENCH_TASK")}}
	var sessions errgroup.Group
	for id := range strings.FieldsSeq(os.Getenv("BENCH_SESSIONS")) {
		sessions.Go(func() error { // joins the workflow if it is running
			start := client.StartWorkflowOptions{ID: id, TaskQueue: queue, EnableEagerStart: true}
			run, err := c.ExecuteWorkflow(ctx, start, loop, task, os.Getenv("BENCH_TOOL") == "short")
			if err != nil {
				return err
			}
			return run.Get(ctx, nil)
		})
	}
	return sessions.Wait()
}
