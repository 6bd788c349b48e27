package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/adrg/xdg"

	"github.com/harness/harness/providers/shell/internal/job"
)

const (
	// keepReleased is how long a job stays after its session has shown that it has
	// the result. Until then it stops a late, duplicate attempt from running.
	keepReleased = time.Hour
	// keepUnused is how long any other finished job, and saved variables, stay.
	keepUnused = 30 * 24 * time.Hour
	sweepEvery = 10 * time.Minute
)

// What JobsDir holds.
const (
	runsDir   = "runs"
	varsDir   = "vars"
	sweptFile = "swept"
)

func (c Config) jobsDir() string {
	if c.JobsDir == "" {
		return filepath.Join(xdg.StateHome, "harness", "jobs")
	}
	dir, _ := filepath.Abs(c.JobsDir) // fails only with no working directory, and then so does pathIn
	return dir
}

// pathIn returns the path of a key's entry in one of JobsDir's folders.
func (c Config) pathIn(folder, key string) (string, error) {
	dir := c.jobsDir()
	if dir == "" || key != filepath.Base(key) || key == "." || !filepath.IsLocal(key) {
		return "", fmt.Errorf("the key %q does not name a file in the jobs folder %q", key, c.JobsDir)
	}
	return filepath.Join(dir, folder, key), nil
}

func (c Config) job(key string) (job.Job, error) {
	path, err := c.pathIn(runsDir, key)
	return job.Job(path), err
}

// sweepSoon starts a sweep, unless some worker did so lately.
func (c Config) sweepSoon() {
	stamp := filepath.Join(c.jobsDir(), sweptFile)
	last, err := os.Stat(stamp)
	if err == nil && time.Since(last.ModTime()) < sweepEvery {
		return
	}
	if os.WriteFile(stamp, []byte(time.Now().Format(time.RFC3339)), 0o600) == nil && err == nil {
		go c.sweep()
	}
}

// sweep removes old jobs and variables. What it cannot remove waits for the next.
func (c Config) sweep() {
	runs, vars := filepath.Join(c.jobsDir(), runsDir), filepath.Join(c.jobsDir(), varsDir)
	entries, _ := os.ReadDir(runs)
	for _, entry := range entries {
		job.Job(filepath.Join(runs, entry.Name())).RemoveIfOld(keepReleased, keepUnused)
	}
	entries, _ = os.ReadDir(vars)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepUnused {
			_ = os.Remove(filepath.Join(vars, entry.Name()))
		}
	}
}
