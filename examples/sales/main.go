// Sales reads sales.csv and writes summary.md, in a new folder. The agent
// cannot reach outside it, and a rule allows the one write that it needs.
package main

import (
	"context"
	"embed"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/providers/files"
)

//go:embed sales.csv
var sample embed.FS

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "sales-")
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, sample); err != nil {
		return err
	}
	a, err := harness.New(ctx, harness.Config{
		Files:    &files.Config{},
		Rules:    agent.Rules{Allow: []agent.Rule{"file_access_write(summary.md)"}},
		Settings: agent.Settings{Dir: dir},
	})
	if err != nil {
		return err
	}
	defer a.Close()

	if _, err := a.Run(ctx, "Read sales.csv, and write the revenue by region and its trend to summary.md."); err != nil {
		return err
	}
	path := filepath.Join(dir, "summary.md")
	summary, err := os.ReadFile(path)
	fmt.Printf("%s\n\n%s\n", path, summary)
	return err
}
