package shell

import (
	"errors"
	"os/exec"
	"runtime"
	"sync"

	"github.com/harness/harness/providers/shell/internal/confine"
)

// Executor decides where a command runs, by naming the process that runs it.
// Whatever it names is supervised alike: run once, timed, masked and joined.
type Executor interface {
	// Describe is asked for every command, and must be quick.
	Describe() Info
	// Prepare refuses a request whose NoNetwork it cannot enforce.
	Prepare(Request) (Process, error)
}

// Info describes an executor.
type Info struct {
	// Confined is false if commands have all the user's rights.
	Confined bool
	// Summary names the sandbox in a few words, or says why there is none.
	Summary string
	// Gaps lists what stays exposed on this machine that need not on another.
	Gaps []string
	// Shell is the shell's path or name, and System what it runs on.
	Shell, System string
	// Local means that commands see the worker's programs, and that their
	// directory and variables carry over.
	Local bool
}

// Request is a command for an executor. Its paths are absolute.
type Request struct {
	// Key is unique to the command, and safe as a file name.
	Key string
	// Args are the shell's arguments, and Env its NAME=VALUE pairs, with secrets.
	Args, Env      []string
	Workspace, Dir string
	// These are as in [Config].
	JobsDir                       string
	Protected, Readable, Writable []string
	NoNetwork                     bool

	base environ // Env as no command has changed it
}

// Process is what runs a command on the worker's machine.
type Process struct {
	// Argv starts with an absolute path. Env is the whole environment.
	Argv, Env []string
	// Stop, if set, is run after a timeout or a cancel, to end what killing the
	// process does not.
	Stop []string

	policy *confine.Policy
}

// Host is the executor with no sandbox.
type Host struct{}

// Describe implements [Executor].
func (Host) Describe() Info {
	return Info{Summary: "no sandbox, as it is switched off", Shell: localShell(), System: runtime.GOOS + "/" + runtime.GOARCH, Local: true}
}

// Prepare implements [Executor].
func (Host) Prepare(r Request) (Process, error) {
	if r.NoNetwork {
		return Process{}, errors.New("the session is to have no network, and there is no sandbox here to enforce that")
	}
	return Process{Argv: append([]string{localShell()}, r.Args...), Env: r.Env}, nil
}

// localShell looks in the system's folders first: a PATH may lead into a workspace.
var localShell = sync.OnceValue(func() string {
	for _, name := range []string{"/bin/bash", "/usr/bin/bash", "bash"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return "/bin/sh"
})
