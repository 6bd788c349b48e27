package console

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxInput is the most bytes that standard input may add to a message.
const maxInput = 16 << 20

// ErrIdle means that an input sent nothing in time.
var ErrIdle = errors.New("the input is idle")

// ReadInput reads piped text to its end, as UTF-8. It gives up with [ErrIdle]
// if idle fires before the first byte, since a script or a CI job often passes
// on a pipe that nobody writes to. A nil idle never fires.
func ReadInput(ctx context.Context, r io.Reader, idle <-chan time.Time) (string, error) {
	var data []byte
	started, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		in := bufio.NewReader(r)
		_, err := in.Peek(1)
		close(started)
		if err == nil {
			data, err = io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxInput+1))
		} else {
			err = nil // a closed or unreadable input is an empty one
		}
		ended <- err
	}()
	for {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-idle:
			return "", ErrIdle
		case <-started:
			started, idle = nil, nil
		case err := <-ended:
			switch {
			case err != nil:
				return "", fmt.Errorf("cannot read standard input: %w", err)
			case len(data) > maxInput:
				return "", fmt.Errorf("standard input is over the limit of %d MB: save it in the workspace, and name the file in the task", maxInput>>20)
			case bytes.IndexByte(data, 0) >= 0:
				return "", errors.New("standard input is not text: save it in the workspace, and name the file in the task")
			}
			return string(data), nil
		}
	}
}
