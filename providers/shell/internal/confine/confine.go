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
	// access around the hidden paths and ignores StandIns, Frozen and Pinned.
	Namespaces bool
	NoNetwork  bool
	Writable   []string
	Hidden     []string
	// StandIns are programs by the name of a hidden file, which shows their output
	// instead of nothing. They run confined, before the program does.
	StandIns map[string][]string
	// Shown are folders within hidden ones that can be read after all.
	Shown []string
	// Frozen paths are read-only although they lie in a writable folder.
	Frozen []string
	// Pinned folders cannot be renamed, which would carry what is hidden or
	// frozen in them out from under its name. Parents come first.
	Pinned []string
}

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
