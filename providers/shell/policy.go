package shell

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/providers/shell/internal/confine"
)

// policyFor works out what a command may touch. It may write in scratch too.
func policyFor(r Request, scratch []string) (confine.Policy, error) {
	p := confine.Policy{
		NoNetwork: r.NoNetwork,
		Hidden:    outermost(resolveAll(append([]string{r.JobsDir}, r.Protected...))),
		Shown:     resolveAll(r.Readable),
	}
	if withinAny(r.Workspace, p.Hidden) {
		return p, fmt.Errorf("the workspace %s lies in a protected folder: choose another", r.Workspace)
	}
	gitDir, frozen := repository(r.Workspace)
	// A command could replace a folder that lies within a writable one by a link
	// to anywhere, so those are dropped before links are followed.
	p.Writable = resolveAll(outermost(slices.Concat([]string{r.Workspace, gitDir}, r.Writable, scratch)))
	p.Writable = slices.DeleteFunc(p.Writable, func(dir string) bool { return withinAny(dir, p.Hidden) })
	p.Frozen = slices.DeleteFunc(resolveAll(frozen), func(path string) bool { return withinAny(path, p.Hidden) })
	// A tracked file that looked empty would be committed so. What git has of it
	// is no secret, since a command can read the repository.
	p.StandIns = map[string][]string{}
	for _, path := range p.Hidden {
		if gitDir != "" && withinAny(path, p.Writable) && !isDir(path) {
			p.StandIns[path] = []string{"/usr/bin/env", "git", "-C", filepath.Dir(path), "cat-file", "--filters", ":./" + filepath.Base(path)}
		}
	}
	for _, path := range slices.Concat(p.Hidden, p.Frozen, []string{filepath.Join(r.Workspace, "any")}) {
		for dir := filepath.Dir(path); dir != filepath.Dir(dir) && withinAny(filepath.Dir(dir), p.Writable); dir = filepath.Dir(dir) {
			p.Pinned = append(p.Pinned, dir)
		}
	}
	slices.Sort(p.Pinned)
	p.Pinned = slices.Compact(p.Pinned)
	return p, nil
}

// repository finds the git folder that a commit in the workspace writes to, and
// the paths in it that would let a command run code later, outside the sandbox.
func repository(workspace string) (gitDir string, frozen []string) {
	for dir := workspace; ; dir = filepath.Dir(dir) {
		gitDir = filepath.Join(dir, ".git")
		info, err := os.Lstat(gitDir)
		switch {
		case err != nil && dir == filepath.Dir(dir):
			return "", nil
		case err != nil:
			continue
		case !info.IsDir():
			// A linked worktree. A command could have written this file, so it
			// counts only if the repository points back at it.
			own := inside(dir, strings.TrimPrefix(firstLine(gitDir), "gitdir: "))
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

// tempDirs starts with the one that programs will use.
func tempDirs(env environ) []string {
	return []string{cmp.Or(env["TMPDIR"], "/tmp"), "/tmp", "/var/tmp", "/dev/shm"}
}

// cacheDirs returns where toolchains keep downloads and build results. It makes
// those of installed ones, which could not do so from inside the sandbox.
func cacheDirs(env environ) []string {
	home := env["HOME"]
	if !filepath.IsAbs(home) {
		return nil
	}
	goPath, _, _ := strings.Cut(cmp.Or(env["GOPATH"], home+"/go"), ":")
	cargo := cmp.Or(env["CARGO_HOME"], home+"/.cargo")
	dirs := []string{home + "/Library/Caches"}
	for program, caches := range map[string][]string{
		"sh":     {cmp.Or(env["XDG_CACHE_HOME"], home+"/.cache")},
		"go":     {goPath + "/pkg", env["GOMODCACHE"], env["GOCACHE"]},
		"npm":    {home + "/.npm"},
		"cargo":  {cargo + "/registry", cargo + "/git"},
		"mvn":    {home + "/.m2/repository"},
		"dotnet": {home + "/.nuget/packages"},
	} {
		for _, dir := range caches {
			if filepath.IsAbs(dir) && (isDir(dir) || installed(program, env["PATH"]) && os.MkdirAll(dir, 0o700) == nil) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// resolve follows links, and returns "" for a path that does not exist.
func resolve(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || !filepath.IsAbs(resolved) {
		return ""
	}
	return resolved
}

func resolveAll(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if path = resolve(path); path != "" {
			resolved = append(resolved, path)
		}
	}
	return resolved
}

// outermost returns the paths that lie within no other, sorted.
func outermost(paths []string) []string {
	var kept []string
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if path != "" && !withinAny(path, kept) {
			kept = append(kept, filepath.Clean(path))
		}
	}
	return kept
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return confine.Within(path, dir) })
}
