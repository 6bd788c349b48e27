package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/harness/harness/providers/shell/internal/confine"
)

// Sandbox is the default executor. It uses Landlock on Linux, with namespaces
// where they are allowed, and sandbox-exec on macOS. Where there is neither it
// is [Host], and says so.
type Sandbox struct {
	// noNamespaces makes do with Landlock alone, which tests could not otherwise reach.
	noNamespaces bool
}

// namespacesWork tries them once: distributions and containers forbid them in many ways.
var namespacesWork = sync.OnceValue(func() bool {
	return confine.Works(confine.Policy{Namespaces: true, Hidden: []string{"/sys"}})
})

// seatbeltWorks is false inside another sandbox.
var seatbeltWorks = sync.OnceValue(func() bool { return runtime.GOOS == "darwin" && confine.Works(confine.Policy{}) })

func (s Sandbox) namespaces() bool {
	return !s.noNamespaces && confine.LandlockABI() > 0 && namespacesWork()
}

// Describe implements [Executor].
func (s Sandbox) Describe() Info {
	info, abi := Host{}.Describe(), confine.LandlockABI()
	switch {
	case seatbeltWorks():
		info.Confined, info.Summary = true, "sandbox-exec"
	case abi == 0:
		info.Summary = "no sandbox, as this system has neither Landlock nor a working sandbox-exec"
	case s.namespaces():
		info.Confined, info.Summary = true, fmt.Sprintf("Landlock ABI %d with namespaces", abi)
	default:
		info.Confined, info.Summary = true, fmt.Sprintf("Landlock ABI %d without namespaces", abi)
		info.Gaps = []string{"the workspace's .env and .harness can be read and written", "git hooks and git config can be written"}
	}
	for _, gap := range []struct {
		closedIn int
		text     string
	}{
		{3, "files outside the workspace can be truncated"},
		{6, "processes outside can be signalled"},
		{9, "Unix sockets outside can be reached"},
	} {
		if abi > 0 && abi < gap.closedIn {
			info.Gaps = append(info.Gaps, gap.text)
		}
	}
	return info
}

// Prepare implements [Executor].
func (s Sandbox) Prepare(r Request) (Process, error) {
	if !s.Describe().Confined {
		return Host{}.Prepare(r)
	}
	policy, err := policyFor(r, slices.Concat(tempDirs(r.base), cacheDirs(r.base)))
	if err != nil {
		return Process{}, err
	}
	if policy.Namespaces = s.namespaces(); policy.Namespaces {
		policy.Git = gitFor(r, policy)
	}
	process := Process{Argv: append([]string{localShell()}, r.Args...), Env: r.Env, policy: &policy}
	if runtime.GOOS != "linux" || policy.Namespaces {
		return process, nil
	}

	// Landlock alone hides a path by granting nothing on the folders above it, so
	// that nothing can be created in those. That is too high a price for the
	// project's own settings, and the temp folder needs a stand-in.
	jobs := resolve(r.JobsDir)
	policy.Hidden = slices.DeleteFunc(policy.Hidden, func(path string) bool {
		name, ok := strings.CutPrefix(path, r.Workspace+"/")
		return ok && (strings.HasPrefix(name, ".env") || confine.Within(name, ".harness")) && !confine.Within(jobs, path)
	})
	env := environOf(r.Env)
	temp := tempDirs(r.base)[0]
	if env["TMPDIR"] == r.base["TMPDIR"] && slices.ContainsFunc(policy.Hidden, func(path string) bool { return confine.Within(path, resolve(temp)) }) {
		env["TMPDIR"] = filepath.Join(temp, fmt.Sprintf("harness-%d", os.Getuid()))
		process.Env, err = env.pairs(), os.MkdirAll(env["TMPDIR"], 0o700)
	}
	return process, err
}
