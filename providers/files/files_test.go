package files_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/providertest"
	"github.com/harness/harness/providers/files"
)

const (
	read         = "file_access_read"
	ls           = "file_access_ls"
	grep         = "file_access_grep"
	write        = "file_access_write"
	replace      = "file_access_replace"
	replaceLines = "file_access_replace_lines"
	remove       = "file_access_delete"
)

// space is a workspace, and a driver of the tools on it.
type space struct {
	*providertest.Driver
	dir    string
	memory *files.Memory
}

func newSpace(t testing.TB, dir string, cfg files.Config) space {
	s := space{providertest.New(t, files.New(cfg)), dir, cfg.Memory}
	s.Session.Settings.Dir = dir
	return s
}

func onDisk(t *testing.T) space { return newSpace(t, t.TempDir(), files.Config{}) }

func onBoth(t *testing.T, test func(t *testing.T, s space)) {
	t.Run("disk", func(t *testing.T) { test(t, onDisk(t)) })
	t.Run("memory", func(t *testing.T) { test(t, newSpace(t, t.TempDir(), files.Config{Memory: &files.Memory{}})) })
}

func (s space) put(name, content string) {
	if s.memory != nil {
		require.NoError(s.T, s.memory.Write(name, content))
		return
	}
	require.NoError(s.T, os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o755))
	require.NoError(s.T, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o644))
}

func (s space) get(name string) string {
	if s.memory != nil {
		return s.memory.Files()[name]
	}
	content, err := os.ReadFile(filepath.Join(s.dir, name))
	require.NoError(s.T, err)
	return string(content)
}

func (s space) intent(tool, arguments string) agent.Intent {
	s.T.Helper()
	intent, err := s.Inspect(tool, arguments)
	require.NoError(s.T, err)
	return intent
}

// calls returns a call of each tool that takes a file, with this one.
func calls(name string) map[string]string {
	return map[string]string{
		read:         fmt.Sprintf(`{"file_name":%q}`, name),
		write:        fmt.Sprintf(`{"file_name":%q,"content":"new","overwrite":true}`, name),
		replace:      fmt.Sprintf(`{"file_name":%q,"old_string":"old","new_string":"new"}`, name),
		replaceLines: fmt.Sprintf(`{"file_name":%q,"edits":[{"line_number":1,"new_line":"new"}]}`, name),
		remove:       fmt.Sprintf(`{"file_name":%q}`, name),
	}
}

func TestLifeOfAFile(t *testing.T) {
	onBoth(t, func(t *testing.T, s space) {
		s.OK(write, `{"file_name":"docs\\new//a.txt","content":"one\ntwo\ntwo\n"}`)
		s.Fails(write, `{"file_name":"docs/new/a.txt","content":"lost"}`, "exists already")
		s.Fails(replace, `{"file_name":"docs/new/a.txt","old_string":"two","new_string":"2"}`, "2 times")
		require.Contains(t, s.OK(replace, `{"file_name":"docs/new/a.txt","old_string":"two","new_string":"2","replace_all":true}`).Text, "Replaced 2")
		s.OK(replaceLines, `{"file_name":"./docs/new/a.txt","edits":[{"line_number":3,"new_line":""}]}`)
		require.Equal(t, "one\n2\n", s.get("docs/new/a.txt"))
		require.Equal(t, "1\tone\n2\t2\n", s.OK(read, calls(filepath.Join(s.dir, "docs/new/a.txt"))[read]).Text)
		require.Equal(t, "a.txt\n", s.OK(ls, `{"directory":"docs/new/"}`).Text, "no temporary file is left")

		for tool, arguments := range calls("docs") {
			s.Fails(tool, arguments, "is a folder")
		}
		for tool, arguments := range calls("docs/new/a.txt/b") {
			s.Fails(tool, arguments, "not a folder")
		}
		s.OK(remove, `{"file_name":"docs/new/a.txt"}`)
		for _, tool := range []string{read, replace, replaceLines, remove} {
			s.Fails(tool, calls("docs/new/a.txt")[tool], "not found")
		}
		s.Fails(read, `{"file_name":""}`, "is a folder")
	})
}

