package files

import (
	"context"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/git-pkgs/gitignore"
)

const (
	batchFiles = 32
	// maxDepth bounds the folders that a search holds open.
	maxDepth = 200
	// maxIgnoreFile is how many bytes of a .gitignore are read.
	maxIgnoreFile = 1 << 20
)

// walkStart walks what the search names. That is searched even if it is
// ignored, and may be a single file.
func (s *search) walkStart(ctx context.Context) error {
	return s.w.with(s.start.real, func(parent folder, entry fs.FileInfo) error {
		if !entry.IsDir() {
			var users sync.WaitGroup
			s.submit(ctx, &users, parent, path.Dir(s.start.real), []fs.FileInfo{entry})
			users.Wait()
			return nil
		}
		inherited := s.ignoresAbove(ctx, s.start.real)
		if inherited.match(s.start.real, true) {
			inherited = ignores{}
		}
		return s.walk(ctx, parent, entry, s.start.real, inherited)
	})
}

func (s *search) walk(ctx context.Context, parent folder, self fs.FileInfo, name string, ignored ignores) error {
	if strings.Count(name, "/") > maxDepth {
		return fs.ErrInvalid
	}
	dir, err := parent.enter(self)
	if err != nil {
		return err
	}
	var users sync.WaitGroup
	defer s.running.Go(func() {
		users.Wait()
		dir.close()
	})
	entries, err := s.w.list(dir, name)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(entries, func(e fs.FileInfo) bool { return e.Name() == ".gitignore" }); i >= 0 {
		ignored = ignored.with(ctx, dir, entries[i], name)
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		switch child := path.Join(name, entry.Name()); {
		case ctx.Err() != nil:
			return nil
		case inGit(entry.Name()) || s.passed(child) || ignored.match(child, entry.IsDir()):
		case entry.IsDir():
			s.submit(ctx, &users, dir, name, files)
			files = nil
			if s.walk(ctx, dir, entry, child, ignored) != nil {
				s.enqueue() <- batch{unreadable: 1}
			}
		case entry.Mode().IsRegular() && s.wanted(s.within(child)):
			files = append(files, entry)
		}
	}
	s.submit(ctx, &users, dir, name, files)
	return nil
}

// submit has files searched. Their folder must stay open until users are done.
func (s *search) submit(ctx context.Context, users *sync.WaitGroup, dir folder, name string, files []fs.FileInfo) {
	for some := range slices.Chunk(files, batchFiles) {
		result := s.enqueue()
		users.Go(func() {
			s.slots <- struct{}{}
			defer func() { <-s.slots }()
			result <- s.scan(ctx, dir, name, some)
		})
	}
}

// enqueue reserves the next place in the order of results. It holds the walk
// back while that is too far ahead.
func (s *search) enqueue() chan<- batch {
	result := make(chan batch, 1)
	s.batches <- result
	return result
}

// passed reports whether earlier pages covered all of a file or folder.
func (s *search) passed(name string) bool {
	if s.fromFile == nil {
		return false
	}
	parts := strings.Split(name, "/")
	return slices.Compare(parts, s.fromFile[:min(len(parts), len(s.fromFile))]) < 0
}

// ignores are the .gitignore files of a folder and of those above it.
type ignores struct {
	files   []ignoreFile
	matcher *gitignore.Matcher
}

type ignoreFile struct {
	dir  string
	data []byte
}

func (ig ignores) match(name string, isDir bool) bool {
	return ig.matcher != nil && ig.matcher.MatchPath(name, isDir)
}

// with adds a folder's .gitignore. One that cannot be read ignores nothing, as in git.
func (ig ignores) with(ctx context.Context, dir folder, entry fs.FileInfo, name string) ignores {
	added := ignoreFile{dir: name}
	if name == "." {
		added.dir = ""
	}
	_ = readFile(ctx, dir, entry, func(r io.Reader) (err error) {
		added.data, err = io.ReadAll(io.LimitReader(r, maxIgnoreFile))
		return err
	})
	next := ignores{append(slices.Clip(ig.files), added), gitignore.New("")}
	for _, file := range next.files {
		next.matcher.AddPatterns(file.data, file.dir)
	}
	return next
}

func (s *search) ignoresAbove(ctx context.Context, name string) ignores {
	if name == "." {
		return ignores{}
	}
	name = path.Dir(name)
	ignored := s.ignoresAbove(ctx, name)
	_ = s.w.with(path.Join(name, ".gitignore"), func(dir folder, entry fs.FileInfo) error { // most folders have none
		ignored = ignored.with(ctx, dir, entry, name)
		return nil
	})
	return ignored
}
