package confine

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	helperName = "harness-sandbox"
	// envPrefix disarms the program's variables, LD_PRELOAD for one, while they
	// pass through the helper, which starts out unconfined.
	envPrefix = "CONFINED_"
)

// Initialisers run locked to the main thread, which is what Landlock, seccomp
// and capabilities apply to, and the one that calls exec.
func init() {
	if len(os.Args) < 4 || os.Args[0] != helperName {
		return
	}
	err := become(os.Args[1], os.Args[2], os.Args[3:])
	fmt.Fprintln(os.Stderr, "sandbox:", err)
	syscall.Exit(126)
}

// Start is [syscall.ForkExec] under a policy, or under none if p is nil. The
// program leads a new session, and is killed if the calling thread ends.
func Start(p *Policy, argv []string, attr syscall.ProcAttr) (pid int, err error) {
	attr.Sys = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if p == nil {
		return syscall.ForkExec(argv[0], argv, &attr)
	}
	if p.Namespaces {
		unshare(attr.Sys, p.NoNetwork)
	}
	policy, err := json.Marshal(p)
	if err != nil {
		return 0, err
	}
	self, err := Self()
	if err != nil {
		return 0, err
	}
	helper := syscall.ProcAttr{Dir: "/", Files: attr.Files, Sys: attr.Sys}
	for _, pair := range attr.Env {
		helper.Env = append(helper.Env, envPrefix+pair)
	}
	return syscall.ForkExec(self, append([]string{helperName, string(policy), attr.Dir}, argv...), &helper)
}

// become confines this process and replaces it. It returns only on failure.
func become(policy, dir string, argv []string) (err error) {
	var p Policy
	if err := json.Unmarshal([]byte(policy), &p); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	var covers stage
	if p.Namespaces {
		if covers, err = newStage(); err != nil {
			return err
		}
		if err := arrangeMounts(p, covers); err != nil {
			return err
		}
		p.Writable = append(p.Writable, covers.path("/."))
	}
	if p.NoNetwork {
		if err := cutNetwork(p.Namespaces); err != nil {
			return fmt.Errorf("cut off the network: %w", err)
		}
	}
	if err := restrict(p); err != nil {
		return fmt.Errorf("apply Landlock: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	if err := os.Chdir(dir); err != nil { // only now, so that it is reached through the mounts
		return err
	}
	var env []string
	for _, pair := range os.Environ() {
		if pair, ok := strings.CutPrefix(pair, envPrefix); ok {
			env = append(env, pair)
		}
	}
	if env, err = p.Git.reconcile(covers, env); err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", argv[0], syscall.Exec(argv[0], argv, env))
}

// dropCapabilities leaves root only what it needs to work on files that another
// user owns, and anyone else nothing. With no_new_privs, exec gives none back.
func dropCapabilities() error {
	const files = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held, kept [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	kept[0].Permitted = held[0].Permitted & files
	kept[0].Effective = held[0].Effective & files
	return unix.Capset(&header, &kept[0])
}
