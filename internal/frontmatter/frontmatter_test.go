package frontmatter_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/harness/harness/internal/frontmatter"
)

type header struct {
	Name        string   `yaml:"name"`
	Description string   `yaml:"description"`
	Tools       []string `yaml:"tools"`
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "---\nname: pdf\ndescription: Reads PDF files\ntools: [a, B]\n---\nOne\n---\nTwo\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, file := range map[string]string{
		"clean":       clean,
		"BOM":         "\ufeff" + clean,
		"UTF-16":      utf16,
		"CRLF":        strings.ReplaceAll(clean, "\n", "\r\n"),
		"key case":    strings.NewReplacer("name", "Name", "description", "DESCRIPTION").Replace(clean),
		"folded":      strings.Replace(clean, "Reads PDF", ">-\n  Reads\n  PDF", 1),
		"blank lines": "\n\n" + strings.Replace(clean, "---\n", "--- \n\n", 2),
		"other keys":  strings.Replace(clean, "name", "# a comment\nmetadata:\n  a: 1\nname", 1),
	} {
		t.Run(name, func(t *testing.T) {
			got, body, err := frontmatter.Parse[header]([]byte(file))
			require.NoError(t, err)
			require.Equal(t, header{"pdf", "Reads PDF files", []string{"a", "B"}}, got)
			require.Equal(t, "One\n---\nTwo", body)
		})
	}
}

func TestNoHeader(t *testing.T) {
	for _, file := range []string{"Body\n", "---\n---\nBody", "---\n# only a comment\n---\nBody"} {
		got, body, err := frontmatter.Parse[header]([]byte(file))
		require.NoError(t, err)
		require.Zero(t, got)
		require.Equal(t, "Body", body)
	}
}

func TestErrorsAreOneLine(t *testing.T) {
	for file, want := range map[string]string{
		"---\nname: a\n": "no closing",
		"---\nname: a\ndescription: Use when: x\n---\n":    "[3:",
		"---\ntools: {a: b}\n---\n":                        "[2:",
		"---\n" + strings.Repeat("#\n", 10_000) + "---\nx": "longer than",
	} {
		_, _, err := frontmatter.Parse[header]([]byte(file))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "\n")
	}
}
