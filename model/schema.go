package model

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

// maxSchemaDepth is how deep a schema is filled in. What lies below is sent as it is.
const maxSchemaDepth = 32

// parameters returns a tool's schema with the keywords that JSON Schema leaves
// optional and some servers demand: one such schema fails the whole request.
// Properties keep their order, which is the order that a model writes them in.
func parameters(schema json.RawMessage) json.RawMessage {
	root := gjson.ParseBytes(schema)
	if !root.IsObject() || !json.Valid(schema) {
		root = gjson.Parse("{}")
	}
	return appendSchema(nil, root, "object", 0)
}

// appendSchema appends s, filled in. kind is its type if it shows none itself.
func appendSchema(dst []byte, s gjson.Result, kind string, depth int) []byte {
	if depth++; depth > maxSchemaDepth || !s.IsArray() && !s.IsObject() {
		return append(dst, s.Raw...)
	}
	if s.IsArray() {
		dst = append(dst, '[')
		for _, member := range s.Array() {
			dst = append(appendSchema(dst, member, "", depth), ',')
		}
		return closeWith(dst, ']')
	}
	dst = append(dst, '{')
	for key, value := range s.ForEach {
		dst = append(dst, key.Raw+":"...)
		switch {
		case slices.Contains([]string{"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"}, key.Str):
			dst = appendSchema(dst, value, "", depth)
		case slices.Contains([]string{"properties", "$defs", "definitions"}, key.Str) && value.IsObject():
			dst = append(dst, '{')
			for name, member := range value.ForEach {
				dst = append(appendSchema(append(dst, name.Raw+":"...), member, "", depth), ',')
			}
			dst = closeWith(dst, '}')
		default:
			dst = append(dst, value.Raw...)
		}
		dst = append(dst, ',')
	}

	types, hasItems, hasProperties := s.Get("type"), s.Get("items").Exists(), s.Get("properties").Exists()
	switch {
	case hasProperties:
		kind = "object"
	case hasItems:
		kind = "array"
	}
	if !types.Exists() && kind != "" {
		dst = append(dst, `"type":"`+kind+`",`...)
	}
	is := func(name string) bool {
		return kind == name || slices.ContainsFunc(types.Array(), func(t gjson.Result) bool { return t.Str == name })
	}
	if is("array") && !hasItems {
		dst = append(dst, `"items":{},`...)
	}
	if is("object") && !hasProperties {
		dst = append(dst, `"properties":{},`...)
	}
	return closeWith(dst, '}')
}

// closeWith ends a list or object, in place of its last comma.
func closeWith(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}
