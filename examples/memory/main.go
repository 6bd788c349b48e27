// Memory tells one session a preference, and asks another. They share file
// memory because they name the same scope.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	a, err := harness.New(ctx, harness.Config{
		Instructions: "Keep the user's preferences in your file memory, and read them before you give advice.",
		Settings:     agent.Settings{MemoryScope: "example-preferences"},
	})
	if err != nil {
		return err
	}
	defer a.Close()

	first := a.Session("")
	if _, err := first.Run(ctx, "Remember that I am a vegetarian."); err != nil {
		return err
	}
	memory, err := first.Memory(ctx)
	if err != nil {
		return err
	}
	notes, err := memory.List(ctx)
	if err != nil {
		return err
	}
	for _, note := range notes {
		fmt.Println("remembered:", note.Name)
	}

	status, err := a.Run(ctx, "What should I cook tonight?")
	fmt.Println(status.Answer)
	return err
}
