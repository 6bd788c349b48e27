package builtin

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/text"
)

const (
	instructionsFile = "AGENTS.md"
	// maxInstructions is the most bytes of one file that enter the prompt.
	maxInstructions = 32 << 10
)

// instructions returns the provider that puts the user's AGENTS.md and the
// workspace's into the prompt. They need no trust, since they grant nothing.
func instructions(userDir string) agent.Provider {
	return agent.Provider{
		Name: "instructions",
		Discover: func(_ context.Context, s *agent.Session) (string, []agent.Tool, error) {
			own, err := section("The user's instructions:", filepath.Join(userDir, instructionsFile))
			if err != nil {
				return "", nil, err
			}
			project, err := section("The workspace's "+instructionsFile+":", markdownWithin(s.Settings.Dir, instructionsFile))
			return strings.TrimSpace(own + "\n\n" + project), nil, err
		},
	}
}

func section(title, file string) (string, error) {
	content, err := config.ReadText(file)
	if content = strings.TrimSpace(content); content == "" {
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return "", err
	}
	if len(content) > maxInstructions {
		content = text.Head(content, maxInstructions) + "\n[The file goes on.]"
	}
	return title + "\n" + content, nil
}

// markdownWithin returns the file, unless it is a link to anything but Markdown
// in the same tree: a cloned repository could otherwise have a key read aloud.
func markdownWithin(dir, name string) string {
	root, err := filepath.EvalSymlinks(dir)
	if dir == "" || err != nil {
		return ""
	}
	target, err := filepath.EvalSymlinks(filepath.Join(root, name))
	if rel, _ := filepath.Rel(root, target); err != nil || !filepath.IsLocal(rel) || !strings.EqualFold(filepath.Ext(rel), ".md") {
		return ""
	}
	return target
}
