// Package home knows the layout of HARNESS_HOME, and how to find and dial the
// host that runs there. It does not import the Temporal server.
package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Variable is the environment variable that names the home.
const Variable = "HARNESS_HOME"

// Namespace is the Temporal namespace of an embedded host.
const Namespace = "default"

// Dir is the folder that holds all state. Only its owner may enter it.
type Dir string

// Default returns HARNESS_HOME as an absolute path, or else "harness" under the
// XDG state directory. It is empty if the user has no home directory.
func Default(getenv func(string) string) Dir {
	if dir := getenv(Variable); dir != "" {
		return Dir(dir).Abs()
	}
	if state := getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return Dir(filepath.Join(state, "harness"))
	}
	user := getenv("HOME")
	if user == "" {
		var err error
		if user, err = os.UserHomeDir(); err != nil {
			return ""
		}
	}
	return Dir(filepath.Join(user, ".local", "state", "harness"))
}

// Abs returns d as an absolute path. An empty d stays empty.
func (d Dir) Abs() Dir {
	abs, err := filepath.Abs(string(d))
	if d == "" || err != nil {
		return d
	}
	return Dir(abs)
}

// Create makes the home if it is missing, and closes it to other users.
func (d Dir) Create() error {
	if d == "" {
		return fmt.Errorf("no folder to keep state in: set %s", Variable)
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return d.unusable(err)
	}
	info, err := os.Stat(string(d))
	switch {
	case err != nil:
	case info.Mode()&os.ModeSticky != 0:
		err = errors.New("it is shared between users")
	case info.Mode().Perm()&0o077 != 0:
		err = os.Chmod(string(d), 0o700)
	}
	if err == nil {
		err = os.MkdirAll(d.HostPath(""), 0o700)
	}
	if err != nil {
		return d.unusable(err)
	}
	return nil
}

func (d Dir) unusable(err error) error {
	return d.Explain(fmt.Errorf("cannot keep state in %s: %w; set %s to a folder of your own", d, err, Variable))
}

// Path joins names to the home.
func (d Dir) Path(names ...string) string {
	return filepath.Join(string(d), filepath.Join(names...))
}

// StorePath is the SQLite file of transcripts and the tool journal.
func (d Dir) StorePath() string { return d.Path("store.db") }

// LogPath is the rotated log.
func (d Dir) LogPath() string { return d.Path("logs", "harness.log") }

// OutputPath takes the background host's stdout and stderr, such as a panic.
func (d Dir) OutputPath() string { return d.Path("logs", "host.out") }

// JobsDir holds the output of commands that tools start.
func (d Dir) JobsDir() string { return d.Path("jobs") }

// HostPath is one of the host's own files: a lock, record, key or database.
func (d Dir) HostPath(name string) string { return d.Path("host", name) }

// CAPath is the certificate of the authority that the host and its clients trust.
func (d Dir) CAPath() string { return d.HostPath("ca.pem") }

// CertPath is the certificate that the host and its clients show each other.
func (d Dir) CertPath() string { return d.HostPath("cert.pem") }

// KeyPath is the private key of CertPath.
func (d Dir) KeyPath() string { return d.HostPath("key.pem") }

// WriteFile replaces an owner-only file. Readers see the old content or the
// new, also after a crash.
func WriteFile(path string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}
