package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/harnesstest"
)

// The default agent has to leave room for work in a window of 8,000 tokens.
func TestDefaultAgentIsLean(t *testing.T) {
	prompts := make(chan agent.Prompt, 1)
	u := newUser(t, func(r harnesstest.Request) harnesstest.Reply {
		prompts <- agent.Prompt{System: r.System, Tools: r.Tools}
		return harnesstest.Say("hello")
	})
	u.run(0, "run", "say hello")
	prompt := <-prompts
	var names []string
	for _, tool := range prompt.Tools {
		names = append(names, tool.Name)
	}
	assert.Subset(t, names, []string{"todos_add", "mode_set", "ask_user", "file_access_write", "file_memory_write", "run_shell", "web_fetch"})
	tokens := compaction.CountPrompt(prompt)
	t.Logf("%d tokens, with %d tools", tokens, len(names))
	assert.LessOrEqual(t, tokens, 2500)
}
