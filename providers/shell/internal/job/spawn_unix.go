//go:build unix

package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/harness/harness/providers/shell/internal/confine"
)

// tryLock returns nil if the file is locked already. The lock lasts until every
// process that has inherited the file has closed it or died.
func tryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		return file, nil
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = nil
	}
	return nil, errors.Join(err, file.Close())
}

// spawn starts a supervisor and hands it the lock, so that the job is never
// without a holder. The channel gets the supervisor's end.
func (j Job) spawn(prepare func() (Spec, error), lock *os.File) (<-chan error, error) {
	spec, err := prepare()
	if err != nil {
		return nil, err
	}
	self, err := confine.Self()
	if err != nil {
		return nil, err
	}
	specOut, specIn, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	faultOut, faultIn, err := os.Pipe()
	if err != nil {
		closeAll(specOut, specIn)
		return nil, err
	}
	supervisor, err := os.StartProcess(self, []string{supervisorName, string(j)}, &os.ProcAttr{
		Dir:   "/",
		Env:   []string{},
		Files: []*os.File{specOut, faultIn, faultIn, lock},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	closeAll(specOut, faultIn)
	if err != nil {
		closeAll(specIn, faultOut)
		return nil, fmt.Errorf("start the command's supervisor: %w", err)
	}
	gone := make(chan error, 1)
	go func() {
		_ = json.NewEncoder(specIn).Encode(spec) // a supervisor that gets less fails, and says so
		closeAll(specIn)
		fault, _ := io.ReadAll(faultOut)
		closeAll(faultOut)
		state, err := supervisor.Wait()
		if err == nil && !state.Success() {
			err = fmt.Errorf("its supervisor ended with %s: %.300s", state, strings.TrimSpace(string(fault)))
		}
		gone <- err
	}()
	return gone, nil
}

// closeAll closes files that have nothing to flush.
func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
