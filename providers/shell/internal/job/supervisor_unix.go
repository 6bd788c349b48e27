//go:build unix

package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/harness/harness/providers/shell/internal/confine"
)

const (
	supervisorName = "harness-supervisor"
	lockFD         = 3

	termGrace  = 2 * time.Second        // from SIGTERM to SIGKILL
	flushGrace = 250 * time.Millisecond // for what the command left running to finish writing
	pipeGrace  = time.Second            // for pipes that a daemon still holds
	stopGrace  = 30 * time.Second       // for Spec.Stop
)

func init() {
	if len(os.Args) != 2 || os.Args[0] != supervisorName {
		return
	}
	if err := Job(os.Args[1]).supervise(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// supervise is the whole life of a supervisor.
func (j Job) supervise() error {
	syscall.CloseOnExec(lockFD)
	var spec Spec
	if err := json.NewDecoder(os.Stdin).Decode(&spec); err != nil {
		return fmt.Errorf("read the command: %w", err)
	}
	stdout, err := createSpool(string(j) + stdoutFile)
	if err != nil {
		return err
	}
	stderr, err := createSpool(string(j) + stderrFile)
	if err != nil {
		return err
	}
	if err := j.markStarted(); err != nil {
		return err
	}
	report := &capped{limit: MaxReport}
	exit, err := j.execute(spec, map[int]io.WriteCloser{
		1:        newMasker(stdout, spec.Secrets, masked),
		2:        newMasker(stderr, spec.Secrets, masked),
		ReportFD: newMasker(report, spec.Secrets, Placeholder),
	})
	if err = errors.Join(err, stdout.err, stderr.err); err != nil {
		exit.Fault = err.Error()
	}
	if report.limit >= 0 {
		exit.Report = report.kept.Bytes()
	}
	data, err := json.Marshal(exit)
	if err != nil {
		return err
	}
	path := string(j) + exitFile
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// markStarted must outlast a power cut, or the command could run again.
func (j Job) markStarted() error {
	if err := j.mark(startedFile); err != nil {
		return err
	}
	dir, err := os.Open(string(j))
	if err != nil {
		return err
	}
	defer closeAll(dir)
	return dir.Sync()
}

// execute runs the command with a pipe to each sink, by descriptor.
func (j Job) execute(spec Spec, sinks map[int]io.WriteCloser) (Exit, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return Exit{Code: -1}, err
	}
	files := [ReportFD + 1]*os.File{null}
	var pipes []*os.File
	var copying sync.WaitGroup
	for fd, sink := range sinks {
		var pipe *os.File
		if pipe, files[fd], err = os.Pipe(); err != nil {
			return Exit{Code: -1}, err
		}
		pipes = append(pipes, pipe)
		copying.Go(func() {
			_, _ = io.Copy(sink, pipe) // sinks never fail, and a pipe only at its deadline
			_ = sink.Close()
		})
	}
	attr := syscall.ProcAttr{Dir: spec.Dir, Env: spec.Env}
	for _, file := range files {
		attr.Files = append(attr.Files, file.Fd()) // that of a nil file leaves the descriptor closed
	}
	adoptOrphans()
	pid, err := confine.Start(spec.Policy, spec.Argv, attr)
	closeAll(files[:]...)
	if err != nil {
		copying.Wait()
		return Exit{Code: -1}, fmt.Errorf("start %s: %w", spec.Argv[0], err)
	}

	exit := j.await(pid, spec.Timeout)
	stopped := exit.Cancelled || exit.TimedOut > 0
	drained := make(chan struct{})
	go func() { copying.Wait(); close(drained) }()
	select {
	case <-drained:
	case <-time.After(flushGrace):
	}
	exit.Strays = killStrays(pid, stopped) && !stopped
	if stopped && len(spec.Stop) > 0 {
		err = stop(spec.Stop, spec.Env)
	}
	for _, pipe := range pipes {
		err = errors.Join(err, pipe.SetReadDeadline(time.Now().Add(pipeGrace)))
	}
	<-drained
	return exit, err
}

// await waits for the command, and ends it on a timeout or a cancel.
func (j Job) await(pid int, timeout time.Duration) (exit Exit) {
	ended := make(chan int, 1)
	go func() { ended <- reapUntil(pid) }()
	deadline, tick := time.After(timeout), time.Tick(2*pollEvery)
	for exit.TimedOut == 0 && !exit.Cancelled {
		select {
		case exit.Code = <-ended:
			return exit
		case <-deadline:
			exit.TimedOut = timeout
		case <-tick:
			// Without its folder, nobody could cancel the job or learn of its end.
			exit.Cancelled = j.has(cancelFile) || !j.Exists()
		}
	}
	_ = syscall.Kill(-pid, syscall.SIGTERM) // fails if the group has just ended
	kill := time.AfterFunc(termGrace, func() { _ = syscall.Kill(-pid, syscall.SIGKILL) })
	defer kill.Stop()
	exit.Code = <-ended
	return exit
}

// reapUntil collects children, adopted ones too, and returns the exit code of pid.
func reapUntil(pid int) int {
	for {
		var status syscall.WaitStatus
		switch got, err := syscall.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, syscall.ECHILD):
			return -1
		case got == pid && status.Signaled():
			return 128 + int(status.Signal())
		case got == pid:
			return status.ExitStatus()
		}
	}
}

func stop(argv, env []string) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer closeAll(null)
	process, err := os.StartProcess(argv[0], argv, &os.ProcAttr{Env: env, Files: []*os.File{null, null, null}})
	if err != nil {
		return err
	}
	defer time.AfterFunc(stopGrace, func() { _ = process.Kill() }).Stop()
	_, err = process.Wait()
	return err
}

// capped keeps what is written to it until limit, which counts down, is negative.
type capped struct {
	kept  bytes.Buffer
	limit int
}

func (c *capped) Write(p []byte) (int, error) {
	if c.limit = max(c.limit-len(p), -1); c.limit >= 0 {
		c.kept.Write(p)
	}
	return len(p), nil
}
