package text_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/harness/harness/internal/text"
)

func TestHeadAndTailKeepAllTheWholeCharactersThatFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, n := rapid.String().Draw(t, "s"), rapid.IntRange(-2, 40).Draw(t, "n")
		head, tail := text.Head(s, n), text.Tail(s, n)
		require.True(t, strings.HasPrefix(s, head) && strings.HasSuffix(s, tail))
		for _, part := range []string{head, tail} {
			require.True(t, utf8.ValidString(part))
			require.LessOrEqual(t, len(part), max(n, 0))
			require.Greater(t, len(part), min(n, len(s))-utf8.UTFMax)
		}
	})
}

func TestSafe(t *testing.T) {
	for in, want := range map[string]string{
		"a\tb\r\né 世界":    "a\tb\né 世界",
		"rm -rf .\rls":    `rm -rf .\rls`,
		"\x1b[2J\u009b0m": `\x1b[2J\u009b0m`,
		"a\u202etxt.sh":   `a\u202etxt.sh`,
		"\x9b":            "\ufffd",
	} {
		require.Equal(t, want, text.Safe(in))
	}
}

func TestLine(t *testing.T) {
	require.Equal(t, "a b c", text.Line(" a\r\n\tb  c\n", 5))
	require.Equal(t, "世…", text.Line("世界", 5))
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(0, 40).Draw(t, "n")
		line := text.Line(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")), n)
		require.True(t, utf8.ValidString(line))
		require.False(t, strings.ContainsFunc(line, unicode.IsControl))
		require.LessOrEqual(t, len(line), n+len("…"))
	})
}

func TestMasker(t *testing.T) {
	masker := text.Masker("", "ollama", "0123456789", "0123456789-and-more")
	require.Equal(t, "ollama [secret] [secret]", masker.Replace("ollama 0123456789 0123456789-and-more"))
}
