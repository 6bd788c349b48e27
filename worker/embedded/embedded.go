// Package embedded runs a real Temporal server and its web UI inside this
// process, on SQLite files under HARNESS_HOME.
//
// It listens on loopback ports only. Whoever reaches them could approve a shell
// command, so gRPC needs the home's client certificate and the UI its token.
//
// This is the one package that imports the Temporal server, and so the one that
// ties a program to the server's dependency versions.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/logs"
	"github.com/harness/harness/internal/text"
)

// ErrLocked is wrapped by the error of Start if the home already has a server.
var ErrLocked = home.ErrLocked

// Config configures a Server.
type Config struct {
	// Home is the folder for all state. The default is HARNESS_HOME.
	Home string
	// Logger gets the server's warnings and errors. Nil discards them.
	Logger *zap.Logger
}

// Server is a running Temporal server and UI.
type Server struct {
	dir    home.Dir
	logger *zap.Logger
	record home.Host
	client client.Client

	closers []func() error
	once    sync.Once
}

// Start starts the server of a home. When it returns, other processes can find
// the server, and the work that the previous host died with is ready to be
// picked up again. ctx bounds the start only.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	// Unless it has a checksum, the SDK hashes the whole executable before its
	// first worker starts, which with the server in it delays every recovery.
	worker.SetBinaryChecksum("embedded")
	return start(ctx, resolve(cfg.Home), cfg.Logger, home.Host{PID: os.Getpid(), Identity: newIdentity()})
}

// Host makes this program the host of the home at dir, until stop is called.
// The program's worker should use the identity. If another process becomes the
// host first, Host waits until it is ready, and returns no identity and a stop
// that does nothing.
func Host(ctx context.Context, dir string, logger *zap.Logger) (identity string, stop func() error, err error) {
	s, err := startOrJoin(ctx, resolve(dir), logger, home.Host{PID: os.Getpid(), Identity: newIdentity()})
	if err != nil {
		return "", nil, err
	}
	if s == nil {
		return "", func() error { return nil }, nil
	}
	return s.Identity(), s.Close, nil
}

func resolve(dir string) home.Dir { return cmp.Or(home.Dir(dir).Abs(), home.Default(os.Getenv)) }

// startOrJoin returns no server if another process serves the home.
func startOrJoin(ctx context.Context, dir home.Dir, logger *zap.Logger, self home.Host) (*Server, error) {
	for {
		if _, err := dir.Await(ctx, home.Server); !errors.Is(err, home.ErrNoHost) {
			return nil, err
		}
		if s, err := start(ctx, dir, logger, self); !errors.Is(err, ErrLocked) {
			return s, err
		}
	}
}

func start(ctx context.Context, dir home.Dir, logger *zap.Logger, self home.Host) (*Server, error) {
	if err := dir.CheckSpace(); err != nil {
		return nil, err
	}
	claim, err := dir.Claim(home.Server)
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, logger: cmp.Or(logger, zap.NewNop()), record: self, closers: []func() error{claim.Release}}
	began := time.Now()
	if err = s.open(ctx); err == nil {
		s.closers = append(s.closers, claim.Withdraw)
		err = claim.Publish(s.record)
	}
	if err != nil {
		_ = s.Close()
		return nil, dir.Explain(fmt.Errorf("cannot start the embedded server: %w", oneLine{err}))
	}
	s.logger.Info("server ready", zap.String("address", s.record.Address), zap.Duration("after", time.Since(began)))
	return s, nil
}

// oneLine shortens the server's errors, which list a whole dependency graph.
type oneLine struct{ error }

func (e oneLine) Error() string { return text.Line(e.error.Error(), 400) }
func (e oneLine) Unwrap() error { return e.error }

func (s *Server) open(ctx context.Context) error {
	executions, err := s.openDatabases(ctx)
	if err != nil {
		return err
	}
	if err := ensureCertificates(s.dir, time.Now()); err != nil {
		return err
	}
	work, err := findInFlight(ctx, executions)
	if err != nil {
		s.logger.Warn("interrupted runs are left to their timeouts", zap.Error(err))
	}
	at, err := chooseEndpoints(s.dir)
	if err != nil {
		return err
	}
	s.record.Address, s.record.UIURL = address(at.Frontend), at.uiURL()

	server, err := newTemporal(s.dir, at, s.logger)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, server.Stop)
	if err := server.Start(); err != nil {
		return err
	}

	options, err := s.dir.ClientOptionsAt(s.record.Address)
	if err != nil {
		return err
	}
	if s.client, err = dial(ctx, options, s.Identity(), s.logger); err != nil {
		return err
	}
	s.closers = append(s.closers, func() error { s.client.Close(); return nil })

	// The UI and the recovery speak gRPC without the SDK.
	conn, err := grpc.NewClient(s.record.Address,
		grpc.WithTransportCredentials(credentials.NewTLS(options.ConnectionOptions.TLS)),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20)))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, conn.Close)
	ui, err := serveUI(conn, at, s.logger)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, ui.Close)
	return s.recoverWork(ctx, conn, work)
}

func dial(ctx context.Context, options client.Options, identity string, logger *zap.Logger) (client.Client, error) {
	options.Identity, options.Logger = identity, logs.Temporal(logger)
	return client.DialContext(ctx, options)
}

// Identity is the Temporal identity for workers in this process, new at each
// start. The next host takes whatever was started under it for dead and has it
// retried at once, so such workers must stop before the server does.
func (s *Server) Identity() string { return s.record.Identity }

// Client is a client with the server's Identity. Close closes it.
func (s *Server) Client() client.Client { return s.client }

// Address is the host and port of the gRPC frontend.
func (s *Server) Address() string { return s.record.Address }

// UIURL opens the Temporal UI. It holds the token, so it is a secret.
func (s *Server) UIURL() string { return s.record.UIURL }

// WorkflowURL is UIURL, opened at the latest run of a workflow.
func (s *Server) WorkflowURL(id string) string { return s.record.WorkflowURL(id) }

// Close stops the server and frees the home. Later calls do nothing.
func (s *Server) Close() (err error) {
	s.once.Do(func() {
		for _, closer := range slices.Backward(s.closers) {
			err = errors.Join(err, closer())
		}
	})
	return err
}
