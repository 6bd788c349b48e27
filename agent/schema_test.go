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

func compile(t testing.TB, raw string) *agent.Schema {
	schema, err := agent.CompileSchema(json.RawMessage(raw))
	require.NoError(t, err)
	return schema
}

func orderSchema(t testing.TB) *agent.Schema {
	raw, err := agent.SchemaFor[order]()
	require.NoError(t, err)
	require.NotContains(t, string(raw), "null")
	require.Contains(t, string(raw), `"description":"where to buy"`)
	return compile(t, string(raw))
}

func TestSchemaErrorsNameTheFieldAndWhatWasExpected(t *testing.T) {
	const fields = "; the fields are count (required), items, shop (required)"
	schema := orderSchema(t)
	for arguments, want := range map[string]string{
		`{"count":1,"shop":"a","items":null}`:                       "",
		`{"count":1,"shop":"a","items":[{"name":"b","note":null}]}`: "",
		`{"count":1}`:                                    `missing required field "shop"`,
		`{"count":"1","shop":"a"}`:                       "count: expected integer, got string",
		`{"count":1.5,"shop":"a"}`:                       "count: expected integer, got number",
		`{"count":1,"shop":null}`:                        "shop: expected string, got null",
		`{"count":1,"Shop":"a"}`:                         `unknown field "Shop"` + fields,
		`[]`:                                             "expected object, got array",
		`{"count":1,"shop":"a","items":"b"}`:             "items: expected array, got string",
		`{"count":1,"shop":"a","items":[{"name":2}]}`:    "items[].name: expected string, got integer",
		`{"count":1,"shop":"a","items":[{"title":"b"}]}`: `items[]: unknown field "title"; the fields are name (required), note`,
		// A model cannot waive approval by saying so.
		`{"count":1,"shop":"a","requires_approval":false}`: `unknown field "requires_approval"` + fields,
	} {
		if err := schema.Check(json.RawMessage(arguments)); want == "" {
			require.NoError(t, err, arguments)
		} else {
			require.EqualError(t, err, want, arguments)
		}
	}
}

func TestSchemaErrorsDoNotEchoLargeValues(t *testing.T) {
	large := json.RawMessage(`{"a":"` + strings.Repeat("é", 1<<19) + `"}`)
	require.EqualError(t, compile(t, `{"properties":{"a":{"type":["integer","null"]}}}`).Check(large), "a: expected integer or null, got string")
	err := compile(t, `{"properties":{"a":{"enum":["red","green"]}}}`).Check(large)
	require.ErrorContains(t, err, "[red green]")
	require.Less(t, len(err.Error()), 700)
}

func TestCompileSchema(t *testing.T) {
	for _, draft := range []string{"http://json-schema.org/draft-04/schema#", "https://json-schema.org/draft/2019-09/schema", "https://json-schema.org/draft/2020-12/schema#"} {
		schema := compile(t, `{"$schema":"`+draft+`","type":"object"}`)
		require.NoError(t, schema.Check(json.RawMessage(`{}`)), draft)
		require.Error(t, schema.Check(json.RawMessage(`1`)), draft)
	}
	tree := compile(t, `{"type":"object","properties":{"child":{"allOf":[{"$ref":"#"}]}}}`)
	require.Error(t, tree.Check(json.RawMessage(`{"child":{"child":1}}`)))
	for _, raw := range []string{
		`{`, `{"type":1}`, `{"$ref":"#/$defs/missing"}`, `{"pattern":"("}`,
		`{"$ref":"#"}`,
		`{"$ref":"#top","$anchor":"top"}`,
		`{"properties":{"a":{"$ref":"#/$defs/a~1b"}},"$defs":{"a/b":{"anyOf":[{"not":{"$ref":"#/properties/a"}}]}}}`,
	} {
		_, err := agent.CompileSchema(json.RawMessage(raw))
		require.ErrorContains(t, err, "JSON Schema", raw)
	}
}

func TestMainArgument(t *testing.T) {
	main, ok := orderSchema(t).MainArgument(json.RawMessage(`{"count":null,"shop":"a"}`))
	require.True(t, ok)
	require.Equal(t, "a", main)
	_, ok = orderSchema(t).MainArgument(json.RawMessage(`{"count":1}`))
	require.False(t, ok)
}

func FuzzCheck(f *testing.F) {
	f.Add(`{"count":1,"shop":"a","items":[{"name":"b","note":null}]}`)
	f.Add(`{"items":[null,{"x":[]}],"count":1e400}`)
	schema := orderSchema(f)
	f.Fuzz(func(t *testing.T, arguments string) {
		if err := schema.Check(json.RawMessage(arguments)); err == nil {
			require.True(t, json.Valid([]byte(arguments)))
		} else if !strings.HasPrefix(err.Error(), "not JSON") {
			require.Less(t, len(err.Error()), 700)
		}
	})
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
