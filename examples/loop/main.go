// Loop sends the model back to work until an evaluator is content: first until
// it says DONE, then until its todos are complete.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/providers/todo"
)

func main() {
	ctx := context.Background()
	if err := loop(ctx, harness.Marker("DONE"), "Write a haiku on rain. Improve it once a reply, and say DONE with the third draft."); err != nil {
		log.Fatal(err)
	}
	if err := loop(ctx, todo.Done(), "Add a todo each for a title and a slogan for a bakery. Do one of them a reply."); err != nil {
		log.Fatal(err)
	}
}

func loop(ctx context.Context, until agent.Evaluator, task string) error {
	a, err := harness.New(ctx, harness.Config{
		Name:     "until-" + until.Name,
		Until:    []agent.Evaluator{until},
		Settings: agent.Settings{Limits: agent.Limits{MaxIterations: 5}}, // then it pauses, and Run says why
	})
	if err != nil {
		return err
	}
	defer a.Close()

	status, err := a.Run(ctx, task)
	fmt.Printf("%s, iteration %d: %s\n", until.Name, status.Iteration, status.Answer)
	return err
}
