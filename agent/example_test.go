package agent_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/harness/harness/agent"
)

func ExampleNewTool() {
	type refund struct {
		Order string `json:"order"`
		Cents int    `json:"cents,omitempty" jsonschema:"all of it if left out"`
	}
	tool := agent.NewTool("refund", "Refund an order.", func(ctx context.Context, in refund) (string, error) {
		// A payment service that is given this key pays once, however often the call is retried.
		return fmt.Sprintf("refunded %s under key %s", in.Order, agent.CallFrom(ctx).Key), nil
	}, agent.NeedsApproval, agent.Idempotent)
	fmt.Println(string(tool.Schema))

	call := &agent.Call{Key: "k1", ToolCall: agent.ToolCall{Arguments: json.RawMessage(`{"order":"A-17"}`)}}
	result, err := tool.Run(context.Background(), call)
	fmt.Println(result.Text, err)
	// Output:
	// {"type":"object","properties":{"order":{"type":"string"},"cents":{"type":"integer","description":"all of it if left out"}},"required":["order"],"additionalProperties":false}
	// refunded A-17 under key k1 <nil>
}

func ExampleRules() {
	rules := agent.Rules{
		Allow: []agent.Rule{"file_access_write(docs/**)"},
		Deny:  []agent.Rule{"file_access_*(**/*.pem)"},
	}
	for _, name := range []string{"docs/guide.md", "docs/key.pem", "main.go"} {
		call := agent.Target{Tool: "file_access_write", Subjects: []agent.Subject{{Kind: agent.SubjectPath, Text: name}}}
		if rule, denied := rules.Denies(call); denied {
			fmt.Println(name, "is denied by", rule)
		} else if rules.Asks(call) || !rules.Allows(call) {
			fmt.Println(name, "needs approval")
		} else {
			fmt.Println(name, "is allowed")
		}
	}
	// Output:
	// docs/guide.md is allowed
	// docs/key.pem is denied by file_access_*(**/*.pem)
	// main.go needs approval
}
