package console

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadInput(t *testing.T) {
	for input, want := range map[string]string{"": "", "é\n": "é\n", "\ufeffé": "é", "\xff\xfeh\x00i\x00": "hi", "a\xffb": "a\ufffdb"} {
		got, err := ReadInput(t.Context(), strings.NewReader(input), nil)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := ReadInput(t.Context(), strings.NewReader("ELF\x00"), nil)
	assert.ErrorContains(t, err, "not text")
	_, err = ReadInput(t.Context(), strings.NewReader(strings.Repeat("x", maxInput+1)), nil)
	assert.ErrorContains(t, err, "limit of 16 MB")
}

func TestAnIdleInputIsGivenUp(t *testing.T) {
	r, w := io.Pipe()
	defer func() { _ = w.Close() }()
	_, err := ReadInput(t.Context(), r, time.After(0))
	assert.ErrorIs(t, err, ErrIdle)
}
