package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// folder is an open folder, on disk or in memory. Its methods take one of its
// own entries and never follow a link. Links are resolved once, when a path is
// checked, so that one which appears after the check leads nowhere.
type folder interface {
	stat(name string) (fs.FileInfo, error)
	// list returns the entries in no order.
	list() ([]fs.FileInfo, error)
	enter(entry fs.FileInfo) (folder, error)
	open(entry fs.FileInfo) (io.ReadCloser, error)
	mkdir(name string) error
	// write replaces old, which is nil for a new file, in one step.
	write(name, content string, old fs.FileInfo) error
	remove(name string) error
	close()
}

var (
	errFolder    = errors.New("it is a folder; file_access_ls lists it")
	errNotFolder = errors.New("a part of it is not a folder")
	errSpecial   = errors.New("it is not a regular file")
)

func (w *workspace) top() (folder, error) {
	if w.memory != nil {
		return w.memory.top(), nil
	}
	root, err := os.OpenRoot(w.real)
	return diskFolder{root}, err
}

// descend opens a folder by its real name, and can create what is missing of it.
func (w *workspace) descend(name string, create bool) (folder, error) {
	dir, err := w.top()
	if err != nil || name == "." {
		return dir, err
	}
	for part := range strings.SplitSeq(name, "/") {
		next, err := w.step(dir, part, create)
		dir.close()
		if err != nil {
			return nil, err
		}
		dir = next
	}
	return dir, nil
}

func (w *workspace) step(dir folder, name string, create bool) (folder, error) {
	entry, err := w.stat(dir, name)
	if create && errors.Is(err, fs.ErrNotExist) {
		if err = dir.mkdir(name); err == nil || errors.Is(err, fs.ErrExist) {
			entry, err = w.stat(dir, name)
		}
	}
	if err != nil {
		return nil, err
	}
	if !entry.IsDir() {
		return nil, errNotFolder
	}
	return dir.enter(entry)
}

func (w *workspace) stat(dir folder, name string) (fs.FileInfo, error) {
	entry, err := dir.stat(name)
	if err == nil && w.protects(".", entry) {
		return nil, errProtected
	}
	return entry, err
}

// with calls fn with the entry of a real name and the folder that holds it.
func (w *workspace) with(name string, fn func(dir folder, entry fs.FileInfo) error) error {
	dir, err := w.descend(path.Dir(name), false)
	if err != nil {
		return err
	}
	defer dir.close()
	entry, err := w.stat(dir, path.Base(name))
	if err != nil {
		return err
	}
	return fn(dir, entry)
}

// readFile calls fn with the content of an entry, which ends when ctx does.
func readFile(ctx context.Context, dir folder, entry fs.FileInfo, fn func(io.Reader) error) error {
	switch {
	case entry.IsDir():
		return errFolder
	case !entry.Mode().IsRegular():
		return errSpecial
	}
	file, err := dir.open(entry)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // nothing was written
	return fn(contextReader{ctx, file})
}

type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// about words an error for the model: the path as it was given, and the cause
// without the system call.
func about(raw string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%.200q was not found; file_access_ls shows what there is", raw)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%.200q: %w", raw, err)
}
