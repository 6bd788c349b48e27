package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/adrg/xdg"
	"github.com/spf13/cobra"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/serve"
)

const tokenVariable = "HARNESS_SERVE_TOKEN"

func serveCommand() *cobra.Command {
	var address, conversations string
	cmd := &cobra.Command{
		Use:   "serve [flags]",
		Short: "Serve the agent through the OpenAI Responses protocol",
		Long: `Serve the agent through the OpenAI Responses protocol, with the flags of run.
It prints its base URL. The API key is ` + tokenVariable + `, or else the one that
it keeps in the home. Each conversation is a session with a folder of its own,
and goes on when this command is stopped.`,
		Example: `  starter serve --allow 'file_access_*'
  starter serve --agent deployer --task-queue deployer   # a Go program's agent`,
		Args: positional(0, 0),
		RunE: acting(func(ctx context.Context, a *app, _ []string) error {
			handler, err := a.responses(ctx, conversations)
			if err != nil {
				return err
			}
			return listenAndServe(ctx, address, handler)
		}),
	}
	cmd.Flags().StringVar(&address, "address", "127.0.0.1:8088", "listen on this `ADDRESS`")
	cmd.Flags().StringVar(&conversations, "conversations", filepath.Join(xdg.DataHome, "harness", "conversations"), "give each conversation a workspace in this `FOLDER`")
	config.AddFlags(cmd.Flags(), config.Run)
	return cmd
}

func (a *app) responses(ctx context.Context, conversations string) (http.Handler, error) {
	if !a.client.Embedded() && a.cfg.Store == "" {
		return nil, errors.New("on a cluster, serve reads the workers' store: set HARNESS_STORE")
	}
	if err := a.ensureWorker(ctx, a.cfg.TaskQueue); err != nil {
		return nil, err
	}
	settings, err := a.cfg.Start(a.client.Embedded())
	if a.showWarnings(); err != nil {
		return nil, err
	}
	// A profile is deleted with its session, so each conversation gets its own.
	if err := config.DeleteProfile(a.cfg.Home, settings.Profile); err != nil {
		return nil, err
	}
	settings.Profile = ""
	token, err := a.serveToken()
	if err != nil {
		return nil, err
	}
	var preparing sync.Mutex
	return serve.New(a.client, serve.Config{
		Token: token, Workspaces: conversations,
		Agents: map[string]agent.Settings{cmp.Or(settings.Agent, serve.DefaultModel): settings},
		Prepare: func(ctx context.Context, s *agent.Settings) error {
			preparing.Lock()
			defer preparing.Unlock()
			defer func() { a.cfg.Warnings = nil }() // they were shown at the start
			return a.prepareResponse(ctx, s)
		},
	})
}

// prepareResponse gives a conversation this shell's endpoint and keys, and a host.
func (a *app) prepareResponse(ctx context.Context, s *agent.Settings) error {
	if err := a.ensureHost(ctx); err != nil {
		return err
	}
	if s.Dir != "" {
		_, err := a.cfg.Resume(agent.Record{Settings: *s})
		return err
	}
	fresh, err := a.cfg.Start(a.client.Embedded())
	s.Profile = fresh.Profile
	return err
}

func (a *app) serveToken() (string, error) {
	if token := strings.TrimSpace(a.cfg.Getenv(tokenVariable)); token != "" {
		return token, nil
	}
	path := a.home.Path("serve.token")
	fmt.Fprintln(os.Stderr, "The API key is in "+path)
	kept, err := config.ReadText(path)
	if kept = strings.TrimSpace(kept); kept != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return kept, err
	}
	token := rand.Text()
	return token, home.WriteFile(path, []byte(token+"\n"))
}

// listenAndServe drops its connections when it is stopped. No work is lost with
// them, and their callers can attach to the next server.
func listenAndServe(ctx context.Context, address string, handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w: choose another with --address", err)
	}
	if at, ok := listener.Addr().(*net.TCPAddr); ok && !at.IP.IsLoopback() {
		warn("other machines can reach this address, and the API key travels unencrypted: put a TLS proxy in front")
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, func() { _ = server.Close() })
	fmt.Printf("http://%s/v1\n", listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
