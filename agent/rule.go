package agent

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Rule selects tool calls. It is a tool's name, in which * stands for any
// text, and optionally one of:
//
//	run_shell(go test *)       a pattern for the call's subjects; see [Subject]
//	deploy{"env":"staging"}    exactly these arguments, in any order
//	file_access_write#1f0c...  exactly the arguments with this digest
type Rule string

const (
	maxRules      = 500
	maxRuleLength = 1000
)

var ruleSyntax = regexp.MustCompile(`(?s)^([A-Za-z0-9_*-]+)(?:\((.+)\)|(\{.*\}|#[0-9a-f]{32}))?$`)

func (r Rule) parts() (tool, pattern, exact string) {
	m := ruleSyntax.FindStringSubmatch(string(r))
	// A blank pattern must not be taken for none, which would match every call.
	if m == nil || m[2] != "" && strings.TrimSpace(m[2]) == "" {
		return "", "", ""
	}
	return m[1], strings.TrimSpace(m[2]), m[3]
}

// Validate reports a rule that cannot be read, or is longer than 1,000 bytes.
func (r Rule) Validate() error {
	tool, pattern, exact := r.parts()
	switch {
	case len(r) > maxRuleLength:
		return fmt.Errorf("rule %.40q... is longer than %d bytes", r, maxRuleLength)
	case tool == "", strings.HasPrefix(exact, "{") && !json.Valid([]byte(exact)):
		return fmt.Errorf("rule %q is not TOOL or TOOL(PATTERN), as in run_shell(go test *)", r)
	case strings.HasPrefix(tool, "file_") && !doublestar.ValidatePattern(pattern):
		return fmt.Errorf("rule %q has an unclosed [ or { in its pattern", r)
	}
	return nil
}

// Names reports whether the rule is about this tool.
func (r Rule) Names(tool string) bool {
	name, _, _ := r.parts()
	return name != "" && wildcard(strings.ToLower(name), strings.ToLower(tool))
}

// ExactRule returns the rule for one tool with exactly these arguments.
func ExactRule(tool string, arguments json.RawMessage) Rule {
	if text := canonical(arguments); len(text) <= 200 {
		return Rule(tool + text)
	}
	return Rule(tool + digest(arguments))
}

// canonical sorts keys and drops spaces. Numbers keep their digits.
func canonical(data []byte) string {
	var value any
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	if dec.Decode(&value) != nil {
		return string(data)
	}
	sorted, _ := ResultOf(&value) // what was just decoded can be encoded
	return sorted.Text
}

func digest(arguments []byte) string {
	sum := sha256.Sum256([]byte(canonical(arguments)))
	return fmt.Sprintf("#%x", sum[:16])
}

// Target is a call, as rules see it.
type Target struct {
	Tool      string
	Arguments json.RawMessage
	Subjects  []Subject
}

// match reports whether the rule takes in the whole call, and otherwise
// returns the pattern, if any, that is to be tried on its subjects.
func (r Rule) match(t Target) (whole bool, pattern string) {
	if !r.Names(t.Tool) {
		return false, ""
	}
	_, pattern, exact := r.parts()
	if exact != "" {
		return exact == digest(t.Arguments) || canonical([]byte(exact)) == canonical(t.Arguments), ""
	}
	return pattern == "", pattern
}

// Rules decide which calls run. Deny beats ask, and ask beats allow.
type Rules struct {
	Allow []Rule `json:"allow,omitempty"`
	Ask   []Rule `json:"ask,omitempty"`
	Deny  []Rule `json:"deny,omitempty"`
}

// Validate reports the first rule that cannot be read, or that there are more than 500.
func (r Rules) Validate() error {
	all := slices.Concat(r.Allow, r.Ask, r.Deny)
	if len(all) > maxRules {
		return fmt.Errorf("%d rules are more than the limit of %d", len(all), maxRules)
	}
	for _, rule := range all {
		if err := rule.Validate(); err != nil {
			return err
		}
	}
	return nil
}

// With returns the rules of both r and more, each once.
func (r Rules) With(more Rules) Rules {
	return Rules{Allow: union(r.Allow, more.Allow), Ask: union(r.Ask, more.Ask), Deny: union(r.Deny, more.Deny)}
}

// Without returns r less the given rules, whichever list they are in.
func (r Rules) Without(rules []Rule) Rules {
	return Rules{Allow: without(r.Allow, rules), Ask: without(r.Ask, rules), Deny: without(r.Deny, rules)}
}

func without(list, drop []Rule) []Rule {
	return slices.DeleteFunc(slices.Clone(list), func(r Rule) bool { return slices.Contains(drop, r) })
}

// Denies returns the first deny rule that matches the call or any of its subjects.
func (r Rules) Denies(t Target) (Rule, bool) { return firstHit(r.Deny, t) }

// Asks reports whether an ask rule matches the call or any of its subjects, or
// an opaque subject might hide a match of an ask or deny rule.
func (r Rules) Asks(t Target) bool {
	if _, ok := firstHit(r.Ask, t); ok {
		return true
	}
	opaque := slices.ContainsFunc(t.Subjects, func(s Subject) bool { return s.Kind == SubjectOpaque })
	return opaque && slices.ContainsFunc(slices.Concat(r.Ask, r.Deny), func(rule Rule) bool {
		_, pattern := rule.match(t)
		return pattern != ""
	})
}

func firstHit(rules []Rule, t Target) (Rule, bool) {
	for _, rule := range rules {
		whole, pattern := rule.match(t)
		if whole || pattern != "" && slices.ContainsFunc(t.Subjects, func(s Subject) bool { return s.resembles(pattern) }) {
			return rule, true
		}
	}
	return "", false
}

// Allows reports whether one allow rule matches the whole call, or each of its
// subjects is matched by some allow rule.
func (r Rules) Allows(t Target) bool {
	open := slices.Clone(t.Subjects)
	for _, rule := range r.Allow {
		whole, pattern := rule.match(t)
		if whole {
			return true
		}
		if pattern != "" {
			open = slices.DeleteFunc(open, func(s Subject) bool { return s.matches(pattern) })
		}
	}
	return len(t.Subjects) > 0 && len(open) == 0
}
