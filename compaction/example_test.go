package compaction_test

import (
	"context"
	"fmt"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
)

func ExamplePipeline() {
	strategy := compaction.Pipeline(
		compaction.Fold(compaction.MessagesExceed(7)),
		compaction.Slide(compaction.TurnsExceed(4)),
		compaction.Truncate(compaction.GroupsExceed(12)),
	)

	c := compaction.Context{Budget: 8000}
	for turn := 1; turn <= 5; turn++ {
		c.Messages = append(c.Messages,
			agent.Message{Role: agent.RoleUser, Text: fmt.Sprint("question ", turn)},
			agent.Message{Role: agent.RoleAssistant, Text: fmt.Sprint("answer ", turn)})
	}
	messages, err := compaction.Apply(context.Background(), strategy, c)
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, m := range messages[:5] {
		fmt.Printf("%.33s\n", m.Text)
	}
	// Output:
	// question 1
	// [The requests above were answered
	// [Earlier steps were removed to sa
	// question 2
	// answer 2
}
