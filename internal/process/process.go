// Package process tells whether a worker's process has died.
package process

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Identity names this process as Temporal's SDKs do: PID@MACHINE@, and a suffix.
func Identity(suffix string) string {
	machine, _ := os.Hostname() // without one, nobody takes the process for dead
	return fmt.Sprintf("%d@%s@%s", os.Getpid(), machine, suffix)
}

// Dead reports whether an identity is that of a process on this machine that no
// longer runs. Containers that share a host name can make it err, so act on it
// only where a mistake is harmless.
func Dead(identity string) bool {
	number, rest, _ := strings.Cut(identity, "@")
	machine, _ := os.Hostname()
	pid, err := strconv.Atoi(number)
	if err != nil || pid <= 0 || machine == "" || !strings.HasPrefix(rest, machine+"@") {
		return false
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return true
	}
	defer process.Release() //nolint:errcheck // it frees a handle
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
