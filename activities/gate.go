package activities

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// gate is the one place that decides whether a call runs: deny rules, mode,
// ask rules, allow rules, approvals, in that order. A refusal is worded for
// the model.
func (c *invocation) gate(ctx context.Context) (intent agent.Intent, ask bool, refusal error) {
	if c.decision != nil && !c.decision.Approved {
		return intent, false, fmt.Errorf("the user denied this call. %s", cmp.Or(c.decision.Reason, "Do not try to get around that."))
	}
	if err := c.validate(); err != nil {
		return intent, false, err
	}
	c.Settings.Rules = c.kit.Rules.With(c.Settings.Rules)
	intent, err := c.inspect(ctx)
	rules, target := c.Settings.Rules, agent.Target{Tool: c.tool.Name, Arguments: c.call.Arguments, Subjects: intent.Subjects}

	if rule, denied := rules.Denies(target); denied {
		return intent, false, fmt.Errorf("the rule %s denies this call. Do not try to get around it", rule)
	}
	if mode, _ := c.kit.mode(c.Settings.Mode); mode.ReadOnly && !c.tool.ReadOnly && !c.tool.Planning && !c.tool.Private {
		return intent, false, fmt.Errorf("%s does not run in %s mode. Put it in your plan, and end your turn to have the plan approved", c.tool.Name, mode.Name)
	}
	if err != nil {
		return intent, false, err
	}
	intent.Approval = max(intent.Approval, c.tool.Approval)
	if rules.Asks(target) {
		intent.Approval = agent.ApprovalAlways
	}
	needed := intent.Approval == agent.ApprovalAlways || intent.Approval == agent.ApprovalNeeded && !rules.Allows(target)
	if ask = needed && c.decision == nil; ask && c.Settings.Unattended {
		return intent, false, errors.New("this call needs a person's approval, and nobody attends this session. " +
			"If rules could not read it, spell it out in plain words. Otherwise do without it, and say so in your answer")
	}
	return intent, ask, nil
}

// validate finds the mistakes that small models make, and says how to mend them.
func (c *invocation) validate() error {
	if c.tool == nil {
		names := slices.Sorted(maps.Keys(c.kit.tools))
		if len(names) == 0 {
			return errors.New("there are no tools")
		}
		name := strings.ToLower(text.Head(c.call.Name, 100))
		return fmt.Errorf("there is no tool named %q. Did you mean %s?", name, nearest(name, names))
	}
	if c.call.Malformed != "" {
		return fmt.Errorf("invalid arguments: %s", c.call.Malformed)
	}
	// A schema that we cannot read, as an MCP server may send, is left to the tool.
	if schema, err := c.tool.schema(); err == nil {
		if err := schema.Check(c.call.Arguments); err != nil {
			return fmt.Errorf("invalid arguments: %s", text.Line(err.Error(), 600))
		}
	}
	return nil
}

// nearest prefers the name with the most words in common, as "read_file" has
// with file_access_read, and among those the one with the closest spelling.
func nearest(wrong string, names []string) string {
	words := strings.FieldsFunc(wrong, func(r rune) bool { return r < 'a' || r > 'z' })
	missing := func(name string) int {
		return len(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.Contains(strings.ToLower(name), word) }))
	}
	return slices.MinFunc(names, func(a, b string) int {
		return cmp.Or(missing(a)-missing(b), levenshtein.ComputeDistance(wrong, a)-levenshtein.ComputeDistance(wrong, b))
	})
}

func (c *invocation) inspect(ctx context.Context) (intent agent.Intent, err error) {
	if c.tool.Inspect != nil {
		intent, err = shielded(func() (agent.Intent, error) { return c.tool.Inspect(ctx, c.call) })
	} else if main, ok := c.tool.mainArgument(c.call.ToolCall); ok {
		intent.Subjects = []agent.Subject{{Text: main}}
	}
	if intent.Summary == "" && len(intent.Subjects) > 0 {
		intent.Summary = intent.Subjects[0].Text
	}
	c.summary = text.Line(c.kit.mask.Replace(intent.Summary), 200)
	return intent, err
}

// request describes a call to the person who is to decide on it. What is too
// large for history goes to the store, where the CLI finds it.
func (c *invocation) request(ctx context.Context, intent agent.Intent) (*signals.Request, error) {
	arguments := json.RawMessage(c.kit.mask.Replace(string(c.call.Arguments)))
	r := &signals.Request{
		Tool: c.tool.Name, Arguments: arguments, Summary: c.summary, Session: c.ID,
		AlwaysAsks: intent.Approval == agent.ApprovalAlways, Exact: agent.ExactRule(c.tool.Name, arguments),
	}
	if len(arguments) > signals.MaxArguments {
		r.Arguments, _ = json.Marshal(text.Head(string(arguments), signals.MaxArguments/2)) // a string always encodes
		r.Cut = true
	}
	var whole string
	if intent.Preview != nil {
		whole, _ = shielded(func() (string, error) { return c.kit.mask.Replace(intent.Preview()), nil }) // else the arguments do
	}
	if indented := new(bytes.Buffer); whole == "" && json.Indent(indented, arguments, "", "  ") == nil {
		whole = indented.String()
	}
	r.Preview = fmt.Sprintf("%s-%x", c.call.Key, hash(whole))
	return r, c.Store.PutBlob(ctx, c.ID, r.Preview, whole)
}

func (c *invocation) question(ctx context.Context, wait agent.Wait) (*signals.Request, error) {
	r, err := c.request(ctx, agent.Intent{Approval: agent.ApprovalAlways})
	r.Question, r.Choices, r.Exact = text.Head(wait.Question, signals.MaxArguments), wait.Choices, ""
	return r, err
}
