package agent

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
)

// SchemaFor derives the JSON Schema of a Go type. A struct's field is required
// unless its json tag says omitempty or omitzero, and its jsonschema tag is its
// description.
func SchemaFor[T any]() (json.RawMessage, error) {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		return nil, err
	}
	dropNull(schema)
	return json.Marshal(schema)
}

// dropNull turns the ["null", T] of slices and pointers into T. Several
// endpoints refuse a list of types, and it costs tokens on all of them.
func dropNull(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if len(s.Types) == 2 && s.Types[0] == "null" {
		s.Type, s.Types = s.Types[1], nil
	}
	dropNull(s.Items)
	dropNull(s.AdditionalProperties)
	for _, property := range s.Properties {
		dropNull(property)
	}
}
