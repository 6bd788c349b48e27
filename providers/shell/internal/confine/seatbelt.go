package confine

import "fmt"

// seatbeltBase forbids writes, signals to and information about outside
// processes, Unix sockets other than the resolver's, and having the system start
// a program. In a profile the last rule that matches wins.
const seatbeltBase = `(version 1)
(allow default)
(deny file-write* signal process-info* appleevent-send lsopen job-creation)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(deny network-outbound (remote unix-socket))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
`

// Seatbelt returns the words that, put before a program's, run it under the
// policy on macOS. Paths are passed as parameters, so none is read as a rule.
func (p Policy) Seatbelt() []string {
	argv, profile := []string{"/usr/bin/sandbox-exec"}, seatbeltBase
	add := func(rule, filter, name string, paths []string) {
		for i, path := range paths {
			argv = append(argv, "-D", fmt.Sprintf("%s_%d=%s", name, i, path))
			profile += fmt.Sprintf("(%s (%s (param \"%s_%d\")))\n", rule, filter, name, i)
		}
	}
	add("allow file-write*", "subpath", "WRITABLE", p.Writable)
	add("deny file-write-unlink", "literal", "PINNED", p.Pinned)
	add("deny file-write*", "subpath", "FROZEN", p.Frozen)
	add("deny file-read-data file-write*", "subpath", "HIDDEN", p.Hidden)
	add("allow file-read-data", "subpath", "SHOWN", p.Shown)
	if p.NoNetwork {
		profile += "(deny network*)\n"
	}
	return append(argv, "-p", profile)
}
