package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/edit"
)

// change is the argument of a tool that gives a file new content.
type change interface {
	// check returns the file's name, and what is wrong whatever the file holds.
	check() (name string, err error)
	// apply returns the new content, and a report for the model.
	apply(old file) (content, report string, err error)
}

// file is a file as it is before a change. Its entry is nil if there is none.
type file struct {
	entry   fs.FileInfo
	content string
}

type writeArgs struct {
	FileName  string `json:"file_name"`
	Content   string `json:"content"`
	Overwrite bool   `json:"overwrite,omitempty"`
}

func (in writeArgs) check() (string, error) { return in.FileName, nil }

func (in writeArgs) apply(old file) (string, string, error) {
	if old.entry != nil && !in.Overwrite {
		return "", "", errors.New("it exists already. Set overwrite to replace it, or use file_access_replace")
	}
	content, err := edit.Overwrite(old.content, in.Content)
	return content, fmt.Sprintf("Wrote %d bytes to", len(content)), err
}

type replaceArgs struct {
	FileName   string `json:"file_name"`
	OldString  string `json:"old_string"`
	NewString  string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
}

func (in replaceArgs) check() (string, error) {
	if in.OldString == "" || in.OldString == in.NewString {
		return in.FileName, errors.New("old_string must not be empty, and must differ from new_string")
	}
	return in.FileName, nil
}

func (in replaceArgs) apply(old file) (string, string, error) {
	if old.entry == nil {
		return "", "", fs.ErrNotExist
	}
	content, count, err := edit.Replace(old.content, in.OldString, in.NewString, in.ReplaceAll)
	return content, fmt.Sprintf("Replaced %d occurrence(s) in", count), err
}

type replaceLinesArgs struct {
	FileName string      `json:"file_name"`
	Edits    []edit.Line `json:"edits"`
}

func (in replaceLinesArgs) check() (string, error) { return in.FileName, edit.CheckLines(in.Edits) }

func (in replaceLinesArgs) apply(old file) (string, string, error) {
	if old.entry == nil {
		return "", "", fs.ErrNotExist
	}
	content, err := edit.ReplaceLines(old.content, in.Edits)
	return content, fmt.Sprintf("Replaced %d line(s) in", len(in.Edits)), err
}

// editTool makes a tool whose preview and whose write come from the same code.
func editTool[In change](p *provider, name, description string) agent.Tool {
	run := func(ctx context.Context, in In) (string, error) { return p.edit(ctx, in) }
	inspect := func(ctx context.Context, in In) (agent.Intent, error) {
		raw, err := in.check()
		if err != nil {
			return agent.Intent{}, err
		}
		intent, _, err := p.inspect(ctx, raw, writing)
		intent.Slow = intent.Slow || len(agent.CallFrom(ctx).Arguments) > slowSize
		intent.Preview = p.preview(ctx, raw, writing, in.apply)
		return intent, err
	}
	return agent.NewTool(name, description, run, agent.NeedsApproval, agent.Short, agent.Inspect(inspect))
}

func (p *provider) edit(ctx context.Context, in change) (string, error) {
	raw, err := in.check()
	if err != nil {
		return "", err
	}
	w, at, err := p.locate(ctx, raw, writing)
	if err != nil {
		return "", err
	}
	defer lock(path.Base(at.real))()
	old, err := w.load(ctx, at.real)
	if err != nil {
		return "", about(raw, err)
	}
	content, report, err := in.apply(old)
	switch {
	case err != nil:
	case len(content) > edit.MaxSize:
		err = edit.ErrTooLarge
	case old.entry != nil && old.entry.Mode()&0o222 == 0:
		err = errors.New("it is marked read-only") // which renaming over it would get around
	default:
		err = w.save(at.real, content, old.entry)
	}
	if err != nil {
		return "", about(raw, err)
	}
	return report + " " + quoted(at.named) + ".", nil
}

// load reads a whole file. It is no error if there is none.
func (w *workspace) load(ctx context.Context, name string) (old file, err error) {
	err = w.with(name, func(dir folder, entry fs.FileInfo) error {
		if entry.Size() > edit.MaxSize {
			return edit.ErrTooLarge
		}
		return readFile(ctx, dir, entry, func(r io.Reader) error {
			var content strings.Builder
			content.Grow(int(entry.Size()))
			n, err := io.Copy(&content, io.LimitReader(r, edit.MaxSize+1))
			if n > edit.MaxSize {
				return edit.ErrTooLarge
			}
			old = file{entry, content.String()}
			return err
		})
	})
	if errors.Is(err, fs.ErrNotExist) {
		return file{}, nil
	}
	return old, err
}

func (w *workspace) save(name, content string, old fs.FileInfo) error {
	dir, err := w.descend(path.Dir(name), true)
	if err != nil {
		return err
	}
	defer dir.close()
	return dir.write(path.Base(name), content, old)
}

// preview returns the diff that apply would make. Where there is none to be had
// yet, the person sees why, and the arguments.
func (p *provider) preview(ctx context.Context, raw string, how access, apply func(file) (string, string, error)) func() string {
	ctx = context.WithoutCancel(ctx) // it may be asked for after the inspection has ended
	diff := func() (string, error) {
		w, at, err := p.locate(ctx, raw, how)
		if err != nil {
			return "", err
		}
		old, err := w.load(ctx, at.real)
		if err != nil {
			return "", about(raw, err)
		}
		content, _, err := apply(old)
		if err != nil {
			return "", about(raw, err)
		}
		if content == "" && old.content == "" {
			return quoted(at.real) + " (empty)", nil
		}
		return edit.Diff(quoted(at.real), old.content, content), nil
	}
	return func() string {
		text, err := diff()
		if err != nil {
			return fmt.Sprintf("No diff, as things stand: %v\n%s", err, agent.CallFrom(ctx).Arguments)
		}
		return text
	}
}

type deleteArgs struct {
	FileName string `json:"file_name"`
}

func (p *provider) inspectDelete(ctx context.Context, in deleteArgs) (agent.Intent, error) {
	intent, _, err := p.inspect(ctx, in.FileName, deleting)
	intent.Preview = p.preview(ctx, in.FileName, deleting, func(old file) (string, string, error) {
		if old.entry == nil {
			return "", "", fs.ErrNotExist
		}
		return "", "", nil
	})
	return intent, err
}

func (p *provider) delete(ctx context.Context, in deleteArgs) (string, error) {
	w, at, err := p.locate(ctx, in.FileName, deleting)
	if err != nil {
		return "", err
	}
	defer lock(path.Base(at.real))()
	err = w.with(at.real, func(dir folder, entry fs.FileInfo) error {
		if entry.IsDir() {
			return errFolder
		}
		return dir.remove(entry.Name())
	})
	if err != nil {
		return "", about(in.FileName, err)
	}
	return "Deleted " + quoted(at.named) + ".", nil
}