func TestEditsKeepHowAFileWasSaved(t *testing.T) {
	onBoth(t, func(t *testing.T, s space) {
		s.put("a", "\ufeffone\r\ncaf\xe9\r\nthree\r\n")
		s.OK(replace, `{"file_name":"a","old_string":"one\n","new_string":"1\n1.5\n"}`)
		s.OK(replaceLines, `{"file_name":"a","edits":[{"line_number":4,"new_line":"3\n"}]}`)
		require.Equal(t, "\ufeff1\r\n1.5\r\ncaf\xe9\r\n3\r\n", s.get("a"))
		s.OK(write, `{"file_name":"a","content":"x\ny\n","overwrite":true}`)
		require.Equal(t, "\ufeffx\r\ny\r\n", s.get("a"))
	})
}

func TestSessionsDoNotLoseEachOthersEdits(t *testing.T) {
	onBoth(t, func(t *testing.T, s space) {
		s.put("a", "01234567")
		var wg sync.WaitGroup
		for i := range 8 {
			tool, call := s.Prepare(replace, fmt.Sprintf(`{"file_name":"a","old_string":"%d","new_string":"x"}`, i))
			wg.Go(func() {
				_, err := tool.Run(t.Context(), call)
				assert.NoError(t, err)
			})
		}
		wg.Wait()
		require.Equal(t, "xxxxxxxx", s.get("a"))
	})
}

func TestPathsThatCanNeverWorkFailBeforeAnyoneIsAsked(t *testing.T) {
	onBoth(t, func(t *testing.T, s space) {
		refused := func(tool, arguments, want string) {
			_, err := s.Inspect(tool, arguments)
			require.ErrorContains(t, err, want, "%s %s", tool, arguments)
			s.Fails(tool, arguments, want)
		}
		for _, name := range []string{"../x", `a\..\..\x`, s.dir + "-sibling/x", "~/x", `C:\x`} {
			for tool, arguments := range calls(name) {
				refused(tool, arguments, "outside the workspace")
			}
			refused(ls, fmt.Sprintf(`{"directory":%q}`, name), "outside the workspace")
			refused(grep, fmt.Sprintf(`{"regex_pattern":"a","directory":%q}`, name), "outside the workspace")
		}
		for _, name := range []string{".git", ".git/config", "sub/.GIT/hooks/pre-commit", ".git./config"} {
			for _, tool := range []string{write, replace, replaceLines, remove} {
				refused(tool, calls(name)[tool], ".git")
			}
		}
		refused(write, calls("dir/")[write], "must name a file")
		refused(read, `{"file_name":"a\u0000"}`, "NUL")
		refused(replace, `{"file_name":"a","old_string":"","new_string":"b"}`, "empty")
		refused(replaceLines, `{"file_name":"a","edits":[]}`, "empty")
		s.OK(write, calls(".github/.gitignore")[write])
	})
}

func TestInspect(t *testing.T) {
	onBoth(t, func(t *testing.T, s space) {
		s.put("a.txt", "keep\r\nold\r\n")
		intent := s.intent(replace, calls("./a.txt")[replace])
		require.Equal(t, []agent.Subject{{Kind: agent.SubjectPath, Text: "a.txt"}}, intent.Subjects)
		require.False(t, intent.Slow)
		require.Equal(t, "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n keep\n-old\n+new\n", intent.Preview())
		require.Contains(t, s.intent(remove, calls("a.txt")[remove]).Preview(), "-keep\n-old\n")
		require.Contains(t, s.intent(write, calls("b.txt")[write]).Preview(), "+new")
		require.Equal(t, "keep\r\nold\r\n", s.get("a.txt"))

		// An earlier call of the batch may yet create the file.
		require.Contains(t, s.intent(replace, calls("later")[replace]).Preview(), `"new_string":"new"`)

		s.put("big", strings.Repeat("x", 1<<20+1))
		require.True(t, s.intent(read, calls("big")[read]).Slow)
		for name, want := range map[string]agent.Approval{"a.txt": agent.ApprovalNone, ".env": agent.ApprovalNeeded, "sub/.ENV.local": agent.ApprovalNeeded} {
			require.Equal(t, want, s.intent(read, calls(name)[read]).Approval, name)
		}
	})
}

