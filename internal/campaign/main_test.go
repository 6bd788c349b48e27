//go:build linux

package campaign

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

var (
	seed  = flag.Uint64("seed", 1, "chooses the sessions, the faults and their moments")
	kills = flag.Int("kills", 8, "how often a campaign kills the host or a worker")
)

// The test binary is also the program under test. Its role is in this variable.
const (
	roleVariable = "CAMPAIGN_ROLE"
	roleHost     = "host"
	roleWorker   = "worker"
	roleMounter  = "mounter" // runs the tests, and may mount
)

func TestMain(m *testing.M) {
	switch role := os.Getenv(roleVariable); role {
	case roleHost, roleWorker:
		if err := serve(role); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	case roleMounter:
		m.Run()
	default:
		if code, ok := runAsMounter(); ok {
			os.Exit(code)
		}
		m.Run()
	}
}

// runAsMounter runs the tests in a private mount namespace, if the system
// allows one. The user there is not root, since PostgreSQL would refuse that.
func runAsMounter() (code int, ok bool) {
	const user = 1000
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), roleVariable+"="+roleMounter), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
		Pdeathsig:   syscall.SIGKILL,
	}
	if cmd.Start() != nil {
		return 0, false
	}
	_ = cmd.Wait() // the exit code says it all
	return cmd.ProcessState.ExitCode(), true
}

// disk is a folder for databases. If it is a mount of its own, it can be filled.
type disk struct {
	dir     string
	mounted bool
}

const roomy = "size=4g"

func newDisk(t *testing.T) disk {
	d := disk{dir: t.TempDir()}
	d.mounted = os.Getenv(roleVariable) == roleMounter && unix.Mount("tmpfs", d.dir, "tmpfs", 0, roomy) == nil
	if d.mounted {
		t.Cleanup(func() { require.NoError(t, unix.Unmount(d.dir, unix.MNT_DETACH)) })
	} else {
		t.Log("this system allows no private mount, so the disk never fills")
	}
	return d
}

// fill shrinks the disk to what it holds.
func (d disk) fill(t *testing.T) (free func()) {
	for {
		var stat unix.Statfs_t
		require.NoError(t, unix.Statfs(d.dir, &stat))
		err := unix.Mount("", d.dir, "", unix.MS_REMOUNT, fmt.Sprint("nr_blocks=", stat.Blocks-stat.Bfree))
		if !errors.Is(err, unix.EINVAL) { // else it has grown meanwhile
			require.NoError(t, err)
			return func() { require.NoError(t, unix.Mount("", d.dir, "", unix.MS_REMOUNT, roomy)) }
		}
	}
}
