package console

import "golang.org/x/sys/unix"

const getAttributes, setAndFlush = unix.TIOCGETA, unix.TIOCSETAF
