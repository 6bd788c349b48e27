// Package ask lets the model put a question to a person. The session waits for
// the answer at no cost, for as long as it takes.
package ask

import (
	"context"
	"fmt"
	"strings"

	"github.com/harness/harness/agent"
)

// Limits on a question, which travels through workflow history. Sizes are in bytes.
const (
	maxQuestion = 4000
	maxChoices  = 12
	maxChoice   = 300
)

// New returns the provider, named "ask". A background agent does not get its tool.
func New() agent.Provider {
	tool := agent.NewTool("ask_user", "Ask the user and wait, if you cannot go on otherwise.", ask, agent.ReadOnly, agent.Short)
	return agent.Provider{
		Name: "ask",
		Discover: func(_ context.Context, s *agent.Session) (string, []agent.Tool, error) {
			if s.Depth > 0 {
				return "", nil, nil
			}
			return "", []agent.Tool{tool}, nil
		},
	}
}

type args struct {
	Question string   `json:"question"`
	Choices  []string `json:"choices,omitempty"`
}

func ask(ctx context.Context, in args) (agent.Result, error) {
	if call := agent.CallFrom(ctx); call.Waited {
		if strings.TrimSpace(call.Answer) == "" {
			return agent.Result{Text: "The user gave no answer."}, nil
		}
		return agent.Result{Text: "The user answered: " + call.Answer}, nil
	}
	wait := &agent.Wait{Question: strings.TrimSpace(in.Question)}
	if wait.Question == "" || len(wait.Question) > maxQuestion {
		return agent.Result{}, fmt.Errorf("question must be 1 to %d bytes long", maxQuestion)
	}
	for _, choice := range in.Choices {
		if choice = strings.TrimSpace(choice); choice != "" {
			wait.Choices = append(wait.Choices, choice)
		}
		if len(choice) > maxChoice || len(wait.Choices) > maxChoices {
			return agent.Result{}, fmt.Errorf("give at most %d choices, of at most %d bytes each", maxChoices, maxChoice)
		}
	}
	return agent.Result{Wait: wait}, nil
}
