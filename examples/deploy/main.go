// Deploy asks before its tool runs. Answer "always", and the second deployment
// needs no question.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

type release struct {
	Service string `json:"service"`
}

// deploy is not marked idempotent, so not even a crash makes it run twice.
func deploy(_ context.Context, r release) (string, error) {
	fmt.Println("deploying", r.Service)
	return r.Service + " is live", nil
}

// ask may take as long as it likes. If it fails, the request stays open for
// `starter approve` or the Temporal UI.
func ask(_ context.Context, r harness.Request) (harness.Decision, error) {
	fmt.Printf("Run %s %s? (yes, no, always) ", r.Tool, r.Arguments)
	var answer string
	if _, err := fmt.Scan(&answer); err != nil {
		return harness.Decision{}, err
	}
	if answer == "always" {
		return harness.Decision{Approve: true, Always: signals.AlwaysTool}, nil
	}
	return harness.Decision{Approve: answer == "yes"}, nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	a, err := harness.New(ctx, harness.Config{
		Tools: []agent.Tool{agent.NewTool("deploy", "Deploy a service.", deploy, agent.NeedsApproval)},
	}, harness.WithApprover(ask))
	if err != nil {
		return err
	}
	defer a.Close()

	session := a.Session("")
	for _, task := range []string{"Deploy the service api.", "Now deploy the service web."} {
		status, err := session.Run(ctx, task)
		if err != nil {
			return err
		}
		fmt.Println(status.Answer)
	}
	return nil
}
