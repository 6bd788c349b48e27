// Plan starts in plan mode, where no tool with a side effect runs. The program
// then switches the mode, which sets the plan going.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
)

type booking struct {
	What string `json:"what"`
}

func book(_ context.Context, b booking) (string, error) {
	fmt.Println("booked:", b.What)
	return "confirmed", nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	a, err := harness.New(ctx, harness.Config{
		Tools:    []agent.Tool{agent.NewTool("book", "Book a train, a room or a table.", book)},
		Rules:    agent.Rules{Deny: []agent.Rule{"mode_set"}}, // the model cannot even ask to switch
		Settings: agent.Settings{Mode: agent.ModePlan, Disable: []string{"ask"}},
	})
	if err != nil {
		return err
	}
	defer a.Close()

	session := a.Session("")
	status, err := session.Run(ctx, "Arrange a weekend in Bergen for one, by train from Oslo.")
	if err != nil {
		return err
	}
	fmt.Printf("%s\n(%s: %s)\n", status.Answer, status.State, status.Reason)

	if err := session.SetMode(ctx, agent.ModeExecute); err != nil {
		return err
	}
	status, err = session.Wait(ctx)
	fmt.Println(status.Answer)
	return err
}
