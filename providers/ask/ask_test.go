package ask_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/providertest"
	"github.com/harness/harness/providers/ask"
)

func TestAQuestionWaitsForItsAnswer(t *testing.T) {
	d := providertest.New(t, ask.New())
	const question = `{"question":" Which? ","choices":["red"," ","blue "]}`
	require.Equal(t, &agent.Wait{Question: "Which?", Choices: []string{"red", "blue"}}, d.OK("ask_user", question).Wait)

	tool, call := d.Prepare("ask_user", question)
	call.Waited, call.Answer = true, "green"
	result, err := tool.Run(t.Context(), call)
	require.NoError(t, err)
	require.Equal(t, agent.Result{Text: "The user answered: green"}, result)

	d.Session.Depth = 1
	require.Empty(t, d.Tools())
}

func TestLimits(t *testing.T) {
	d := providertest.New(t, ask.New())
	d.Fails("ask_user", `{"question":" "}`, "question must be")
	d.Fails("ask_user", `{"question":"`+strings.Repeat("x", 4001)+`"}`, "question must be")
	d.Fails("ask_user", `{"question":"?","choices":["`+strings.Repeat("x", 301)+`"]}`, "choices")
	d.Fails("ask_user", `{"question":"?","choices":[`+strings.Repeat(`"a",`, 12)+`"a"]}`, "choices")
}
