package edit

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The regexp package reads some tens of megabytes a second when it ignores
// case, and bytes.IndexByte a hundred times that. So a search looks first for
// the rarest byte of some text that every match must hold.

// maxLiterals bounds the passes that are made over each chunk.
const maxLiterals = 16

// required returns texts, in lower case, of which every match holds one. It
// returns nil if it knows of none.
func required(re *syntax.Regexp) []string {
	switch re.Op {
	case syntax.OpLiteral:
		// Only ASCII letters are folded here, so any other letter ends a text.
		var best []string
		for _, piece := range strings.FieldsFunc(string(re.Rune), func(r rune) bool {
			return r == utf8.RuneError || r >= utf8.RuneSelf && unicode.SimpleFold(r) != r
		}) {
			best = better(best, []string{strings.ToLower(piece)})
		}
		return best
	case syntax.OpCapture, syntax.OpPlus:
		return required(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return required(re.Sub[0])
		}
	case syntax.OpConcat:
		var best []string
		for _, sub := range re.Sub {
			best = better(best, required(sub))
		}
		return best
	case syntax.OpAlternate:
		var all []string
		for _, sub := range re.Sub {
			some := required(sub)
			if all = append(all, some...); some == nil || len(all) > maxLiterals {
				return nil
			}
		}
		return all
	}
	return nil
}

// better returns the set whose shortest text is longer, and so likely rarer.
func better(a, b []string) []string {
	shortest := func(set []string) int {
		if set == nil {
			return 0
		}
		return len(slices.MinFunc(set, func(x, y string) int { return len(x) - len(y) }))
	}
	if shortest(b) > shortest(a) {
		return b
	}
	return a
}

// needle is a text in lower case that is looked for by one byte, at an offset
// in it. A letter takes two needles, one for each case. The Kelvin sign and the
// long s, which Unicode folds to k and s, are not looked for.
type needle struct {
	text   string
	anchor byte
	offset int
}

// common ranks the bytes of code and prose, the most frequent last.
const common = "zjqkw765y9v834h2bg_1=\":/()m.u\npdxf\tclos,ianr0te "

func needlesFor(literals []string) []needle {
	var needles []needle
	for _, text := range literals {
		rarest := 0
		for i := range len(text) {
			if strings.IndexByte(common, text[i]) <= strings.IndexByte(common, text[rarest]) {
				rarest = i
			}
		}
		c := text[rarest]
		needles = append(needles, needle{text, c, rarest})
		if 'a' <= c && c <= 'z' {
			needles = append(needles, needle{text, c - 'a' + 'A', rarest})
		}
	}
	return needles
}

// candidate returns the first place at or after from where a match may be, or
// len(data). Next remembers where each needle comes next, so that none reads
// any of data twice.
func candidate(needles []needle, next []int, data []byte, from int) int {
	if len(needles) == 0 {
		return from
	}
	for i, n := range needles {
		if next[i] < from {
			next[i] = n.index(data, from)
		}
	}
	return slices.Min(next)
}

func (n needle) index(data []byte, from int) int {
	for ; from+len(n.text) <= len(data); from++ {
		skip := bytes.IndexByte(data[from+n.offset:], n.anchor)
		if from += skip; skip < 0 || from+len(n.text) > len(data) {
			break
		}
		// Setting this bit lowers a letter. It confuses some other bytes too,
		// which the expression then tells apart.
		same := 0
		for same < len(n.text) && data[from+same]|0x20 == n.text[same]|0x20 {
			same++
		}
		if same == len(n.text) {
			return from
		}
	}
	return len(data)
}
