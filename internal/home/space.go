package home

import (
	"errors"
	"fmt"
	"path/filepath"
)

// minFree leaves room for SQLite to checkpoint a write-ahead log.
const minFree = 8 << 20

// ErrDiskFull is wrapped by the error of CheckSpace.
var ErrDiskFull = errors.New("the disk is full")

// CheckSpace fails if the disk that holds the home, or would hold it, has less
// than 8 MB free. It costs one system call.
func (d Dir) CheckSpace() error {
	for path := string(d); ; path = filepath.Dir(path) {
		free, err := freeBytes(path)
		if err == nil && free < minFree {
			return fmt.Errorf("%w under %s (%d KB free): free some space, then resume", ErrDiskFull, d, free>>10)
		}
		if err == nil || path == filepath.Dir(path) {
			return nil
		}
	}
}

// Explain returns err, or the error of CheckSpace if the disk is full: that is
// then the likely cause, whatever a database or RPC made of it.
func (d Dir) Explain(err error) error {
	if err == nil {
		return nil
	}
	if full := d.CheckSpace(); full != nil {
		return full
	}
	return err
}
