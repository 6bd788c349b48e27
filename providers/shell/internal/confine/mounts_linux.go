package confine

import (
	"fmt"
	"os"
	"path"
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

// stage is a file system in memory that holds the cover of each hidden path,
// under that path. Covers are mounted read-only, and can be written only through
// the stage, which closes when the program starts.
type stage struct{ *os.File }

func (s stage) path(name string) string { return fdPath(s.File) + name }

func fdPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

// terminals is where the stage is mounted for a while, as it is to be covered anyway.
const terminals = "/dev/pts"

// newStage detaches this process's mounts from the host's, and mounts a stage.
func newStage() (stage, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return stage{}, fmt.Errorf("detach mounts from the host's: %w", err)
	}
	if err := unix.Mount("hidden", terminals, "tmpfs", 0, ""); err != nil {
		return stage{}, fmt.Errorf("mount a tmpfs: %w", err)
	}
	dir, err := os.Open(terminals)
	return stage{dir}, err
}

// arrangeMounts pins, freezes and hides what the policy lists.
func arrangeMounts(p Policy, covers stage) error {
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
		if err := covers.hide(name, p.Shown); err != nil {
			return fmt.Errorf("hide %s: %w", name, err)
		}
	}
	if err := unix.Unmount(terminals, unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount the tmpfs: %w", err)
	}
	// Terminals of its own keep the program from the user's.
	if err := unix.Mount("devpts", terminals, "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666"); err != nil {
		return fmt.Errorf("mount /dev/pts: %w", err)
	}
	return nil
}

// hide covers a file or folder with an empty, read-only one. Programs that walk
// the workspace, git among them, would stop at one that refused to open.
func (s stage) hide(name string, shown []string) error {
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	cover := s.path(name)
	if !info.IsDir() {
		if err := os.MkdirAll(path.Dir(cover), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(cover, nil, 0o644|info.Mode()&0o111); err != nil {
			return err
		}
		return bindReadOnly(cover, name)
	}
	beneath, err := os.OpenFile(name, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer beneath.Close()
	if err := os.MkdirAll(cover, 0o755); err != nil {
		return err
	}
	if err := bind(cover, name); err != nil {
		return err
	}
	for _, dir := range shown {
		if !Within(dir, name) {
			continue
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := bindReadOnly(fdPath(beneath)+dir[len(name):], dir); err != nil {
			return err
		}
	}
	return setReadOnly(name)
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
