package validator

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// maxExplanation is in bytes. The validator quotes whole values.
const maxExplanation = 600

var typeMismatch = regexp.MustCompile(`(?s)^type: .* has type "(\w+)", want (?:one of )?"([\w, ]+)"$`)

// explain rewords the validator's error for a model. That error is a chain of
// "validating POINTER", which leads into the schema, and then the cause.
func explain(err error, root *jsonschema.Schema) error {
	var pointer string
	for inner := errors.Unwrap(err); inner != nil; err, inner = inner, errors.Unwrap(inner) {
		step := strings.TrimSuffix(err.Error(), ": "+inner.Error())
		if rest, ok := strings.CutPrefix(step, "validating /"); ok {
			pointer = rest
		}
	}
	field, schema := follow(pointer, root)
	cause := err.Error()
	if m := typeMismatch.FindStringSubmatch(cause); m != nil {
		cause = fmt.Sprintf("expected %s, got %s", strings.ReplaceAll(m[2], ", ", " or "), m[1])
	} else if names, ok := strings.CutPrefix(cause, "required: missing properties: "); ok {
		cause = "missing required field " + strings.Trim(names, "[]")
	} else if names, ok := strings.CutPrefix(cause, "unexpected additional properties "); ok {
		cause = "unknown field " + strings.Trim(names, "[]") + fieldsOf(schema)
	}
	if len(cause) > maxExplanation {
		// What was expected comes last.
		cause = strings.ToValidUTF8(cause[:maxExplanation/3]+"…"+cause[len(cause)-maxExplanation*2/3:], "")
	}
	if field != "" {
		cause = field + ": " + cause
	}
	return errors.New(cause)
}

// follow turns "properties/todos/items/properties/title" into "todos[].title",
// and returns the schema there if it lies along properties and items alone.
func follow(pointer string, s *jsonschema.Schema) (field string, _ *jsonschema.Schema) {
	for pointer != "" {
		var keyword, name string
		keyword, pointer, _ = strings.Cut(pointer, "/")
		if s == nil {
			s = &jsonschema.Schema{}
		}
		switch keyword {
		case "properties":
			name, pointer, _ = strings.Cut(pointer, "/")
			field, s = field+"."+name, s.Properties[name]
		case "items":
			field, s = field+"[]", s.Items
		default:
			field, s = field+"."+keyword, nil
		}
	}
	return strings.TrimPrefix(field, "."), s
}

func fieldsOf(s *jsonschema.Schema) string {
	switch {
	case s == nil:
		return ""
	case len(s.Properties) == 0:
		return "; it takes none"
	}
	names := slices.Sorted(maps.Keys(s.Properties))
	for i, name := range names {
		if slices.Contains(s.Required, name) {
			names[i] += " (required)"
		}
	}
	return "; the fields are " + strings.Join(names, ", ")
}
