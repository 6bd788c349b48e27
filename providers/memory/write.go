package memory

import (
	"context"
	"fmt"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/edit"
	"github.com/harness/harness/internal/notes"
	"github.com/harness/harness/internal/text"
)

type nameArgs struct {
	FileName string `json:"file_name"`
}

type writeArgs struct {
	nameArgs
	Content     string `json:"content"`
	Description string `json:"description,omitempty"`
}

type replaceArgs struct {
	nameArgs
	OldString  string `json:"old_string"`
	NewString  string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
}

type replaceLinesArgs struct {
	nameArgs
	Edits []edit.Line `json:"edits"`
}

func write(ctx context.Context, in writeArgs) (string, error) {
	err := notes.Update(ctx, filesOf(ctx), in.FileName, func(old *agent.File) (*agent.File, error) {
		if old == nil {
			all, err := filesOf(ctx).List(ctx)
			if err != nil {
				return nil, err
			}
			if len(all) >= maxFiles {
				return nil, fmt.Errorf("memory holds at most %d files; delete or merge some", maxFiles)
			}
		}
		return &agent.File{Name: in.FileName, Content: in.Content, Description: text.Line(in.Description, notes.MaxName)}, nil
	})
	return fmt.Sprintf("Wrote %d bytes to %q.", len(in.Content), in.FileName), err
}

func remove(ctx context.Context, in nameArgs) (string, error) {
	err := notes.Update(ctx, filesOf(ctx), in.FileName, func(old *agent.File) (*agent.File, error) {
		if old == nil && !agent.CallFrom(ctx).Retry {
			return nil, notes.NotFound(in.FileName)
		}
		return nil, nil
	})
	return fmt.Sprintf("Deleted %q.", in.FileName), err
}

func replace(ctx context.Context, in replaceArgs) (string, error) {
	var count int
	err := rewrite(ctx, in.FileName, func(content string) (changed string, err error) {
		changed, count, err = edit.Replace(content, in.OldString, in.NewString, in.ReplaceAll)
		return changed, err
	})
	return fmt.Sprintf("Replaced %d occurrence(s) in %q.", count, in.FileName), err
}

func replaceLines(ctx context.Context, in replaceLinesArgs) (string, error) {
	err := rewrite(ctx, in.FileName, func(content string) (string, error) { return edit.ReplaceLines(content, in.Edits) })
	return fmt.Sprintf("Replaced %d line(s) in %q.", len(in.Edits), in.FileName), err
}

// rewrite changes the content of a file that exists, and keeps its description.
func rewrite(ctx context.Context, name string, change func(string) (string, error)) error {
	return notes.Update(ctx, filesOf(ctx), name, func(old *agent.File) (*agent.File, error) {
		if old == nil {
			return nil, notes.NotFound(name)
		}
		content, err := change(old.Content)
		return &agent.File{Name: name, Content: content, Description: old.Description}, err
	})
}
