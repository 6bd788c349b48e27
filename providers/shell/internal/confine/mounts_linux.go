package confine

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// unshare gives the helper a mount namespace, and the right to arrange it.
func unshare(sys *syscall.SysProcAttr, network bool) {
	sys.Cloneflags = unix.CLONE_NEWNS
	if network {
		sys.Cloneflags |= unix.CLONE_NEWNET
	}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		sys.Cloneflags |= unix.CLONE_NEWUSER
		sys.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		sys.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		sys.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	}
}

// arrangeMounts pins, freezes and hides what the policy lists. It adds to covers
// the file that takes the place of each hidden one, still open for writing.
func arrangeMounts(p Policy, covers map[string]*os.File) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("detach mounts from the host's: %w", err)
	}
	for _, dir := range p.Pinned {
		if err := bind(dir, dir); err != nil {
			return fmt.Errorf("pin %s: %w", dir, err)
		}
	}
	for _, name := range p.Frozen {
		if err := bindReadOnly(name, name); err != nil {
			return fmt.Errorf("freeze %s: %w", name, err)
		}
	}
	for _, name := range p.Hidden {
		if err := hide(name, p.Shown, covers); err != nil {
			return fmt.Errorf("hide %s: %w", name, err)
		}
	}
	// Terminals of its own keep the program from the user's.
	if err := unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666"); err != nil {
		return fmt.Errorf("mount /dev/pts: %w", err)
	}
	return nil
}

// hide covers a file or folder with an empty, read-only one. Programs that walk
// the workspace, git among them, would stop at one that refused to open.
func hide(name string, shown []string, covers map[string]*os.File) error {
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		covers[name], err = hideFile(name, 0o444|info.Mode()&0o111)
		return err
	}
	beneath, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := unix.Mount("hidden", name, "tmpfs", 0, "mode=0755"); err != nil {
		return err
	}
	for _, dir := range shown {
		if !Within(dir, name) {
			continue
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := bindReadOnly("/proc/self/fd/"+strconv.Itoa(beneath)+dir[len(name):], dir); err != nil {
			return err
		}
	}
	return setReadOnly(name)
}

// hideFile makes its empty file on a scratch mount, at a place that is about to
// be covered anyway.
func hideFile(name string, mode os.FileMode) (*os.File, error) {
	const scratch, empty = "/dev/pts", "/dev/pts/empty"
	if err := unix.Mount("hidden", scratch, "tmpfs", 0, ""); err != nil {
		return nil, err
	}
	cover, err := os.OpenFile(empty, os.O_CREATE|os.O_WRONLY, mode)
	if err != nil {
		return nil, err
	}
	if err := bindReadOnly(empty, name); err != nil {
		return nil, err
	}
	return cover, unix.Unmount(scratch, unix.MNT_DETACH)
}

// fill writes a program's output into a cover, which stays empty if that fails.
func fill(cover *os.File, argv, env []string) {
	if program, err := os.StartProcess(argv[0], argv, &os.ProcAttr{Env: env, Files: []*os.File{nil, cover, nil}}); err == nil {
		_, _ = program.Wait()
	}
}

func bind(from, to string) error { return unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, "") }

func bindReadOnly(from, to string) error {
	if err := bind(from, to); err != nil {
		return err
	}
	return setReadOnly(to)
}

func setReadOnly(name string) error {
	return unix.MountSetattr(unix.AT_FDCWD, name, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}
