// Package confine starts a program inside the operating system's sandbox.
//
// On Linux the sandbox is set up by a copy of the running binary, which this
// package's initialiser takes over and turns into the program. Go initialises
// packages in the order of their paths as their imports become ready, so this
// one runs ahead of a large binary's slow ones only while it imports little:
// not os/exec, path/filepath or net.
package confine

import (
	"os"
	"runtime"
	"strings"
)

// Policy is what a confined program may do. It can read whatever is not hidden.
// Paths are absolute, exist, and hold no symbolic links.
type Policy struct {
	// Namespaces hides and freezes paths with mounts. Without it, Linux grants
	// access around the hidden paths and ignores Frozen, Pinned and Git.
	Namespaces bool
	NoNetwork  bool
	Writable   []string
	Hidden     []string
	// Shown are folders within hidden ones that can be read after all.
	Shown []string
	// Frozen paths are read-only although they lie in a writable folder.
	Frozen []string
	// Pinned folders cannot be renamed, which would carry what is hidden or
	// frozen in them out from under its name. Parents come first.
	Pinned []string
	Git    Git
}

// Git is what it takes to keep git from committing the mounts that hide paths.
// Without mounts there is no need: a hidden file keeps its size and times, so git
// either finds it unchanged or fails to read it.
type Git struct {
	// Program runs with Env, which no command has changed.
	Program string
	Env     []string
	// Ignore is git's default for core.excludesFile.
	Ignore string
	// Dir is a folder that is hidden. Its cover holds the settings for git.
	Dir   string
	Trees []WorkTree
}

// WorkTree is a folder that git manages, or will once GitDir exists.
type WorkTree struct {
	Top, GitDir string
	// Hidden are the policy's hidden paths below Top, relative to it.
	Hidden []string
}

// GitVariable passes the settings of [Git] to the program, as git -c does.
const GitVariable = "GIT_CONFIG_PARAMETERS"

// Within reports whether path is dir or lies below it.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// Self returns the path of the running binary. On Linux it holds even after an
// upgrade has replaced the file.
func Self() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}
