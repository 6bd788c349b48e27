package skills

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Limits on the folder of a skill that is sealed.
const (
	maxSealedFiles = 10_000
	maxSealedBytes = 256 << 20
)

// ownBytecode keeps Python from the bytecode in a skill's folder, which no seal
// covers, as running a script by hand writes it.
const ownBytecode = `PYTHONPYCACHEPREFIX="${XDG_CACHE_HOME:-$HOME/.cache}/pycache" `

// incidental reports whether a file or folder is no part of a skill.
func incidental(name string) bool { return name == "__pycache__" || name == ".DS_Store" }

// editable reports whether a folder, or where its links lead, lies in the workspace.
func editable(dir, workspace string) bool {
	within := func(dir, workspace string) bool {
		name, err := filepath.Rel(workspace, dir)
		return err == nil && filepath.IsLocal(name)
	}
	realDir, _ := filepath.EvalSymlinks(dir) // nothing is within the empty path of a failure
	realWorkspace, _ := filepath.EvalSymlinks(workspace)
	return within(dir, workspace) || filepath.IsAbs(realDir) && within(realDir, realWorkspace)
}

// sealOf returns a digest of all that a folder holds. It follows links and takes
// in files of every kind, since a script may use any of them.
func sealOf(dir string) (string, error) {
	hash, files, size := sha256.New(), 0, int64(0)
	var visit func(path string) error
	visit = func(path string) error {
		info, err := os.Stat(path)
		if err != nil {
			return nil //nolint:nilerr // what cannot be reached has no effect
		}
		if files, size = files+1, size+info.Size(); files > maxSealedFiles || size > maxSealedBytes {
			return fmt.Errorf("its folder holds more than %d files or %d MiB", maxSealedFiles, maxSealedBytes>>20)
		}
		if info.Mode().IsRegular() {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			n, err := io.Copy(hash, file)
			fmt.Fprintf(hash, "\x00%s\x00%d\x00", strings.TrimPrefix(path, dir), n)
			return errors.Join(err, file.Close())
		}
		entries, _ := os.ReadDir(path) // only a folder has any
		for _, entry := range entries {
			if incidental(entry.Name()) {
				continue
			}
			if err := visit(filepath.Join(path, entry.Name())); err != nil {
				return err
			}
		}
		return nil
	}
	err := visit(dir)
	return string(hash.Sum(nil)), err
}

// checkSeal fails if the skill is sealed, and is no longer as it was found.
func (s skill) checkSeal() error {
	if s.seal == "" {
		return nil
	}
	if now, err := sealOf(s.dir); err != nil || now != s.seal {
		return fmt.Errorf("the skill %s has changed since this session found it: undo the change, or have the user accept it", s.Name)
	}
	return nil
}
