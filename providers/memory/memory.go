// Package memory gives the model the seven file_memory tools: a flat set of
// notes that outlive compaction, and need no approval. Their index, memories.md,
// is the provider's note.
//
// A session has files of its own, unless [agent.Settings.MemoryScope] names a
// set that it shares with others.
package memory

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/harness/harness/agent"
)

// Limits on memory.
const (
	maxFiles = 1000
	// maxSize is the most bytes in a file.
	maxSize = 1 << 20
	// maxName is the most bytes in a name. A description is cut to about as many.
	maxName = 200
)

// The index lists the first indexFiles files, or as many as suit the window.
const (
	indexName  = "memories.md"
	indexFiles = 50
)

// Config sets up the provider. Its zero value keeps the files in the store,
// where every worker sees them and a fork inherits them.
type Config struct {
	// Dir, if set, keeps the files in a folder below it instead: one named by the
	// session's key, or "scope-" and the scope's name. Such a folder is neither
	// forked nor deleted with a session.
	Dir string
}

// Files returns the files that the tools of a session work on. It needs the
// session's Key, Settings and Store.
func (c Config) Files(s *agent.Session) agent.Files {
	scope := s.Settings.MemoryScope
	switch {
	case c.Dir == "":
		return s.Memory()
	case scope == "":
		return folder(filepath.Join(c.Dir, string(s.Key)))
	case !plainScope.MatchString(scope):
		scope = fmt.Sprintf("%x", sha256.Sum256([]byte(scope)))
	}
	return folder(filepath.Join(c.Dir, "scope-"+scope))
}

// plainScope matches the names that mean the same to every file system.
var plainScope = regexp.MustCompile(`^[a-z0-9_-]{1,60}$`)

// New returns the provider, named "memory".
func New(cfg Config) agent.Provider {
	p := provider{cfg}
	return agent.Provider{
		Name:         "memory",
		Instructions: "Memory files outlive compaction: save findings there, and check them before new work.",
		Tools: []agent.Tool{
			agent.NewTool("file_memory_write", "Save a note.", p.write, agent.Short, agent.Planning, agent.Idempotent),
			agent.NewTool("file_memory_read", "Read a note.", p.read, agent.Short, agent.ReadOnly),
			agent.NewTool("file_memory_delete", "Delete a note.", p.delete, agent.Short, agent.Planning, agent.Idempotent),
			agent.NewTool("file_memory_replace", "Replace exact text.", p.replace, agent.Short, agent.Planning),
			agent.NewTool("file_memory_replace_lines", "Replace lines.", p.replaceLines, agent.Short, agent.Planning),
			agent.NewTool("file_memory_ls", "List notes.", p.ls, agent.Short, agent.ReadOnly),
			agent.NewTool("file_memory_grep", "Search notes.", p.grep, agent.Short, agent.ReadOnly),
		},
		Note: p.index,
	}
}

type provider struct{ Config }

func (p provider) files(ctx context.Context) agent.Files { return p.Files(agent.CallFrom(ctx).Session) }

// index returns memories.md, or nothing while there are no files. It leaves out
// sizes, so that an edit does not make it a new note.
func (p provider) index(ctx context.Context, s *agent.Session) (string, error) {
	files, err := sorted(ctx, p.Files(s))
	if err != nil || len(files) == 0 {
		return "", err
	}
	var b strings.Builder
	b.WriteString("Memory index (" + indexName + "):")
	for i, f := range files {
		if i == indexFiles || b.Len() > s.Settings.PageSize()/3 {
			fmt.Fprintf(&b, "\n%d more; file_memory_ls lists them.", len(files)-i)
			break
		}
		b.WriteString("\n- " + f.Name + describe(f))
	}
	return b.String(), nil
}

func describe(f agent.File) string {
	if f.Description == "" {
		return ""
	}
	return ": " + f.Description
}

// sorted lists files by name, whatever its letter case.
func sorted(ctx context.Context, files agent.Files) ([]agent.File, error) {
	list, err := files.List(ctx)
	slices.SortStableFunc(list, func(a, b agent.File) int {
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	return list, err
}

// checkName admits only names that are safe to save in a folder.
func checkName(name string) error {
	switch {
	case strings.TrimSpace(name) == "", len(name) > maxName:
		return fmt.Errorf("file_name must have 1 to %d bytes", maxName)
	case strings.EqualFold(name, indexName):
		return errors.New(indexName + " is the index, which is kept for you; use another name")
	case strings.HasPrefix(name, "."), strings.ContainsAny(name, `/\:`), strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%q is not a plain name such as notes.md: memory has no folders or hidden files", name)
	}
	return nil
}

func notFound(name string) error {
	return fmt.Errorf("%q was %w; file_memory_ls shows what there is", name, agent.ErrNotFound)
}
