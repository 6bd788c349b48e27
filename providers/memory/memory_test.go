package memory_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/notes"
	"github.com/harness/harness/internal/providertest"
	"github.com/harness/harness/providers/memory"
	"github.com/harness/harness/store"
)

// onBoth runs a test in the store and in a folder. It can start sessions in a scope.
func onBoth(t *testing.T, test func(t *testing.T, session func(scope string) *providertest.Driver)) {
	for name, dir := range map[string]string{"Store": "", "Folder": t.TempDir()} {
		t.Run(name, func(t *testing.T) {
			db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
			require.NoError(t, err)
			defer func() { assert.NoError(t, db.Close()) }()
			count := 0
			test(t, func(scope string) *providertest.Driver {
				count++
				r, err := db.Create(t.Context(), agent.Record{ID: fmt.Sprint(count)})
				require.NoError(t, err)
				d := providertest.New(t, memory.New())
				d.Session = &agent.Session{Memory: notes.Open(db, dir, r.Key, scope), Settings: agent.Settings{ContextWindow: 32_000}}
				return d
			})
		})
	}
}

func write(d *providertest.Driver, name, content, description string) {
	d.OK("file_memory_write", fmt.Sprintf(`{"file_name":%q,"content":%q,"description":%q}`, name, content, description))
}

func TestTools(t *testing.T) {
	onBoth(t, func(t *testing.T, session func(string) *providertest.Driver) {
		d := session("")
		assert.Empty(t, d.Note())
		write(d, "a.md", "one\ntwo\ntwo\n", "first\nnote")
		write(d, "B.txt", "Three", "other")
		write(d, "B.txt", "Three", "")
		index := "Memory index (memories.md):\n- a.md: first note\n- B.txt"
		assert.Equal(t, index, d.Note())

		d.Fails("file_memory_replace", `{"file_name":"a.md","old_string":"two","new_string":"2"}`, "replace_all")
		assert.Contains(t, d.OK("file_memory_replace", `{"file_name":"a.md","old_string":"two","new_string":"2","replace_all":true}`).Text, "2 occurrence")
		d.OK("file_memory_replace_lines", `{"file_name":"a.md","edits":[{"line_number":1,"new_line":"three"},{"line_number":2,"new_line":""}]}`)
		assert.Equal(t, index, d.Note(), "an edit keeps the description")
		assert.Contains(t, d.OK("file_memory_read", `{"file_name":"a.md"}`).Text, "three")
		assert.Contains(t, d.OK("file_memory_read", `{"file_name":"memories.md"}`).Text, "B.txt")
		assert.Equal(t, "a.md (8 bytes): first note", d.OK("file_memory_ls", `{"glob_pattern":"*.MD"}`).Text)
		assert.Equal(t, "a.md:1: three\nB.txt:1: Three", d.OK("file_memory_grep", `{"regex_pattern":"th.ee"}`).Text)
		assert.Equal(t, "No matches.", d.OK("file_memory_grep", `{"regex_pattern":"2","glob_pattern":"b*"}`).Text)

		d.OK("file_memory_delete", `{"file_name":"a.md"}`)
		d.Fails("file_memory_delete", `{"file_name":"a.md"}`, "not found")
		d.Fails("file_memory_read", `{"file_name":"a.md"}`, "not found")
		d.Fails("file_memory_replace", `{"file_name":"a.md","old_string":"a","new_string":"b"}`, "not found")
		tool, call := d.Prepare("file_memory_delete", `{"file_name":"a.md"}`)
		call.Retry = true
		_, err := tool.Run(t.Context(), call)
		assert.NoError(t, err, "the first attempt may have deleted it")
	})
}

func TestRefusals(t *testing.T) {
	onBoth(t, func(t *testing.T, session func(string) *providertest.Driver) {
		d := session("")
		for _, name := range []string{"", " ", "memories.md", "Memories.MD", "a/b.md", `a\b`, "..", ".lock", "a\nb", strings.Repeat("n", 201)} {
			_, err := d.Run("file_memory_write", fmt.Sprintf(`{"file_name":%q,"content":"x"}`, name))
			assert.Error(t, err, name)
		}
		d.Fails("file_memory_ls", `{"glob_pattern":"["}`, "glob_pattern")
		d.Fails("file_memory_ls", `{"glob_pattern":"`+strings.Repeat("{,}", 60)+`"}`, "pairs of braces")
		assert.Empty(t, d.Note())
		write(d, "full", "y"+strings.Repeat("x", 1<<20-1), "")
		d.Fails("file_memory_replace", `{"file_name":"full","old_string":"y","new_string":"yy"}`, "limit of 1 MB")
	})
}

func TestIndexIsBounded(t *testing.T) {
	onBoth(t, func(t *testing.T, session func(string) *providertest.Driver) {
		d := session("")
		for i := range 55 {
			write(d, fmt.Sprintf("%02d.md", i), "", strings.Repeat("d", 50))
		}
		assert.Equal(t, 50, strings.Count(d.Note(), "\n- "))
		assert.Contains(t, d.Note(), "5 more")
		d.Session.Settings.ContextWindow = 4096
		assert.Less(t, len(d.Note()), 1000)
	})
}

func TestScopes(t *testing.T) {
	onBoth(t, func(t *testing.T, session func(string) *providertest.Driver) {
		write(session(""), "own", "", "")
		assert.Empty(t, session("").Note())

		const scope = "../our team"
		write(session(scope), "tally", "end", "")
		var wg sync.WaitGroup
		for range 8 {
			d := session(scope)
			wg.Go(func() {
				_, err := d.Run("file_memory_replace", `{"file_name":"tally","old_string":"end","new_string":"x end"}`)
				assert.NoError(t, err)
			})
		}
		wg.Wait()
		assert.Contains(t, session(scope).OK("file_memory_read", `{"file_name":"tally"}`).Text, strings.Repeat("x ", 8)+"end")
		assert.Empty(t, session("others").Note())
	})
}

func TestAPersonsFolder(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside")
	d := providertest.New(t, memory.New())
	d.Session.Memory = notes.Open(nil, dir, "", "team")
	dir = filepath.Join(dir, "scope-team")
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(outside, []byte("private"), 0o600))
	require.NoError(t, os.Symlink(outside, filepath.Join(dir, "link")))
	for i := range 1000 {
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), []byte("\ufeffone\r\ntwo\r\n"), 0o600))
	}

	d.Fails("file_memory_read", `{"file_name":"link"}`, "not found")
	d.Fails("file_memory_write", `{"file_name":"new","content":""}`, "at most 1000 files")
	d.OK("file_memory_replace", `{"file_name":"7","old_string":"one\ntwo","new_string":"1\n2"}`)
	content, err := os.ReadFile(filepath.Join(dir, "7"))
	require.NoError(t, err)
	assert.Equal(t, "\ufeff1\r\n2\r\n", string(content))
}
