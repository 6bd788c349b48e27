package main

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/logs"
)

func (t *trial) home() home.Dir { return home.Dir(filepath.Join(t.folder, "home")) }

// startServer starts the cell's Temporal, and adds it to the environment.
func (t *trial) startServer(ctx context.Context) error {
	switch t.server {
	case "tuned":
		return t.startTuned(ctx)
	case "stock":
		return t.startStock(ctx)
	}
	return nil
}

// startTuned starts the CLI's host, which is the tuned server of every contestant.
func (t *trial) startTuned(ctx context.Context) error {
	if err := t.startHost(ctx); err != nil {
		return err
	}
	dir := t.home()
	options, err := dir.ClientOptions()
	if err != nil {
		return err
	}
	if t.entrant != cli {
		t.env = append(t.env, "TEMPORAL_ADDRESS="+options.HostPort, "TEMPORAL_TLS_SERVER_NAME="+home.ServerName,
			"TEMPORAL_TLS_CLIENT_CERT_PATH="+dir.CertPath(), "TEMPORAL_TLS_CLIENT_KEY_PATH="+dir.KeyPath(), "TEMPORAL_TLS_SERVER_CA_CERT_PATH="+dir.CAPath())
	}
	t.temporal, err = client.DialContext(ctx, options)
	return err
}

func (t *trial) startHost(ctx context.Context) error {
	return t.serve(ctx, []string{t.program("starter"), "host", "run"}, func() error {
		_, err := t.home().Holder(home.Starter)
		return err
	})
}

// startStock starts Temporal's development server, on a file so that it is durable.
func (t *trial) startStock(ctx context.Context) error {
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	address := free.Addr().String()
	if err := free.Close(); err != nil {
		return err
	}
	ip, port, _ := net.SplitHostPort(address)
	t.env = append(t.env, "TEMPORAL_ADDRESS="+address)
	args := []string{t.kit.temporal, "server", "start-dev", "--headless", "--ip", ip, "--port", port, "--db-filename", filepath.Join(t.folder, "temporal.db")}
	return t.serve(ctx, args, func() (err error) {
		t.temporal, err = client.DialContext(ctx, client.Options{HostPort: address, Logger: logs.Temporal(zap.NewNop())})
		return err
	})
}

// serve starts a server, and returns when it is ready.
func (t *trial) serve(ctx context.Context, args []string, ready func() error) error {
	if err := t.host.start(ctx, t.folder, t.env, args...); err != nil {
		return err
	}
	ended, limit := t.host.wait(), time.After(startLimit)
	for err := ready(); err != nil; err = ready() {
		select {
		case err := <-ended:
			return fmt.Errorf("the server ended: %w", err)
		case <-limit:
			return fmt.Errorf("the server did not start: %w", err)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}
