package embedded

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/hostctl"
)

// starterCommand also sees to it that the host ends with the test.
func starterCommand(t *testing.T, dir home.Dir) []string {
	t.Helper()
	t.Cleanup(func() {
		if err := hostctl.Stop(context.Background(), dir); !errors.Is(err, home.ErrNoHost) {
			require.NoError(t, err)
		}
	})
	self, err := os.Executable()
	require.NoError(t, err)
	return []string{self, "as-starter"}
}

func ensure(ctx context.Context, t *testing.T, dir home.Dir) home.Host {
	t.Helper()
	host, err := hostctl.Ensure(ctx, dir, starterCommand(t, dir))
	require.NoError(t, err)
	return host
}

func TestFirstCommandsShareOneDetachedHost(t *testing.T) {
	ctx, dir := newHome(t)
	command := starterCommand(t, dir)
	hosts := make([]home.Host, 4)
	var group errgroup.Group
	for i := range hosts {
		group.Go(func() (err error) {
			hosts[i], err = hostctl.Ensure(ctx, dir, command)
			return err
		})
	}
	require.NoError(t, group.Wait())
	state, err := hostctl.Status(dir)
	require.NoError(t, err)
	require.True(t, state.Starter)
	for _, host := range hosts {
		require.Equal(t, state.Host, host)
	}
	session, err := unix.Getsid(state.PID)
	require.NoError(t, err)
	require.Equal(t, state.PID, session)

	if runtime.GOOS == "linux" {
		var want []string
		at := savedEndpoints(t, dir)
		for _, port := range []int{at.Frontend, at.History, at.Matching, at.Worker, at.UI} {
			want = append(want, fmt.Sprintf("0100007F:%04X", port))
		}
		require.ElementsMatch(t, want, listening(t, state.PID), "the host listens on its five guarded ports only")
	}

	require.NoError(t, hostctl.Stop(ctx, dir))
	_, err = hostctl.Status(dir)
	require.ErrorIs(t, err, home.ErrNoHost)
	output, err := os.ReadFile(dir.OutputPath())
	require.NoError(t, err)
	require.Empty(t, string(output), "a host prints nothing")
}

// listening returns the TCP addresses that a process listens on, in hex.
func listening(t *testing.T, pid int) (addresses []string) {
	t.Helper()
	fds, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	open := map[string]bool{}
	for _, fd := range fds {
		target, _ := os.Readlink(fd)
		open[target] = true
	}
	for _, table := range []string{"tcp", "tcp6"} {
		data, _ := os.ReadFile("/proc/net/" + table)
		for line := range strings.Lines(string(data)) {
			if f := strings.Fields(line); f[3] == "0A" && open["socket:["+f[9]+"]"] {
				addresses = append(addresses, f[1])
			}
		}
	}
	return addresses
}

func TestAnotherBuildReplacesTheHost(t *testing.T) {
	ctx, dir := newHome(t)
	old := ensure(ctx, t, dir)
	run, _ := hang(ctx, t, connect(t, dir), "hang", false)

	other := filepath.Join(t.TempDir(), "other-build")
	require.NoError(t, os.WriteFile(other, []byte("#!/bin/sh\nexec \"$@\"\n"), 0o700))
	host, err := hostctl.Ensure(ctx, dir, append([]string{other}, starterCommand(t, dir)...))
	require.NoError(t, err)
	require.NotEqual(t, old.PID, host.PID)
	require.EqualValues(t, 2, result[int32](ctx, t, run))
}

func TestStarterWorksForAProgramAndThenTakesOver(t *testing.T) {
	ctx, dir := newHome(t)
	var printed bytes.Buffer
	program := exec.CommandContext(ctx, starterCommand(t, dir)[0], "as-program")
	program.Env = append(os.Environ(), home.Variable+"="+string(dir))
	program.Stdout, program.Stderr = &printed, &printed
	stdin, err := program.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, program.Start())
	require.Eventually(t, func() bool { return dir.Claimed(home.Server) }, patience, tick)

	host := ensure(ctx, t, dir)
	require.Equal(t, program.Process.Pid, host.PID)
	require.False(t, host.Starter)
	require.NoError(t, hostctl.Stop(ctx, dir))
	require.Equal(t, host, ensure(ctx, t, dir), "the program was not stopped")
	state, err := hostctl.Status(dir)
	require.NoError(t, err)
	run, marker := hang(ctx, t, connect(t, dir), "hang", false)

	require.NoError(t, stdin.Close())
	require.NoError(t, program.Wait())
	require.Empty(t, printed.String())
	require.Equal(t, state.WorkerPID, ensure(ctx, t, dir).PID)
	require.NoError(t, os.Remove(marker))
	require.EqualValues(t, 1, result[int32](ctx, t, run), "the running activity lived through the change")
}

func TestEnsureGivesTheHostsOwnError(t *testing.T) {
	ctx, dir := newHome(t)
	execSQL(t, dir, "PRAGMA user_version = 99")
	_, err := hostctl.Ensure(ctx, dir, starterCommand(t, dir))
	require.ErrorContains(t, err, "written by a newer version (schema 99, this one reads 1): upgrade")
	require.NotContains(t, err.Error(), "\n")
}

func TestHostExitsWhenItsHomeIsDeleted(t *testing.T) {
	ctx, dir := newHome(t)
	host := ensure(ctx, t, dir)
	require.NoError(t, os.RemoveAll(string(dir)))
	require.Eventually(t, func() bool { return syscall.Kill(host.PID, 0) != nil }, patience, tick)
	require.NoDirExists(t, string(dir))
}
