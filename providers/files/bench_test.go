package files_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/providers/files"
)

// BenchmarkGrep searches Go's source tree, by turns with ripgrep, and reports
// our time over ripgrep's as x-rg. Both must find the same number of lines.
func BenchmarkGrep(b *testing.B) {
	if _, err := exec.LookPath("rg"); err != nil {
		b.Skip("ripgrep is not installed")
	}
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(b, err)
	s := newSpace(b, filepath.Join(strings.TrimSpace(string(goroot)), "src"), files.Config{Protected: []string{b.TempDir()}})
	for _, c := range [][2]string{
		{"literal", "ErrShortWrite"},
		{"common-letters", "internal state error|ListenAndServeTLS"},
		{"regex", `func \(\w+ \*?\w+\) Unmarshal(Text|Binary)\(`},
		{"alternation", `\b(deadbeefcafe|xyzzy|frobnicate)\b`},
		{"no-literal", `\b[g-z]{22}\b`},
		{"no-literal-or-boundary", `\s\w{45}\s`},
	} {
		b.Run(c[0], func(b *testing.B) {
			tool, call := s.Prepare(grep, fmt.Sprintf(`{"regex_pattern":%q}`, c[1]))
			_, err := tool.Run(b.Context(), call) // so that neither side pays for a cold disk
			require.NoError(b, err)
			var ours, theirs time.Duration
			for b.Loop() {
				start := time.Now()
				result, err := tool.Run(b.Context(), call)
				ours += time.Since(start)
				require.NoError(b, err)

				start = time.Now()
				out, err := exec.Command("rg", "--no-config", "--hidden", "-in", c[1], s.dir).Output()
				theirs += time.Since(start)
				require.NoError(b, err)
				require.Equal(b, strings.Count(string(out), "\n"), strings.Count(result.Text, "\n"))
			}
			b.ReportMetric(float64(ours.Nanoseconds())/float64(b.N), "ns/op")
			b.ReportMetric(ours.Seconds()/theirs.Seconds(), "x-rg")
		})
	}
}
