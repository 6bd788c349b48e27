//go:build unix

package confine

import (
	"errors"
	"os"
	"runtime"
	"syscall"
)

// Works reports whether a shell can be run under the policy on this machine.
func Works(p Policy) bool {
	runtime.LockOSThread() // see Start
	defer runtime.UnlockOSThread()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer func() { _ = null.Close() }()
	pid, err := Start(&p, []string{"/bin/sh", "-c", ":"}, syscall.ProcAttr{Dir: "/", Files: []uintptr{null.Fd(), null.Fd(), null.Fd()}})
	if err != nil {
		return false
	}
	for {
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
			return err == nil && status.ExitStatus() == 0
		}
	}
}