func TestTraits(t *testing.T) {
	tools := files.New(files.Config{}).Tools
	require.Len(t, tools, 7)
	for _, tool := range tools {
		reads := tool.Name == read || tool.Name == ls || tool.Name == grep
		require.Equal(t, reads, tool.ReadOnly, tool.Name)
		require.Equal(t, reads, tool.Approval == agent.ApprovalNone, tool.Name)
		require.Equal(t, tool.Name != grep, tool.Short, tool.Name)
	}
	require.Len(t, files.New(files.Config{ReadOnly: true}).Tools, 3)
	newSpace(t, "", files.Config{}).Fails(ls, `{}`, "no workspace")
}

func TestLs(t *testing.T) {
	onBoth(t, func(t *testing.T, s space) {
		require.Equal(t, "[No entries.]", s.OK(ls, `{}`).Text)
		for _, name := range []string{"b.GO", "a.md", "z/c.go"} {
			s.put(name, "")
		}
		require.Equal(t, "z/\na.md\nb.GO\n", s.OK(ls, `{}`).Text)
		require.Equal(t, "b.GO\n", s.OK(ls, `{"glob_pattern":"*.go"}`).Text)
		s.Fails(ls, `{"glob_pattern":"[a"}`, "glob_pattern")
		s.Fails(ls, `{"directory":"missing"}`, "not found")

		var want string
		for i := range 200 {
			s.put(fmt.Sprintf("many/file-%03d.txt", i), "")
			want += fmt.Sprintf("file-%03d.txt\n", i)
		}
		require.Equal(t, want, s.follow(ls, `"directory":"many"`))
	})
}

var goOn = regexp.MustCompile(`\[[^\n]*[Gg]o on with (\w+)=(.*)\.\]$`)

// follow joins all the pages that a small window gets.
func (s space) follow(tool, arguments string) (all string) {
	s.Session.Settings.ContextWindow = 2048
	for next, pages := "", 0; ; pages++ {
		page := s.OK(tool, "{"+arguments+next+"}").Text
		require.LessOrEqual(s.T, len(page), 2048/6*3+1)
		m := goOn.FindStringSubmatch(page)
		if m == nil {
			require.Positive(s.T, pages)
			return all + page
		}
		all, next = all+strings.TrimSuffix(page, m[0]), fmt.Sprintf(",%q:%s", m[1], m[2])
	}
}

func TestGrep(t *testing.T) {
	onBoth(t, func(t *testing.T, s space) {
		for _, name := range []string{"a.go", "a.log", "build/b.go", "sub/c.go", "sub/keep.log", "sub/d.tmp", "z/d.tmp", "z/e.log", ".git/config", ".hidden"} {
			s.put(name, "first\r\nNeedle\r\n")
		}
		s.put("binary", "needle\x00")
		s.put(".gitignore", "\ufeff*.log\r\n\r\n/build/\r\n")
		s.put("sub/.gitignore", "!keep.log\n*.tmp\n")
		for arguments, want := range map[string]string{
			``:                            ".hidden a.go sub/c.go sub/keep.log z/d.tmp",
			`,"glob_pattern":"*.GO"`:      "a.go sub/c.go",
			`,"glob_pattern":"sub/**"`:    "sub/c.go sub/keep.log",
			`,"directory":"z"`:            "z/d.tmp",
			`,"directory":"build"`:        "build/b.go",
			`,"directory":"sub/keep.log"`: "sub/keep.log",
		} {
			want = strings.ReplaceAll(want+" ", " ", ":2:Needle\n")
			require.Equal(t, want, s.OK(grep, `{"regex_pattern":"^need.e$"`+arguments+`}`).Text, arguments)
		}
		require.Contains(t, s.OK(grep, `{"regex_pattern":"absent"}`).Text, "No matches")
		s.Fails(grep, `{"regex_pattern":"f("}`, "missing closing )")
		s.Fails(grep, `{"regex_pattern":"a","from":"3"}`, "FILE:LINE")
		s.Fails(grep, `{"regex_pattern":"a","directory":"missing"}`, "not found")
	})
}

