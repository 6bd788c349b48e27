package logs

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/log"
	"go.uber.org/zap"
)

func TestFileIsPrivateAndRotates(t *testing.T) {
	path := filepath.Join(t.TempDir(), "logs", "a.log")
	logger, closeLog, err := File(path, zap.InfoLevel)
	require.NoError(t, err)
	for range maxFileMB + 1 {
		logger.Info(strings.Repeat("x", 1<<20))
	}
	log.With(Temporal(logger), "WorkflowID", "w1").Warn("line\nbreak", "Attempt", 2)
	AtLeast(logger, zap.WarnLevel).Info("dropped")
	require.NoError(t, closeLog())

	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, strings.HasSuffix(string(data), `"msg":"line\nbreak","WorkflowID":"w1","Attempt":2}`+"\n"))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, files, 2)
	for _, file := range files {
		info, err := file.Info()
		require.NoError(t, err)
		require.True(t, runtime.GOOS == "windows" || info.Mode().Perm() == 0o600, info.Mode())
	}

	_, _, err = File(filepath.Join(path, "under-a-file.log"), zap.InfoLevel)
	require.ErrorContains(t, err, "cannot open the log")
}
