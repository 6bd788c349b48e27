package service

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/internal/home"
)

func TestKeepWaitsAfterAStopAndStartsAfterACrash(t *testing.T) {
	dir := home.Dir(t.TempDir())
	require.NoError(t, dir.Create())
	var said []string
	noRoom := errors.New("the disk is full")
	err := Keep(t.Context(), dir, func(context.Context) error { return noRoom }, func(notice string) {
		said = append(said, notice)
		assert.NoError(t, MarkRunning(dir)) // a host comes, and dies
	})
	assert.ErrorIs(t, err, noRoom)
	assert.Equal(t, []string{"the host was stopped; waiting for `starter host start`", "the host died; starting it again"}, said)
}
