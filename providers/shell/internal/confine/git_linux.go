package confine

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// globEscaper makes a path a pattern of git's that matches it.
var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")

// reconcile makes git see no change in what is hidden, so that it records no
// file as deleted or emptied. It returns env with the settings that this needs.
//
// It runs confined, as a repository's configuration can have git run programs.
func (g Git) reconcile(covers stage, env []string) ([]string, error) {
	if len(g.Trees) == 0 {
		return env, nil
	}
	if err := os.MkdirAll(covers.path(g.Dir), 0o755); err != nil {
		return nil, err
	}
	var settings []string
	for i, tree := range g.Trees {
		if err := g.showTracked(covers, tree); err != nil {
			return nil, fmt.Errorf("the command was not run, as git would take a protected file for changed: %w", err)
		}
		config := fmt.Sprintf("%s/git-%d", g.Dir, i)
		if err := g.ignoreUntracked(covers, tree, config); err != nil {
			return nil, err
		}
		setting := "includeIf.gitdir:" + globEscaper.Replace(tree.GitDir) + ".path=" + config
		settings = append(settings, "'"+strings.ReplaceAll(setting, "'", `'\''`)+"'")
	}
	if i := slices.IndexFunc(env, func(pair string) bool { return strings.HasPrefix(pair, GitVariable+"=") }); i >= 0 {
		settings = append(settings, env[i][len(GitVariable)+1:])
		env = slices.Delete(env, i, i+1)
	}
	return append(env, GitVariable+"="+strings.Join(settings, " ")), nil
}

// showTracked gives each hidden file that git tracks the content that the index
// has. That is no secret, since a command can read the repository.
func (g Git) showTracked(covers stage, tree WorkTree) error {
	if _, err := os.Stat(tree.GitDir); err != nil {
		return nil //nolint:nilerr // nothing is tracked yet
	}
	// If this fails, so does whatever the command does with the index.
	listing, _ := g.output(covers, tree, append([]string{"ls-files", "-tz", "--"}, tree.Hidden...)...)
	var inFolders []string
	for entry := range strings.SplitSeq(listing, "\x00") {
		switch state, name, _ := strings.Cut(entry, " "); {
		case state == "M":
			return fmt.Errorf("%s has a merge conflict, which must be resolved outside the sandbox", name)
		case state != "H": // git does not look at a file that is marked skip-worktree
		case !slices.Contains(tree.Hidden, name):
			inFolders = append(inFolders, name)
		default:
			if err := g.fill(covers, tree, name); err != nil {
				return err
			}
		}
	}
	for names := range slices.Chunk(inFolders, 200) {
		if _, err := g.output(covers, tree, append([]string{"checkout-index", "--force", "--prefix=" + childStage + tree.Top + "/", "--"}, names...)...); err != nil {
			return err
		}
	}
	return nil
}

// fill writes into a file's cover, which is mounted and so cannot be replaced.
func (g Git) fill(covers stage, tree WorkTree, name string) error {
	cover := covers.path(tree.Top + "/" + name)
	if info, err := os.Stat(cover); err != nil || info.IsDir() { // a submodule, which git takes for one not checked out
		return err
	}
	content, err := g.output(covers, tree, "cat-file", "--filters", ":0:"+name)
	if err != nil {
		return err
	}
	return os.WriteFile(cover, []byte(content), 0)
}

// ignoreUntracked writes a config file that adds the hidden paths to those that
// the user has git ignore.
func (g Git) ignoreUntracked(covers stage, tree WorkTree, config string) error {
	own, _ := g.output(covers, tree, "config", "--type=path", "--default="+g.Ignore, "core.excludesFile")
	if own = strings.TrimSuffix(own, "\n"); !strings.HasPrefix(own, "/") {
		own = tree.Top + "/" + own
	}
	var patterns []byte
	if info, err := os.Stat(own); err == nil && info.Mode().IsRegular() {
		patterns, _ = os.ReadFile(own) // git also passes over one that it cannot read
	}
	for _, name := range tree.Hidden {
		patterns = append(patterns, "\n/"+globEscaper.Replace(name)...)
	}
	if err := os.WriteFile(covers.path(config+".ignore"), patterns, 0o444); err != nil {
		return err
	}
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(config)
	return os.WriteFile(covers.path(config), []byte("[core]\nexcludesFile = \""+quoted+".ignore\"\n"), 0o444)
}

// childStage is where a program that output starts finds the covers.
const childStage = "/proc/self/fd/3"

// output runs git in a work tree, whoever owns it.
func (g Git) output(covers stage, tree WorkTree, args ...string) (string, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer null.Close()
	out, in, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer out.Close()
	argv := append([]string{g.Program, "--literal-pathspecs", "-c", "safe.directory=*", "-c", "core.fsmonitor="}, args...)
	git, err := os.StartProcess(g.Program, argv, &os.ProcAttr{Dir: tree.Top, Env: g.Env, Files: []*os.File{null, in, null, covers.File}})
	_ = in.Close()
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(out)
	if state, waitErr := git.Wait(); waitErr != nil || !state.Success() {
		return "", fmt.Errorf("git %.200s ended with %v", strings.Join(args, " "), state)
	}
	return string(data), err
}
