package home

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
)

var profileName = regexp.MustCompile(`^[a-z0-9]{1,64}$`)

// NewProfileName returns a name that no profile has.
func NewProfileName() string { return strings.ToLower(rand.Text()) }

// ProfilePath is the file with a session's endpoint and keys. It checks the
// name, which may have come from a workflow's input.
func (d Dir) ProfilePath(name string) (string, error) {
	if !profileName.MatchString(name) {
		return "", fmt.Errorf("%.40q is not the name of a profile", name)
	}
	return d.Path("profiles", name+".json"), nil
}

// CopyProfile saves a profile again under another name. One that is not in this
// home is no error: its copy is missing in the same way.
func (d Dir) CopyProfile(from, to string) error {
	source, badSource := d.ProfilePath(from)
	target, badTarget := d.ProfilePath(to)
	if err := errors.Join(badSource, badTarget); err != nil {
		return err
	}
	data, err := os.ReadFile(source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return WriteFile(target, data)
}
