// Package parse finds what a shell command would run, set and write, as the
// subjects that rules match. Whatever it cannot know, it reports as opaque.
package parse

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/harness/harness/agent"
)

// Limits on nesting: of the syntax tree, in which each && of a chain takes two
// levels, and of commands that run commands.
const (
	maxDepth    = 1000
	maxWrappers = 16
)

// Context is where a command runs.
type Context struct {
	// Shell is the program that reads the command.
	Shell string
	// Workspace and Dir, the working directory, are absolute.
	Workspace, Dir string
}

// Subjects returns a subject for each command, assignment and writing redirect.
// An assignment is the one word NAME=VALUE. A redirect is the words ">" and its
// path, which is relative to the workspace if it lies there.
func Subjects(command string, in Context) ([]agent.Subject, error) {
	f := finder{Context: in}
	if err := f.script(command, in.Shell); err != nil {
		return nil, fmt.Errorf("the command was not run, as it cannot be parsed: %w", err)
	}
	if f.tooDeep {
		return nil, errors.New("the command is nested too deeply: split it up, or put it in a script")
	}
	if f.moves && f.relativeWrite != "" {
		f.opaque(f.relativeWrite)
	}
	return f.subjects, nil
}

type finder struct {
	Context
	subjects []agent.Subject
	// A write to a relative path could be anywhere, if the command changes directory.
	moves           bool
	relativeWrite   string
	depth, wrappers int
	tooDeep         bool
}

func (f *finder) add(words ...string) {
	f.subjects = append(f.subjects, agent.Subject{Kind: agent.SubjectCommand, Text: strings.Join(words, " "), Words: words})
}

func (f *finder) opaque(text string) {
	f.subjects = append(f.subjects, agent.Subject{Kind: agent.SubjectOpaque, Text: text})
}

func (f *finder) script(text, shell string) error {
	lang := syntax.LangPOSIX
	if path.Base(shell) == "bash" {
		lang = syntax.LangBash
	}
	file, err := syntax.NewParser(syntax.Variant(lang)).Parse(strings.NewReader(text), "")
	if err != nil {
		return err
	}
	// The parser takes a carriage return for a space, where shells take it for a
	// letter. And $'...' ends in different places in the shells that may be sh.
	if strings.Contains(text, "\r") || lang == syntax.LangPOSIX && strings.Contains(text, "$'") {
		f.opaque(text)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			f.depth--
			return true
		}
		if f.tooDeep = f.tooDeep || f.depth >= maxDepth; f.tooDeep {
			return false
		}
		f.depth++
		f.node(source(text), node)
		return true
	})
	return nil
}

func (f *finder) node(src source, node syntax.Node) {
	switch n := node.(type) {
	case *syntax.CallExpr:
		f.command(src.words(n.Args))
	case *syntax.Assign:
		f.assign(src, n)
	case *syntax.DeclClause:
		f.declare(src, n)
	case *syntax.WordIter: // a loop assigns its variable
		for _, item := range src.words(n.Items) {
			f.add(n.Name.Value + "=" + item.text)
		}
		if len(n.Items) == 0 {
			f.opaque(src.of(n))
		}
	case *syntax.Redirect:
		f.redirect(src, n)
	case *syntax.TestClause:
		f.add("[[")
	}
	if evaluates(node) {
		f.opaque(src.of(node))
	}
}

// evaluates reports constructs that change what a name runs, or can run text as
// code. Bash does so with any variable in arithmetic, an index included.
func evaluates(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.FuncDecl, *syntax.CoprocClause, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop, *syntax.ExtGlob:
		return true
	case *syntax.ArithmExp:
		return !constant(n.X)
	case *syntax.Assign:
		return !constant(n.Index)
	case *syntax.ArrayElem:
		return !constant(n.Index)
	case *syntax.ParamExp:
		return n.Excl || !constant(n.Index) ||
			n.Slice != nil && (!constant(n.Slice.Offset) || !constant(n.Slice.Length)) ||
			n.Exp != nil && slices.Contains([]syntax.ParExpOperator{syntax.AssignUnset, syntax.AssignUnsetOrNull, syntax.OtherParamOps}, n.Exp.Op)
	case *syntax.UnaryTest:
		return n.Op == syntax.TsVarSet || n.Op == syntax.TsRefVar
	case *syntax.BinaryTest:
		return slices.Contains([]syntax.BinTestOperator{syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr}, n.Op)
	}
	return false
}

