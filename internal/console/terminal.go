package console

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"

	"github.com/muesli/cancelreader"
)

// Keyboard is where a person answers.
type Keyboard interface {
	// Ask throws away what was typed so far, calls show, and reads one line.
	// An error means that ctx ended or that nobody is there.
	Ask(ctx context.Context, show func()) (string, error)
}

// openKeyboard returns the controlling terminal if progress goes to a terminal,
// and otherwise nil. Standard input plays no part: it may have carried the task.
func openKeyboard(progress *os.File) Keyboard {
	if !IsTerminal(progress) {
		return nil
	}
	return terminal("/dev/tty")
}

// terminal is the path of a terminal device. It stays in line mode, so a crash
// leaves nothing to restore, and no stray key is an answer.
type terminal string

func (t terminal) Ask(ctx context.Context, show func()) (string, error) {
	tty, err := os.Open(string(t))
	if err != nil {
		return "", err
	}
	defer func() { _ = tty.Close() }()
	if !inForeground(tty) {
		return "", io.EOF // reading would suspend the process
	}
	if err := discardInput(tty); err != nil {
		return "", err
	}
	reader, err := cancelreader.NewReader(tty)
	if err != nil {
		return "", err
	}
	defer func() { _ = reader.Close() }()
	defer context.AfterFunc(ctx, func() { reader.Cancel() })()
	show()
	line, err := bufio.NewReader(reader).ReadString('\n')
	if ctx.Err() != nil {
		_ = discardInput(tty) // half an answer must not reach the shell
	}
	return strings.TrimSpace(line), err
}
