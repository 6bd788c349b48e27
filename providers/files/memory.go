package files

import (
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"
)

// Memory is a workspace that lives in one process and ends with it, for tests
// and for agents that must not touch the disk. Its zero value is empty, and it
// is safe for many goroutines.
type Memory struct {
	mu   sync.RWMutex
	root map[string]*node
}

// Write creates or replaces a file, under a relative, slash-separated name.
func (m *Memory) Write(name, content string) error {
	if !fs.ValidPath(name) || name == "." {
		return &fs.PathError{Op: "write", Path: name, Err: fs.ErrInvalid}
	}
	return (&workspace{memory: m}).save(name, content, nil)
}

// Files returns the content of every file, by name.
func (m *Memory) Files() map[string]string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	files := map[string]string{}
	var collect func(dir string, entries map[string]*node)
	collect = func(dir string, entries map[string]*node) {
		for name, n := range entries {
			if n.IsDir() {
				collect(path.Join(dir, name), n.entries)
			} else {
				files[path.Join(dir, name)] = n.content
			}
		}
	}
	collect(".", m.root)
	return files
}

func (m *Memory) top() folder {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.root == nil {
		m.root = map[string]*node{}
	}
	return memoryFolder{&m.mu, m.root}
}

// node is a folder if it has entries, and else a file, which never changes.
type node struct {
	name, content string
	entries       map[string]*node
}

func (n *node) Name() string       { return n.name }
func (n *node) Size() int64        { return int64(len(n.content)) }
func (n *node) IsDir() bool        { return n.entries != nil }
func (n *node) ModTime() time.Time { return time.Time{} }
func (n *node) Sys() any           { return nil }

func (n *node) Mode() fs.FileMode {
	if n.IsDir() {
		return fs.ModeDir | 0o777
	}
	return 0o666
}

type memoryFolder struct {
	mu      *sync.RWMutex
	entries map[string]*node
}

func (f memoryFolder) stat(name string) (fs.FileInfo, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if name == "." {
		return &node{name: name, entries: f.entries}, nil
	}
	if n, ok := f.entries[name]; ok {
		return n, nil
	}
	return nil, fs.ErrNotExist
}

func (f memoryFolder) list() (entries []fs.FileInfo, _ error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, n := range f.entries {
		entries = append(entries, n)
	}
	return entries, nil
}

func (f memoryFolder) enter(entry fs.FileInfo) (folder, error) {
	return memoryFolder{f.mu, entry.(*node).entries}, nil
}

func (f memoryFolder) open(entry fs.FileInfo) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(entry.(*node).content)), nil
}

func (f memoryFolder) mkdir(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.entries[name] != nil {
		return fs.ErrExist
	}
	f.entries[name] = &node{name: name, entries: map[string]*node{}}
	return nil
}

func (f memoryFolder) write(name, content string, _ fs.FileInfo) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if old := f.entries[name]; old != nil && old.IsDir() {
		return errFolder
	}
	f.entries[name] = &node{name: name, content: content}
	return nil
}

func (f memoryFolder) remove(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.entries, name)
	return nil
}

func (memoryFolder) close() {}
