// Package harnesstest is a scripted model behind a real HTTP server, for
// testing agents without a key or a network. It streams Chat Completions and
// Responses, reports usage, and refuses what real servers refuse.
package harnesstest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// Model is the name that the server lists. It answers to any name.
	Model = "scripted"

	defaultWindow = 128_000
	maxBody       = 256 << 20
)

// Server is a scripted model on a loopback port.
type Server struct {
	// URL is the base URL, ending in /v1.
	URL string

	script     Script
	addr       string
	enforce    bool
	unrecorded bool
	unparsed   bool
	listener   net.Listener
	http       *http.Server
	buffers    sync.Pool

	mu       sync.Mutex
	key      string
	window   int
	count    int
	requests []Request
}

// Option changes how a server behaves.
type Option func(*Server)

// WithKey makes the server answer 401 to any other key.
func WithKey(key string) Option { return func(s *Server) { s.key = key } }

// WithWindow sets the context window that the server lists, in place of 128,000
// tokens. Zero lists none.
func WithWindow(tokens int) Option { return func(s *Server) { s.window = tokens } }

// WithAddr listens on a given host and port, to play a server that comes back.
func WithAddr(addr string) Option { return func(s *Server) { s.addr = addr } }

// EnforceWindow refuses a request whose input and output cap exceed the window.
func EnforceWindow() Option { return func(s *Server) { s.enforce = true } }

// Unrecorded keeps no requests, so that memory stays flat in a long run. A
// request's Body is then valid only until the script returns.
func Unrecorded() Option { return func(s *Server) { s.unrecorded = true } }

// Unparsed is [Unrecorded], and neither decodes nor checks a request: the script
// gets only Seq, Responses, Body, Header and Context. It is for benchmarks.
func Unparsed() Option { return func(s *Server) { s.unrecorded, s.unparsed = true, true } }

// NewServer starts a server. It panics if it cannot listen.
func NewServer(script Script, options ...Option) *Server {
	s := &Server{script: script, addr: "127.0.0.1:0", window: defaultWindow}
	s.buffers.New = func() any { return new(bytes.Buffer) }
	for _, option := range options {
		option(s)
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", s.addr)
	if err != nil {
		panic(fmt.Errorf("harnesstest: %w", err))
	}
	s.listener, s.addr = listener, listener.Addr().String()
	s.URL = "http://" + s.addr + "/v1"

	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", s.guard(s.list))
	mux.HandleFunc("POST /v1/chat/completions", s.guard(s.complete))
	mux.HandleFunc("POST /v1/responses", s.guard(s.complete))
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }() // returns on Close
	return s
}

// Close stops the server and drops its connections. It waits for no script.
func (s *Server) Close() {
	_ = s.http.Close()
	_ = s.listener.Close() // in case Serve has not yet taken it over
}

// Addr returns the host and port, for [WithAddr].
func (s *Server) Addr() string { return s.addr }

// SetKey changes the key that the server wants. Empty accepts any.
func (s *Server) SetKey(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key = key
}

// SetWindow changes the context window.
func (s *Server) SetWindow(tokens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.window = tokens
}

// Requests returns the model calls that passed the key check, oldest first,
// with those that are still open and those that were refused.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Count returns how many model calls passed the key check, recorded or not.
func (s *Server) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}

// guard checks the key. Like some real servers, it repeats a wrong one.
func (s *Server) guard(next func(w http.ResponseWriter, r *http.Request, window int)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		key, window := s.key, s.window
		s.mu.Unlock()
		given := cmp.Or(r.Header.Get("Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if key != "" && given != key {
			refuse(w, http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: "+given)
			return
		}
		next(w, r, window)
	}
}

func (s *Server) list(w http.ResponseWriter, _ *http.Request, window int) {
	writeJSON(w, http.StatusOK, object{"object": "list", "data": []object{{"id": Model, "object": "model", "max_model_len": window}}})
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request, window int) {
	body := new(bytes.Buffer)
	if s.unrecorded {
		body = s.buffers.Get().(*bytes.Buffer)
		body.Reset()
		defer s.buffers.Put(body)
	}
	body.Grow(int(min(r.ContentLength, maxBody)) + bytes.MinRead)
	if _, err := body.ReadFrom(io.LimitReader(r.Body, maxBody)); err != nil {
		return // the client went away
	}
	req := Request{Responses: r.URL.Path == "/v1/responses", Body: body.Bytes(), Header: r.Header, Context: r.Context()}
	var invalid error
	if !s.unparsed {
		invalid = req.parse()
	}
	s.record(&req)

	switch asked := req.Tokens() + req.MaxOutput; {
	case invalid != nil:
		refuse(w, http.StatusBadRequest, "invalid_value", invalid.Error())
	case s.enforce && window > 0 && asked > window:
		refuse(w, http.StatusBadRequest, "context_length_exceeded",
			fmt.Sprintf("This model's maximum context length is %d tokens. However, you requested %d tokens.", window, asked))
	default:
		send(w, req, s.script(req))
	}
}

func (s *Server) record(req *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	req.Seq = s.count
	s.count++
	if !s.unrecorded {
		s.requests = append(s.requests, *req)
	}
}

// object is a JSON object on its way out.
type object map[string]any

func refuse(w http.ResponseWriter, status int, code, message string) {
	writeJSON(w, status, object{"error": object{"type": "invalid_request_error", "code": code, "message": message}})
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client went away
}
