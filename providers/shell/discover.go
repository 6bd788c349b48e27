package shell

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
)

// notable are the programs that the model is told of, if they are installed.
var notable = strings.Fields("git gh rg jq curl make cc go node npm python3 uv cargo java dotnet ruby")

// discover starts no program, so it is quick, and says nothing that changes from
// run to run.
func (c Config) discover(_ context.Context, s *agent.Session) (string, []agent.Tool, error) {
	info := c.executor().Describe()
	facts := fmt.Sprintf("run_shell: %s on %s, starting in the workspace.", filepath.Base(info.Shell), info.System)
	if info.Local {
		path := c.baseEnv(s)["PATH"]
		found := slices.DeleteFunc(slices.Clone(notable), func(name string) bool { return lookPath(name, path) == "" })
		facts += " cd and export persist."
		if len(found) > 0 {
			facts += " Has " + strings.Join(found, " ") + "."
		}
	}
	if info.Confined {
		facts += " Sandboxed: writes only in workspace, temp, caches."
	} else {
		facts += " No sandbox."
	}
	if s.Settings.NoNetwork {
		facts += " No network."
	}
	if len(s.Settings.PassEnv) > 0 {
		facts += " Secrets set: " + strings.Join(s.Settings.PassEnv, " ") + "."
	}
	return facts, nil, nil
}

// lookPath finds a program in a PATH, which need not be the worker's, or returns "".
func lookPath(program, path string) string {
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(dir, program)); err == nil && filepath.IsAbs(dir) {
			return found
		}
	}
	return ""
}
