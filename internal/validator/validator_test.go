package validator_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/validator"
)

type order struct {
	Count int    `json:"count"`
	Shop  string `json:"shop" jsonschema:"where to buy"`
	Items []struct {
		Name string  `json:"name"`
		Note *string `json:"note,omitempty"`
	} `json:"items,omitempty"`
}

func compile(t testing.TB, raw string) *validator.Schema {
	schema, err := validator.Compile(json.RawMessage(raw))
	require.NoError(t, err)
	return schema
}

func orderSchema(t testing.TB) *validator.Schema {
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

// references each lead to a schema for a string.
var references = []string{
	`{"$ref":"#/$defs/a%20b","$defs":{"a b":{"type":"string"}}}`,
	`{"$ref":"#a","$defs":{"a":{"$anchor":"a","type":"string"}}}`,
	`{"$dynamicRef":"#a","$defs":{"a":{"$dynamicAnchor":"a","type":"string"}}}`,
	`{"$id":"urn:root","$ref":"#/$defs/a","$defs":{"a":{"type":"string"}}}`,
	`{"$id":"https://a.test/root","$ref":"item","$defs":{"a":{"$id":"item","type":"string"}}}`,
	`{"$schema":"draft-07","$id":"https://a.test/root","$ref":"#/definitions/a","definitions":{"a":{"type":"string"}}}`,
	`{"$schema":"draft-07","$ref":"#a","definitions":{"a":{"$id":"#a","type":"string"}}}`,
}

var unusable = []string{
	`{`, `{"type":1}`, `{"$ref":"#/$defs/missing"}`, `{"pattern":"("}`,
	`{"$ref":"#/not"}`,
	`{"$ref":"#"}`,
	`{"$REF":"#"}`,
	`{"allOf":[{"$ref":"#/allOf/+0"}]}`,
	`{"$ref":"#top","$anchor":"top"}`,
	`{"$id":"https://a.test/root","$ref":"root"}`,
	`{"properties":{"a":{"$id":"https://a.test/a","$ref":"#"}}}`,
	`{"$schema":"draft-07","$id":"#top","not":{"$ref":"#top"}}`,
	`{"$id":"https://a.test/root","$dynamicAnchor":"a","$ref":"b","$defs":{"b":{"$id":"b","$dynamicRef":"#a","$defs":{"c":{"$dynamicAnchor":"a"}}}}}`,
	`{"properties":{"a":{"$ref":"#/$defs/a~1b"}},"$defs":{"a/b":{"anyOf":[{"not":{"$ref":"#/properties/a"}}]}}}`,
}

func TestCompile(t *testing.T) {
	for _, draft := range []string{"http://json-schema.org/draft-04/schema#", "https://json-schema.org/draft/2019-09/schema", "https://json-schema.org/draft/2020-12/schema#"} {
		schema := compile(t, `{"$schema":"`+draft+`","type":"object"}`)
		require.NoError(t, schema.Check(json.RawMessage(`{}`)), draft)
		require.Error(t, schema.Check(json.RawMessage(`1`)), draft)
	}
	tree := compile(t, `{"type":"object","properties":{"child":{"allOf":[{"$ref":"#"}]}}}`)
	require.Error(t, tree.Check(json.RawMessage(`{"child":{"child":1}}`)))
	for _, raw := range references {
		require.Error(t, compile(t, raw).Check(json.RawMessage(`1`)), raw)
		require.NoError(t, compile(t, raw).Check(json.RawMessage(`"a"`)), raw)
	}
	for _, raw := range unusable {
		_, err := validator.Compile(json.RawMessage(raw))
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

// What passes has the required fields with their types, and no unknown one with
// a value. What fails is explained briefly.
func FuzzCheck(f *testing.F) {
	f.Add(`{"count":1,"shop":"a","items":[{"name":"b","note":null}]}`)
	f.Add(`{"items":[null,{"x":[]}],"count":1e400}`)
	schema := orderSchema(f)
	f.Fuzz(func(t *testing.T, arguments string) {
		if err := schema.Check(json.RawMessage(arguments)); err != nil {
			require.True(t, len(err.Error()) < 700 || strings.HasPrefix(err.Error(), "not JSON"), err)
			return
		}
		var fields map[string]any
		require.NoError(t, json.Unmarshal([]byte(arguments), &fields))
		require.IsType(t, 0.0, fields["count"])
		require.IsType(t, "", fields["shop"])
		for name, value := range fields {
			require.True(t, value == nil || name == "count" || name == "shop" || name == "items", name)
		}
	})
}

// A schema comes from an MCP server or an HTTP caller. One that compiles judges
// any value without bringing the worker down, and the same way each time.
func FuzzCompile(f *testing.F) {
	for _, raw := range slices.Concat(references, unusable) {
		f.Add(raw, `{"a":[1,"b",null]}`)
	}
	f.Add(`{"properties":{"a":{"items":{"enum":[1],"multipleOf":2},"uniqueItems":true}},"required":["a"],"additionalProperties":false}`, `{"a":[1,1]}`)
	f.Fuzz(func(t *testing.T, raw, value string) {
		schema, err := validator.Compile(json.RawMessage(raw))
		if err != nil {
			require.ErrorContains(t, err, "JSON Schema")
			return
		}
		passes := schema.Check(json.RawMessage(value)) == nil
		require.True(t, !passes || json.Valid([]byte(value)))
		require.Equal(t, passes, schema.Check(json.RawMessage(value)) == nil)
	})
}
