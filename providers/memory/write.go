package memory

import (
	"context"
	"fmt"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/edit"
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

func (p provider) write(ctx context.Context, in writeArgs) (string, error) {
	err := p.update(ctx, in.FileName, func(old *agent.File) (*agent.File, error) {
		if old == nil {
			all, err := p.files(ctx).List(ctx)
			if err != nil {
				return nil, err
			}
			if len(all) >= maxFiles {
				return nil, fmt.Errorf("memory holds at most %d files; delete or merge some", maxFiles)
			}
		}
		return &agent.File{Name: in.FileName, Content: in.Content, Description: text.Line(in.Description, maxName)}, nil
	})
	return fmt.Sprintf("Wrote %d bytes to %q.", len(in.Content), in.FileName), err
}

func (p provider) delete(ctx context.Context, in nameArgs) (string, error) {
	err := p.update(ctx, in.FileName, func(old *agent.File) (*agent.File, error) {
		if old == nil && !agent.CallFrom(ctx).Retry {
			return nil, notFound(in.FileName)
		}
		return nil, nil
	})
	return fmt.Sprintf("Deleted %q.", in.FileName), err
}

func (p provider) replace(ctx context.Context, in replaceArgs) (string, error) {
	var count int
	err := p.edit(ctx, in.FileName, func(content string) (changed string, err error) {
		changed, count, err = edit.Replace(content, in.OldString, in.NewString, in.ReplaceAll)
		return changed, err
	})
	return fmt.Sprintf("Replaced %d occurrence(s) in %q.", count, in.FileName), err
}

func (p provider) replaceLines(ctx context.Context, in replaceLinesArgs) (string, error) {
	err := p.edit(ctx, in.FileName, func(content string) (string, error) { return edit.ReplaceLines(content, in.Edits) })
	return fmt.Sprintf("Replaced %d line(s) in %q.", len(in.Edits), in.FileName), err
}

// edit changes the content of a file that exists, and keeps its description.
func (p provider) edit(ctx context.Context, name string, change func(string) (string, error)) error {
	return p.update(ctx, name, func(old *agent.File) (*agent.File, error) {
		if old == nil {
			return nil, notFound(name)
		}
		content, err := change(old.Content)
		return &agent.File{Name: name, Content: content, Description: old.Description}, err
	})
}

func (p provider) update(ctx context.Context, name string, change func(*agent.File) (*agent.File, error)) error {
	if err := checkName(name); err != nil {
		return err
	}
	return p.files(ctx).Update(ctx, name, func(old *agent.File) (*agent.File, error) {
		file, err := change(old)
		if err == nil && file != nil && len(file.Content) > maxSize {
			return nil, tooLarge(name)
		}
		return file, err
	})
}

func tooLarge(name string) error {
	return fmt.Errorf("%q is over the limit of %d MB for a memory file; split it", name, maxSize>>20)
}
