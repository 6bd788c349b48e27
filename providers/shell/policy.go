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
	for _, path := range slices.Concat(p.Hidden, p.Frozen, []string{filepath.Join(r.Workspace, "any")}) {
		for dir := filepath.Dir(path); dir != filepath.Dir(dir) && withinAny(filepath.Dir(dir), p.Writable); dir = filepath.Dir(dir) {
			p.Pinned = append(p.Pinned, dir)
		}
	}
	slices.Sort(p.Pinned)
	p.Pinned = slices.Compact(p.Pinned)
	return p, nil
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
			if filepath.IsAbs(dir) && (isDir(dir) || lookPath(program, env["PATH"]) != "" && os.MkdirAll(dir, 0o700) == nil) {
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
