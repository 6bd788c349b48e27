package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/harnesstest"
	"github.com/harness/harness/internal/disktest"
)

func TestAFullDiskIsOneLineAndLosesNothing(t *testing.T) {
	t.Parallel()
	disk := disktest.Small(t)
	if disk == "" {
		return
	}
	l, long := newLatch(), strings.Repeat("a long answer ", 10_000)+"ends here"
	u := userAt(t, filepath.Join(disk, "home"), l.at(1, harnesstest.Steps(shellCall("echo ran >> ledger"), harnesstest.Say(long))))
	follower := u.enter(nil, "run", "--id", "s", "--allow", "run_shell", "the task")
	u.untilHeld(l, 1)
	filler := filepath.Join(disk, "filler")
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 32<<20), 0o600), syscall.ENOSPC)
	l.release()

	const want = `the disk is full.*free some space, then resume`
	_, stderr := follower.ends(1)
	assert.Regexp(t, want+`.*\n$`, stderr)
	for _, command := range []string{"resume s", "run another"} {
		_, stderr = u.run(1, strings.Fields(command)...)
		assertOneLine(t, stderr, want)
	}

	require.NoError(t, os.Remove(filler))
	assert.True(t, u.answer("resume", "s") == long)
	assert.Equal(t, "ran\n", u.text("ledger"))
}
