package chat

import (
	"strconv"
	"strings"
	"sync"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	source "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/text"
)

// The syntax tree is drawn here, not by a ready-made renderer, so that text is
// made safe after its entities are decoded, no link hides its address, and no
// command pays at its start for a highlighter's lexers.
var markdownParser = sync.OnceValue(func() parser.Parser {
	return goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough)).Parser()
})

const (
	// A text with a longer line or paragraph is shown as it is, since some take
	// quadratic time to parse.
	maxLine      = 4 << 10
	maxParagraph = 32 << 10
	// minWidth is where nested blocks stop being indented.
	minWidth = 8
)

// markdown returns foreign Markdown as safe lines no wider than width.
func markdown(style console.Style, s string, width int) string {
	for end, most := range map[string]int{"\n": maxLine, "\n\n": maxParagraph} {
		for part := range strings.SplitSeq(s, end) {
			if len(part) > most {
				return wrap(text.Safe(s), width)
			}
		}
	}
	p := page{style, []byte(s)}
	return p.blocks(markdownParser().Parse(source.NewReader(p.source)), width)
}

type page struct {
	console.Style
	source []byte
}

func (p page) blocks(parent ast.Node, width int) string {
	list, ok := parent.(*ast.List)
	if !ok {
		list, ok = parent.Parent().(*ast.List)
	}
	gap := "\n\n"
	if ok && list.IsTight {
		gap = "\n"
	}
	var blocks []string
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if _, item := n.(*ast.ListItem); !item {
			blocks = append(blocks, p.block(n, width))
			continue
		}
		mark := "- "
		if list.IsOrdered() {
			mark = strconv.Itoa(list.Start+len(blocks)) + ". "
		}
		blocks = append(blocks, p.nested(n, hang, mark, width))
	}
	return strings.Join(blocks, gap)
}

func (p page) nested(n ast.Node, indent func(mark, lines string) string, mark string, width int) string {
	if inner := width - lipgloss.Width(mark); inner >= minWidth {
		return indent(p.Dim(mark), p.blocks(n, inner))
	}
	return p.blocks(n, width)
}

func (p page) block(n ast.Node, width int) string {
	switch n := n.(type) {
	case *ast.Heading:
		if !p.Color {
			return wrap(strings.Repeat("#", n.Level)+" "+p.inline(n, lipgloss.Style{}), width)
		}
		return wrap(p.inline(n, lipgloss.NewStyle().Bold(true).Foreground(lipgloss.Magenta)), width)
	case *ast.List:
		return p.blocks(n, width)
	case *ast.Blockquote:
		return p.nested(n, margin, "│ ", width)
	case *ast.ThematicBreak:
		return p.Dim(strings.Repeat("─", min(width, 40)))
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		return margin(p.Dim("  "), fold(p.code(n), width-2))
	case *ast.HTMLBlock:
		raw := n.Lines().Value(p.source)
		if n.HasClosure() {
			raw = append(raw, n.ClosureLine.Value(p.source)...)
		}
		return wrap(text.Safe(strings.TrimSpace(string(raw))), width)
	case *ast.LinkReferenceDefinition:
		return wrap(p.Dim(text.Safe("["+string(n.Label)+"]: "+string(n.Destination))), width)
	case *gfm.Table:
		return p.table(n, width)
	}
	return wrap(p.inline(n, lipgloss.Style{}), width)
}

func (p page) code(n ast.Node) string {
	code := strings.TrimSuffix(string(n.Lines().Value(p.source)), "\n")
	if fenced, ok := n.(*ast.FencedCodeBlock); ok && string(fenced.Language(p.source)) == "diff" {
		return strings.SplitN(p.Diff("--- \n+++ \n"+code+"\n"), "\n", 3)[2]
	}
	return p.Cyan(text.Safe(code))
}

func (p page) table(n *gfm.Table, width int) string {
	var rows [][]string
	for row := n.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			cells = append(cells, detab(p.inline(cell, lipgloss.NewStyle().Bold(len(rows) == 0))))
		}
		rows = append(rows, cells)
	}
	if width < len(n.Alignments)*minWidth { // no room for columns, so each row is a paragraph
		var lines []string
		for _, cells := range rows {
			lines = append(lines, hang("- ", wrap(strings.Join(cells, " · "), width-2)))
		}
		return strings.Join(lines, "\n")
	}
	t := table.New().Headers(rows[0]...).Rows(rows[1:]...).BorderStyle(lipgloss.NewStyle().Faint(p.Color)).
		StyleFunc(func(_, column int) lipgloss.Style {
			cell := lipgloss.NewStyle().Padding(0, 1)
			if n.Alignments[column] == gfm.AlignRight {
				return cell.Align(lipgloss.Right)
			}
			return cell
		})
	if natural := t.String(); lipgloss.Width(natural) <= width {
		return natural
	}
	return t.Width(width).String()
}

func (p page) inline(parent ast.Node, look lipgloss.Style) string {
	var b strings.Builder
	write := func(look lipgloss.Style, raw []byte) {
		safe := strings.ReplaceAll(text.Safe(string(raw)), "\n", " ")
		if p.Color {
			safe = look.Render(safe)
		}
		b.WriteString(safe)
	}
	link := func(n ast.Node, address []byte) {
		label := p.inline(n, look)
		if b.WriteString(label); ansi.Strip(label) != string(address) {
			write(look.Faint(true), []byte(" ("+string(address)+")"))
		}
	}
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		switch n := n.(type) {
		case *ast.Text:
			raw := n.Value(p.source)
			if !n.IsRaw() {
				raw = util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(raw)))
			}
			if write(look, raw); n.SoftLineBreak() || n.HardLineBreak() {
				b.WriteByte('\n')
			}
		case *ast.CodeSpan:
			if p.Color {
				b.WriteString(p.inline(n, look.Foreground(lipgloss.Cyan)))
			} else {
				b.WriteString("`" + p.inline(n, look) + "`")
			}
		case *ast.Emphasis:
			b.WriteString(p.inline(n, look.Bold(look.GetBold() || n.Level > 1).Italic(look.GetItalic() || n.Level == 1)))
		case *gfm.Strikethrough:
			b.WriteString("~~" + p.inline(n, look.Faint(true)) + "~~")
		case *ast.Link:
			link(n, n.Destination)
		case *ast.Image:
			link(n, n.Destination)
		case *ast.AutoLink:
			write(look, n.Label(p.source))
		case *ast.RawHTML:
			write(look, n.Segments.Value(p.source))
		}
	}
	return b.String()
}
