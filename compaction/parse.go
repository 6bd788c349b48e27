package compaction

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const maxDescription = 1000

var (
	cuts = map[string]func(Trigger) Cut{
		"fold": Fold, "slide": Slide, "truncate": Truncate, "summarize": Summarize, "summarise": Summarize,
	}
	units = map[string]func(int) Trigger{
		"token": TokensExceed, "message": MessagesExceed, "turn": TurnsExceed, "group": GroupsExceed,
	}
	conditions = map[string]Trigger{"always": Always, "never": Never, "with tool calls": HasToolCalls}
)

// Parse reads a strategy from text, such as
//
//	fold past 7 messages, slide past 4 turns, truncate past 12 groups
//
// Commas part the stages of a pipeline. A stage is one of
//
//	default
//	window START% to TARGET%
//	fold|slide|truncate|summarize TRIGGER [until TRIGGER] [keep N]
//
// A trigger is "past N UNIT", "below N UNIT", "with tool calls", "always" or
// "never", or several joined by "and" and "or"; "and" binds tighter. A unit is
// tokens, messages, turns or groups. Empty text means the default.
func Parse(description string) (Strategy, error) {
	if len(description) > maxDescription {
		return nil, fmt.Errorf("a compaction strategy is at most %d bytes long", maxDescription)
	}
	var stages []Strategy
	for stage := range strings.SplitSeq(strings.ToLower(description), ",") {
		if stage = strings.Join(strings.Fields(stage), " "); stage == "" {
			continue
		}
		s, err := parseStage(stage)
		if err != nil {
			return nil, fmt.Errorf("compaction stage %q: %w", stage, err)
		}
		stages = append(stages, s)
	}
	switch len(stages) {
	case 0:
		return Default(), nil
	case 1:
		return stages[0], nil
	}
	return Pipeline(stages...), nil
}

func parseStage(stage string) (Strategy, error) {
	name, rest, _ := strings.Cut(stage, " ")
	switch {
	case stage == "default":
		return Default(), nil
	case name == "window":
		from, to, _ := strings.Cut(strings.ReplaceAll(rest, "%", ""), " to ")
		if start, target := number(from), number(to); 0 < target && target < start && start <= 100 {
			return Window(float64(start)/100, float64(target)/100), nil
		}
		return nil, errors.New(`write two falling shares, as in "window 90% to 35%"`)
	case cuts[name] == nil:
		return nil, errors.New("start with fold, slide, truncate, summarize, window or default")
	}

	rest, keep, hasKeep := strings.Cut(rest, " keep ")
	rest, until, hasUntil := strings.Cut(rest, " until ")
	when, err := parseTrigger(rest)
	if err != nil {
		return nil, err
	}
	cut := cuts[name](when)
	if hasUntil {
		target, err := parseTrigger(until)
		if err != nil {
			return nil, err
		}
		cut = cut.Until(target)
	}
	if hasKeep {
		if number(keep) < 1 {
			return nil, errors.New(`"keep" comes last, with a number above 0`)
		}
		cut = cut.Keep(number(keep))
	}
	return cut, nil
}

func parseTrigger(trigger string) (Trigger, error) {
	var alternatives []Trigger
	for alternative := range strings.SplitSeq(trigger, " or ") {
		var all []Trigger
		for condition := range strings.SplitSeq(alternative, " and ") {
			t := parseCondition(condition)
			if t == nil {
				return nil, fmt.Errorf(`%q is not a trigger such as "past 7 messages" (or tokens, turns, groups)`, condition)
			}
			all = append(all, t)
		}
		alternatives = append(alternatives, All(all...))
	}
	return Any(alternatives...), nil
}

func parseCondition(condition string) Trigger {
	words := strings.Fields(condition)
	if len(words) != 3 || number(words[1]) < 0 {
		return conditions[condition]
	}
	exceeds, n := units[strings.TrimSuffix(words[2], "s")], number(words[1])
	switch {
	case exceeds != nil && words[0] == "past":
		return exceeds(n)
	case exceeds != nil && words[0] == "below":
		reaches := exceeds(n - 1)
		return func(s Size) bool { return !reaches(s) }
	}
	return nil
}

// number returns a negative value for anything but a whole number.
func number(word string) int {
	n, err := strconv.Atoi(word)
	if err != nil {
		return -1
	}
	return n
}
