// Package serve exposes agents through the OpenAI Responses protocol, so that
// any OpenAI client can drive them.
//
// A conversation is a session, and a response is the stretch of it from one
// input to the next stop. The handler keeps nothing in memory: a response goes
// on without its connection, and any handler on the same store can retrieve it,
// cancel it, or pick its stream up after any event.
package serve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
)

// DefaultModel is what requests call the worker's first agent, if [Config] names none.
const DefaultModel = "harness"

// Config says what is served, and to whom.
type Config struct {
	// Token is the bearer token that callers must show. It is required, unless
	// NoToken says that something in front of the handler checks them. Whoever
	// gets in can approve calls, and read any response whose id they know.
	Token   string
	NoToken bool
	// Workspaces is the folder in which each conversation gets one of its own.
	// It is required, and the workers must see it under the same path.
	Workspaces string
	// Agents are the settings of new conversations, by the name that a request
	// gives as its model. Their Dir is not used.
	Agents map[string]agent.Settings
	// Prepare, if set, is called before a response starts, with the settings of
	// its conversation. It may change those of a new one, which have no Dir yet.
	Prepare func(context.Context, *agent.Settings) error
	// MaxBody is the most bytes of a request: 4 MB if zero.
	MaxBody int64
	// MaxRequests is how many requests, streams included, are served at once: 1,024 if zero.
	MaxRequests int
}

type handler struct {
	Config
	client *harness.Client
	routes *http.ServeMux
	slots  chan struct{}
}

// New returns the handler of /v1/responses and /v1/models. The client must have
// the same store as the workers of its task queue.
func New(client *harness.Client, cfg Config) (http.Handler, error) {
	if err := cfg.complete(); err != nil {
		return nil, fmt.Errorf("serve: %w", err)
	}
	h := &handler{Config: cfg, client: client, routes: http.NewServeMux(), slots: make(chan struct{}, cfg.MaxRequests)}
	h.routes.Handle("POST /v1/responses", route(h.create))
	h.routes.Handle("GET /v1/responses/{id}", route(h.retrieve))
	h.routes.Handle("POST /v1/responses/{id}/cancel", route(h.cancel))
	h.routes.Handle("GET /v1/models", route(h.models))
	h.routes.Handle("/", route(func(_ http.ResponseWriter, r *http.Request) error {
		return refuse(http.StatusNotFound, "unknown_url", "", "there is no %s %.100q: this server speaks the Responses protocol, at POST /v1/responses", r.Method, r.URL.Path)
	}))
	return route(h.admit), nil
}

// complete checks the configuration, and fills in its defaults.
func (cfg *Config) complete() (err error) {
	switch {
	case (cfg.Token == "") != cfg.NoToken:
		return errors.New("Config.Token: set either it or Config.NoToken")
	case cfg.Workspaces == "":
		return errors.New("Config.Workspaces: name a folder for the conversations' files")
	case cfg.MaxBody < 0 || cfg.MaxBody > harness.MaxMessage:
		return fmt.Errorf("Config.MaxBody: it must be between 0 and %d", harness.MaxMessage)
	case cfg.MaxRequests < 0:
		return errors.New("Config.MaxRequests: it cannot be negative")
	}
	for name, settings := range cfg.Agents {
		if err := settings.Validate(); err != nil {
			return fmt.Errorf("Config.Agents[%q]: %w", name, err)
		}
	}
	if cfg.Workspaces, err = filepath.Abs(cfg.Workspaces); err == nil {
		err = os.MkdirAll(cfg.Workspaces, 0o700)
	}
	if err != nil {
		return fmt.Errorf("Config.Workspaces: %w", err)
	}
	if len(cfg.Agents) == 0 {
		cfg.Agents = map[string]agent.Settings{DefaultModel: {}}
	}
	cfg.MaxBody, cfg.MaxRequests = cmp.Or(cfg.MaxBody, 4<<20), cmp.Or(cfg.MaxRequests, 1024)
	return nil
}

// admit checks the token and the limits, before anything is read.
func (h *handler) admit(w http.ResponseWriter, r *http.Request) error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given, wanted := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(h.Token))
	if !h.NoToken && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(given[:], wanted[:]) != 1) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return refuse(http.StatusUnauthorized, "invalid_api_key", "", "give this server's token as the API key")
	}
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	default:
		w.Header().Set("Retry-After", "1")
		return refuse(http.StatusTooManyRequests, "rate_limit_exceeded", "", "%d requests are being served already: try again shortly", h.MaxRequests)
	}
	r.Body = http.MaxBytesReader(w, r.Body, h.MaxBody)
	h.routes.ServeHTTP(w, r)
	return nil
}

func (h *handler) create(w http.ResponseWriter, r *http.Request) error {
	req, err := readRequest(r)
	if err != nil {
		return err
	}
	// A caller that hangs up must not leave its input half delivered.
	res, err := h.open(context.WithoutCancel(r.Context()), req)
	if err != nil {
		return err
	}
	switch {
	case req.Stream:
		return h.stream(w, r, res.id, -1)
	case !req.Background:
		if err := res.follow(r.Context(), nil); err != nil {
			return err
		}
	}
	return writeJSON(w, http.StatusOK, res.object())
}

func (h *handler) retrieve(w http.ResponseWriter, r *http.Request) error {
	query, err := readQuery(r)
	if err != nil {
		return err
	}
	id := parseID(r.PathValue("id"))
	if query.Stream {
		return h.stream(w, r, id, query.StartingAfter)
	}
	res, err := h.current(r.Context(), id)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, res.object())
}

// cancel leaves a response that has ended as it is, since its session may have
// gone on to the next.
func (h *handler) cancel(w http.ResponseWriter, r *http.Request) error {
	res, err := h.current(r.Context(), parseID(r.PathValue("id")))
	if err == nil && res.end == nil {
		err = res.cancel(r.Context())
	}
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, res.object())
}

func (h *handler) models(w http.ResponseWriter, _ *http.Request) error {
	list := modelList{Object: "list"}
	for _, name := range h.names() {
		list.Data = append(list.Data, model{ID: name, Object: "model", OwnedBy: label})
	}
	return writeJSON(w, http.StatusOK, list)
}

func (h *handler) names() []string { return slices.Sorted(maps.Keys(h.Agents)) }
