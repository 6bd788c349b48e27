//go:build unix && !linux

package confine

import "syscall"

// Start is [syscall.ForkExec] under a policy, or under none if p is nil. The
// program leads a new session.
func Start(p *Policy, argv []string, attr syscall.ProcAttr) (pid int, err error) {
	attr.Sys = &syscall.SysProcAttr{Setsid: true}
	if p != nil {
		argv = append(p.Seatbelt(), argv...)
	}
	return syscall.ForkExec(argv[0], argv, &attr)
}
