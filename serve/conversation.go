package serve

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

// approver is the name under which callers' decisions are recorded.
const approver = "api"

// newSessionID is long enough not to be guessed.
func newSessionID() string { return strings.ToLower(rand.Text()[:20]) }

// open starts a response, and returns once its session has the input.
func (h *handler) open(ctx context.Context, req *request) (r *response, err error) {
	o := opening{
		Nonce: rand.Text(), Created: time.Now().Unix(), Model: req.Model, Background: req.Background, Previous: req.Previous,
		Instructions: req.Instructions, Metadata: req.Metadata, Format: req.Text.Format, Input: req.input,
	}
	if req.Previous == "" {
		r, err = h.begin(ctx, o)
	} else {
		r, err = h.carryOn(ctx, parseID(req.Previous), o)
	}
	if err != nil {
		return nil, err
	}
	return r, r.advance(ctx, live{})
}

// begin opens a new conversation, in a new folder.
func (h *handler) begin(ctx context.Context, o opening) (*response, error) {
	if o.Model == "" && len(h.Agents) == 1 {
		o.Model = h.names()[0]
	}
	settings, ok := h.Agents[o.Model]
	switch {
	case !ok:
		return nil, refuse(http.StatusNotFound, "model_not_found", "model", "there is no model %.100q: this server has %s", o.Model, strings.Join(h.names(), ", "))
	case len(o.Input.Answers) > 0:
		return nil, invalid("previous_response_id", "an mcp_approval_response needs the previous_response_id of the response that asked")
	}
	settings.Dir = ""
	if err := h.prepare(ctx, &settings); err != nil {
		return nil, err
	}
	r := h.response(responseID{newSessionID(), 1})
	settings = settings.With(agent.Settings{Dir: filepath.Join(h.Workspaces, r.id.session), OutputSchema: o.Format.Schema})
	if err := os.MkdirAll(settings.Dir, 0o700); err != nil {
		return nil, err
	}
	o.Start, o.Schema = &settings, settings.OutputSchema
	return r, r.write(ctx, &page{Opening: &o})
}

func (h *handler) prepare(ctx context.Context, settings *agent.Settings) error {
	if h.Prepare == nil {
		return nil
	}
	return h.Prepare(ctx, settings)
}

