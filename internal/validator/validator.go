// Package validator checks what a model wrote against a JSON Schema, and says
// what is wrong in words that the model can act on.
package validator

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

const (
	draft7    = "http://json-schema.org/draft-07/schema#"
	draft2020 = "https://json-schema.org/draft/2020-12/schema"
)

// Schema is a JSON Schema that is ready to check values.
type Schema struct{ resolved *jsonschema.Resolved }

// Compile reads a JSON Schema of draft 2020-12, or of any other draft as
// if it were draft 7. It fetches nothing.
func Compile(raw json.RawMessage) (*Schema, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(raw, &schema); err != nil {
		return nil, fmt.Errorf("not a JSON Schema: %w", err)
	}
	// The validator would refuse every value for a draft that it does not know.
	if strings.Contains(schema.Schema, "2020-12") {
		schema.Schema = draft2020
	} else if schema.Schema != "" {
		schema.Schema = draft7
	}
	resolved, err := schema.Resolve(nil)
	if err == nil {
		err = checkLoops(&schema)
	}
	if err != nil {
		return nil, fmt.Errorf("not a usable JSON Schema: %w", err)
	}
	return &Schema{resolved}, nil
}

// Check returns an error that names the field at fault and what was expected.
// A null in an optional field counts as leaving it out, since models send both.
func (s *Schema) Check(data json.RawMessage) error {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return fmt.Errorf("not JSON: %w", err)
	}
	omitNulls(value, s.resolved.Schema())
	if err := s.resolved.Validate(value); err != nil {
		return explain(err, s.resolved.Schema())
	}
	return nil
}

func omitNulls(value any, s *jsonschema.Schema) {
	if s == nil {
		return
	}
	switch v := value.(type) {
	case map[string]any:
		maps.DeleteFunc(v, func(name string, field any) bool {
			omitNulls(field, s.Properties[name])
			return field == nil && !slices.Contains(s.Required, name)
		})
	case []any:
		for _, item := range v {
			omitNulls(item, s.Items)
		}
	}
}

// MainArgument returns the first required argument that is a string.
func (s *Schema) MainArgument(arguments json.RawMessage) (string, bool) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(arguments, &fields) != nil {
		return "", false
	}
	for _, name := range s.resolved.Schema().Required {
		var text *string
		if json.Unmarshal(fields[name], &text) == nil && text != nil {
			return *text, true
		}
	}
	return "", false
}
