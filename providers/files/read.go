package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/edit"
)

type readArgs struct {
	FileName string `json:"file_name"`
	edit.Range
}

func (p *provider) read(ctx context.Context, in readArgs) (page string, err error) {
	w, at, err := p.locate(ctx, in.FileName, reading)
	if err != nil {
		return "", err
	}
	err = w.with(at.real, func(dir folder, entry fs.FileInfo) error {
		return readFile(ctx, dir, entry, func(r io.Reader) (err error) {
			page, err = edit.Page(r, in.Range, pageSize(ctx))
			return err
		})
	})
	return page, about(in.FileName, err)
}

// pageSize leaves room for the line that says how to go on.
func pageSize(ctx context.Context) int { return agent.CallFrom(ctx).Session.Settings.PageSize() - 200 }

type lsArgs struct {
	Directory   string `json:"directory,omitempty"`
	GlobPattern string `json:"glob_pattern,omitempty"`
	Offset      int    `json:"offset,omitempty"`
}

func (p *provider) ls(ctx context.Context, in lsArgs) (string, error) {
	wanted, err := edit.Glob(in.GlobPattern)
	if err != nil {
		return "", err
	}
	w, at, err := p.locate(ctx, in.Directory, reading)
	if err != nil {
		return "", err
	}
	dir, err := w.descend(at.real, false)
	if err != nil {
		return "", about(in.Directory, err)
	}
	defer dir.close()
	entries, err := w.list(dir, at.real)
	if err != nil {
		return "", about(in.Directory, err)
	}
	var folders, others []string
	for _, entry := range entries {
		switch name := quoted(entry.Name()); {
		case !wanted(entry.Name()):
		case entry.IsDir():
			folders = append(folders, name+"/")
		case entry.Mode()&fs.ModeSymlink != 0:
			others = append(others, name+" (link)")
		default:
			others = append(others, name)
		}
	}
	rows := slices.Concat(folders, others)
	var page strings.Builder
	for i, size := max(in.Offset, 1)-1, pageSize(ctx); i < len(rows); i++ {
		if page.Len() > 0 && page.Len()+len(rows[i]) >= size {
			return page.String() + fmt.Sprintf("[%d more entries follow. Go on with offset=%d.]", len(rows)-i, i+1), nil
		}
		page.WriteString(rows[i] + "\n")
	}
	return cmp.Or(page.String(), "[No entries.]"), nil
}

// list returns a folder's entries in order of name, less those that are protected.
func (w *workspace) list(dir folder, name string) ([]fs.FileInfo, error) {
	entries, err := dir.list()
	entries = slices.DeleteFunc(entries, func(entry fs.FileInfo) bool { return w.protects(name+"/"+entry.Name(), entry) })
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return cmp.Compare(a.Name(), b.Name()) })
	return entries, err
}

// quoted keeps a name that holds a line break on its one line.
func quoted(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(name)
	}
	return name
}
