// Package clock tells the model the date and time. It is a tool and not a line
// of the system text, which must not change during a session.
package clock

import (
	"context"
	"time"

	"github.com/harness/harness/agent"
)

// New returns the provider, named "clock". It gives the worker's local time.
func New() agent.Provider {
	return agent.Provider{
		Name:  "clock",
		Tools: []agent.Tool{agent.NewTool("current_time", "Get the date and time.", now, agent.ReadOnly, agent.Short)},
	}
}

func now(context.Context, struct{}) (string, error) {
	return time.Now().Format(time.RFC3339 + " (Monday, MST)"), nil
}
