package agent

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Subject is one thing that a call acts on. Its kind says how a rule's pattern
// is matched against it.
type Subject struct {
	Kind SubjectKind
	Text string
	// Words are a command's words, with their quotes removed.
	Words []string
}

// SubjectKind is a way of matching patterns.
type SubjectKind int

// The kinds of subject.
const (
	// SubjectText matches a pattern in which * stands for any text.
	SubjectText SubjectKind = iota
	// SubjectPath is a clean, slash-separated path. In its pattern * stays
	// within one folder, and ** spans folders.
	SubjectPath
	// SubjectCommand matches word by word. A lone * stands for any number of
	// words, and a * within a word stays within it. The program's name must
	// match whole: "ls*" means "ls *", and does not admit lsof.
	SubjectCommand
	// SubjectOpaque is something that cannot be known before it runs, such as a
	// command named by a variable. No pattern allows it.
	SubjectOpaque
)

// matches is the strict test, for rules that allow.
func (s Subject) matches(pattern string) bool {
	switch s.Kind {
	case SubjectText:
		return wildcard(pattern, s.Text)
	case SubjectPath:
		ok, _ := doublestar.Match(pathPattern(pattern), s.Text) // a bad pattern matches nothing
		return ok
	case SubjectCommand:
		return matchWords(commandPattern(pattern), s.Words)
	default:
		return false
	}
}

// resembles is the loose test, for rules that deny or ask. It ignores letter
// case, as some file systems do, and the folder that a program is run from. In
// a command a * also spans words, so that "git push*" stops "git push origin".
func (s Subject) resembles(pattern string) bool {
	if s.matches(pattern) {
		return true
	}
	pattern = strings.ToLower(pattern)
	if s.Kind != SubjectCommand || len(s.Words) == 0 {
		return Subject{Kind: s.Kind, Text: strings.ToLower(s.Text)}.matches(pattern)
	}
	var words []string
	for _, word := range s.Words {
		words = append(words, strings.ToLower(word))
	}
	for _, program := range []string{words[0], path.Base(words[0])} {
		words[0] = program
		if matchWords(commandPattern(pattern), words) || wildcard(pattern, strings.Join(words, " ")) {
			return true
		}
	}
	return false
}

// pathPattern reads "./docs/" as people mean it: "docs/**".
func pathPattern(pattern string) string {
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	return strings.TrimPrefix(pattern, "./")
}

func commandPattern(pattern string) []string {
	words := strings.Fields(pattern)
	if len(words) == 1 {
		if program, ok := strings.CutSuffix(words[0], "*"); ok && program != "" && !strings.HasSuffix(program, "/") && !strings.Contains(program, "=") {
			return []string{program, "*"}
		}
	}
	return words
}

func matchWords(pattern, words []string) bool { return glob(pattern, words, "*", wildcard) }

func wildcard(pattern, text string) bool {
	return glob([]byte(pattern), []byte(text), '*', func(p, c byte) bool { return p == c })
}

// glob matches items against a pattern in which star stands for any run of
// them. It backs up only to the latest star, so it is never exponential.
func glob[T comparable](pattern, items []T, star T, equal func(p, item T) bool) bool {
	p, i, lastStar, resume := 0, 0, -1, 0
	for i < len(items) {
		switch {
		case p < len(pattern) && pattern[p] == star:
			lastStar, resume = p, i
			p++
		case p < len(pattern) && equal(pattern[p], items[i]):
			p, i = p+1, i+1
		case lastStar >= 0:
			resume++
			p, i = lastStar+1, resume
		default:
			return false
		}
	}
	for p < len(pattern) && pattern[p] == star {
		p++
	}
	return p == len(pattern)
}
