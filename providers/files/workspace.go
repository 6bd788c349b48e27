package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/harness/harness/agent"
)

const (
	maxPath  = 4096 // bytes
	maxLinks = 8    // in a chain that leads to a file that does not exist
)

var (
	errOutside   = errors.New("it is outside the workspace")
	errProtected = errors.New("it is protected: tools cannot reach the harness's own files")
	errGit       = errors.New("tools never write into .git")
)

// workspace decides which paths a call may use. Names in it are clean,
// slash-separated and relative, and "." is its top.
type workspace struct {
	// dir is where it is as the session names it, and real without links.
	dir, real string
	memory    *Memory
	// Protected paths are known by name, for those that do not exist yet, and by
	// identity, for spellings that only the file system knows to be the same.
	protectedPaths []string
	protectedFiles []fs.FileInfo
}

func onDisk(dir string, protected []string) (*workspace, error) {
	if !filepath.IsAbs(dir) {
		return nil, errors.New("this session has no workspace: start it with a folder")
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, fmt.Errorf("the workspace cannot be opened: %w", err)
	}
	w := &workspace{dir: dir, real: resolved}
	for _, p := range protected {
		if p == "" {
			continue
		}
		if p, err = filepath.Abs(p); err != nil {
			return nil, err
		}
		// The link to a protected file must not be replaced either.
		for _, follow := range []bool{false, true} {
			if resolved, err := realPath(p, follow, maxLinks); err == nil {
				w.protectedPaths = append(w.protectedPaths, strings.ToLower(resolved))
			}
		}
		if info, err := os.Stat(p); err == nil {
			w.protectedFiles = append(w.protectedFiles, info)
		}
	}
	return w, nil
}

// access is what a call means to do with a path.
type access int

const (
	reading  access = iota
	writing         // to the target of a link
	deleting        // a link itself
)

// place is a path as a call names it, and where its links lead.
type place struct{ named, real string }

func (p place) subjects() (subjects []agent.Subject) {
	for _, name := range slices.Compact([]string{p.named, p.real}) {
		subjects = append(subjects, agent.Subject{Kind: agent.SubjectPath, Text: name})
	}
	return subjects
}

// holdsSecrets reports whether reading it needs approval.
func (p place) holdsSecrets() bool {
	isEnv := func(name string) bool { return strings.HasPrefix(strings.ToLower(path.Base(name)), ".env") }
	return isEnv(p.named) || isEnv(p.real)
}

// clean turns a model's path into a name. What it refuses stays refused,
// whatever happens to the files.
func (w *workspace) clean(raw string, how access) (string, error) {
	if len(raw) > maxPath || strings.ContainsRune(raw, 0) {
		return "", fmt.Errorf("a path has at most %d bytes, none of them NUL", maxPath)
	}
	name, inside := path.Clean(strings.ReplaceAll(raw, `\`, "/")), true
	if path.IsAbs(name) || filepath.IsAbs(name) {
		name, inside = w.relative(filepath.FromSlash(name))
	}
	first, _, _ := strings.Cut(name, "/")
	switch drive := len(first) == 2 && first[1] == ':'; {
	case !inside || !filepath.IsLocal(name) || first == "~" || drive:
		return "", errOutside
	case w.protects(name, nil):
		return "", errProtected
	case how != reading && inGit(name):
		return "", errGit
	case how != reading && (name == "." || strings.HasSuffix(raw, "/")):
		return "", errors.New("file_name must name a file")
	}
	return name, nil
}

func (w *workspace) relative(abs string) (string, bool) {
	if name, ok := below(w.dir, abs); ok || w.memory != nil {
		return name, ok
	}
	if name, ok := below(w.real, abs); ok {
		return name, true
	}
	resolved, _ := realPath(abs, false, maxLinks) // nothing is below the empty path of a failure
	return below(w.real, resolved)
}

// locate cleans a path and follows its links.
func (w *workspace) locate(raw string, how access) (place, error) {
	name, err := w.clean(raw, how)
	if err != nil || w.memory != nil {
		return place{name, name}, err
	}
	abs, err := realPath(filepath.Join(w.real, name), how != deleting, maxLinks)
	if err != nil {
		return place{}, err
	}
	resolved, inside := below(w.real, abs)
	switch {
	case !inside:
		return place{}, errOutside
	case w.protects(resolved, nil):
		return place{}, errProtected
	case how != reading && (inGit(filepath.ToSlash(abs)) || w.inLinkedGit(resolved)):
		return place{}, errGit
	}
	for p := w.real; len(w.protectedFiles) > 0; p = filepath.Dir(p) {
		if info, err := os.Stat(p); err == nil && w.protects(".", info) {
			return place{}, errProtected
		}
		if p == filepath.Dir(p) {
			break
		}
	}
	return place{name, resolved}, nil
}

// protects reports whether a name, or the file if one is given, is protected.
func (w *workspace) protects(name string, info fs.FileInfo) bool {
	if len(w.protectedPaths) == 0 {
		return false
	}
	const separator = string(filepath.Separator)
	abs := strings.ToLower(filepath.Join(w.real, name)) + separator
	return slices.ContainsFunc(w.protectedPaths, func(p string) bool { return strings.HasPrefix(abs, p+separator) }) ||
		slices.ContainsFunc(w.protectedFiles, func(p fs.FileInfo) bool { return os.SameFile(p, info) })
}

// inGit also knows the trailing dots and spaces that Windows drops.
func inGit(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.EqualFold(strings.TrimRight(part, ". "), ".git")
	})
}

// inLinkedGit reports whether a .git above a file is a link that leads to it.
func (w *workspace) inLinkedGit(name string) bool {
	abs := strings.ToLower(filepath.Join(w.real, name))
	for name != "." {
		name = path.Dir(name)
		if git, err := filepath.EvalSymlinks(filepath.Join(w.real, name, ".git")); err == nil {
			if _, inside := below(strings.ToLower(git), abs); inside {
				return true
			}
		}
	}
	return false
}

// below returns the name of an absolute path within dir.
func below(dir, abs string) (string, bool) {
	name, err := filepath.Rel(dir, abs)
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

// realPath is [filepath.EvalSymlinks] for a path whose end need not exist. It
// follows a link in the last place only if asked to.
func realPath(abs string, follow bool, links int) (string, error) {
	if abs == filepath.Dir(abs) {
		return abs, nil
	}
	if follow {
		if resolved, err := filepath.EvalSymlinks(abs); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return resolved, err
		}
	}
	dir, err := realPath(filepath.Dir(abs), true, links)
	if err != nil {
		return "", err
	}
	abs = filepath.Join(dir, filepath.Base(abs))
	target, _ := os.Readlink(abs) // empty if it is no link
	switch {
	case target == "" || !follow:
		return abs, nil
	case links == 0:
		return "", syscall.ELOOP
	case !filepath.IsAbs(target):
		target = filepath.Join(dir, target)
	}
	return realPath(filepath.Clean(target), true, links-1)
}
