package confine

import (
	"fmt"
	"os"
	"path"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Sets of Landlock's file system rights.
const (
	read = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE
	// onFiles are those that apply to something other than a folder.
	onFiles = read | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	// write leaves out making devices, and connecting to sockets whose server
	// is outside the sandbox.
	write = onFiles | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
)

// devices are all that can be opened in /dev, where root would find raw disks.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"}

// LandlockABI returns the kernel's version of Landlock, or 0 if it has none.
func LandlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// enforceable returns what a version of Landlock can forbid.
func enforceable(abi int) unix.LandlockRulesetAttr {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1}
	for since, right := range map[int]uint64{
		2: unix.LANDLOCK_ACCESS_FS_REFER,
		3: unix.LANDLOCK_ACCESS_FS_TRUNCATE,
		5: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV,
		9: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX,
	} {
		if abi >= since {
			attr.Handled_access_fs |= right
		}
	}
	if abi >= 6 {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	return attr
}

// restrict applies Landlock to the calling thread. That also bars it from
// changing mounts, and from the memory and environment of processes outside.
func restrict(p Policy) error {
	attr := enforceable(LandlockABI())
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	rules := ruleset{fd: fd, handled: attr.Handled_access_fs}
	var avoid []string
	if !p.Namespaces {
		avoid = p.Hidden
	}
	rules.grant("/", unix.LANDLOCK_ACCESS_FS_READ_DIR)
	rules.grantAround("/", read, append([]string{"/dev"}, avoid...))
	for _, device := range devices {
		rules.grant(device, onFiles)
	}
	for _, dir := range p.Shown {
		rules.grant(dir, read)
	}
	for _, dir := range p.Writable {
		rules.grantAround(dir, write, avoid)
	}
	if rules.err != nil {
		return rules.err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// ruleset collects grants, and keeps the first error.
type ruleset struct {
	fd      uintptr
	handled uint64
	err     error
}

// grantAround grants rights on everything under root but the paths to avoid.
// The folders on the way to those get nothing, as their rights would reach down.
func (r *ruleset) grantAround(root string, rights uint64, avoid []string) {
	switch {
	case slices.ContainsFunc(avoid, func(hidden string) bool { return Within(root, hidden) }):
	case slices.ContainsFunc(avoid, func(hidden string) bool { return Within(hidden, root) }):
		entries, _ := os.ReadDir(root) // what cannot be listed is not granted
		for _, entry := range entries {
			r.grantAround(path.Join(root, entry.Name()), rights, avoid)
		}
	default:
		r.grant(root, rights)
	}
}

// grant passes over what has gone, and links, whose targets have their own rights.
func (r *ruleset) grant(name string, rights uint64) {
	fd, err := unix.Open(name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= onFiles
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 && r.err == nil {
		r.err = fmt.Errorf("grant %s: %w", name, errno)
	}
}
