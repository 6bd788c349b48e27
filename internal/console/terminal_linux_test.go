package console

import (
	"context"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// newPTY returns the keys and the device of a new pseudo-terminal.
func newPTY(t *testing.T) (*os.File, terminal) {
	keys, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = keys.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(keys.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(keys.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	return keys, terminal("/dev/pts/" + strconv.Itoa(n))
}

func TestKeysTypedBeforeAPromptNeverAnswerIt(t *testing.T) {
	keys, tty := newPTY(t)
	_, err := keys.WriteString("y\ny")
	require.NoError(t, err)
	for echo := make([]byte, 1); echo[0] != '\n'; { // the echo shows that the terminal has them
		_, err = keys.Read(echo)
		require.NoError(t, err)
	}
	line, err := tty.Ask(t.Context(), func() { _, _ = keys.WriteString("n\n") })
	require.NoError(t, err)
	assert.Equal(t, "n", line)
}

func TestAskEndsWithItsContext(t *testing.T) {
	_, tty := newPTY(t)
	ctx, withdraw := context.WithCancel(t.Context())
	_, err := tty.Ask(ctx, withdraw)
	assert.Error(t, err)
}
