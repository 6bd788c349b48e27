package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

type order struct {
	Count int    `json:"count"`
	Shop  string `json:"shop" jsonschema:"where to buy"`
	Items []struct {
		Name string  `json:"name"`
		Note *string `json:"note,omitempty"`
	} `json:"items,omitempty"`
}

func TestNewTool(t *testing.T) {
	soldOut := errors.New("sold out")
	tool := agent.NewTool("buy", "Buy.", func(ctx context.Context, in order) (map[string]string, error) {
		if in.Count > 1 {
			return nil, soldOut
		}
		return map[string]string{"key": agent.CallFrom(ctx).Key, "shop": in.Shop}, nil
	})
	run := func(arguments string) (agent.Result, error) {
		return tool.Run(t.Context(), &agent.Call{Key: "k", ToolCall: agent.ToolCall{Arguments: json.RawMessage(arguments)}})
	}
	result, err := run(`{"count":1,"shop":"<a&b>"}`)
	require.NoError(t, err)
	require.Equal(t, `{"key":"k","shop":"<a&b>"}`, result.Text)
	_, err = run(`{"count":2}`)
	require.ErrorIs(t, err, soldOut)
	_, err = run(`{"count":1e30}`)
	require.EqualError(t, err, "invalid arguments: count: expected int, got number 1e30")
	require.Nil(t, agent.CallFrom(t.Context()))
}

func TestToolValidate(t *testing.T) {
	none := func(context.Context, struct{}) (string, error) { return "", nil }
	require.NoError(t, agent.NewTool("a-b_1", "", none).Validate())
	for want, tool := range map[string]agent.Tool{
		"a name is":        agent.NewTool("a.b", "", none),
		"1 to 64":          agent.NewTool(strings.Repeat("a", 65), "", none),
		"no Run":           {ToolSpec: agent.ToolSpec{Name: "a"}},
		"must be a struct": agent.NewTool("a", "", func(context.Context, string) (string, error) { return "", nil }),
		"chan":             agent.NewTool("a", "", func(context.Context, struct{ C chan int }) (string, error) { return "", nil }),
	} {
		require.ErrorContains(t, tool.Validate(), want)
	}
}
