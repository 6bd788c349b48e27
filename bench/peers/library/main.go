// Command library is the harness as a Go program uses it: the default agent,
// one tool of its own, and a worker on the server that the environment names.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
)

type readArgs struct {
	FileName string `json:"file_name"`
}

func read(_ context.Context, in readArgs) (string, error) {
	data, err := os.ReadFile(in.FileName)
	return string(data), err
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	var kind []agent.ToolOption
	if os.Getenv("BENCH_TOOL") == "short" {
		kind = []agent.ToolOption{agent.Short, agent.ReadOnly}
	}
	a, err := harness.New(ctx, harness.Config{
		Tools: []agent.Tool{agent.NewTool("file_access_read", "Read a file.", read, kind...)},
		Settings: agent.Settings{
			ContextWindow: number("HARNESS_CONTEXT_WINDOW"), MaxOutput: number("HARNESS_MAX_OUTPUT"),
			Limits: agent.Limits{MaxSteps: number("HARNESS_MAX_STEPS")},
		},
	})
	if err != nil {
		return err
	}
	var sessions errgroup.Group
	for id := range strings.FieldsSeq(os.Getenv("BENCH_SESSIONS")) {
		sessions.Go(func() error { return finish(ctx, a.Session(id)) })
	}
	return errors.Join(sessions.Wait(), a.Close())
}

// finish starts a session, unless an earlier run of the program did, and waits for it.
func finish(ctx context.Context, s *harness.Session) error {
	if err := s.Start(ctx, os.Getenv("BENCH_TASK"), agent.Settings{}); err != nil && !errors.Is(err, agent.ErrExists) {
		return err
	}
	status, err := s.Wait(ctx)
	if err == nil && status.State != agent.Done {
		err = fmt.Errorf("%s: %s", status.State, status.Reason)
	}
	return err
}

// number is zero, which means the default, for a variable that is not set.
func number(variable string) int {
	n, _ := strconv.Atoi(os.Getenv(variable))
	return n
}
