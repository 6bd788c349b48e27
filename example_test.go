package harness_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/model"
	"github.com/harness/harness/signals"
	"github.com/harness/harness/worker/embedded"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// scriptedAgent is [harness.New] on a model that gives these replies in turn.
func scriptedAgent(cfg harness.Config, replies ...harnesstest.Reply) (a *harness.Agent, stop func()) {
	scripted := harnesstest.NewServer(harnesstest.Steps(replies...))
	cfg.Model = must(model.New(model.Config{BaseURL: scripted.URL, Model: harnesstest.Model}))
	a = must(harness.New(context.Background(), cfg, harness.WithHome(string(testHome)), harness.WithEnv(func(string) string { return "" })))
	return a, func() {
		_ = a.Close()
		scripted.Close()
	}
}

func ExampleNew() {
	type place struct {
		City string `json:"city"`
	}
	weather := agent.NewTool("get_weather", "Today's weather in a city.", func(_ context.Context, p place) (string, error) {
		return "sleet in " + p.City, nil
	}, agent.ReadOnly)

	ctx := context.Background()
	a := must(harness.New(ctx, harness.Config{Tools: []agent.Tool{weather}}, harness.WithHost(embedded.Host)))
	defer a.Close()
	fmt.Println(must(a.Run(ctx, "Do I need a coat in Oslo?")).Answer)
}

func ExampleConnect() {
	ctx := context.Background()
	c := must(harness.Connect(ctx))
	defer c.Close()
	for _, waiting := range must(c.Approvals(ctx)) {
		fmt.Println(waiting.ID, waiting.Reason)
	}
}

func ExampleSession_Run() {
	a, stop := scriptedAgent(harness.Config{Name: "two-turns"}, harnesstest.Say("Hello, Ada."), harnesstest.Say("Ada."))
	defer stop()

	ctx, session := context.Background(), a.Session("")
	fmt.Println(must(session.Run(ctx, "I am Ada.")).Answer)
	fmt.Println(must(session.Run(ctx, "Who am I?")).Answer)
	// Output:
	// Hello, Ada.
	// Ada.
}

func ExampleSession_Approve() {
	launch := agent.NewTool("launch", "Launch it.", func(context.Context, struct{}) (string, error) { return "launched", nil }, agent.NeedsApproval)
	a, stop := scriptedAgent(harness.Config{Name: "launcher", Tools: []agent.Tool{launch}}, harnesstest.Call("launch", `{}`), harnesstest.Say("It is up."))
	defer stop()

	ctx := context.Background()
	status := must(a.Run(ctx, "Launch."))
	fmt.Println(status.State, "because", status.Reason)

	session := a.Session(status.ID) // this could be another process, weeks later
	if err := session.Approve(ctx, signals.Approval{ID: status.Pending[0].ID}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(must(session.Wait(ctx)).Answer)
	// Output:
	// waiting because launch needs approval
	// It is up.
}

func ExampleSession_Events() {
	a, stop := scriptedAgent(harness.Config{Name: "streamer"}, harnesstest.Say("Word by word."))
	defer stop()

	ctx, session := context.Background(), a.Session("")
	if err := session.Start(ctx, "Say something.", agent.Settings{}); err != nil {
		log.Fatal(err)
	}
	var reply strings.Builder
	for event, err := range session.Events(ctx, 0) {
		if err != nil || event.Status != nil && event.Status.State != agent.Running {
			break
		}
		switch event.Type {
		case agent.EventStep: // a new step, or a new attempt at one
			reply.Reset()
		case agent.EventText:
			reply.WriteString(event.Text)
		}
	}
	fmt.Println(reply.String())
	// Output: Word by word.
}

func ExampleSession_SendOnce() {
	a, stop := scriptedAgent(harness.Config{Name: "webhook"}, harnesstest.Say("Waiting."), harnesstest.Say("Paid once."), harnesstest.Say("Paid twice."))
	defer stop()

	ctx, session := context.Background(), a.Session("")
	must(session.Run(ctx, "Watch the invoice."))
	for range 2 {
		if err := session.SendOnce(ctx, "delivery-7", "It was paid."); err != nil {
			log.Fatal(err)
		}
		fmt.Println(must(session.Wait(ctx)).Answer)
	}
	// Output:
	// Paid once.
	// Paid once.
}

func ExampleSession_Fork() {
	a, stop := scriptedAgent(harness.Config{Name: "forker"}, harnesstest.Say("One."), harnesstest.Say("Two."))
	defer stop()

	ctx, session := context.Background(), a.Session("")
	must(session.Run(ctx, "Count."))
	fork := must(session.Fork(ctx, 1, ""))
	fmt.Println(must(fork.Run(ctx, "Go on.")).Steps, must(session.Status(ctx)).Steps)
	// Output: 2 1
}

func ExampleAsk() {
	type city struct {
		Name       string `json:"name"`
		Population int    `json:"population"`
	}
	a, stop := scriptedAgent(harness.Config{Name: "atlas"}, harnesstest.Say("Oslo, I think."), harnesstest.Say(`{"name":"Oslo","population":700000}`))
	defer stop()

	fmt.Printf("%+v\n", must(harness.Ask[city](context.Background(), a.Session(""), "What is the capital of Norway?")))
	// Output: {Name:Oslo Population:700000}
}

func ExampleUntil() {
	short := harness.Until("short", func(_ context.Context, turn *agent.Turn) (agent.Verdict, error) {
		return agent.Verdict{Continue: len(turn.Answer) > 10, Feedback: "Shorter."}, nil
	})
	a, stop := scriptedAgent(harness.Config{Name: "editor", Until: []agent.Evaluator{short}}, harnesstest.Say("On the whole, yes."), harnesstest.Say("Yes."))
	defer stop()

	status := must(a.Run(context.Background(), "Is it ready?"))
	fmt.Println(status.Iteration, status.Answer)
	// Output: 2 Yes.
}

func ExampleMarker() {
	cfg := harness.Config{Name: "marked", Until: []agent.Evaluator{harness.Marker("DONE")}, Settings: agent.Settings{Limits: agent.Limits{MaxIterations: 2}}}
	a, stop := scriptedAgent(cfg, harnesstest.Say("Nearly."))
	defer stop()

	status, err := a.Run(context.Background(), "Finish it.")
	fmt.Println(errors.Is(err, harness.ErrStopped), status.State, status.Limit)
	// Output: true paused iterations
}

func ExampleWithApprover() {
	ctx := context.Background()
	a := must(harness.New(ctx, harness.Config{}, harness.WithApprover(func(_ context.Context, r harness.Request) (harness.Decision, error) {
		return harness.Decision{Approve: r.Tool != "deploy", Reason: "Not on a Friday."}, nil
	})))
	defer a.Close()
	fmt.Println(must(a.Run(ctx, "Release the fix.")).Answer)
}

func ExampleRunChild() {
	triage := func(ctx workflow.Context, ticket string) (string, error) {
		ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{TaskQueue: "support"})
		status, err := harness.RunChild(ctx, "Draft a reply to this ticket:\n"+ticket, agent.Settings{})
		return status.Answer, err
	}
	_ = triage // register it on a worker of your own
}
