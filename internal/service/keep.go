package service

import (
	"context"
	"os"
	"time"

	"github.com/harness/harness/internal/home"
)

// keepInterval is how often [Keep] looks for the host.
const keepInterval = 200 * time.Millisecond

// The marker tells a crash from a stop: only a host that dies leaves it behind.
func marker(dir home.Dir) string { return dir.HostPath("starter.wanted") }

// MarkRunning is called by the host once it has the home.
func MarkRunning(dir home.Dir) error { return os.WriteFile(marker(dir), nil, 0o600) }

// MarkStopped records that the host goes, or has gone, on purpose.
func MarkStopped(dir home.Dir) { _ = os.Remove(marker(dir)) }

// Keep watches the host for a command that follows a session, until ctx ends.
// It starts a host that crashed, and waits for one that was stopped. It returns
// the error of a start that failed, or of a full disk.
func Keep(ctx context.Context, dir home.Dir, start func(context.Context) error, say func(string)) error {
	ticker := time.NewTicker(keepInterval)
	defer ticker.Stop()
	for waiting := false; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if err := dir.CheckSpace(); err != nil { // the session could only retry, and could not even say so
			return err
		}
		alive := dir.Claimed(home.Starter) // first, since a host unmarks before it lets go
		_, unmarked := os.Stat(marker(dir))
		switch {
		case alive:
			waiting = false
		case unmarked == nil:
			say("the host died; starting it again")
			if err := start(ctx); err != nil {
				return err
			}
		case !waiting:
			waiting = true
			say("the host was stopped; waiting for `starter host start`")
		}
	}
}
