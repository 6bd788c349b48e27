//go:build unix

package hostctl

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/internal/home"
)

// The tests with a real host are in worker/embedded, which links the server.

func TestBuildIDIsTheLinkersContentHash(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	id, err := BuildID(self)
	require.NoError(t, err)
	want, err := exec.Command("go", "tool", "buildid", self).Output()
	require.NoError(t, err)
	require.Equal(t, filepath.Base(strings.TrimSpace(string(want))), id)
}

func TestEnsureNamesTheOutputOfAHostThatDies(t *testing.T) {
	dir := home.Dir(t.TempDir())
	_, err := Ensure(t.Context(), dir, []string{"/bin/sh", "-c", `pwd; echo "$HARNESS_HOME" >&2; exit 3`})
	require.EqualError(t, err, "the host ended at its start (exit status 3); see "+dir.OutputPath())
	output, err := os.ReadFile(dir.OutputPath())
	require.NoError(t, err)
	require.Equal(t, "/\n"+string(dir)+"\n", string(output))
	require.ErrorIs(t, Stop(t.Context(), dir), home.ErrNoHost)
}
