// Package files gives the model the seven file_access tools over a session's
// workspace, on disk or in memory.
//
// The tools stay inside the workspace, symbolic links included, never reach a
// protected path and never write into a .git. Reads need no approval, except of
// .env* files. Writes need approval, are atomic, and keep a file's mode, line
// endings, byte order mark and the bytes that they do not touch.
package files

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/harness/harness/agent"
)

// Config sets up the provider. Its zero value works on disk, in the folder that
// [agent.Settings.Dir] names.
type Config struct {
	// Protected are files and folders on disk that no tool reaches, even if the
	// workspace holds them. They need not exist. A path that is a symbolic link
	// protects its target too, but a link within a protected folder does not.
	Protected []string
	// Memory, if set, is the workspace of every session, in place of the disk.
	Memory *Memory
	// ReadOnly leaves out the four tools that write.
	ReadOnly bool
}

const (
	readTool = "file_access_read"
	grepTool = "file_access_grep"
)

// slowSize is the size of a file, in bytes, above which a call is not short.
const slowSize = 1 << 20

// New returns the provider, named "files".
func New(cfg Config) agent.Provider {
	cfg.Protected = slices.Clone(cfg.Protected)
	p := &provider{cfg}
	tools := []agent.Tool{
		agent.NewTool(readTool, "Read numbered lines.", p.read, agent.ReadOnly, agent.Short, agent.Inspect(p.inspectRead)),
		agent.NewTool("file_access_ls", "List a folder.", p.ls, agent.ReadOnly, agent.Short, agent.Inspect(p.inspectLs)),
		agent.NewTool(grepTool, "Search files, ignoring case.", p.grep, agent.ReadOnly, agent.Inspect(p.inspectGrep)),
	}
	if !cfg.ReadOnly {
		tools = append(tools,
			editTool[writeArgs](p, "file_access_write", "Write a whole file."),
			editTool[replaceArgs](p, "file_access_replace", "Replace exact text."),
			editTool[replaceLinesArgs](p, "file_access_replace_lines", "Replace lines; an empty new_line deletes."),
			agent.NewTool("file_access_delete", "Delete a file.", p.delete, agent.NeedsApproval, agent.Short, agent.Inspect(p.inspectDelete)),
		)
	}
	return agent.Provider{
		Name:         "files",
		Instructions: "Paths are relative to the workspace. Delete or overwrite only what the task calls for.",
		Tools:        tools,
	}
}

type provider struct{ Config }

// workspace returns that of the session which a call belongs to.
func (p *provider) workspace(ctx context.Context) (*workspace, error) {
	dir := agent.CallFrom(ctx).Session.Settings.Dir
	if p.Memory != nil {
		return &workspace{dir: dir, memory: p.Memory}, nil
	}
	return onDisk(dir, p.Protected)
}

// writers keeps two sessions of this process, such as background agents, from
// losing each other's changes to one file.
var (
	writers    [64]sync.Mutex
	writerSeed = maphash.MakeSeed()
)

func lock(name string) (unlock func()) {
	mu := &writers[maphash.String(writerSeed, name)%uint64(len(writers))]
	mu.Lock()
	return mu.Unlock
}