// carryOn opens the response after another. The first to do so continues the
// session, and any other continues a fork of it.
func (h *handler) carryOn(ctx context.Context, id responseID, o opening) (*response, error) {
	previous, err := h.current(ctx, id)
	if err == nil {
		err = previous.refresh(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case previous.end == nil:
		return nil, conflict("%s is still in progress: wait for it, or cancel it", id)
	case cmp.Or(o.Model, previous.opening.Model) != previous.opening.Model:
		return nil, invalid("model", "this conversation is with %q: start another to change the model", previous.opening.Model)
	}
	o.Model = previous.opening.Model
	o.Schema = h.Agents[o.Model].With(agent.Settings{OutputSchema: o.Format.Schema}).OutputSchema
	if err := h.prepare(ctx, new(previous.record.Settings)); err != nil {
		return nil, err
	}

	next := h.response(responseID{id.session, id.number + 1})
	_, err = next.read(ctx)
	if errors.Is(err, errNoResponse) && (previous.record.Steps == previous.steps || o.Input.Text == "") {
		err = next.claim(ctx, previous, o)
	}
	if err == nil && next.opening.Nonce != o.Nonce {
		_, err = next.read(ctx) // to see whether it was delivered
	}
	switch {
	case err != nil && !errors.Is(err, errNoResponse):
		return nil, err
	case err == nil && next.opening.Input.equal(o.Input) && (!next.delivered || len(o.Input.Answers) > 0):
		return next, nil // ours, or that of an earlier try of the same request
	case len(o.Input.Answers) > 0:
		return nil, conflict("the requests of %s have been answered already, or it has none", id)
	case previous.steps == 0:
		return nil, conflict("%s ended before the model's first reply and has been continued already: start a new conversation", id)
	}
	return h.branch(ctx, previous, o)
}

// claim offers o as the response that continues the session.
func (r *response) claim(ctx context.Context, previous *response, o opening) (err error) {
	if o.Settled, err = previous.settledBy(o.Input); err != nil {
		return err
	}
	for position, c := range previous.calls {
		if c.finished {
			o.Finished = append(o.Finished, position)
		}
	}
	o.Head, o.Since = previous.head, markOf(previous.record)
	if o.Input.Text == "" {
		o.Since = previous.end.At // a person may have answered first, and what came of that is this response
	}
	return r.openAt(ctx, previous.record.Key, o)
}

func (h *handler) branch(ctx context.Context, previous *response, o opening) (*response, error) {
	fork, err := previous.session.Fork(ctx, previous.steps, newSessionID())
	if err != nil {
		return nil, err
	}
	record, err := fork.Record(ctx)
	if err != nil {
		return nil, err
	}
	o.Head, o.Since = record.Head, markOf(record)
	r := h.response(responseID{fork.ID(), 1})
	return r, r.openAt(ctx, record.Key, o)
}

func (r *response) openAt(ctx context.Context, key agent.Key, o opening) (err error) {
	if o.Cursor, err = r.store.Cursor(ctx, key); err != nil {
		return err
	}
	return r.write(ctx, &page{Opening: &o})
}

// settledBy returns the requests that an input answers. As the protocol has it,
// that must be every request for approval. A text answers the first question.
func (r *response) settledBy(in input) (settled []pending, err error) {
	answers, hasText := slices.Clone(in.Answers), in.Text != ""
	for _, request := range r.end.Pending {
		id := r.id.approval(request.ID)
		switch i := slices.IndexFunc(answers, func(a answer) bool { return a.Request == id }); {
		case request.Question != "" && hasText:
			settled, hasText = append(settled, request), false
		case request.Question != "":
		case i < 0:
			return nil, invalid("input", "%s (%s) waits for an answer: add an mcp_approval_response for it", id, request.Tool)
		default:
			settled, answers = append(settled, request), slices.Delete(answers, i, i+1)
		}
	}
	if len(answers) > 0 {
		return nil, invalid("input", "%s has no request %.100q to answer, or it is answered twice", r.id, answers[0].Request)
	}
	return settled, nil
}

// deliver gives the session the input. Doing so again changes nothing.
func (r *response) deliver(ctx context.Context) error {
	o := r.opening
	if o.Start != nil {
		if err := r.session.Start(ctx, o.Input.Text, *o.Start); !errors.Is(err, agent.ErrExists) {
			return err
		}
		return nil
	}
	if err := r.imposeSchema(ctx); err != nil {
		return err
	}
	// The text goes first, or the session could reach its answer without it.
	if o.Input.Text != "" {
		if err := r.session.SendOnce(ctx, r.id.String(), o.Input.Text); err != nil {
			return err
		}
	}
	for _, a := range o.Input.Answers {
		if err := r.decide(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

// imposeSchema sets or lifts the answer's schema, which in the protocol holds for one response.
func (r *response) imposeSchema(ctx context.Context) error {
	if err := r.refresh(ctx); err != nil || bytes.Equal(r.record.Settings.OutputSchema, r.opening.Schema) {
		return err
	}
	schema := r.opening.Schema
	if len(schema) == 0 {
		schema = json.RawMessage("null")
	}
	return r.session.Resume(ctx, agent.Settings{OutputSchema: schema})
}

// decide answers a request, unless that has been done: by an earlier try, or by
// a person, whose decision then stands.
func (r *response) decide(ctx context.Context, a answer) (err error) {
	id := strings.TrimPrefix(a.Request, r.id.approval(""))
	if a.Approve {
		err = r.session.Approve(ctx, signals.Approval{ID: id, By: approver})
	} else {
		err = r.session.Deny(ctx, signals.Denial{ID: id, Reason: a.Reason, By: approver})
	}
	if err != nil {
		status, statusErr := r.session.Status(ctx)
		if statusErr == nil && !slices.ContainsFunc(status.Pending, func(open harness.Request) bool { return open.ID == id }) {
			return nil
		}
	}
	return err
}