// constant reports whether arithmetic, which may be absent, names no variable.
func constant(expr syntax.ArithmExpr) bool {
	switch x := expr.(type) {
	case nil:
		return true
	case *syntax.Word:
		return x.Lit() != "" && strings.Trim(x.Lit(), "0123456789@*") == ""
	case *syntax.BinaryArithm:
		return constant(x.X) && constant(x.Y)
	case *syntax.ParenArithm:
		return constant(x.X)
	case *syntax.UnaryArithm:
		return constant(x.X)
	}
	return false
}

func (f *finder) assign(src source, n *syntax.Assign) {
	switch {
	case n.Naked:
	case n.Value == nil || n.Append:
		_, value, _ := strings.Cut(src.of(n), "=")
		if n.Append {
			value = "${" + n.Name.Value + "}" + value
		}
		f.add(n.Name.Value + "=" + value)
	default:
		f.add(n.Name.Value + "=" + src.word(n.Value).text)
	}
	// Bash does arithmetic on what is assigned to these.
	if n.Name != nil && slices.Contains([]string{"RANDOM", "SRANDOM", "SECONDS", "OPTIND", "HISTCMD", "PS4"}, n.Name.Value) {
		f.opaque(src.of(n))
	}
}

// declare handles export and its kin. Their assignments are subjects of their own.
func (f *finder) declare(src source, n *syntax.DeclClause) {
	words := []string{n.Variant.Value}
	for _, arg := range n.Args {
		if arg.Name == nil { // an option such as -n, or a quoted or computed assignment
			f.opaque(src.of(n))
			if w := src.word(arg.Value); strings.Contains(w.text, "=") {
				f.add(w.text)
			}
		}
		words = append(words, src.of(arg))
	}
	f.add(words...)
}

func (f *finder) redirect(src source, n *syntax.Redirect) {
	if n.N != nil && strings.HasPrefix(n.N.Value, "{") { // assigns a variable
		f.opaque(src.of(n))
	}
	if n.Op == syntax.Hdoc || n.Op == syntax.DashHdoc || n.Op == syntax.WordHdoc {
		return
	}
	if _, piped := n.Word.Parts[0].(*syntax.ProcSubst); piped && len(n.Word.Parts) == 1 {
		return
	}
	target := src.word(n.Word)
	if !target.known || target.glob {
		f.opaque(src.of(n))
	}
	duplicates := (n.Op == syntax.DplIn || n.Op == syntax.DplOut) && strings.Trim(target.text, "0123456789-") == ""
	connects := strings.HasPrefix(target.text, "/dev/tcp/") || strings.HasPrefix(target.text, "/dev/udp/")
	switch {
	case duplicates, n.Op == syntax.RdrIn && !connects:
	case slices.Contains([]string{"/dev/null", "/dev/stdout", "/dev/stderr"}, target.text):
	case n.Op == syntax.DplOut && strings.ContainsAny(target.text, "$`"): // bash expands this word twice
		f.opaque(src.of(n))
	case strings.HasPrefix(target.text, "~"):
		f.add(">", target.text)
		if strings.Contains(target.text, "..") {
			f.opaque(src.of(n))
		}
	default:
		file := path.Clean(target.text)
		if !path.IsAbs(file) {
			file, f.relativeWrite = path.Join(f.Dir, file), src.of(n)
		}
		f.add(">", strings.TrimPrefix(file, f.Workspace+"/"))
	}
}
