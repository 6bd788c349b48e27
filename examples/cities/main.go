// Cities has an agent keep a todo list, and shows its work as it happens.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
)

type place struct {
	City string `json:"city" jsonschema:"Lisbon, Oslo or Vienna"`
}

type facts struct {
	Rent      int `json:"monthly_rent_eur"`
	SunnyDays int `json:"sunny_days"`
}

// lookUp has made-up figures. Its error reaches the model, which can try again.
func lookUp(_ context.Context, p place) (facts, error) {
	found, ok := map[string]facts{"Lisbon": {1400, 290}, "Oslo": {1600, 120}, "Vienna": {1100, 160}}[p.City]
	if !ok {
		return found, fmt.Errorf("there are no facts on %q", p.City)
	}
	return found, nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	a, err := harness.New(ctx, harness.Config{
		Instructions: "Add a todo for each city, and complete it once you have its facts.",
		Tools:        []agent.Tool{agent.NewTool("city_facts", "Rent and sunshine in a city.", lookUp, agent.ReadOnly)},
	})
	if err != nil {
		return err
	}
	defer a.Close()

	session := a.Session("")
	if err := session.Start(ctx, "Compare Lisbon, Oslo and Vienna as places to live.", agent.Settings{}); err != nil {
		return err
	}
	for event, err := range session.Events(ctx, 0) {
		switch {
		case err != nil:
			return err
		case event.Type == agent.EventToolCall:
			fmt.Println(">", event.Tool, event.Summary)
		case event.Status != nil && event.Status.State != agent.Running:
			for _, todo := range event.Status.Todos {
				fmt.Printf("%s: complete=%t\n", todo.Title, todo.IsComplete)
			}
			fmt.Println(event.Status.State, event.Status.Reason)
			fmt.Println(event.Status.Answer)
			return nil
		}
	}
	return nil
}
