//go:build !linux && !darwin

package console

import (
	"errors"
	"os"
)

func inForeground(*os.File) bool { return true }

func discardInput(*os.File) error { return errors.ErrUnsupported }
