// Package notes says where a session's memory files are kept, so that its tools,
// its evaluators and its clients all see the same ones.
package notes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/harness/harness/agent"
)

// Limits on files.
const (
	// MaxSize is the most bytes in a file, and MaxName in its name.
	MaxSize = 1 << 20
	MaxName = 200
	// Index is the name of the list of files, which no file may have.
	Index = "memories.md"
)

// Open returns the files of a scope or, if that is empty, of the session itself.
// They are in the store, unless dir names a folder to keep them below.
func Open(store agent.Store, dir string, key agent.Key, scope string) agent.Files {
	switch {
	case dir == "":
		return store.Memory(key, scope)
	case scope == "":
		return folder(filepath.Join(dir, string(key)))
	case !plainScope.MatchString(scope):
		scope = fmt.Sprintf("%x", sha256.Sum256([]byte(scope)))
	}
	return folder(filepath.Join(dir, "scope-"+scope))
}

// plainScope matches the names that mean the same to every file system.
var plainScope = regexp.MustCompile(`^[a-z0-9_-]{1,60}$`)

// MoveOut creates dir, and moves there what a session has in the store, as after
// an import. It can be repeated after a crash.
func MoveOut(ctx context.Context, store agent.Store, dir string, key agent.Key) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	stored := store.Memory(key, "")
	return Each(ctx, stored, func(file agent.File) error {
		if err := Put(ctx, Open(store, dir, key, ""), file); err != nil {
			return err
		}
		return stored.Update(ctx, file.Name, func(*agent.File) (*agent.File, error) { return nil, nil })
	})
}

// Each calls do for every file, with its content.
func Each(ctx context.Context, files agent.Files, do func(agent.File) error) error {
	list, err := files.List(ctx)
	if err != nil {
		return err
	}
	for _, listed := range list {
		file, err := files.Read(ctx, listed.Name)
		if errors.Is(err, agent.ErrNotFound) { // deleted meanwhile
			continue
		} else if err != nil {
			return err
		}
		if err := do(file); err != nil {
			return err
		}
	}
	return nil
}

// Put writes a file, in place of any that has its name.
func Put(ctx context.Context, files agent.Files, file agent.File) error {
	return Update(ctx, files, file.Name, func(*agent.File) (*agent.File, error) { return &file, nil })
}

// Update is [agent.Files.Update], within the limits on names and sizes.
func Update(ctx context.Context, files agent.Files, name string, change func(*agent.File) (*agent.File, error)) error {
	if err := CheckName(name); err != nil {
		return err
	}
	return files.Update(ctx, name, func(old *agent.File) (*agent.File, error) {
		file, err := change(old)
		if err == nil && file != nil && len(file.Content) > MaxSize {
			return nil, tooLarge(name)
		}
		return file, err
	})
}

// CheckName admits only names that are safe to save in a folder.
func CheckName(name string) error {
	switch {
	case strings.TrimSpace(name) == "", len(name) > MaxName:
		return fmt.Errorf("file_name must have 1 to %d bytes", MaxName)
	case strings.EqualFold(name, Index):
		return errors.New(Index + " is the index, which is kept for you; use another name")
	case strings.HasPrefix(name, "."), strings.ContainsAny(name, `/\:`), strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%q is not a plain name such as notes.md: memory has no folders or hidden files", name)
	}
	return nil
}

// NotFound is the error for a file that is not there.
func NotFound(name string) error {
	return fmt.Errorf("%q was %w; file_memory_ls shows what there is", name, agent.ErrNotFound)
}

func tooLarge(name string) error {
	return fmt.Errorf("%q is over the limit of %d MB for a memory file; split it", name, MaxSize>>20)
}
