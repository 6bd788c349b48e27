package config

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/harness/harness/agent"
)

// value reads text from any layer into a field of [Values].
type value struct {
	// set takes all that one layer says. Relative paths start from dir. It
	// never writes to the array of a slice, so a copy of Values is a backup.
	set func(texts []string, dir string) error
	// texts returns what would set the field to its present value.
	texts func() []string
	// list values take several texts, and joined ones keep those of lower layers.
	list, joined bool
	// bare is what the flag means without an argument, if it may have none.
	bare string
}

type parser[T any] func(text, dir string) (T, error)

func scalar[T any](field *T, parse parser[T]) value {
	return value{
		set: func(texts []string, dir string) (err error) {
			*field, err = parse(strings.TrimSpace(texts[len(texts)-1]), dir)
			return err
		},
		texts: func() []string { return []string{fmt.Sprint(*field)} },
	}
}

func list[T ~string](field *[]T, joined bool, split func(string) []string, parse parser[T]) value {
	return value{
		list: true, joined: joined,
		set: func(texts []string, dir string) error {
			var items []T
			if joined {
				items = slices.Clone(*field)
			}
			for _, text := range texts {
				for _, piece := range split(text) {
					item, err := parse(strings.TrimSpace(piece), dir)
					if err != nil {
						return err
					}
					if !slices.Contains(items, item) {
						items = append(items, item)
					}
				}
			}
			*field = items
			return nil
		},
		texts: func() (all []string) {
			for _, item := range *field {
				all = append(all, string(item))
			}
			return all
		},
	}
}

func word(field *string) value { return choice(field) }

func choice(field *string, among ...string) value { return scalar(field, oneOf(among)) }

func path(field *string) value { return scalar(field, absolute) }

func paths(field *[]string) value { return list(field, true, filepath.SplitList, absolute) }

func names(field *[]string, among ...string) value {
	split := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	}
	return list(field, true, split, oneOf(among))
}

func rules(field *[]agent.Rule) value {
	return list(field, true, SplitRules, func(text, _ string) (agent.Rule, error) {
		return agent.Rule(text), agent.Rule(text).Validate()
	})
}

func conditions(field *[]string) value {
	whole := func(text string) []string { return []string{text} }
	return list(field, false, whole, func(text, _ string) (string, error) {
		kind, argument, given := strings.Cut(text, "=")
		switch kind = strings.ToLower(strings.TrimSpace(kind)); {
		case !given && slices.Contains([]string{"todos", "background", "none"}, kind):
			return kind, nil
		case argument != "" && slices.Contains([]string{"marker", "judge", "command"}, kind):
			return kind + "=" + strings.TrimSpace(argument), nil
		}
		return "", fmt.Errorf("%q is not todos, background, marker=TEXT, judge=CRITERIA, command=CMD or none", text)
	})
}

func toggle(field *bool) value {
	v := scalar(field, func(text, _ string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			return true, nil
		case "false", "no", "off", "0":
			return false, nil
		}
		return false, fmt.Errorf("%q is not true or false", text)
	})
	v.bare = "true"
	return v
}

func count(field *int) value {
	return scalar(field, func(text, _ string) (int, error) {
		n, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
		if err != nil || n < 0 {
			return 0, fmt.Errorf("%q is not a whole number, such as 32000", text)
		}
		return n, nil
	})
}

func amount(field *float64) value { return scalar(field, number) }

func number(text, _ string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n < 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%q is not a number of zero or more, such as 2.5", text)
	}
	return n, nil
}

// optional is a number for which zero differs from not set.
func optional(field **float64) value {
	v := scalar(field, func(text, _ string) (*float64, error) {
		n, err := number(text, "")
		return &n, err
	})
	v.texts = func() []string { return []string{fmt.Sprint(**field)} }
	return v
}

func duration(field *agent.Duration) value {
	v := scalar(field, func(text, _ string) (agent.Duration, error) {
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil || d < 0 {
			return 0, fmt.Errorf("%q is not a time in h, m or s, such as 1h30m", text)
		}
		return agent.Duration(d), nil
	})
	v.texts = func() []string { return []string{time.Duration(*field).String()} }
	return v
}

// oneOf accepts the given words in any letter case, or any text if there are none.
func oneOf(among []string) parser[string] {
	return func(text, _ string) (string, error) {
		if len(among) == 0 {
			return text, nil
		}
		if !slices.Contains(among, strings.ToLower(text)) {
			return "", fmt.Errorf("%q is not one of %s", text, strings.Join(among, ", "))
		}
		return strings.ToLower(text), nil
	}
}

func absolute(text, dir string) (string, error) {
	switch {
	case text == "":
		return "", errors.New("the path is empty")
	case text == "~" || strings.HasPrefix(text, "~/"):
		home, err := os.UserHomeDir()
		return filepath.Join(home, text[1:]), err
	case filepath.IsAbs(text):
		return filepath.Clean(text), nil
	}
	return filepath.Join(dir, text), nil
}

// SplitRules cuts text at the commas between rules. A comma within a rule's
// brackets is part of that rule.
func SplitRules(text string) []string {
	var pieces []string
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '(' || r == '{':
			depth++
		case r == ')' || r == '}':
			depth--
		case r == ',' && depth == 0:
			pieces, start = append(pieces, strings.TrimSpace(text[start:i])), i+1
		}
	}
	if depth != 0 { // a lone bracket in a pattern
		return []string{text}
	}
	pieces = append(pieces, strings.TrimSpace(text[start:]))
	return slices.DeleteFunc(pieces, func(piece string) bool { return piece == "" })
}

// nearest returns the candidate that name most likely stands for, and how many
// edits apart they are. Swapped letters, or a lost first word, beat any edit.
func nearest(name string, candidates []string) (string, int) {
	letters := func(s string) []byte { return slices.Sorted(slices.Values([]byte(s))) }
	distance := func(candidate string) int {
		switch {
		case candidate == name:
			return -1
		case slices.Equal(letters(name), letters(candidate)), len(name) > 2 && strings.HasSuffix(candidate, name):
			return 0
		}
		return levenshtein.ComputeDistance(name, candidate)
	}
	best := slices.MinFunc(candidates, func(a, b string) int { return distance(a) - distance(b) })
	return best, levenshtein.ComputeDistance(name, best)
}
