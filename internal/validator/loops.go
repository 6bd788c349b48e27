package validator

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// checkLoops refuses a schema that applies itself to the same value without
// end, such as {"$ref":"#"}. Validating would overflow the stack, which ends the
// process. It also refuses a reference that it cannot follow, since that may
// hide a loop.
func checkLoops(root *jsonschema.Schema) error {
	g := &graph{draft7: root.Schema == draft7, next: map[string][]string{}, named: map[string][]string{"": {""}}, dynamic: map[string][]string{}}
	g.add("", root, &url.URL{})
	for _, ref := range g.refs {
		targets := g.targets(ref)
		if len(targets) == 0 || slices.ContainsFunc(targets, func(at string) bool { return g.next[at] == nil }) {
			return fmt.Errorf("the $ref at %.100q leads to no schema", ref.from)
		}
		g.next[ref.from] = append(g.next[ref.from], targets...)
	}

	open := map[string]bool{}
	var loops func(at string) bool
	loops = func(at string) bool {
		if _, seen := open[at]; !seen {
			open[at] = true
			open[at] = slices.ContainsFunc(g.next[at], loops)
		}
		return open[at]
	}
	for at := range g.next {
		if loops(at) {
			return errors.New("a $ref leads back to itself")
		}
	}
	return nil
}

// graph holds the places in a schema, each a JSON Pointer from its root.
type graph struct {
	draft7 bool
	// next leads from every place to those that apply to the same value.
	next map[string][]string
	// named has the places of each $id and anchor by its URI, and dynamic those
	// of each dynamic anchor by its name.
	named, dynamic map[string][]string
	refs           []reference
}

type reference struct {
	from    string
	to      url.URL
	dynamic bool
}

// add enters a schema and all within it. Resolving has checked its URIs.
func (g *graph) add(at string, s *jsonschema.Schema, base *url.URL) {
	anchors := []string{s.Anchor, s.DynamicAnchor}
	// Draft 7 ignores an $id beside a $ref, and takes one with a fragment for an anchor.
	if id, err := url.Parse(s.ID); err == nil && s.ID != "" && (!g.draft7 || s.Ref == "") {
		if id.Fragment != "" {
			anchors = append(anchors, strings.TrimPrefix(s.ID, "#"))
		} else {
			base = base.ResolveReference(id)
			g.named[base.String()] = append(g.named[base.String()], at)
		}
	}
	for _, anchor := range anchors {
		if anchor != "" {
			name := base.String() + "#" + anchor
			g.named[name] = append(g.named[name], at)
		}
	}
	if s.DynamicAnchor != "" {
		g.dynamic[s.DynamicAnchor] = append(g.dynamic[s.DynamicAnchor], at)
	}
	for dynamic, ref := range map[bool]string{false: s.Ref, true: s.DynamicRef} {
		if to, err := base.Parse(ref); err == nil && ref != "" {
			g.refs = append(g.refs, reference{at, *to, dynamic})
		}
	}

	g.next[at] = []string{}
	for step, inner := range subschemas(s) {
		g.add(at+"/"+step, inner, base)
		if keyword, _, _ := strings.Cut(step, "/"); slices.Contains(sameValue, keyword) {
			g.next[at] = append(g.next[at], at+"/"+step)
		}
	}
}

// targets returns every place that a reference may stand for.
func (g *graph) targets(ref reference) (places []string) {
	fragment := ref.to.Fragment
	ref.to.Fragment = ""
	if fragment != "" && !strings.HasPrefix(fragment, "/") {
		if ref.dynamic {
			places = g.dynamic[fragment]
		}
		return slices.Concat(places, g.named[ref.to.String()+"#"+fragment])
	}
	for _, resource := range g.named[ref.to.String()] {
		places = append(places, resource+fragment)
	}
	return places
}

// sameValue are the keywords whose schemas apply to a value itself, not to its parts.
var sameValue = []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// subschemas returns the schemas directly within s, by their pointers from s.
func subschemas(s *jsonschema.Schema) map[string]*jsonschema.Schema {
	all := map[string]*jsonschema.Schema{}
	for keyword, inner := range map[string]*jsonschema.Schema{
		"not": s.Not, "if": s.If, "then": s.Then, "else": s.Else, "contentSchema": s.ContentSchema,
		"items": s.Items, "additionalItems": s.AdditionalItems, "unevaluatedItems": s.UnevaluatedItems, "contains": s.Contains,
		"additionalProperties": s.AdditionalProperties, "unevaluatedProperties": s.UnevaluatedProperties, "propertyNames": s.PropertyNames,
	} {
		if inner != nil {
			all[keyword] = inner
		}
	}
	for keyword, list := range map[string][]*jsonschema.Schema{
		"allOf": s.AllOf, "anyOf": s.AnyOf, "oneOf": s.OneOf, "prefixItems": s.PrefixItems, "items": s.ItemsArray,
	} {
		for i, inner := range list {
			all[keyword+"/"+strconv.Itoa(i)] = inner
		}
	}
	for keyword, byName := range map[string]map[string]*jsonschema.Schema{
		"$defs": s.Defs, "definitions": s.Definitions, "properties": s.Properties, "patternProperties": s.PatternProperties,
		"dependentSchemas": s.DependentSchemas, "dependencies": s.DependencySchemas,
	} {
		for name, inner := range byName {
			all[keyword+"/"+pointerEscapes.Replace(name)] = inner
		}
	}
	return all
}
