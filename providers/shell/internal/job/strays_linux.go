package job

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// adoptOrphans makes this process the parent of every descendant that loses its own.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) } // in every kernel since 3.4

// killStrays kills what is left of the session that leader led, which includes
// process groups of its own, as timeout(1) makes. If daemons is set it kills all
// other descendants too. It reports whether there were any.
func killStrays(leader int, daemons bool) (found bool) {
	for deadline := time.Now().Add(termGrace); hasChildren() && time.Now().Before(deadline); {
		killed := false
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err != nil {
				continue
			}
			stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
			var state string
			var parent, group, session int
			_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &group, &session)
			if err == nil && state != "Z" && (session == leader || daemons && parent == os.Getpid()) {
				killed = unix.Kill(pid, unix.SIGKILL) == nil || killed
			}
		}
		if !killed {
			break
		}
		found = true
		time.Sleep(5 * time.Millisecond) // for their children to pass to this process
	}
	return found
}

// hasChildren reaps the dead, and reports whether any child is left.
func hasChildren() bool {
	for {
		if pid, err := unix.Wait4(-1, nil, unix.WNOHANG, nil); pid <= 0 {
			return err == nil
		}
	}
}
