// Coordinator gives tasks to background agents, which work side by side, each
// in a session of its own.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/providers/background"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	a, err := harness.New(ctx, harness.Config{
		Instructions: "You coordinate. Start all tasks before you wait for any, then weigh their results.",
		Background: []harness.Config{
			{Name: "advocate", Description: "Argues for a proposal.", Instructions: "Give the three best arguments for it."},
			{Name: "critic", Description: "Argues against a proposal.", Instructions: "Give the three best arguments against it."},
		},
		Until: []agent.Evaluator{background.Done()}, // no answer while a task is open
	})
	if err != nil {
		return err
	}
	defer a.Close()

	status, err := a.Run(ctx, "Should a team of five move to a monorepo? Hear both sides.")
	for _, task := range status.Tasks {
		fmt.Printf("%s: %s\n", task.Agent, task.State)
	}
	fmt.Println(status.Answer)
	return err
}
