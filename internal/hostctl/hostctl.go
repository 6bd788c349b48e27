// Package hostctl starts, finds and stops the starter command's background
// process. That process's own side is embedded.Run.
package hostctl

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/logs"
	"github.com/harness/harness/internal/text"
)

const (
	// patience bounds a whole Ensure or Stop.
	patience = 2 * time.Minute
	// stopGrace is how long a host has between SIGTERM and SIGKILL.
	stopGrace = 20 * time.Second
)

// State says what runs in a home.
type State struct {
	// Host is the process that runs the server: the background process, or a
	// user's Go program.
	home.Host
	// WorkerPID is the background process, or zero if it does not run.
	WorkerPID int `json:"worker_pid,omitempty"`
}

// Status returns the state of a home, or home.ErrNoHost. It starts nothing.
func Status(dir home.Dir) (State, error) {
	host, err := dir.Host()
	if err != nil {
		return State{}, err
	}
	starter, _ := dir.Holder(home.Starter)
	return State{Host: host, WorkerPID: starter.PID}, nil
}

// Ensure returns the home's server once it and the background process are
// ready. If need be it runs command, which must call embedded.Run on
// HARNESS_HOME; command[0] is a path. A background process of another build is
// stopped and replaced; a user's Go program is left alone.
func Ensure(ctx context.Context, dir home.Dir, command []string) (home.Host, error) {
	dir = dir.Abs()
	if err := dir.CheckSpace(); err != nil {
		return home.Host{}, err
	}
	program, err := filepath.Abs(command[0])
	if err != nil {
		return home.Host{}, err
	}
	build, err := BuildID(program)
	if err != nil {
		return home.Host{}, fmt.Errorf("cannot start the host: %w", err)
	}
	var host home.Host
	err = inTurn(ctx, dir, func(ctx context.Context) error {
		if starter, err := dir.Await(ctx, home.Starter); err == nil && starter.Build != build {
			if err := terminate(ctx, dir, starter); err != nil {
				return err
			}
		}
		return poll(ctx, func() (bool, error) {
			_, err := dir.Await(ctx, home.Starter)
			if errors.Is(err, home.ErrNoHost) {
				return false, spawn(ctx, dir, program, command[1:])
			} else if err != nil {
				return false, err
			}
			// With no server, the background process is about to take over.
			if host, err = dir.Host(); errors.Is(err, home.ErrNoHost) {
				return false, nil
			}
			return true, err
		})
	})
	return host, err
}

// Stop stops the background process and waits until it has gone. Its sessions
// go on when a host next runs. A user's Go program is never stopped: the error
// is home.ErrNoHost if there is no background process.
func Stop(ctx context.Context, dir home.Dir) error {
	if !dir.Claimed(home.Starter) {
		return home.ErrNoHost
	}
	return inTurn(ctx, dir, func(ctx context.Context) error {
		starter, err := dir.Await(ctx, home.Starter)
		if err != nil {
			return err
		}
		return terminate(ctx, dir, starter)
	})
}

// Report leaves the reason why this process could not be the host for the
// Ensure that started it.
func Report(dir home.Dir, reason error) {
	_ = os.WriteFile(reportPath(dir), []byte(reason.Error()), 0o600) // Else Ensure points to the output.
}

func reportPath(dir home.Dir) string { return dir.HostPath("starter.error") }

// inTurn lets one command at a time start or stop the host.
func inTurn(ctx context.Context, dir home.Dir, do func(context.Context) error) error {
	if err := dir.Create(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	turn := flock.New(dir.HostPath("control.lock"))
	_, err := turn.TryLockContext(ctx, home.PollInterval)
	if err == nil {
		defer func() { _ = turn.Close() }()
		err = do(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the host does not respond; see %s: %w", dir.LogPath(), context.DeadlineExceeded)
	}
	return dir.Explain(err)
}

// spawn runs the background process and waits until it is ready or has exited.
func spawn(ctx context.Context, dir home.Dir, program string, args []string) error {
	output, err := logs.Append(dir.OutputPath())
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	_ = os.Remove(reportPath(dir))

	cmd := exec.Command(program, args...)
	cmd.Dir = "/" // A project's folder may be deleted, and its settings are not the host's.
	cmd.Env = append(cmd.Environ(), home.Variable+"="+string(dir))
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = detached()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot start the host: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return poll(ctx, func() (bool, error) {
		if _, err := dir.Holder(home.Starter); err == nil {
			return true, nil
		}
		select {
		case <-exited:
		default:
			return false, nil
		}
		if dir.Claimed(home.Starter) { // One that a service manager started came first.
			return true, nil
		}
		if reason, _ := os.ReadFile(reportPath(dir)); len(reason) > 0 {
			return false, errors.New(text.Line(string(reason), 1000))
		}
		return false, fmt.Errorf("the host ended at its start (%s); see %s", cmd.ProcessState, dir.OutputPath())
	})
}

// terminate ends starter, whose lock has just shown that the pid is its own.
func terminate(ctx context.Context, dir home.Dir, starter home.Host) error {
	process, err := os.FindProcess(starter.PID)
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	if err := process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("cannot stop the host (pid %d): %w", starter.PID, err)
	}
	// Sessions survive a kill, so a host that hangs is not waited for.
	kill := time.AfterFunc(stopGrace, func() { _ = process.Kill() })
	defer kill.Stop()
	return poll(ctx, func() (bool, error) {
		current, err := dir.Holder(home.Starter)
		return !dir.Claimed(home.Starter) || err == nil && current.Identity != starter.Identity, nil
	})
}

func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(home.PollInterval):
		}
	}
}
