// Weather is an agent with one typed tool, over two turns. It runs Temporal
// itself, so it needs nothing but a model.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/worker/embedded"
)

type place struct {
	City string `json:"city"`
}

func forecast(_ context.Context, p place) (string, error) {
	return "4 °C and sleet in " + p.City, nil // a real one would ask a service
}

func main() {
	ctx := context.Background()
	a, err := harness.New(ctx, harness.Config{
		Tools: []agent.Tool{agent.NewTool("get_weather", "Today's weather in a city.", forecast, agent.ReadOnly)},
	}, harness.WithHost(embedded.Host))
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()

	session := a.Session("")
	for _, question := range []string{"What is the weather in Oslo?", "Do I need a coat there?"} {
		status, err := session.Run(ctx, question)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(status.Answer)
	}
}
