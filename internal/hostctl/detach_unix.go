//go:build unix

package hostctl

import "syscall"

// detached puts a process in its own session, out of reach of the terminal.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
