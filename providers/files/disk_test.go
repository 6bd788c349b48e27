//go:build unix

package files_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/providers/files"
)

func (s space) link(name, target string) {
	require.NoError(s.T, os.Symlink(target, filepath.Join(s.dir, name)))
}

func TestLinksDoNotLeadOutside(t *testing.T) {
	s, outside := onDisk(t), onDisk(t)
	outside.put("file", "old")
	s.link("dir", outside.dir)
	s.link("file", filepath.Join("..", filepath.Base(outside.dir), "file"))
	s.link("dangling", filepath.Join(outside.dir, "new"))
	s.link("loop", "loop")
	for _, name := range []string{"dir/file", "dir/new/deep", "file", "dangling"} {
		for _, tool := range []string{read, write, replace, replaceLines} {
			s.Fails(tool, calls(name)[tool], "outside the workspace")
			require.NotContains(t, s.intent(write, calls(name)[write]).Preview(), "-old")
		}
	}
	s.Fails(remove, calls("dir/file")[remove], "outside the workspace")
	s.Fails(ls, `{"directory":"dir"}`, "outside the workspace")
	s.Fails(read, calls("loop")[read], "too many links")
	require.Contains(t, s.OK(grep, `{"regex_pattern":"old"}`).Text, "No matches")

	s.OK(remove, calls("file")[remove])
	require.Equal(t, "old", outside.get("file"))
	require.Equal(t, "file\n", outside.OK(ls, `{}`).Text)
}

func TestLinksInsideWorkAndShowWhereTheyLead(t *testing.T) {
	s := onDisk(t)
	s.put("src/a", "old")
	s.put(".env", "KEY=1")
	s.link("docs", filepath.Join(s.dir, "src"))
	s.link("alias", "src/a")
	s.link("harmless", ".env")

	intent := s.intent(replace, calls("docs/a")[replace])
	require.Equal(t, []agent.Subject{{Kind: agent.SubjectPath, Text: "docs/a"}, {Kind: agent.SubjectPath, Text: "src/a"}}, intent.Subjects)
	require.Equal(t, agent.ApprovalNeeded, s.intent(read, calls("harmless")[read]).Approval)
	require.NotContains(t, s.OK(grep, `{"regex_pattern":"KEY","directory":"harmless"}`).Text, "KEY")

	s.OK(replace, calls("alias")[replace])
	require.Equal(t, "new", s.get("src/a"))
	require.Contains(t, s.OK(ls, `{}`).Text, "alias (link)")

	for _, rule := range []agent.Rule{"file_access_read(docs/a)", "file_access_read(src/a)"} {
		s.Session.Settings.Deny = []agent.Rule{rule}
		require.Contains(t, s.OK(grep, `{"regex_pattern":"new","directory":"docs"}`).Text, "Skipped 1")
	}
}

func TestAWorkspaceBehindALinkTakesBothAbsolutePaths(t *testing.T) {
	base := onDisk(t)
	base.put("real/a", "text")
	base.link("link", "real")
	for _, dir := range []string{"real", "link"} {
		s := newSpace(t, filepath.Join(base.dir, dir), files.Config{})
		for _, name := range []string{"real/a", "link/a"} {
			require.Equal(t, "1\ttext\n", s.OK(read, calls(filepath.Join(base.dir, name))[read]).Text)
		}
	}
}

func TestLinksDoNotLeadIntoGit(t *testing.T) {
	s := onDisk(t)
	s.put(".git/config", "old")
	s.put("sub/store/config", "old")
	s.link("repo", ".git")
	s.link("hook", ".git/hooks/pre-commit")
	s.link("sub/.git", "store")
	for _, name := range []string{"repo/config", "hook", "sub/store/config"} {
		s.Fails(write, calls(name)[write], "never write into .git")
	}
	s.Fails(remove, calls("repo/config")[remove], "never write into .git")
	require.Equal(t, "1\told\n", s.OK(read, calls(".git/config")[read]).Text)
}

func TestProtectedPathsByAnySpelling(t *testing.T) {
	dir := t.TempDir()
	s := newSpace(t, dir, files.Config{Protected: []string{dir + "/state/", dir + "/config.toml", dir + "/not/yet", ""}})
	s.put("state/key", "old")
	s.put("dotfiles/harness.toml", "old")
	s.put("statement", "old")
	s.link("config.toml", "dotfiles/harness.toml")
	s.link("alias", "state")
	s.link("future", "not/yet/file")
	require.NoError(t, os.Link(dir+"/dotfiles/harness.toml", dir+"/hard"))

	for _, name := range []string{"state/key", "STATE/key", "x/../state/new", dir + "/state/key", "alias/key", "config.toml", "dotfiles/harness.toml", "hard", "not/yet/file"} {
		for tool, arguments := range calls(name) {
			s.Fails(tool, arguments, "protected")
		}
	}
	s.Fails(write, calls("future")[write], "protected")
	s.Fails(ls, `{"directory":"alias"}`, "protected")
	require.Equal(t, "dotfiles/\nalias (link)\nfuture (link)\nstatement\n", s.OK(ls, `{}`).Text)
	require.Equal(t, "statement:1:old\n", s.OK(grep, `{"regex_pattern":"old"}`).Text)

	s.Session.Settings.Dir = dir + "/alias"
	s.Fails(read, calls("key")[read], "protected")
}

func TestAFIFODoesNotHang(t *testing.T) {
	s := onDisk(t)
	for _, name := range []string{"pipe", ".gitignore"} {
		require.NoError(t, syscall.Mkfifo(filepath.Join(s.dir, name), 0o644))
	}
	for _, tool := range []string{read, write, replace, replaceLines} {
		s.Fails(tool, calls("pipe")[tool], "not a regular file")
	}
	s.Fails(ls, `{"directory":"pipe"}`, "not a folder")
	require.Contains(t, s.intent(remove, calls("pipe")[remove]).Preview(), "not a regular file")
	require.Contains(t, s.OK(grep, `{"regex_pattern":"a"}`).Text, "No matches")
	require.Contains(t, s.OK(grep, `{"regex_pattern":"a","directory":"pipe"}`).Text, "Could not read 1")
}

func TestAWriteSwapsTheFileAndKeepsItsMode(t *testing.T) {
	s := onDisk(t)
	name := filepath.Join(s.dir, "a")
	for _, mode := range []fs.FileMode{0o777, 0o600} {
		s.put("a", "old")
		require.NoError(t, os.Chmod(name, mode))
		reader, err := os.Open(name)
		require.NoError(t, err)
		s.OK(replace, calls("a")[replace])

		seen := make([]byte, 3)
		_, err = reader.Read(seen)
		require.NoError(t, err)
		require.NoError(t, reader.Close())
		require.Equal(t, "old", string(seen), "a reader never sees a file half written")
		info, err := os.Stat(name)
		require.NoError(t, err)
		require.Equal(t, mode, info.Mode())
	}
	require.NoError(t, os.Chmod(name, 0o444))
	s.Fails(write, calls("a")[write], "read-only")
}
