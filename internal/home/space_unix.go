//go:build linux || darwin

package home

import (
	"errors"
	"syscall"
)

func freeBytes(path string) (uint64, error) {
	var fs syscall.Statfs_t
	if err := syscall.Statfs(path, &fs); err != nil {
		return 0, err
	}
	if fs.Blocks == 0 { // Some network and FUSE file systems report no sizes.
		return 0, errors.ErrUnsupported
	}
	return fs.Bavail * uint64(fs.Bsize), nil
}
