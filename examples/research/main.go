// Research plans, has three specialists search the web, and does not stop until
// its report is in memory. It needs TAVILY_API_KEY, TINYFISH_API_KEY or SEARXNG_URL.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/providers/background"
)

const (
	question = "Should a small town heat its school with a heat pump?"
	report   = "report.md"
)

// houseNotes is a provider: it adds reference notes to the context, and they
// are restated after every compaction.
var houseNotes = agent.Provider{
	Name: "house-notes",
	Note: func(context.Context, *agent.Session) (string, error) {
		return "Reference notes: the school has 2,400 m² and a gas boiler from 1998. Give costs in euros, and cite every source.", nil
	},
}

// saved is an evaluator.
func saved(ctx context.Context, turn *agent.Turn) (agent.Verdict, error) {
	_, err := turn.Session.Memory.Read(ctx, report)
	if errors.Is(err, agent.ErrNotFound) {
		return agent.Verdict{Continue: true, Feedback: "Save the report to your file memory as " + report + "."}, nil
	}
	return agent.Verdict{}, err
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	condenser, err := harness.New(ctx, harness.Config{Name: "condenser", HarnessInstructions: "You condense search results.", Settings: bare})
	if err != nil {
		return err
	}
	defer condenser.Close()

	specialist := func(field string) harness.Config {
		return harness.Config{
			Name: field, Description: "Researches " + field + ".", Instructions: "You research " + field + ". Search, then report briefly.",
			Tools: []agent.Tool{searchTool(condenser)}, Providers: []agent.Provider{houseNotes},
		}
	}
	a, err := harness.New(ctx, harness.Config{
		Instructions: "Plan first, as todos. Once the plan is approved, give each specialist a task and write a report.",
		Background:   []harness.Config{specialist("technology"), specialist("costs"), specialist("regulation")},
		Providers:    []agent.Provider{houseNotes},
		Until:        []agent.Evaluator{background.Done(), harness.Until("report", saved)},
		Settings:     agent.Settings{Mode: agent.ModePlan, Disable: []string{"ask", "web"}},
		Rules:        agent.Rules{Deny: []agent.Rule{"mode_set"}},
	})
	if err != nil {
		return err
	}
	defer a.Close()

	session := a.Session("")
	plan, err := session.Run(ctx, question)
	if err != nil {
		return err
	}
	fmt.Println(plan.Answer)
	if err := session.SetMode(ctx, agent.ModeExecute); err != nil {
		return err
	}
	if _, err := session.Wait(ctx); err != nil {
		return err
	}
	memory, err := session.Memory(ctx)
	if err != nil {
		return err
	}
	file, err := memory.Read(ctx, report)
	fmt.Println(file.Content)
	return err
}
