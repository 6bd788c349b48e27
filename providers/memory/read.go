package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/edit"
	"github.com/harness/harness/internal/notes"
)

func pageSize(ctx context.Context) int { return agent.CallFrom(ctx).Session.Settings.PageSize() }

type readArgs struct {
	nameArgs
	edit.Range
}

type lsArgs struct {
	GlobPattern string `json:"glob_pattern,omitempty"`
}

type grepArgs struct {
	RegexPattern string `json:"regex_pattern"`
	lsArgs
}

func read(ctx context.Context, in readArgs) (string, error) {
	if strings.EqualFold(in.FileName, notes.Index) {
		return ls(ctx, lsArgs{})
	}
	if err := notes.CheckName(in.FileName); err != nil {
		return "", err
	}
	file, err := filesOf(ctx).Read(ctx, in.FileName)
	if errors.Is(err, agent.ErrNotFound) {
		err = notes.NotFound(in.FileName)
	}
	if err != nil {
		return "", err
	}
	return edit.Page(strings.NewReader(file.Content), in.Range, pageSize(ctx))
}

func ls(ctx context.Context, in lsArgs) (string, error) {
	files, err := matching(ctx, in.GlobPattern)
	var lines []string
	for _, f := range files {
		lines = append(lines, fmt.Sprintf("%s (%d bytes)%s", f.Name, f.Size, describe(f)))
	}
	return cmp.Or(strings.Join(lines, "\n"), "No files."), err
}

func grep(ctx context.Context, in grepArgs) (string, error) {
	pattern, err := edit.Compile(in.RegexPattern)
	if err != nil {
		return "", err
	}
	files, err := matching(ctx, in.GlobPattern)
	if err != nil {
		return "", err
	}
	var b strings.Builder
	for _, f := range files {
		file, err := filesOf(ctx).Read(ctx, f.Name)
		if err == nil {
			err = pattern.Search(strings.NewReader(file.Content), func(m edit.Match) bool {
				fmt.Fprintf(&b, "%s:%d: %s\n", f.Name, m.Line, m.Text)
				return b.Len() < pageSize(ctx)
			})
		}
		switch {
		case errors.Is(err, agent.ErrNotFound), errors.Is(err, edit.ErrBinary):
		case err != nil:
			return "", err
		case b.Len() >= pageSize(ctx):
			return b.String() + "There may be more; narrow the search.", nil
		}
	}
	return cmp.Or(strings.TrimSuffix(b.String(), "\n"), "No matches."), nil
}

// matching lists the files whose names match a glob, whatever their letter case.
func matching(ctx context.Context, glob string) ([]agent.File, error) {
	wanted, err := edit.Glob(glob)
	if err != nil {
		return nil, err
	}
	files, err := sorted(ctx, filesOf(ctx))
	return slices.DeleteFunc(files, func(f agent.File) bool { return !wanted(f.Name) }), err
}
