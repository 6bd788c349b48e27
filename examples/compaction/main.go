// Compaction replaces the default strategy by a pipeline, gentlest stage first.
// Its triggers are set low, so that a short task meets them.
package main

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
)

type page struct {
	Number int `json:"number"`
}

func readLog(_ context.Context, p page) (string, error) {
	return strings.Repeat(fmt.Sprintf("page %d: GET /health 200\n", p.Number), 100) + fmt.Sprintf("errors: %d", p.Number%3), nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	a, err := harness.New(ctx, harness.Config{
		Tools: []agent.Tool{agent.NewTool("read_log", "Read a page of the log.", readLog, agent.ReadOnly)},
		Compaction: compaction.Pipeline(
			compaction.Fold(compaction.TokensExceed(3000)).Keep(2), // old tool results keep only their two ends
			compaction.Summarize(compaction.TokensExceed(6000)),    // the model sums up what came before
			compaction.Truncate(compaction.TokensExceed(12000)),    // the oldest steps go
		),
	})
	if err != nil {
		return err
	}
	defer a.Close()

	status, err := a.Run(ctx, "Read pages 1 to 8 of the log, one a step, and keep a running count of the errors.")
	if err != nil {
		return err
	}
	// The transcript is whole, and has the cuts in it.
	for entry, err := range a.Session(status.ID).Transcript(ctx, 1) {
		if err != nil {
			return err
		}
		if entry.Cut != nil {
			fmt.Printf("after step %d: %d tokens became %d\n", entry.Step, entry.Cut.Before, entry.Cut.After)
		}
	}
	fmt.Println(status.Answer)
	return nil
}
