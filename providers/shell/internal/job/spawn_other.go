//go:build !unix

package job

import (
	"errors"
	"os"
)

var errUnsupported = errors.New("commands run only on Linux and macOS: on Windows, run the worker in WSL")

func tryLock(string) (*os.File, error) { return nil, errUnsupported }

func (Job) spawn(func() (Spec, error), *os.File) (<-chan error, error) { return nil, errUnsupported }
