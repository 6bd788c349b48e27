package parse

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/harness/harness/internal/text"
)

// word is a shell word less its quotes. Expansions stay as they were written.
type word struct {
	text string
	// known means that the word has no expansion, and glob that it names files
	// by a pattern.
	known, glob bool
}

// source is the text that nodes were parsed from.
type source string

func (s source) of(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(s))
	return string(s[min(int(node.Pos().Offset()), end):end])
}

func (s source) words(nodes []*syntax.Word) []word {
	words := make([]word, len(nodes))
	for i, node := range nodes {
		words[i] = s.word(node)
	}
	return words
}

var (
	escaped       = regexp.MustCompile(`(?s)\\(.)`)
	escapedQuoted = regexp.MustCompile("\\\\([$`\"\\\\])")
	globs         = regexp.MustCompile(`(?s)[*?]|\[.*\]`)
	braces        = regexp.MustCompile(`(?s)\{.*(,|\.\.).*\}`)
)

func (s source) word(node *syntax.Word) word {
	var value, bare strings.Builder // bare has what is neither quoted nor escaped
	known := true
	expansion := func(part syntax.WordPart) {
		known = false
		value.WriteString(text.Head(s.of(part), 200)) // whole, nested ones would take quadratic space
	}
	for _, part := range node.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			value.WriteString(escaped.ReplaceAllString(p.Value, "$1"))
			bare.WriteString(escaped.ReplaceAllString(p.Value, ""))
		case *syntax.SglQuoted:
			known = known && (!p.Dollar || !strings.Contains(p.Value, `\`))
			value.WriteString(p.Value)
		case *syntax.DblQuoted:
			for _, inner := range p.Parts {
				if lit, ok := inner.(*syntax.Lit); ok {
					value.WriteString(escapedQuoted.ReplaceAllString(lit.Value, "$1"))
				} else {
					expansion(inner)
				}
			}
		default:
			expansion(part)
		}
	}
	return word{text: value.String(), known: known && !braces.MatchString(bare.String()), glob: globs.MatchString(bare.String())}
}

// vague reports whether an argument could turn out to be any word. A pattern
// such as *.go or src/* can only be file names, and is matched as written.
func (w word) vague() bool {
	return !w.known || w.glob && (!strings.ContainsAny(w.text, "./") || strings.Contains(w.text, "["))
}

func texts(words []word) []string {
	out := make([]string, len(words))
	for i, w := range words {
		out[i] = w.text
	}
	return out
}
