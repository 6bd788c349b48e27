package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/providers/shell/internal/confine"
)

// gitFor finds the work trees in which a command could commit what hides a
// protected path. The workspace counts as one, as the command may make it one.
func gitFor(r Request, p confine.Policy) confine.Git {
	git := confine.Git{
		Program: lookPath("git", r.base["PATH"]),
		Env:     r.base.pairs(),
		Ignore:  cmp.Or(r.base["XDG_CONFIG_HOME"], "~/.config") + "/git/ignore",
		Dir:     resolve(r.JobsDir),
	}
	if git.Program == "" {
		return git
	}
	var tops []string
	for _, path := range p.Hidden {
		for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			tops = append(tops, dir)
		}
	}
	slices.Sort(tops)
	for _, top := range slices.Compact(tops) {
		tree := confine.WorkTree{Top: top, GitDir: gitDirOf(top)}
		if tree.GitDir == "" && top == r.Workspace {
			tree.GitDir = filepath.Join(top, ".git")
		}
		if tree.GitDir == "" || !withinAny(tree.GitDir, p.Writable) {
			continue
		}
		for _, path := range p.Hidden {
			if name, ok := strings.CutPrefix(path, top+"/"); ok {
				tree.Hidden = append(tree.Hidden, name)
			}
		}
		git.Trees = append(git.Trees, tree)
	}
	return git
}

// gitDirOf returns where the .git of a folder leads, or "" if it has none.
func gitDirOf(dir string) string {
	dotGit := filepath.Join(dir, ".git")
	if target, ok := strings.CutPrefix(firstLine(dotGit), "gitdir: "); ok {
		return resolve(inside(dir, target))
	}
	return resolve(dotGit)
}

// repository finds the git folder that a commit in the workspace writes to, and
// the paths in it that would let a command run code later, outside the sandbox.
func repository(workspace string) (gitDir string, frozen []string) {
	top := workTreeOf(workspace)
	if top == "" {
		return "", nil
	}
	gitDir = filepath.Join(top, ".git")
	if info, err := os.Lstat(gitDir); err != nil || !info.IsDir() {
		// A linked worktree. A command could have written this file, so it
		// counts only if the repository points back at it.
		own := inside(top, strings.TrimPrefix(firstLine(gitDir), "gitdir: "))
		if filepath.Base(filepath.Dir(own)) != "worktrees" || resolve(own) != own || resolve(inside(own, firstLine(filepath.Join(own, "gitdir")))) != gitDir {
			return "", []string{gitDir}
		}
		frozen = []string{gitDir, filepath.Join(own, "commondir"), filepath.Join(own, "config.worktree")}
		gitDir = filepath.Dir(filepath.Dir(own))
	}
	if _, err := os.Stat(filepath.Join(gitDir, "HEAD")); err != nil {
		return "", frozen
	}
	hooks := filepath.Join(gitDir, "hooks")
	_ = os.Mkdir(hooks, 0o755) // only what exists can be frozen
	return gitDir, append(frozen, hooks, filepath.Join(gitDir, "config"), filepath.Join(gitDir, "config.worktree"))
}

// workTreeOf returns the nearest folder from dir upwards that has a .git, or "".
func workTreeOf(dir string) string {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		return dir
	}
	if dir == filepath.Dir(dir) {
		return ""
	}
	return workTreeOf(filepath.Dir(dir))
}

// firstLine reads a small, regular file, and returns "" for anything else.
func firstLine(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	data, _ := os.ReadFile(path)
	line, _, _ := strings.Cut(string(data), "\n")
	return strings.TrimSpace(line)
}
