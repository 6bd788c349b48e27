package chat

import (
	"cmp"
	"io"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// screen is the scrollback, and the frame below it that is redrawn.
//
// Bubble Tea loses lines if more are printed at once than fit above the frame,
// and does not keep the order of two prints. So one piece is printed at a time,
// cut to fit, and the frame stands still meanwhile.
type screen struct {
	width, height int // zero until the terminal has told
	frame         string
	blocks        []block  // not yet laid out
	lines         []string // not yet printed
	printing      bool
	compact       bool // the latest block was a line in a list
}

// A block is laid out only when the window's width is known.
type block struct {
	layout  func(width int) string
	compact bool
}

type printed struct{}

func (s *screen) resize(width, height int) {
	s.width, s.height = cmp.Or(width, 80), max(cmp.Or(height, 24), 2)
}

// print adds a paragraph to the scrollback.
func (s *screen) print(layout func(width int) string) {
	s.blocks = append(s.blocks, block{layout: layout})
}

// list adds a block that needs no blank line after another of its kind.
func (s *screen) list(layout func(width int) string) {
	s.blocks = append(s.blocks, block{layout, true})
}

func (s *screen) idle() bool { return !s.printing && len(s.blocks)+len(s.lines) == 0 }

func (s *screen) layOut() {
	for _, b := range s.blocks {
		if !b.compact || !s.compact {
			s.lines = append(s.lines, "")
		}
		s.lines, s.compact = append(s.lines, strings.Split(b.layout(s.width), "\n")...), b.compact
	}
	s.blocks = nil
}

// draw renews the frame, and returns the command that prints the next piece.
func (s *screen) draw(frame func() []string) tea.Cmd {
	if s.printing || s.width == 0 {
		return nil
	}
	s.layOut()
	rows := last(frame(), s.height-1)
	for i, row := range rows {
		rows[i] = ansi.Truncate(row, s.width, "…")
	}
	s.frame = strings.Join(rows, "\n")
	if len(s.lines) == 0 {
		return nil
	}
	n := min(len(s.lines), s.height-max(len(rows), 1))
	piece := cmp.Or(strings.Join(s.lines[:n], "\n"), " ") // an empty one would be skipped
	s.lines, s.printing = s.lines[n:], true
	return tea.Sequence(tea.Println(piece), func() tea.Msg { return printed{} })
}

func last[T any](items []T, n int) []T { return items[max(0, len(items)-max(n, 0)):] }

// wrap breaks prose between words. ansi.Wrap alone lets a hyphen pass the edge.
func wrap(s string, width int) string { return fold(ansi.Wrap(detab(s), max(width, 1), ""), width) }

// fold breaks code at the edge, and keeps every space.
func fold(s string, width int) string { return restyle(ansi.Hardwrap(detab(s), max(width, 1), true)) }

func detab(s string) string { return strings.ReplaceAll(s, "\t", "    ") }

// restyle makes each line carry its own colours, so that lines can be cut off
// and given a margin.
func restyle(s string) string {
	var b strings.Builder
	w := lipgloss.NewWrapWriter(&b)
	_, _ = io.WriteString(w, s) // a Builder cannot fail
	_ = w.Close()
	return b.String()
}

// hang puts a mark before the first line, and as many spaces before the others.
func hang(mark, lines string) string {
	return mark + strings.ReplaceAll(lines, "\n", "\n"+strings.Repeat(" ", ansi.StringWidth(mark)))
}

// margin puts a mark before every line.
func margin(mark, lines string) string { return mark + strings.ReplaceAll(lines, "\n", "\n"+mark) }
