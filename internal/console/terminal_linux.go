package console

import "golang.org/x/sys/unix"

const getAttributes, setAndFlush = unix.TCGETS, unix.TCSETSF
