// Package text shortens and disarms text that came from a user, a model or a tool.
package text

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Head returns at most the first n bytes of s, without splitting a character.
func Head(s string, n int) string {
	if n = max(n, 0); len(s) <= n {
		return s
	}
	for back := 1; back < utf8.UTFMax && n > 0 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}

// Tail returns at most the last n bytes of s, without splitting a character.
func Tail(s string, n int) string {
	if n = max(n, 0); len(s) <= n {
		return s
	}
	start := len(s) - n
	for skip := 1; skip < utf8.UTFMax && start < len(s) && !utf8.RuneStart(s[start]); skip++ {
		start++
	}
	return s[start:]
}

// Line returns s as one safe line of about n bytes at most, with an ellipsis
// if it was cut.
func Line(s string, n int) string {
	start := Head(s, 4*n)
	line := Safe(strings.Join(strings.Fields(start), " "))
	if len(line) > n || len(start) < len(s) {
		return Head(line, n) + "…"
	}
	return line
}

// Safe spells out the characters that a terminal would obey instead of show:
// controls other than newline and tab, and those that reorder text. They are
// kept visible, because a person may be approving the command that holds them.
func Safe(s string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Masker returns a replacer that hides secrets. It passes over values too short
// to be one, such as the placeholder keys of local servers, which would garble
// ordinary words.
func Masker(secrets ...string) *strings.Replacer {
	var pairs []string
	// The longest goes first, or one that starts with another would show its end.
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		if len(secret) >= 10 {
			pairs = append(pairs, secret, "[secret]")
		}
	}
	return strings.NewReplacer(pairs...)
}
