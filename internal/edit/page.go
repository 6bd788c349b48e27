package edit

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/harness/harness/internal/text"
)

// Range selects a part of a text. A tool's argument can embed it. The zero
// value selects all.
type Range struct {
	// Offset is the first line, counted from 1, and Limit the most lines.
	Offset int `json:"offset,omitempty" jsonschema:"first line"`
	Limit  int `json:"limit,omitempty"`
	// Column is the first byte of the first line, counted from 1. It leads
	// through a line that is longer than a page.
	Column int `json:"column,omitempty"`
}

// Page returns numbered lines of r, about size bytes at most, and then a line
// that says how to go on if there is more. Its memory does not grow with r.
func Page(r io.Reader, want Range, size int) (string, error) {
	if want.Offset < 0 || want.Limit < 0 || want.Column < 0 {
		return "", errors.New("offset, limit and column must not be negative")
	}
	in := bufio.NewReaderSize(decoded(r), 64<<10)
	switch start, err := in.Peek(sniff); {
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case len(start) == 0:
		return "[The file is empty.]", nil
	case isBinary(start):
		return "", ErrBinary
	}
	var page strings.Builder
	first, skip := max(want.Offset, 1), max(want.Column-1, 0)
	for number := 1; ; number++ {
		keep := size
		if number < first {
			keep = 0
		}
		line, length, err := readLine(in, skip, keep)
		switch {
		case errors.Is(err, io.EOF) && number <= first:
			return "", fmt.Errorf("offset %d is past the end: the file has %d lines", first, number-1)
		case errors.Is(err, io.EOF):
			return page.String(), nil
		case err != nil:
			return "", err
		case number < first:
			continue
		case skip > length:
			return "", fmt.Errorf("column %d is past the end: line %d has %d bytes", want.Column, number, length)
		}
		row := fmt.Sprintf("%d\t%s\n", number, shown(line))
		fits := skip+len(line) == length && page.Len()+len(row) <= size
		switch {
		case number > first && (!fits || number-first == want.Limit):
			return page.String() + fmt.Sprintf("[More lines follow. Go on with offset=%d.]", number), nil
		case !fits:
			return cutLine(number, line, skip, length, size), nil
		}
		page.WriteString(row)
		skip = 0
	}
}

// cutLine is the page for a line that does not fit one.
func cutLine(number int, line string, skip, length, size int) string {
	line = text.Head(line, len(line)-1)
	for len(shown(line)) > size {
		line = text.Head(line, len(line)*3/4)
	}
	return fmt.Sprintf("%d\t%s\n[Line %[1]d has %[3]d bytes and was cut. Go on with offset=%[1]d, column=%[4]d, or skip it with offset=%[5]d.]",
		number, shown(line), length, skip+len(line)+1, number+1)
}

// readLine consumes a line. It returns at most keep of its bytes after the
// first skip, and its whole length. Neither includes its ending.
func readLine(in *bufio.Reader, skip, keep int) (part string, length int, err error) {
	var kept []byte
	var previous byte
	for {
		piece, err := in.ReadSlice('\n')
		rest := piece[min(max(skip-length, 0), len(piece)):]
		kept = append(kept, rest[:min(keep-len(kept), len(rest))]...)
		length += len(piece)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			previous = piece[len(piece)-1]
			continue
		case err == nil:
			if len(piece) > 1 {
				previous = piece[len(piece)-2]
			}
			if length--; previous == '\r' {
				length--
			}
		case length == 0 || !errors.Is(err, io.EOF):
			return "", 0, err
		}
		return string(kept[:min(len(kept), max(length-skip, 0))]), length, nil
	}
}
