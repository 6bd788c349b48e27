package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/text"
)

const pingTimeout = 3 * time.Second

var (
	errClosed  = errors.New("the worker is stopping")
	errTimeout = errors.New("no answer in time")
	errLost    = errors.New("the connection was lost")
)

// server keeps one connection to an MCP server, for all sessions.
type server struct {
	name string
	spec Server
	cfg  Config

	mu     sync.Mutex
	link   *link
	closed bool
	links  sync.WaitGroup
	// known is the last listing. It outlasts a connection, so that the tools of
	// a server that is down fail with the cause instead of vanishing.
	known listing
	// hungAt is when a listing last timed out.
	hungAt time.Time
}

// link is one connection. It is over when ctx ends, whose cause says why.
type link struct {
	ctx   context.Context
	end   context.CancelCauseFunc
	ready chan struct{} // closed once session is set
	// session is nil until the server has answered.
	session *sdk.ClientSession
	stderr  lastWords
}

// connect returns a connection that works, as far as can be told.
func (s *server) connect(ctx context.Context) (*link, error) {
	l, err := s.await(ctx)
	// A remote server forgets its sessions when it restarts. Asking first is
	// safe; repeating a call that failed would not be.
	if err == nil && l.session.ID() != "" {
		if err := l.ping(ctx); err != nil && !errors.Is(err, errTimeout) && ctx.Err() == nil {
			l.end(errLost)
			return s.await(ctx)
		}
	}
	return l, err
}

func (s *server) await(ctx context.Context) (*link, error) {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil, errClosed
	}
	if s.link == nil || s.link.ctx.Err() != nil {
		fresh := &link{ready: make(chan struct{})}
		fresh.ctx, fresh.end = context.WithCancelCause(context.Background())
		s.link = fresh
		s.links.Go(func() { s.serve(fresh) })
	}
	l := s.link
	s.mu.Unlock()

	select {
	case <-l.ready:
		return l, nil
	case <-l.ctx.Done():
		return l, context.Cause(l.ctx)
	case <-ctx.Done():
		return l, context.Cause(ctx)
	}
}

// serve makes a connection, holds it until it ends, and cleans up after it.
func (s *server) serve(l *link) {
	transport, stop, err := s.transport(l)
	if err != nil {
		l.end(err)
		return
	}
	stop = sync.OnceFunc(stop)
	context.AfterFunc(l.ctx, stop) // frees a Connect that is stuck in a write
	timer := time.AfterFunc(s.cfg.StartTimeout, func() { l.end(errTimeout) })
	client := sdk.NewClient(&sdk.Implementation{Name: "harness", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	session, err := client.Connect(l.ctx, transport, nil)
	timer.Stop()
	if err != nil {
		stop() // first, so that all that the program said has been heard
		l.end(err)
		return
	}
	l.session = session
	close(l.ready)
	go func() {
		_ = session.Wait() // calls in flight report the cause
		l.end(errLost)
	}()
	<-l.ctx.Done()
	stop() // first, since a session waits for writes that a stuck program blocks
	_ = session.Close()
}

func (s *server) transport(l *link) (_ sdk.Transport, stop func(), _ error) {
	if err := s.spec.validate(); err != nil {
		return nil, nil, err
	}
	if s.spec.Command != "" {
		return startProgram(s.spec, s.cfg.Getenv, &l.stderr)
	}
	client := &http.Client{Transport: withHeaders(s.spec)}
	if s.spec.SSE {
		return &sdk.SSEClientTransport{Endpoint: s.spec.URL, HTTPClient: client}, func() {}, nil
	}
	return &sdk.StreamableClientTransport{Endpoint: s.spec.URL, HTTPClient: client, DisableStandaloneSSE: true}, func() {}, nil
}

// withHeaders adds a server's headers to requests, but only to its own origin.
type withHeaders Server

func (s withHeaders) RoundTrip(req *http.Request) (*http.Response, error) {
	if own, err := url.Parse(s.URL); err == nil && own.Scheme == req.URL.Scheme && own.Host == req.URL.Host {
		req = req.Clone(req.Context())
		for name, value := range s.Headers {
			req.Header.Set(name, value)
		}
	}
	return http.DefaultTransport.RoundTrip(req)
}

func (s *server) close() {
	s.mu.Lock()
	s.closed = true
	if s.link != nil {
		s.link.end(errClosed)
	}
	s.mu.Unlock()
	s.links.Wait()
}

// explain describes a failure in one line that holds no secret. l may be nil.
func (s *server) explain(l *link, err error) string {
	redact := s.spec.redactor().Replace
	cause := text.Line(redact(err.Error()), 500)
	if l != nil && (l.ctx.Err() != nil || !isAnswer(err)) {
		if said := text.Tail(redact(l.stderr.String()), 400); said != "" {
			cause += fmt.Sprintf(" (its last output: %s)", text.Line(said, 500))
		}
	}
	return cause
}

// isAnswer reports whether err is the server's own refusal of a request, as
// opposed to a failure to hear from it.
func isAnswer(err error) bool {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && refusal.Code >= jsonrpc.CodeInvalidParams && refusal.Code <= jsonrpc.CodeInvalidRequest
}

func (l *link) ping(ctx context.Context) error {
	_, err := ask(ctx, l, pingTimeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, l.session.Ping(ctx, nil) })
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == jsonrpc.CodeMethodNotFound {
		return nil
	}
	return err
}

// ask bounds a request by time and by the life of its link. The SDK alone
// would wait for good to write to a program that has stopped reading.
func ask[T any](ctx context.Context, l *link, timeout time.Duration, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	var (
		value, zero T
		err         error
		done        = make(chan struct{})
	)
	go func() {
		defer close(done)
		value, err = request(ctx)
	}()
	select {
	case <-done:
		if err == nil || ctx.Err() == nil {
			return value, err
		}
	case <-ctx.Done():
	case <-l.ctx.Done():
		// An answer that came just before the end is still an answer.
		select {
		case <-done:
			return value, err
		case <-time.After(100 * time.Millisecond):
			return zero, context.Cause(l.ctx)
		}
	}
	return zero, context.Cause(ctx)
}
