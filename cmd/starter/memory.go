package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/text"
)

func memoryCommand() *cobra.Command {
	var folder string
	cmd := withJSON(&cobra.Command{
		Use:               "memory [flags] ID [FILE]",
		Short:             "List, print or save a session's memory files",
		Example:           "  starter memory ID\n  starter memory ID notes.md\n  starter memory ID --save notes/",
		Args:              positional(1, 2),
		ValidArgsFunction: completeSession,
		RunE: reading(func(ctx context.Context, a *app, args []string) error {
			memory, err := a.client.Session(args[0]).Memory(ctx)
			if err != nil {
				return err
			}
			var files []agent.File
			if len(args) == 1 {
				files, err = memory.List(ctx)
			} else {
				files = make([]agent.File, 1)
				if files[0], err = memory.Read(ctx, args[1]); errors.Is(err, agent.ErrNotFound) {
					err = fmt.Errorf("no memory file is named %q: `starter memory %s` lists them", args[1], console.Quote(args[0]))
				}
			}
			switch {
			case err != nil:
				return err
			case folder != "":
				return confirm(saveMemory(ctx, memory, files, folder), "saved "+console.Count(len(files), "file")+" in "+folder)
			case len(args) == 1:
				return report(a, append([]agent.File{}, files...), listFiles, text.Safe(args[0])+" has no memory files.")
			case a.json:
				return console.WriteJSON(os.Stdout, files[0])
			}
			return console.WriteText(os.Stdout, files[0].Content, console.IsTerminal(os.Stdout))
		}),
	})
	cmd.Flags().StringVar(&folder, "save", "", "write the files into this `FOLDER`; it replaces none")
	cmd.MarkFlagsMutuallyExclusive("json", "save")
	return cmd
}

func listFiles(files []agent.File) string {
	lines := make([]string, len(files))
	for i, f := range files {
		lines[i] = strings.TrimRight(fmt.Sprintf("%8d  %-24s  %s", f.Size, text.Line(f.Name, 255), text.Line(f.Description, 200)), " ")
	}
	return strings.Join(lines, "\n")
}

// saveMemory trusts no name, since a model chose them: it writes only inside
// the folder, and only new files.
func saveMemory(ctx context.Context, memory agent.Files, files []agent.File, folder string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, f := range files {
		if _, err := root.Lstat(f.Name); err == nil {
			return fmt.Errorf("%s has a file named %s already: save to another folder", folder, f.Name)
		}
	}
	for _, f := range files {
		if f, err = memory.Read(ctx, f.Name); err != nil {
			return err
		}
		if err := root.WriteFile(f.Name, []byte(f.Content), 0o644); err != nil {
			return err
		}
	}
	return nil
}
