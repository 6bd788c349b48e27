package embedded

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/hostctl"
)

// watchInterval is how often a background host looks at its home.
const watchInterval = 500 * time.Millisecond

// A StartWorker starts a worker on c, which has the given identity.
type StartWorker func(c client.Client, identity string) (stop func(), err error)

// Run is the life of the starter command's background process: it serves the
// home at dir and runs one worker until ctx ends, SIGTERM or SIGINT arrives, or
// the home is deleted. While a Go program holds the home it is a worker only,
// and it takes the server over when that program exits. It fails with ErrLocked
// if the home already has such a process.
func Run(ctx context.Context, dir string, logger *zap.Logger, startWorker StartWorker) error {
	ctx, cancel := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer cancel()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200) // the heap is small, and the server makes much garbage
	}
	b := background{dir: resolve(dir), logger: logger}
	err := b.run(ctx, startWorker)
	if err == nil || ctx.Err() != nil {
		return nil
	}
	logger.Error("the host failed", zap.Error(err))
	hostctl.Report(b.dir, err)
	return err
}

type background struct {
	dir    home.Dir
	logger *zap.Logger
	self   home.Host
	server *Server // Nil while another process serves.
}

func (b *background) run(ctx context.Context, startWorker StartWorker) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	build, err := hostctl.BuildID(executable)
	if err != nil {
		return err
	}
	b.self = home.Host{PID: os.Getpid(), Build: build, Starter: true, Identity: newIdentity()}
	claim, err := b.dir.Claim(home.Starter)
	if err != nil {
		return err
	}
	defer func() { _ = claim.Release() }()

	if b.server, err = startOrJoin(ctx, b.dir, b.logger, b.self); err != nil {
		return err
	}
	defer b.closeServer()

	// This client follows the home's server, so the worker and its running tools
	// live through a change of server.
	options, err := b.dir.ClientOptions()
	if err != nil {
		return err
	}
	c, err := dial(ctx, options, b.self.Identity, b.logger)
	if err != nil {
		return err
	}
	defer c.Close()
	stopWorker, err := startWorker(c, b.self.Identity)
	if err != nil {
		return err
	}
	defer stopWorker()
	if err := claim.Publish(b.self); err != nil {
		return b.dir.Explain(err)
	}
	return errors.Join(b.watch(ctx, claim), claim.Withdraw())
}

// watch keeps the home served until it is time to stop.
func (b *background) watch(ctx context.Context, claim *home.Claim) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for wasFull := false; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if claim.Lost() {
			return nil
		}
		if b.dir.CheckSpace() != nil {
			wasFull = true
			continue
		}
		if wasFull {
			// The server's retries have backed off for minutes; a new one starts afresh.
			b.logger.Warn("the disk was full and has room again")
			b.closeServer()
			wasFull = false
		}
		if b.server == nil && !b.dir.Claimed(home.Server) {
			var err error
			b.server, err = start(ctx, b.dir, b.logger, b.self)
			if err != nil && !errors.Is(err, ErrLocked) && !errors.Is(err, home.ErrDiskFull) {
				return err
			}
		}
	}
}

func (b *background) closeServer() {
	if b.server == nil {
		return
	}
	if err := b.server.Close(); err != nil {
		b.logger.Warn("the server did not stop cleanly", zap.Error(err))
	}
	b.server = nil
}
