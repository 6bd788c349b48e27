package confine

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// cutNetwork leaves a program in its own network namespace a loopback for its
// tests, and any other program only Unix sockets.
func cutNetwork(namespace bool) error {
	if !namespace {
		return allowSockets(unix.AF_UNIX)
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, loopback); err != nil {
		return err
	}
	// Some other families, such as vsock, take no notice of the namespace.
	return allowSockets(unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)
}

// allowSockets installs a seccomp filter that refuses sockets of any other
// family, and the ways around it: io_uring and foreign system call tables.
func allowSockets(families ...uint32) error {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("there is no filter for %s", runtime.GOARCH)
	}
	const numberAt, archAt, firstArgumentAt, x32 = 0, 4, 16, 1 << 30
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	when := func(test uint16, value uint32) unix.SockFilter { // guards the next instruction
		return unix.SockFilter{Code: unix.BPF_JMP | test, K: value, Jf: 1}
	}
	unless := func(value uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jt: 1}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	refuse := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	filter := []unix.SockFilter{
		load(archAt),
		unless(arch), refuse,
		load(numberAt),
		when(unix.BPF_JGE, x32), refuse,
		when(unix.BPF_JEQ, unix.SYS_IO_URING_SETUP), refuse,
		unless(unix.SYS_SOCKET), allow,
		load(firstArgumentAt),
	}
	for _, family := range families {
		filter = append(filter, when(unix.BPF_JEQ, family), allow)
	}
	filter = append(filter, refuse)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
