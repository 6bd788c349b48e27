//go:build unix && !linux

package job

import "syscall"

func adoptOrphans() {}

// killStrays kills what is left of the process group that leader led, and
// reports whether there was any.
func killStrays(leader int, _ bool) bool { return syscall.Kill(-leader, syscall.SIGKILL) == nil }
