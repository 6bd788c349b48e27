package files

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

var errMoved = errors.New("it was replaced while it was being opened; try again")

type diskFolder struct{ root *os.Root }

func (d diskFolder) stat(name string) (fs.FileInfo, error) { return d.root.Lstat(name) }

func (d diskFolder) list() ([]fs.FileInfo, error) {
	dir, err := d.root.Open(".")
	if err != nil {
		return nil, err
	}
	entries, err := dir.Readdir(-1)
	return entries, errors.Join(err, dir.Close())
}

func (d diskFolder) enter(entry fs.FileInfo) (folder, error) {
	// The dot makes the system refuse a FIFO, where opening it would block.
	root, err := d.root.OpenRoot(entry.Name() + "/.")
	if err != nil {
		return nil, err
	}
	if opened, err := root.Stat("."); err != nil || !os.SameFile(entry, opened) {
		return nil, errors.Join(errMoved, err, root.Close())
	}
	return diskFolder{root}, nil
}

func (d diskFolder) open(entry fs.FileInfo) (io.ReadCloser, error) {
	file, err := d.root.OpenFile(entry.Name(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(entry, opened) || !opened.Mode().IsRegular() {
		return nil, errors.Join(errMoved, err, file.Close())
	}
	return file, nil
}

func (d diskFolder) mkdir(name string) error { return d.synced(d.root.Mkdir(name, 0o777)) }

func (d diskFolder) remove(name string) error { return d.synced(d.root.Remove(name)) }

func (d diskFolder) write(name, content string, old fs.FileInfo) error {
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	temp := ".harness-" + rand.Text() + ".tmp"
	file, err := d.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(file, content, old), file.Close()); err == nil {
		err = d.root.Rename(temp, name)
	}
	if err != nil {
		_ = d.root.Remove(temp) // the first error is the one to report
	}
	return d.synced(err)
}

func fill(file *os.File, content string, old fs.FileInfo) error {
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	if old != nil {
		keepOwner(file, old)
		if err := file.Chmod(old.Mode()); err != nil { // whatever the umask
			return err
		}
	}
	return file.Sync()
}

// synced makes a change to the folder's entries durable, if it succeeded. Not
// every file system can sync a folder, and the change is made either way.
func (d diskFolder) synced(err error) error {
	if err != nil {
		return err
	}
	if dir, err := d.root.Open("."); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

func (d diskFolder) close() { _ = d.root.Close() }
