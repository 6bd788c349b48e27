package agent

import (
	"encoding/json"
	"errors"
	"net/url"
	"strconv"
	"strings"
)

// checkLoops refuses a schema that applies itself to the same value without
// end, such as {"$ref":"#"}. The validator would overflow its stack, which ends
// the process. It follows pointers and anchors, but not references by $id.
func checkLoops(raw json.RawMessage) error {
	var root any
	if err := json.Unmarshal(raw, &root); err != nil {
		return err
	}
	g := schemaGraph{}
	g.add("#", root)
	open := map[string]bool{}
	var loops func(at string) bool
	loops = func(at string) bool {
		if stillOpen, seen := open[at]; seen {
			return stillOpen
		}
		open[at] = true
		for _, next := range g[at] {
			if loops(next) {
				return true
			}
		}
		open[at] = false
		return false
	}
	for at := range g {
		if loops(at) {
			return errors.New("a $ref leads back to itself")
		}
	}
	return nil
}

// schemaGraph leads from each place in a schema to those that apply to the same value.
type schemaGraph map[string][]string

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// add enters a part of a schema, and returns the places directly within it.
func (g schemaGraph) add(at string, part any) (within []string) {
	list, _ := part.([]any)
	for i, item := range list {
		within = append(within, at+"/"+strconv.Itoa(i))
		g.add(within[i], item)
	}
	object, _ := part.(map[string]any)
	for keyword, value := range object {
		place := at + "/" + pointerEscapes.Replace(keyword)
		within = append(within, place)
		inner := g.add(place, value)
		text, _ := value.(string)
		switch keyword {
		case "allOf", "anyOf", "oneOf", "dependentSchemas", "dependencies":
			g[at] = append(g[at], inner...)
		case "not", "if", "then", "else":
			g[at] = append(g[at], place)
		case "$ref", "$dynamicRef":
			if target, err := url.PathUnescape(text); err == nil {
				g[at] = append(g[at], target)
			}
		case "$anchor", "$dynamicAnchor":
			if text != "" {
				g["#"+text] = append(g["#"+text], at)
			}
		}
	}
	return within
}
