// Package shell lets an agent run commands: sandboxed, matched against rules
// command by command, and at most once. A command outlives the worker that
// started it, and the next worker on the machine collects its result.
//
// Commands are supervised by a copy of the running binary, which is taken over
// while its packages are initialised. A program needs no set-up for that.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/providers/shell/internal/parse"
)

// Limits on a command.
const (
	defaultTimeout = 10 * time.Minute
	untilTimeout   = 2 * time.Hour
	maxTimeout     = 24 * time.Hour
	// maxCommand is in bytes. Linux passes no argument over 128 KiB.
	maxCommand = 120 << 10
)

// Config is the worker's side of running commands. The zero value works.
type Config struct {
	// JobsDir holds the output and exit codes of commands, and the variables that
	// they export. Workers on one machine must share it. It is always protected.
	// The default is harness/jobs in the XDG state directory.
	JobsDir string
	// Protected paths can be neither read nor written, wherever they lie. Here
	// and in Readable and Writable, a relative path is within the workspace.
	Protected []string
	// Readable are folders within protected ones that can be read after all,
	// such as those of skills.
	Readable []string
	// Writable adds to the workspace, temp and cache folders.
	Writable []string
	// Getenv looks up the names of [BaseEnv] and of a session's PassEnv. The
	// default reads the worker's own environment.
	Getenv func(s *agent.Session, name string) string
	// Env adds NAME=VALUE pairs that are no secrets to every command's environment.
	Env []string
	// Timeout is for a command that names none. It is 10 minutes if zero.
	Timeout time.Duration
	// Executor is [Sandbox] if nil.
	Executor Executor
}

type arguments struct {
	Command     string `json:"command"`
	Timeout     int    `json:"timeout_seconds,omitempty"`
	Unsandboxed bool   `json:"unsandboxed,omitempty" jsonschema:"always asks the user"`
}

// New returns the provider "shell", with the tool run_shell.
func New(cfg Config) agent.Provider {
	description := fmt.Sprintf("Run a shell command. No stdin; default timeout %.0f s; background jobs end with it.",
		cmp.Or(cfg.Timeout, defaultTimeout).Seconds())
	tool := agent.NewTool("run_shell", description, cfg.runShell, agent.NeedsApproval, agent.Idempotent, agent.Inspect(cfg.inspect))
	tool.Abort = func(ctx context.Context, call *agent.Call) error { return Abort(ctx, cfg, call) }
	return agent.Provider{Name: "shell", Tools: []agent.Tool{tool}, Discover: cfg.discover}
}

// Run runs a command for a call of another tool, in the sandbox and with the
// result that run_shell would give. It neither sees nor changes run_shell's
// directory and variables. A call can run one command; its tool should be
// idempotent, and call [Abort] from its own.
func Run(ctx context.Context, cfg Config, call *agent.Call, command string) (agent.Result, error) {
	out, err := cfg.run(ctx, call, launch{script: command, executor: cfg.executor()})
	return out.result(), err
}

// Abort kills the command of a call, from any process on its machine, and waits
// for it to end. If it has not started, it never will.
func Abort(ctx context.Context, cfg Config, call *agent.Call) error {
	j, err := cfg.job(call.Key)
	if err != nil {
		return err
	}
	return j.Cancel(ctx)
}

func (c Config) executor() Executor {
	if c.Executor == nil {
		return Sandbox{}
	}
	return c.Executor
}

// launchOf checks a call of run_shell, and places it where the last one ended.
func (c Config) launchOf(s *agent.Session, args arguments) (launch, error) {
	if limit := int(maxTimeout.Seconds()); args.Timeout < 0 || args.Timeout > limit {
		return launch{}, fmt.Errorf("timeout_seconds must be from 1 to %d", limit)
	}
	l := launch{script: args.Command, timeout: time.Duration(args.Timeout) * time.Second, executor: c.executor()}
	last, err := agent.Get[state](s.State, stateKey)
	if err != nil {
		return launch{}, err
	}
	l.dir, l.vars = last.Dir, last.Vars
	if args.Unsandboxed {
		if s.Settings.NoNetwork {
			return launch{}, errors.New("this session has no network, which only the sandbox can enforce: run the command in it")
		}
		// A PATH exported in the sandbox must not choose what runs outside it.
		l.executor, l.vars = Host{}, ""
	}
	return l, l.check()
}

func (c Config) runShell(ctx context.Context, args arguments) (agent.Result, error) {
	call := agent.CallFrom(ctx)
	l, err := c.launchOf(call.Session, args)
	if err != nil {
		return agent.Result{}, err
	}
	out, err := c.run(ctx, call, l)
	if err != nil {
		return out.result(), err
	}
	changes, err := c.carry(call, &out, !args.Unsandboxed)
	result := out.result()
	result.State = changes
	return result, err
}

func (c Config) inspect(ctx context.Context, args arguments) (agent.Intent, error) {
	s := agent.CallFrom(ctx).Session
	l, err := c.launchOf(s, args)
	if err != nil {
		return agent.Intent{}, err
	}
	info := l.executor.Describe()
	workspace, dir, err := directories(s, l.dir)
	if err != nil {
		return agent.Intent{}, err
	}
	intent := agent.Intent{Summary: text.Line(args.Command, 120)}
	intent.Subjects, err = parse.Subjects(args.Command, parse.Context{Shell: info.Shell, Workspace: workspace, Dir: dir})
	var preview strings.Builder
	switch {
	case args.Unsandboxed:
		intent.Approval, intent.Summary = agent.ApprovalAlways, "(outside the sandbox) "+intent.Summary
		preview.WriteString("# Runs OUTSIDE the sandbox, with all your rights.\n")
	case !info.Confined:
		fmt.Fprintf(&preview, "# Runs with all your rights: %s.\n", info.Summary)
	}
	if dir != workspace {
		fmt.Fprintf(&preview, "# In %q\n", dir)
	}
	preview.WriteString(args.Command)
	intent.Preview = preview.String
	return intent, err
}
