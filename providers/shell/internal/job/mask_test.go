package job

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMaskingIgnoresChunkBorders(t *testing.T) {
	secrets := map[string]string{"A": "abcabd", "B": "abcabdxy", "SHORT": "ab"}
	whole := strings.NewReplacer("abcabdxy", "[secret]", "abcabd", "[secret]")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"abc", "abd", "abcabd", "x", "y"})).Draw(t, "text"), "")
		var out strings.Builder
		m := newMasker(&out, secrets, masked)
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "chunk")
			_, err := m.Write([]byte(rest[:n]))
			require.NoError(t, err)
			rest = rest[n:]
		}
		require.NoError(t, m.Close())
		require.Equal(t, whole.Replace(text), out.String())
	})
}