func TestGrepShowsNothingThatAReadWouldNot(t *testing.T) {
	onBoth(t, func(t *testing.T, s space) {
		for _, name := range []string{".env", "sub/.Env.local", "Secrets/a", "key.pem", "private/a", "exact", "open"} {
			s.put(name, "token")
		}
		s.Session.Settings.Rules = agent.Rules{
			Deny: []agent.Rule{"file_access_*(secrets/**)", "file_access_grep(private/)", "file_access_write", `file_access_read{"file_name":"exact"}`},
			Ask:  []agent.Rule{"file_access_read(*.pem)", "file_access_grep"},
		}
		require.Equal(t, "open:1:token\n[Skipped 6 file(s) that may not be read without approval.]\n", s.OK(grep, `{"regex_pattern":"token"}`).Text)
		require.NotContains(t, s.OK(grep, `{"regex_pattern":"token","directory":".env"}`).Text, "token")
	})
}

func TestGrepPagesHoldEveryMatchOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, s space) {
		var want string
		for _, dir := range []string{"a", "a/z", "a-b", "b:1"} {
			for i := range 40 {
				name := fmt.Sprintf("%s/%02d", dir, i)
				s.put(name, "hit\nmiss\nhit\n")
				want += name + ":1:hit\n" + name + ":3:hit\n"
			}
		}
		require.Equal(t, want, s.follow(grep, `"regex_pattern":"hit"`))
	})
}

func TestALargeFileIsPagedInFlatMemory(t *testing.T) {
	s := onDisk(t)
	s.put("big", strings.Repeat("0123456789", 2_500_000)+"needle\n"+strings.Repeat("a line of twenty-five by\n", 1_000_000))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	first := s.OK(read, `{"file_name":"big"}`).Text
	last := s.OK(read, `{"file_name":"big","offset":1000001}`).Text
	found := s.OK(grep, `{"regex_pattern":"needle"}`).Text
	runtime.ReadMemStats(&after)

	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8<<20))
	require.LessOrEqual(t, len(first), 128_000/6*3)
	require.Contains(t, first, "Line 1 has 25000006 bytes and was cut. Go on with offset=1, column=")
	require.Equal(t, "1000001\ta line of twenty-five by\n", last)
	require.Contains(t, found, "big:1:[long line, from column 24999921] 0123")
	require.Less(t, len(found), 300)
}

func TestCancelStopsReading(t *testing.T) {
	s := onDisk(t)
	s.put("a", "text")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, arguments := range map[string]string{read: `{"file_name":"a"}`, grep: `{"regex_pattern":"t"}`} {
		tool, call := s.Prepare(name, arguments)
		_, err := tool.Run(ctx, call)
		require.ErrorIs(t, err, context.Canceled)
	}
}

func ExampleMemory() {
	var workspace files.Memory
	if err := workspace.Write("notes/plan.md", "Ship on Monday."); err != nil {
		panic(err)
	}
	provider := files.New(files.Config{Memory: &workspace})

	// A session would make this call, once a person had approved it.
	call := &agent.Call{Session: &agent.Session{}}
	call.Arguments = json.RawMessage(`{"file_name":"notes/plan.md","old_string":"Monday","new_string":"Friday"}`)
	for _, tool := range provider.Tools {
		if tool.Name == "file_access_replace" {
			if _, err := tool.Run(context.Background(), call); err != nil {
				panic(err)
			}
		}
	}
	fmt.Println(workspace.Files())
	// Output: map[notes/plan.md:Ship on Friday.]
}
