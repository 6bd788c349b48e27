package main

import (
	"context"
	"fmt"
	"os"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/providers/web"
)

type query struct {
	Query string `json:"query"`
}

type summary struct {
	Findings []string `json:"findings" jsonschema:"at most five, a sentence each"`
	Sources  []string `json:"sources" jsonschema:"URLs"`
}

// bare switches off all that would give an agent a tool.
var bare = agent.Settings{Disable: []string{"todo", "mode", "ask", "memory", "recall", "web"}}

// searchTool keeps raw results out of a specialist's context: another agent
// reads them, and answers with a summary.
func searchTool(condenser *harness.Agent) agent.Tool {
	return agent.NewTool("search", "Search the web, and get a summary.", func(ctx context.Context, q query) (summary, error) {
		found, err := web.Search(ctx, web.FromEnv(os.Getenv), web.Query{Query: q.Query})
		if err != nil {
			return summary{}, err
		}
		return harness.Ask[summary](ctx, condenser.Session(""), fmt.Sprintf("Condense these results for %q:\n%+v", q.Query, found.Results))
	}, agent.ReadOnly)
}
