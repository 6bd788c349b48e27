package notes

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/home"
)

// folder is [agent.Files] on disk, where a person may edit them too. Only
// regular files count. What it keeps for itself has names that start with a
// dot, which no memory file's does.
type folder string

const (
	lockName   = ".lock"
	notePrefix = ".description-"
)

func (d folder) path(name string) string { return filepath.Join(string(d), name) }

func (d folder) List(context.Context) ([]agent.File, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, unlessAbsent(err)
	}
	var files []agent.File
	for _, entry := range entries {
		switch file, err := d.stat(entry.Name()); {
		case err == nil:
			files = append(files, file)
		case !errors.Is(err, agent.ErrNotFound):
			return nil, err
		}
	}
	return files, nil
}

// stat returns a file without its content.
func (d folder) stat(name string) (agent.File, error) {
	if CheckName(name) != nil {
		return agent.File{}, NotFound(name)
	}
	info, err := os.Lstat(d.path(name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		err = NotFound(name)
	}
	if err != nil {
		return agent.File{}, err
	}
	description, err := os.ReadFile(d.path(notePrefix + name))
	return agent.File{Name: name, Description: string(description), Size: int(info.Size())}, unlessAbsent(err)
}

func (d folder) Read(_ context.Context, name string) (agent.File, error) {
	file, err := d.stat(name)
	if err != nil {
		return file, err
	}
	if file.Size > MaxSize {
		return file, tooLarge(name)
	}
	content, err := os.ReadFile(d.path(name))
	file.Content = string(content)
	return file, err
}

func (d folder) Update(ctx context.Context, name string, change func(*agent.File) (*agent.File, error)) error {
	if err := errors.Join(CheckName(name), os.MkdirAll(string(d), 0o700)); err != nil {
		return err
	}
	lock := flock.New(d.path(lockName))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }() // the lock goes with the descriptor either way

	var old *agent.File
	if file, err := d.Read(ctx, name); err == nil {
		old = &file
	} else if !errors.Is(err, agent.ErrNotFound) {
		return err
	}
	file, err := change(old)
	switch {
	case err != nil, file == nil && old == nil:
		return err
	case file == nil:
		return errors.Join(os.Remove(d.path(name)), d.describe(name, ""))
	}
	if err := home.WriteFile(d.path(name), []byte(file.Content)); err != nil {
		return err
	}
	return d.describe(name, file.Description)
}

func (d folder) describe(name, description string) error {
	if description == "" {
		return unlessAbsent(os.Remove(d.path(notePrefix + name)))
	}
	return home.WriteFile(d.path(notePrefix+name), []byte(description))
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
