package home

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"time"

	"github.com/gofrs/flock"
)

var (
	// ErrNoHost means that no process is ready in the role asked for.
	ErrNoHost = errors.New("no host is running")
	// ErrLocked means that another process has the role.
	ErrLocked = errors.New("another host is running")
)

// A Role is a job that one process at a time has in a home. Two file locks
// guard it, one held from the claim on and one once the process is ready. The
// system drops both when the process dies, so no pid is ever taken on trust.
type Role string

const (
	// Server runs the Temporal server and UI.
	Server Role = "server"
	// Starter is the starter command's background process. It runs a worker,
	// and is also the Server unless a Go program was there first.
	Starter Role = "starter"
)

// Host is the record of a running process.
type Host struct {
	PID int `json:"pid"`
	// Address is the host and port of Temporal's gRPC frontend.
	Address string `json:"address,omitempty"`
	// UIURL opens the Temporal UI. It holds the token, so it is a secret.
	UIURL string `json:"ui_url,omitempty"`
	// Build identifies the executable of a Starter.
	Build string `json:"build,omitempty"`
	// Starter is false if the process is a user's Go program.
	Starter bool `json:"starter"`
	// Identity is the Temporal identity of the process's worker.
	Identity string `json:"identity"`
}

// WorkflowURL is UIURL, opened at the latest run of a workflow.
func (h Host) WorkflowURL(id string) string {
	u, err := url.Parse(h.UIURL)
	if err != nil {
		return h.UIURL
	}
	return u.JoinPath("namespaces", Namespace, "workflows", url.PathEscape(id)).String()
}

// Host returns the record of the running Server, or ErrNoHost.
func (d Dir) Host() (Host, error) { return d.Holder(Server) }

// Holder returns the record of the process that is ready in role, or ErrNoHost.
func (d Dir) Holder(role Role) (Host, error) {
	ready, err := locked(d.rolePath(role, ".ready"))
	if err != nil {
		return Host{}, d.unusable(err)
	}
	if !ready {
		return Host{}, ErrNoHost
	}
	var h Host
	data, err := os.ReadFile(d.rolePath(role, ".json"))
	if err == nil {
		err = json.Unmarshal(data, &h)
	}
	if err != nil {
		return Host{}, fmt.Errorf("cannot read the host's record: %w", err)
	}
	return h, nil
}

// Claimed reports whether a process has role, be it starting, ready or stopping.
func (d Dir) Claimed(role Role) bool {
	held, _ := locked(d.rolePath(role, ".lock"))
	return held
}

// Await is Holder, but waits for a process that is starting or stopping.
func (d Dir) Await(ctx context.Context, role Role) (Host, error) {
	for {
		h, err := d.Holder(role)
		if !errors.Is(err, ErrNoHost) || !d.Claimed(role) {
			return h, err
		}
		select {
		case <-ctx.Done():
			return Host{}, fmt.Errorf("the host did not get ready (see %s): %w", d.LogPath(), ctx.Err())
		case <-time.After(PollInterval):
		}
	}
}

// PollInterval is how often to look at a lock while waiting for it.
const PollInterval = 10 * time.Millisecond

func (d Dir) rolePath(role Role, ext string) string { return d.HostPath(string(role) + ext) }

// locked probes a lock by sharing it for an instant. It creates nothing.
func locked(path string) (bool, error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return !free, lock.Close()
}

// A Claim is this process's hold on a role.
type Claim struct {
	record      string
	lock, ready *flock.Flock
}

// Claim creates the home and takes role, or fails with ErrLocked.
func (d Dir) Claim(role Role) (*Claim, error) {
	if err := d.Create(); err != nil {
		return nil, err
	}
	c := &Claim{
		record: d.rolePath(role, ".json"),
		lock:   flock.New(d.rolePath(role, ".lock")),
		ready:  flock.New(d.rolePath(role, ".ready")),
	}
	// Try for long enough to outlast another process's probe.
	ctx, cancel := context.WithTimeout(context.Background(), 10*PollInterval)
	defer cancel()
	if _, err := c.lock.TryLockContext(ctx, time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w in %s", ErrLocked, d)
	} else if err != nil {
		return nil, d.unusable(err)
	}
	return c, nil
}

// Publish records h and tells other processes that this one is ready.
func (c *Claim) Publish(h Host) error {
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	if err := WriteFile(c.record, data); err != nil {
		return err
	}
	return c.ready.Lock()
}

// Withdraw tells other processes that this one is no longer ready.
func (c *Claim) Withdraw() error { return c.ready.Close() }

// Release gives the role up.
func (c *Claim) Release() error { return errors.Join(c.Withdraw(), c.lock.Close()) }

// Lost reports whether the home was deleted or replaced since the claim.
func (c *Claim) Lost() bool {
	mine, err := c.lock.Stat()
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	current, err := os.Stat(c.lock.Path())
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return !os.SameFile(mine, current)
}
