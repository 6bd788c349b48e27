package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/harnesstest"
)

func noteCall(content string) harnesstest.Reply {
	return harnesstest.Call("file_memory_write", `{"file_name":"notes.md","content":"`+content+`","description":"what was found"}`)
}

func TestMemoryIsListedPrintedAndSaved(t *testing.T) {
	u := newUser(t, harnesstest.Steps(noteCall("the finding"), harnesstest.Say("Noted.")))
	folder := t.TempDir()
	elsewhere := *u
	elsewhere.env = append([]string{"HARNESS_MEMORY_DIR=" + folder}, u.env...)
	u.run(0, "run", "--id", "store", "note it")
	elsewhere.run(0, "run", "--id", "folder", "note it")
	kept, err := filepath.Glob(filepath.Join(folder, "*", "notes.md"))
	require.NoError(t, err)
	assert.Len(t, kept, 1)

	for id, reader := range map[string]*user{"store": &elsewhere, "folder": u} { // the session's setting counts, not the shell's
		assert.Regexp(t, `11 +notes.md +what was found`, reader.answer("memory", id))
		assert.Equal(t, "the finding", reader.answer("memory", id, "notes.md"))
		reader.run(0, "memory", id, "--save", id)
		assert.Equal(t, "the finding", u.text(id+"/notes.md"))
		reader.run(1, "memory", id, "--save", id)
		reader.enter(strings.NewReader(reader.answer("export", id)), "import", "-", "--id", id+"-copy").ends(0)
		assert.Equal(t, "the finding", reader.answer("memory", id+"-copy", "notes.md"))
	}
}

func TestAForkHasTheMemoryOfItsStepAndAnEndpointOfItsOwn(t *testing.T) {
	u := newUser(t, harnesstest.Steps(
		harnesstest.Calls(noteCall("first"), shellCall("echo ran >> ledger")), noteCall("second"), harnesstest.Say("From the first endpoint.")))
	other := harnesstest.NewServer(harnesstest.Steps(harnesstest.Say("From the other endpoint.")))
	defer other.Close()
	u.run(0, "run", "--id", "origin", "--allow", "run_shell", "the task")
	u.run(0, "fork", "origin", "--at", "1", "--id", "fork")
	assert.Equal(t, "first", u.answer("memory", "fork", "notes.md"))
	assert.Equal(t, "second", u.answer("memory", "origin", "notes.md"))

	assert.Equal(t, "From the other endpoint.", u.answer("resume", "fork", "--endpoint", other.URL))
	assert.Equal(t, "From the first endpoint.", u.answer("send", "origin", "again"))
	u.run(0, "delete", "origin")
	assert.Equal(t, "From the other endpoint.", u.answer("send", "fork", "again"))
	assert.Equal(t, "ran\n", u.text("ledger"))
	u.run(0, "delete", "fork")
	assert.Empty(t, u.profiles())
}

func TestAnImportGoesOnWithTheShellThatContinuesIt(t *testing.T) {
	u := newUser(t, harnesstest.Steps(noteCall("kept"), harnesstest.Say("Noted.")))
	u.run(0, "run", "--id", "s", "the task")
	u.enter(strings.NewReader(u.answer("export", "s")), "import", "-", "--id", "copy").ends(0)

	other := harnesstest.NewServer(func(r harnesstest.Request) harnesstest.Reply {
		if r.Step() == 2 {
			return harnesstest.Call("file_access_read", `{"file_name":"here.txt"}`)
		}
		return harnesstest.Say(r.Model + " read " + resultsIn(r)[1])
	})
	defer other.Close()
	shell := *u
	shell.dir, shell.env = t.TempDir(), append(u.env, "OPENAI_BASE_URL="+other.URL, "HARNESS_MODEL=another")
	require.NoError(t, os.WriteFile(filepath.Join(shell.dir, "here.txt"), []byte("this folder"), 0o600))
	assert.Regexp(t, `^another read .*this folder`, shell.answer("send", "copy", "go on"))
	assert.Equal(t, "kept", u.answer("memory", "copy", "notes.md"))
}
