package edit

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// maxStates bounds an automaton's memory, at 2 KB a state.
const maxStates = 1000

// automaton rules out lines with one table look-up a byte, where the regexp
// package would try the expression at each. It is a DFA that is built as the text
// calls for it, and is for one goroutine at a time.
type automaton struct {
	prog   *syntax.Prog
	start  *state
	states map[string]*state
}

// state is how far all the attempts at a match have come.
type state struct {
	// next is by byte, and nil where not yet known. A line feed ends the line.
	next [256]*state
	// waiting are the instructions that look at the next byte.
	waiting []uint32
	// last is like the byte before, as far as ^ and \b can tell.
	last rune
}

// maybe is where a match leads, and so does what is left to the regexp package:
// a byte that is not ASCII, or a state too many.
var maybe = new(state)

const edge = -1 // of a line, in place of a byte

func newAutomaton(prog *syntax.Prog) *automaton {
	return &automaton{prog: prog, start: &state{last: edge}, states: map[string]*state{}}
}

// rulesOut reports whether a line, which holds no line feed, is sure not to match.
func (a *automaton) rulesOut(line []byte) bool {
	s := a.start
	for _, c := range line {
		if s.next[c] == nil {
			s.next[c] = a.step(s, rune(c))
		}
		if s = s.next[c]; s == maybe {
			return false
		}
	}
	if s.next['\n'] == nil {
		s.next['\n'] = a.step(s, edge)
	}
	return s.next['\n'] != maybe
}

func (a *automaton) step(from *state, c rune) *state {
	if c >= utf8.RuneSelf {
		return maybe
	}
	var waiting []uint32
	seen := make([]bool, len(a.prog.Inst))
	for todo := append([]uint32{uint32(a.prog.Start)}, from.waiting...); len(todo) > 0; todo = todo[1:] {
		if seen[todo[0]] {
			continue
		}
		seen[todo[0]] = true
		switch inst := &a.prog.Inst[todo[0]]; inst.Op {
		case syntax.InstMatch:
			return maybe
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if inst.MatchEmptyWidth(from.last, c) {
				todo = append(todo, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(c) {
				waiting = append(waiting, inst.Out)
			}
		}
	}
	if c == edge {
		return a.start
	}
	slices.Sort(waiting)
	last := ' '
	if syntax.IsWordChar(c) {
		last = 'a'
	}
	key := fmt.Sprint(last, waiting)
	if a.states[key] == nil {
		if len(a.states) == maxStates {
			return maybe
		}
		a.states[key] = &state{waiting: waiting, last: last}
	}
	return a.states[key]
}
