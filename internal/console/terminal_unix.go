//go:build linux || darwin

package console

import (
	"os"

	"golang.org/x/sys/unix"
)

func inForeground(tty *os.File) bool {
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err != nil || group == unix.Getpgrp()
}

// discardInput sets the terminal's attributes to what they are, in the way
// that also empties its input queue.
func discardInput(tty *os.File) error {
	attributes, err := unix.IoctlGetTermios(int(tty.Fd()), getAttributes)
	if err != nil {
		return err
	}
	return unix.IoctlSetTermios(int(tty.Fd()), setAndFlush, attributes)
}
