// Package edit reads, searches and changes the text of a file on a model's
// behalf. A model sees neither byte order marks, carriage returns nor bytes that
// are not UTF-8, so text is matched without them, and changes are spliced in so
// that they survive. Errors are written for the model.
package edit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxSize is the most bytes of a file that is changed, before and after.
const MaxSize = 64 << 20

// ErrTooLarge is returned for a file or an outcome beyond [MaxSize].
var ErrTooLarge = fmt.Errorf("a file that is changed may hold at most %d MB", MaxSize>>20)

// Replace replaces the one occurrence of old in content or, with all, every
// one, and returns how many there were. A line break matches either kind, and
// new ones are of the kind in use at that place.
func Replace(content, old, replacement string, all bool) (changed string, count int, err error) {
	old, replacement = toLF(strings.TrimPrefix(old, bom)), toLF(strings.TrimPrefix(replacement, bom))
	if old == "" {
		return "", 0, errors.New("old_string is empty")
	}
	changed, err = within(content, func(body string) (string, error) {
		plain := toLF(body)
		count = strings.Count(plain, old)
		switch {
		case count == 0 && lossy(body, old):
			return "", errLossy
		case count == 0:
			return "", errors.New("old_string was not found. Read the file, and copy the text with its exact spaces but without line numbers")
		case !all && strings.Index(plain, old) != strings.LastIndex(plain, old):
			return "", fmt.Errorf("old_string occurs %d times. Add the text around it, or set replace_all", max(count, 2))
		case len(body)+count*(len(replacement)-len(old)) > MaxSize:
			return "", ErrTooLarge
		}
		return splice(body, plain, old, replacement), nil
	})
	return changed, count, err
}

// splice finds old in plain, which is body with LF endings, and replaces it in
// body. What old and replacement share at either end is only there to find the
// place, and so keeps its bytes.
func splice(body, plain, old, replacement string) string {
	head, tail := shared(old, replacement)
	insert := replacement[head : len(replacement)-tail]
	insertCRLF := strings.ReplaceAll(insert, "\n", "\r\n")
	var out strings.Builder
	at, lineEnd, crlf := 0, -1, false
	for {
		i := strings.Index(plain, old)
		if i < 0 {
			return out.String() + body[at:]
		}
		start := advance(body, at, i+head)
		if start > lineEnd { // once a line, as one line may hold very many matches
			rest, _, _ := strings.Cut(body[start:], "\n")
			lineEnd, crlf = start+len(rest), endingAt(body, start) == "\r\n"
		}
		out.WriteString(body[at:start])
		if crlf {
			out.WriteString(insertCRLF)
		} else {
			out.WriteString(insert)
		}
		end := advance(body, start, len(old)-head-tail)
		at = advance(body, end, tail)
		out.WriteString(body[end:at])
		plain = plain[i+len(old):]
	}
}

// shared returns how many bytes a and b have in common at their start, and of
// the rest, at their end.
func shared(a, b string) (head, tail int) {
	n := min(len(a), len(b))
	for head < n && a[head] == b[head] {
		head++
	}
	for head+tail < n && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

// advance moves an offset on by n bytes, counting CRLF as one.
func advance(body string, offset, n int) int {
	for range n {
		if strings.HasPrefix(body[offset:], "\r\n") {
			offset++
		}
		offset++
	}
	return offset
}

// Line is a change to one line, as a tool's argument.
type Line struct {
	// Number counts from 1, in the text before any of the changes.
	Number int `json:"line_number"`
	// Text takes the line's place, and may be several lines. Empty deletes the
	// line. If it does not end in a line break, the line keeps its own.
	Text string `json:"new_line"`
}

// CheckLines reports changes that fit no text.
func CheckLines(edits []Line) error {
	if len(edits) == 0 {
		return errors.New("edits is empty")
	}
	seen := map[int]bool{}
	for _, e := range edits {
		switch {
		case e.Number < 1:
			return fmt.Errorf("line_number %d is out of range: lines count from 1", e.Number)
		case seen[e.Number]:
			return fmt.Errorf("line_number %d is given twice", e.Number)
		}
		seen[e.Number] = true
	}
	return nil
}

// ReplaceLines makes all of the changes, or none.
func ReplaceLines(content string, edits []Line) (string, error) {
	if err := CheckLines(edits); err != nil {
		return "", err
	}
	edits = slices.SortedFunc(slices.Values(edits), func(a, b Line) int { return cmp.Compare(a.Number, b.Number) })
	return within(content, func(body string) (string, error) {
		var out strings.Builder
		number, offset := 0, 0
		for line := range strings.Lines(body) {
			if number++; len(edits) == 0 || edits[0].Number != number {
				out.WriteString(line)
			} else {
				if lossy(line, edits[0].Text) {
					return "", errLossy
				}
				text := toLF(strings.TrimPrefix(edits[0].Text, bom))
				if text != "" && strings.HasSuffix(line, "\n") {
					text = strings.TrimSuffix(text, "\n") + "\n"
				}
				out.WriteString(strings.ReplaceAll(text, "\n", endingAt(body, offset)))
				edits = edits[1:]
			}
			offset += len(line)
		}
		if len(edits) > 0 {
			return "", fmt.Errorf("line_number %d is out of range: the file has %d lines", edits[0].Number, number)
		}
		return out.String(), nil
	})
}

// Overwrite returns replacement with the byte order mark and encoding of
// content, and with CRLF endings if most of its lines have them.
func Overwrite(content, replacement string) (string, error) {
	changed, err := within(content, func(body string) (string, error) {
		if lossy(body, replacement) {
			return "", errLossy
		}
		text := replacement
		if body != content { // the file brings its own mark
			text = strings.TrimPrefix(text, bom)
		}
		if 2*strings.Count(body, "\r\n") > strings.Count(body, "\n") {
			text = strings.ReplaceAll(toLF(text), "\n", "\r\n")
		}
		return text, nil
	})
	if errors.Is(err, ErrBinary) {
		return replacement, nil
	}
	return changed, err
}
