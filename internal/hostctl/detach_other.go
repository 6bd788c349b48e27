//go:build !unix

package hostctl

import "syscall"

func detached() *syscall.SysProcAttr { return nil }
