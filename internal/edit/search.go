package edit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"sync"

	"github.com/harness/harness/internal/text"
)

// maxPattern is the most bytes of a regular expression.
const maxPattern = 1000

const (
	// A text is searched in chunks of whole lines. A line longer than a chunk is
	// searched in overlapping pieces, at whose edges ^ and $ also match.
	chunkSize = 1 << 20
	overlap   = 4 << 10
	// A longer line than maxSnippet is shown from a little before its match.
	maxSnippet = 240
	lead       = 80
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// Pattern finds the lines that match a regular expression. It is safe for many
// goroutines.
type Pattern struct {
	re *regexp.Regexp
	// needles, if any, spare the expression all lines that hold none of them.
	needles []needle
	// automata spare it most of the rest.
	automata sync.Pool
}

// Compile reads a regular expression, which ignores letter case unless it
// starts with (?-i).
func Compile(expr string) (*Pattern, error) {
	if expr == "" || len(expr) > maxPattern {
		return nil, fmt.Errorf("regex_pattern must be 1 to %d bytes long", maxPattern)
	}
	tree, err := syntax.Parse(expr, syntax.Perl|syntax.FoldCase)
	if err != nil {
		return nil, fmt.Errorf(`regex_pattern: %w. The syntax is RE2; put \ before a literal ( [ { * + ? or \`, err)
	}
	prog, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	p := &Pattern{needles: needlesFor(required(tree))}
	p.automata.New = func() any { return newAutomaton(prog) }
	p.re, err = regexp.Compile("(?i)" + expr)
	return p, err
}

// Match is a line that matches.
type Match struct {
	// Line counts from 1.
	Line int
	// Text is the line or, if that is long, the part around its first match and
	// the [Range.Column] at which that part starts.
	Text string
}

// Search calls found for each line of r that matches, until it returns false.
// Its memory does not grow with r. It returns [ErrBinary] if r is not text.
func (p *Pattern) Search(r io.Reader, found func(Match) bool) error {
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	s := search{Pattern: p, automaton: p.automata.Get().(*automaton), found: found, line: 1}
	defer p.automata.Put(s.automaton)
	for held, first := 0, true; ; first = false {
		n, err := io.ReadFull(r, chunk[held:])
		last := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		data := chunk[:held+n]
		switch {
		case err != nil && !last:
			return err
		case first && isUTF16(data):
			return p.Search(decoded(io.MultiReader(bytes.NewReader(data), r)), found)
		case first && isBinary(data):
			return ErrBinary
		case first:
			data = bytes.TrimPrefix(data, []byte(bom))
		}
		if last {
			s.scan(data)
			return nil
		}
		end := bytes.LastIndexByte(data, '\n') + 1
		if end == 0 {
			if !s.scan(data) {
				return nil
			}
			s.column += len(data) - overlap
			held = copy(chunk[:], data[len(data)-overlap:])
			continue
		}
		if !s.scan(data[:end]) {
			return nil
		}
		s.line, s.column = s.line+bytes.Count(data[:end], newline), 0
		held = copy(chunk[:], data[end:])
	}
}

var newline = []byte{'\n'}

// search is the progress through one text.
type search struct {
	*Pattern
	automaton *automaton
	found     func(Match) bool
	// line and column are where the present chunk starts.
	line, column int
	reported     int
}

// scan searches a chunk, and reports whether to go on.
func (s *search) scan(data []byte) bool {
	next := slices.Repeat([]int{-1}, len(s.needles))
	number, counted := s.line, 0
	for from := 0; from < len(data); {
		at := candidate(s.needles, next, data, from)
		if at == len(data) {
			break
		}
		start := from + bytes.LastIndexByte(data[from:at], '\n') + 1
		line, _, _ := bytes.Cut(data[start:], newline)
		from = start + len(line) + 1
		line = bytes.TrimSuffix(line, []byte{'\r'})
		if s.automaton.rulesOut(line) || !s.re.Match(line) {
			continue
		}
		number, counted = number+bytes.Count(data[counted:start], newline), start
		if number == s.reported {
			continue
		}
		s.reported = number
		if !s.found(Match{Line: number, Text: s.snippet(line, number)}) {
			return false
		}
	}
	return true
}

func (s *search) snippet(line []byte, number int) string {
	column := 0
	if number == s.line {
		column = s.column
	}
	if column == 0 && len(line) <= maxSnippet {
		return shown(string(line))
	}
	at := s.re.FindIndex(line)[0]
	before := text.Tail(string(line[max(at-2*lead, 0):at]), lead)
	part := text.Head(before+string(line[at:min(at+2*maxSnippet, len(line))]), maxSnippet)
	return fmt.Sprintf("[long line, from column %d] %s…", column+at-len(before)+1, shown(part))
}
