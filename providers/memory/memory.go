// Package memory gives the model the seven file_memory tools: a flat set of
// notes that outlive compaction, and need no approval. Their index, memories.md,
// is the provider's note.
//
// A session has files of its own, unless [agent.Settings.MemoryScope] names a
// set that it shares with others.
package memory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/notes"
)

const (
	maxFiles = 1000
	// The index lists the first indexFiles files, or as many as suit the window.
	indexFiles = 50
)

// New returns the provider, named "memory".
func New() agent.Provider {
	return agent.Provider{
		Name:         "memory",
		Instructions: "Memory files outlive compaction: save findings there, and check them before new work.",
		Tools: []agent.Tool{
			agent.NewTool("file_memory_write", "Save a note.", write, agent.Short, agent.Planning, agent.Idempotent),
			agent.NewTool("file_memory_read", "Read a note.", read, agent.Short, agent.ReadOnly),
			agent.NewTool("file_memory_delete", "Delete a note.", remove, agent.Short, agent.Planning, agent.Idempotent),
			agent.NewTool("file_memory_replace", "Replace exact text.", replace, agent.Short, agent.Planning),
			agent.NewTool("file_memory_replace_lines", "Replace lines.", replaceLines, agent.Short, agent.Planning),
			agent.NewTool("file_memory_ls", "List notes.", ls, agent.Short, agent.ReadOnly),
			agent.NewTool("file_memory_grep", "Search notes.", grep, agent.Short, agent.ReadOnly),
		},
		Note: index,
	}
}

func filesOf(ctx context.Context) agent.Files { return agent.CallFrom(ctx).Session.Memory }

// index returns memories.md, or nothing while there are no files. It leaves out
// sizes, so that an edit does not make it a new note.
func index(ctx context.Context, s *agent.Session) (string, error) {
	files, err := sorted(ctx, s.Memory)
	if err != nil || len(files) == 0 {
		return "", err
	}
	var b strings.Builder
	b.WriteString("Memory index (" + notes.Index + "):")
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
