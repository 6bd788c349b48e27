// Package job runs a command at most once, under a supervisor that outlives the
// process that asked for it. Any process on the machine can join or cancel it.
//
// The supervisor is a copy of the running binary, which this package's
// initialiser takes over. Like package confine, and for its reason, it imports
// little.
package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/harness/harness/providers/shell/internal/confine"
)

// Spec is what a supervisor is to run. It travels by pipe and never touches disk.
type Spec struct {
	// Argv starts with an absolute path.
	Argv, Env []string
	Dir       string
	// Policy is nil for a command that runs unconfined.
	Policy  *confine.Policy
	Timeout time.Duration
	// Stop, if set, is run after a timeout or a cancel.
	Stop []string
	// Secrets, by name, are kept out of everything in the job's folder.
	Secrets map[string]string
}

// Exit is how a command ended.
type Exit struct {
	// Code is 128 plus the number of the signal, if one ended the command.
	Code int
	// TimedOut is the timeout, if it ended the command.
	TimedOut  time.Duration `json:",omitempty"`
	Cancelled bool          `json:",omitempty"`
	// Strays means that processes were left running, and were killed.
	Strays bool `json:",omitempty"`
	// Fault says why the command did not start, or its output was not kept.
	Fault string `json:",omitempty"`
	// Report is what the command wrote to [ReportFD], or nothing if that was over
	// [MaxReport]. A secret in it is replaced by its [Placeholder].
	Report []byte `json:",omitempty"`
}

// ReportFD is a pipe on which a command can leave a report of MaxReport bytes.
const (
	ReportFD  = 7
	MaxReport = 256 << 10
)

// ErrLost means that a command started, and its supervisor is gone without
// having recorded how it ended.
var ErrLost = errors.New("the command's supervisor died")

// The files of a job.
const (
	lockFile    = "/lock"    // held by whoever is starting the job, then by the supervisor
	startedFile = "/started" // on disk before the command starts
	cancelFile  = "/cancel"
	exitFile    = "/exit"
	stdoutFile  = "/stdout"
	stderrFile  = "/stderr"
	doneFile    = "/done" // nobody needs the result any more
)

const pollEvery = 50 * time.Millisecond

// Job is the path of a job's folder.
type Job string

func (j Job) has(file string) bool {
	_, err := os.Stat(string(j) + file)
	return !errors.Is(err, fs.ErrNotExist)
}

func (j Job) mark(file string) error { return os.WriteFile(string(j)+file, nil, 0o600) }

// Exists reports whether any attempt at the job was made on this machine.
func (j Job) Exists() bool { return j.has("") }

// Run starts the job unless it has been started, copies its output to live as
// it comes, and returns how it ended. It calls prepare only to start the job.
// The end of ctx ends the wait, not the job.
func (j Job) Run(ctx context.Context, prepare func() (Spec, error), live io.Writer) (Exit, error) {
	if err := os.MkdirAll(string(j), 0o700); err != nil {
		return Exit{}, err
	}
	views := []*view{{path: string(j) + stdoutFile}, {path: string(j) + stderrFile}}
	tick := time.NewTicker(pollEvery)
	defer tick.Stop()
	var gone <-chan error // of a supervisor that this call started
	for {
		lock, err := tryLock(string(j) + lockFile)
		if err != nil {
			return Exit{}, err
		}
		over := lock != nil && (j.has(startedFile) || j.has(cancelFile))
		if lock != nil {
			if !over && gone == nil {
				gone, err = j.spawn(prepare, lock)
			}
			if err = errors.Join(err, lock.Close()); err != nil {
				return Exit{}, err
			}
		}
		over = over || j.has(exitFile)
		for _, v := range views {
			v.copyTo(live, over)
		}
		if over {
			return j.exit()
		}
		select {
		case <-ctx.Done():
			return Exit{}, context.Cause(ctx)
		case err := <-gone:
			if err != nil && !j.has(startedFile) {
				return Exit{}, fmt.Errorf("the command was not started: %w", err)
			}
		case <-tick.C:
		}
	}
}

func (j Job) exit() (Exit, error) {
	if !j.has(startedFile) {
		return Exit{Code: -1, Cancelled: true}, nil
	}
	var exit Exit
	data, err := os.ReadFile(string(j) + exitFile)
	if err != nil || json.Unmarshal(data, &exit) != nil {
		return Exit{}, ErrLost
	}
	return exit, nil
}

// Output returns the head and tail of what the command has written so far.
func (j Job) Output() (stdout, stderr string) {
	return readSpool(string(j) + stdoutFile), readSpool(string(j) + stderrFile)
}

// Cancel stops the command and waits until it has ended. If it has yet to start,
// it never will.
func (j Job) Cancel(ctx context.Context) error {
	if err := os.MkdirAll(string(j), 0o700); err != nil {
		return err
	}
	if err := j.mark(cancelFile); err != nil {
		return err
	}
	if _, err := j.Run(ctx, nil, io.Discard); err != nil && !errors.Is(err, ErrLost) {
		return err
	}
	return nil
}

// Release says that the job's result is safe elsewhere.
func (j Job) Release() { _ = j.mark(doneFile) } // failing that, it goes with the unreleased

// RemoveIfOld removes a job that is not running and has not changed for a time:
// the first if it was released, else the second.
func (j Job) RemoveIfOld(released, unreleased time.Duration) {
	keep := unreleased
	if j.has(doneFile) {
		keep = released
	}
	if info, err := os.Stat(string(j)); err != nil || time.Since(info.ModTime()) < keep {
		return
	}
	lock, _ := tryLock(string(j) + lockFile)
	if lock == nil {
		return
	}
	// Half a folder could pass for a job that never started, so it first loses
	// its name. What fails here is tried again by the next sweep.
	if trash := string(j) + "~"; os.Rename(string(j), trash) == nil {
		_ = os.RemoveAll(trash)
	}
	_ = lock.Close()
}
