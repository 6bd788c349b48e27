package edit_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/harness/harness/internal/edit"
)

func TestReplace(t *testing.T) {
	for name, c := range map[string]struct{ content, old, new, want string }{
		"plain":              {"a b c", "b", "x", "a x c"},
		"LF text, CRLF file": {"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"},
		"CRLF text, LF file": {"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		"last line":          {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		"mixed context":      {"a\r\nb\nc\r\n", "a\nb\nc\n", "a\nB\nc\n", "a\r\nB\nc\r\n"},
		"BOM":                {"\ufeffa\r\n", "a\n", "b\n", "\ufeffb\r\n"},
		"BOM quoted":         {"\ufeffa", "\ufeffa", "\ufeffb", "\ufeffb"},
		"Latin-1":            {"caf\xe9 one", "one", "two", "caf\xe9 two"},
		"UTF-16LE":           {"\xff\xfea\x00\r\x00\n\x00", "a", "b\nc", "\xff\xfeb\x00\r\x00\n\x00c\x00\r\x00\n\x00"},
		"UTF-16BE":           {"\xfe\xff\x00a", "a", "b", "\xfe\xff\x00b"},
	} {
		got, count, err := edit.Replace(c.content, c.old, c.new, false)
		require.NoError(t, err, name)
		require.Equal(t, c.want, got, name)
		require.Equal(t, 1, count, name)
	}
}

func TestReplaceRefuses(t *testing.T) {
	for _, c := range []struct{ content, old, want string }{
		{"a", "", "empty"},
		{"a", "b", "not found"},
		{"a a", "a", "2 times"},
		{"aaa", "aa", "2 times"},
		{"caf\xe9", "caf\ufffd", "not UTF-8"},
		{"a\x00", "a", "binary"},
		{"\xff\xfea\x00\x00\xd8", "a", "binary"},
	} {
		_, _, err := edit.Replace(c.content, c.old, "x", false)
		require.ErrorContains(t, err, c.want, "%q", c.content)
	}
	_, _, err := edit.Replace(strings.Repeat("a", 1<<20), "a", strings.Repeat("b", 1<<10), true)
	require.ErrorIs(t, err, edit.ErrTooLarge)
}

func TestReplaceIsTheSameHoweverTheFileWasSaved(t *testing.T) {
	letters := rapid.SampledFrom([]rune("ab\né"))
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.StringOf(letters).Draw(t, "content") + "\n"
		old, replacement := rapid.StringOfN(letters, 1, 3, -1).Draw(t, "old"), rapid.StringOf(letters).Draw(t, "new")
		mark, ending := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark"), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		saved := func(s string) string { return mark + "\xe9" + strings.ReplaceAll(s, "\n", ending) }
		got, count, err := edit.Replace(saved(content), old, replacement, true)
		require.Equal(t, strings.Count(content, old), count)
		if count > 0 {
			require.NoError(t, err)
			require.Equal(t, saved(strings.ReplaceAll(content, old, replacement)), got)
		}
	})
}

func TestReplaceLines(t *testing.T) {
	for name, c := range map[string]struct {
		content    string
		edits      []edit.Line
		want, fail string
	}{
		"original numbers": {"a\nb\nc\n", []edit.Line{{Number: 3, Text: "C\n"}, {Number: 1, Text: ""}, {Number: 2, Text: "x\ny\n"}}, "x\ny\nC\n", ""},
		"keeps the ending": {"\ufeffa\r\nb\nc", []edit.Line{{Number: 1, Text: "x\ny"}, {Number: 2, Text: "z"}, {Number: 3, Text: "w"}}, "\ufeffx\r\ny\r\nz\nw", ""},
		"blank line":       {"a\r\nb\xe9\r\n", []edit.Line{{Number: 1, Text: "\n"}}, "\r\nb\xe9\r\n", ""},
		"none":             {"a\n", nil, "", "empty"},
		"twice":            {"a\n", []edit.Line{{Number: 1, Text: "x"}, {Number: 1, Text: "y"}}, "", "twice"},
		"zero":             {"a\n", []edit.Line{{Number: 0, Text: "x"}, {Number: 1, Text: "y"}}, "", "line_number 0 is out of range"},
		"past the end":     {"a\n", []edit.Line{{Number: 1, Text: "x"}, {Number: 2, Text: "y"}}, "", "has 1 lines"},
		"lossy":            {"caf\xe9\n", []edit.Line{{Number: 1, Text: "caf\ufffd!"}}, "", "not UTF-8"},
	} {
		got, err := edit.ReplaceLines(c.content, c.edits)
		if c.fail != "" {
			require.ErrorContains(t, err, c.fail, name)
			continue
		}
		require.NoError(t, err, name)
		require.Equal(t, c.want, got, name)
	}
}

func TestOverwrite(t *testing.T) {
	for _, c := range [][3]string{
		{"", "a\r\n", "a\r\n"},
		{"\ufeffold\r\n", "a\nb\n", "\ufeffa\r\nb\r\n"},
		{"\ufeffold", "\ufeffa", "\ufeffa"},
		{"old", "\ufeffa", "\ufeffa"},
		{"\x00\r\n", "a\n", "a\n"},
	} {
		got, err := edit.Overwrite(c[0], c[1])
		require.NoError(t, err)
		require.Equal(t, c[2], got)
	}
	_, err := edit.Overwrite("caf\xe9", "caf\ufffd!")
	require.ErrorContains(t, err, "not UTF-8")
}
