package shell

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/providers/shell/internal/confine"
	"github.com/harness/harness/providers/shell/internal/job"
)

const stateKey = "shell/last"

// state is what one call of run_shell leaves for the next.
type state struct {
	// Job is the call's key. A later call that sees it knows that its result is safe.
	Job string `json:"job"`
	// Dir is the working directory, relative to the workspace if it lies there.
	Dir string `json:"dir,omitempty"`
	// Vars names a file of exported variables, whose values stay out of history.
	Vars string `json:"vars,omitempty"`
}

// wrapper runs the command in $1, then reports its directory and variables, each
// ended by a NUL. It does so on exit too, and after the command in case that set
// a trap of its own. It is one line, so that the command's keep their numbers.
var wrapper = fmt.Sprintf(`__report() { (set +eu; [ -p /dev/fd/%[1]d ] && exec >&%[1]d && printf '%%s\0' "$PWD" && exec /usr/bin/env -0) || :; `+
	`exec %[1]d>&-; return "$1"; }; trap '{ __report 0; } 2>/dev/null' EXIT; `+
	`eval "set --; $1"; { __report $?; } 2>/dev/null`, job.ReportFD)

// notCarried are variables that the shell or the sandbox sets for each command.
var notCarried = []string{"_", "PWD", "OLDPWD", "SHLVL", confine.GitVariable}

// carry returns the state that takes a command's directory, and its variables if
// withVars is set, to the next. What it cannot take, it notes in out.
func (c Config) carry(call *agent.Call, out *outcome, withVars bool) (agent.State, error) {
	s := call.Session
	next, err := agent.Get[state](s.State, stateKey)
	if err != nil {
		return nil, err
	}
	if previous, err := c.job(next.Job); err == nil && next.Job != call.Key {
		previous.Release()
	}
	next.Job = call.Key
	if workspace, dir, err := directories(s, next.Dir); err == nil && out.TimedOut == 0 && !out.Cancelled && len(out.Report) > 0 {
		fields := strings.Split(string(out.Report), "\x00")
		if now := fields[0]; filepath.IsAbs(now) && isDir(now) { // not one with a secret in its name
			if now != dir {
				out.note("now in %s", now)
			}
			if next.Dir = now; now == workspace {
				next.Dir = ""
			} else if relative, ok := strings.CutPrefix(now, workspace+"/"); ok {
				next.Dir = relative
			}
		}
		if withVars {
			if next.Vars, err = c.saveVars(call, next.Vars, environOf(fields[1:])); err != nil {
				out.note("exported variables were not kept: %v", err)
			}
		}
	}
	changes := agent.State{}
	return changes, agent.Set(changes, stateKey, next)
}

// saveVars stores how env differs from a first command's, and returns the name
// to find that by. Each entry is NAME=VALUE, or NAME for one that was unset.
func (c Config) saveVars(call *agent.Call, last string, env environ) (name string, err error) {
	if len(env) == 0 {
		return last, errors.New("they are too large")
	}
	base := c.baseEnv(call.Session)
	var changes []byte
	for _, name := range slices.Sorted(maps.Keys(base.with(env))) {
		value, set := env[name]
		switch old, had := base[name]; {
		case slices.Contains(notCarried, name), slices.Contains(call.Session.Settings.PassEnv, name):
		case !set:
			changes = append(changes, name+"\x00"...)
		case !had || value != old:
			changes = append(changes, name+"="+value+"\x00"...)
		}
	}
	if len(changes) == 0 {
		return "", nil
	}
	if old, err := c.readVars(last); err == nil && bytes.Equal(old, changes) {
		return last, nil
	}
	path, err := c.pathIn(varsDir, call.Key)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, changes, 0o600))
	}
	if err != nil {
		return last, err
	}
	return call.Key, nil
}

// readVars also marks the file as in use.
func (c Config) readVars(name string) ([]byte, error) {
	path, err := c.pathIn(varsDir, name)
	if err != nil {
		return nil, err
	}
	if err := os.Chtimes(path, time.Time{}, time.Now()); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// restoreVars applies saved changes to env, and puts secrets back in their values.
func (c Config) restoreVars(name string, env, secrets environ) error {
	if name == "" {
		return nil
	}
	changes, err := c.readVars(name)
	if err != nil {
		return err
	}
	for change := range strings.SplitSeq(string(changes), "\x00") {
		name, value, set := strings.Cut(change, "=")
		for secret, text := range secrets {
			value = strings.ReplaceAll(value, job.Placeholder(secret), strings.TrimSpace(text))
		}
		if env[name] = value; !set {
			delete(env, name)
		}
	}
	return nil
}
