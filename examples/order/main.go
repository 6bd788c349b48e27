// Order is a team's own Temporal code, with an agent as one step. The worker is
// the team's, and the session is a child of its workflow.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
)

const queue = "orders"

type order struct {
	ID   string `json:"id"`
	Item string `json:"item"`
	Note string `json:"note"`
}

type packing struct {
	GiftWrap bool   `json:"gift_wrap"`
	Card     string `json:"card" jsonschema:"the text of a greeting card, or empty"`
}

// fulfil is the workflow: an agent reads the customer's note, then the order ships.
func fulfil(ctx workflow.Context, o order) (shipped string, err error) {
	status, err := harness.RunChild(ctx, fmt.Sprintf("Item: %s\nCustomer's note: %s", o.Item, o.Note), agent.Settings{})
	if err != nil {
		return "", err
	}
	var p packing
	if err := json.Unmarshal([]byte(status.Answer), &p); err != nil {
		return "", err
	}
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	err = workflow.ExecuteActivity(ctx, ship, o, p).Get(ctx, &shipped)
	return shipped, err
}

func ship(_ context.Context, o order, p packing) (string, error) {
	return fmt.Sprintf("shipped %s: gift wrap %t, card %q", o.ID, p.GiftWrap, p.Card), nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	c, err := harness.Connect(ctx) // with a client of your own, add harness.WithTemporal
	if err != nil {
		return err
	}
	defer c.Close()
	temporal, err := c.Temporal(ctx)
	if err != nil {
		return err
	}
	schema, err := agent.SchemaFor[packing]()
	if err != nil {
		return err
	}
	agents, err := c.Agents(harness.Config{
		Instructions: "Decide how an order is to be packed.",
		Settings:     agent.Settings{OutputSchema: schema, Disable: []string{"ask"}},
	})
	if err != nil {
		return err
	}

	w := worker.New(temporal, queue, worker.Options{})
	w.RegisterWorkflow(fulfil)
	w.RegisterActivity(ship)
	release := c.Register(w, agents)
	defer release()
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	o := order{ID: "A-1042", Item: "teapot", Note: "It is for my aunt's birthday."}
	execution, err := temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: queue}, fulfil, o)
	if err != nil {
		return err
	}
	var shipped string
	err = execution.Get(ctx, &shipped)
	fmt.Println(shipped)
	return err
}
