package compaction

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/harness/harness/internal/text"
)

// maxPiece is the length of the longest token. Merging is quadratic in a
// piece, so a longer run without a break is counted in parts.
const maxPiece = 128

// class is a set of the character classes in o200k_base's pattern. A letter of
// a script without case is both upper and lower.
type class uint8

const (
	upper class = 1 << iota
	lower
	digit
	blank
	newline
	symbol
)

func classify(r rune) class {
	switch {
	case r == '\n' || r == '\r':
		return newline
	case unicode.IsLower(r):
		return lower
	case unicode.IsUpper(r) || unicode.IsTitle(r):
		return upper
	case unicode.IsLetter(r):
		return upper | lower
	case unicode.IsMark(r):
		return upper | lower | symbol
	case unicode.IsNumber(r):
		return digit
	case unicode.IsSpace(r):
		return blank
	}
	return symbol
}

var asciiClass = func() (table [utf8.RuneSelf]class) {
	for r := range table {
		table[r] = classify(rune(r))
	}
	return table
}()

// classAt returns the class and width of the character at s[i], and zeros at the end.
func classAt(s string, i int) (class, int) {
	if i >= len(s) {
		return 0, 0
	}
	if s[i] < utf8.RuneSelf {
		return asciiClass[s[i]], 1
	}
	r, width := utf8.DecodeRuneInString(s[i:])
	return classify(r), width
}

// skip returns the end of the run of characters in set that starts at s[i].
func skip(s string, i int, set class) int {
	for i < len(s) {
		c, width := asciiClass[s[i]%utf8.RuneSelf], 1
		if s[i] >= utf8.RuneSelf {
			c, width = classAt(s, i)
		}
		if c&set == 0 {
			break
		}
		i += width
	}
	return i
}

// nextPiece returns the start of s that no token reaches out of: a word, up to
// three digits, some punctuation or some white space. It follows o200k_base's
// pattern by hand, since matching it is most of what tiktoken spends.
func nextPiece(s string) string {
	s = text.Head(s, maxPiece)
	first, i := classAt(s, 0)
	second, _ := classAt(s, i)
	switch {
	case first&(upper|lower) != 0:
		return word(s, 0)
	case first&(blank|symbol) != 0 && second&(upper|lower) != 0:
		return word(s, i)
	case first == digit:
		for range 2 {
			if c, width := classAt(s, i); c == digit {
				i += width
			}
		}
		return s[:i]
	case first == symbol || s[0] == ' ' && second == symbol:
		i = skip(s, i, symbol)
		for i < len(s) && (s[i] == '\n' || s[i] == '\r' || s[i] == '/') {
			i++
		}
		return s[:i]
	}
	return whiteSpace(s)
}

func word(s string, i int) string {
	i = skip(s, skip(s, i, upper), lower)
	if i < len(s) && s[i] == '\'' {
		for _, ending := range [...]string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"} {
			if end := i + len(ending); end <= len(s) && strings.EqualFold(s[i:end], ending) {
				return s[:end]
			}
		}
	}
	return s[:i]
}

// whiteSpace ends at the run's last newline, or else leaves the last blank to
// what follows.
func whiteSpace(s string) string {
	end := skip(s, 0, blank|newline)
	for i := end; i > 0; i-- {
		if s[i-1] == '\n' || s[i-1] == '\r' {
			return s[:i]
		}
	}
	if _, width := utf8.DecodeLastRuneInString(s[:end]); end < len(s) && end > width {
		end -= width
	}
	return s[:end]
}
