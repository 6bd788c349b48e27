package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/text"
)

func trustCommand() *cobra.Command {
	var show, revoke bool
	cmd := &cobra.Command{
		Use:   "trust [FOLDER]",
		Short: "Accept a project's .env, .harness, .mcp.json and skills as they are now",
		Long: `Until you trust a project, its files can only choose a model and tighten limits
and rules. Trust is for their present content: any change to them voids it.`,
		Example: "  starter trust --show    # what the files would do\n  starter trust\n  starter trust --revoke",
		Args:    positional(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := config.Locate(config.Options{Dir: strings.Join(args, "")})
			if err != nil {
				return err
			}
			if revoke {
				return confirm(cfg.Project.Revoke(), cfg.Project.Dir+" is not trusted")
			}
			return trust(cmd.OutOrStdout(), cfg.Project, !show)
		},
	}
	cmd.Flags().BoolVar(&show, "show", false, "only show what would be accepted")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "stop trusting the project")
	cmd.MarkFlagsMutuallyExclusive("show", "revoke")
	return cmd
}

// trust shows a project's files and what they do, and accepts them if told to.
func trust(out io.Writer, p *config.Project, accept bool) error {
	digests, err := p.Digests()
	if err != nil {
		return err
	}
	grants, err := p.Grants()
	if err != nil {
		return err
	}
	var b strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			b.WriteString(title + "\n")
		}
		for _, line := range lines { // whole, and on one line, so that nothing hides
			b.WriteString("  " + strings.ReplaceAll(line, "\n", `\n`) + "\n")
		}
	}
	section("Files:", changes(p.Accepted, digests))
	section("They set:", grants)
	switch {
	case len(digests) == 0 && !p.Changed:
		fmt.Fprintf(&b, "%s has no .env, .harness, .mcp.json or skills, so there is nothing to trust.\n", p.Dir)
	case accept:
		if err := p.Trust(digests); err != nil {
			return err
		}
		fmt.Fprintf(&b, "Trusted %s until these files change. `starter trust --revoke` undoes it.\n", p.Dir)
	case p.Trusted:
		fmt.Fprintf(&b, "%s is trusted.\n", p.Dir)
	default:
		fmt.Fprintf(&b, "%s is not trusted. `starter trust` accepts these files.\n", p.Dir)
	}
	_, err = io.WriteString(out, text.Safe(b.String()))
	return err
}

// changes lists the files, and marks how they differ from any that were accepted.
func changes(accepted, present map[string]string) []string {
	all := maps.Clone(present)
	maps.Copy(all, accepted)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch {
		case accepted == nil || accepted[name] == present[name]:
		case accepted[name] == "":
			name += " (new)"
		case present[name] == "":
			name += " (removed)"
		default:
			name += " (changed)"
		}
		lines = append(lines, name)
	}
	return lines
}
