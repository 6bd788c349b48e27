package telemetry

import (
	"context"
	"encoding/json"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
)

// invocation is a stretch in which a session runs without stopping, and so one
// invoke_agent span. The present or next one is kept in the store, beside the
// checkpoint, where the workflow never sees it.
type invocation struct {
	Key    agent.Key `json:"key"`
	Number int       `json:"number"`
	// Parent is empty for the root of a trace.
	Parent []byte `json:"parent,omitempty"`
	// Start is zero until it has begun. Usage is what had been spent by then.
	Start time.Time   `json:"start,omitzero"`
	Usage agent.Usage `json:"usage,omitzero"`
}

// invocationOf needs a record with its checkpoint.
func invocationOf(r agent.Record) invocation {
	var saved struct {
		Invocation invocation `json:"invocation"`
	}
	if json.Unmarshal(r.Checkpoint, &saved) == nil && saved.Invocation.Key == r.Key {
		return saved.Invocation
	}
	// Each one takes a checkpoint to end, so no earlier one had this number.
	return invocation{Key: r.Key, Number: r.Version}
}

func (i invocation) id() trace.SpanID { return spanID(i.Key, i.Number) }

// Checkpoint encodes a state for the store. Call saved once it is stored: if the
// session has stopped running, that reports its invoke_agent span. A checkpoint
// that is stored again reports nothing.
func (t *Telemetry) Checkpoint(ctx context.Context, s payload.State) (checkpoint []byte, saved func(), err error) {
	saved = func() {}
	if !t.covers(s.Settings) {
		checkpoint, err = json.Marshal(s)
		return checkpoint, saved, err
	}
	record, err := t.catalog.Find(ctx, s.ID)
	if err != nil {
		return nil, nil, err
	}
	current, phase := invocationOf(record), s.Shown.Phase
	if current.Start.IsZero() && (phase == agent.Running || phase != record.Phase) {
		if err := t.begin(ctx, &current, record); err != nil {
			return nil, nil, err
		}
	}
	if ended := current; !ended.Start.IsZero() && phase != agent.Running && s.Version >= record.Version {
		saved = func() { t.end(ended, record, s) }
		current = invocation{Key: ended.Key, Number: ended.Number + 1, Parent: ended.Parent}
		if id := ended.id(); current.Parent == nil {
			current.Parent = id[:] // so that a trace has one root
		}
	}
	checkpoint, err = json.Marshal(struct {
		payload.State
		Invocation invocation `json:"invocation"`
	}{s, current})
	return checkpoint, saved, err
}

func (t *Telemetry) begin(ctx context.Context, i *invocation, record agent.Record) error {
	i.Start, i.Usage = time.Now(), record.Usage
	if i.Parent != nil || record.Parent == "" {
		return nil
	}
	parent, err := t.catalog.Get(ctx, record.Parent)
	if err == nil {
		parent, err = t.catalog.Find(ctx, parent.ID)
	}
	id := invocationOf(parent).id()
	i.Parent = id[:]
	return err
}

func (t *Telemetry) end(i invocation, record agent.Record, s payload.State) {
	var parent trace.SpanID
	copy(parent[:], i.Parent)
	session := &Session{Telemetry: t, id: s.ID, parent: t.place(record, parent)}
	_, span := session.start(context.WithValue(context.Background(), derived{}, i.id()), "invoke_agent", s.Settings.Agent,
		i.Start, trace.SpanKindInternal, providerKey.String("harness"), attribute.String("gen_ai.agent.name", s.Settings.Agent))
	if known, ok := t.sessions.Peek(s.Key); ok {
		span.describe("gen_ai.agent.description", known.Description)
	}
	span.describe("gen_ai.agent.id", s.ID)
	span.describe("harness.state", string(s.Shown.Phase))
	span.spent(agent.Usage{
		InputTokens:  record.Usage.InputTokens - i.Usage.InputTokens,
		OutputTokens: record.Usage.OutputTokens - i.Usage.OutputTokens,
		CachedTokens: record.Usage.CachedTokens - i.Usage.CachedTokens,
	})
	failure := ""
	if s.Stop != nil {
		span.describe("harness.limit", s.Stop.Limit)
		if s.Stop.Failed {
			failure = "failed"
		}
	}
	span.end(failure)
}

// place returns the context of a span in a session's trace. The sampler is
// asked about the root, so that every worker keeps or drops the whole trace.
func (t *Telemetry) place(record agent.Record, id trace.SpanID) trace.SpanContext {
	root := trace.NewSpanContext(trace.SpanContextConfig{TraceID: traceID(record)})
	_, probe := t.tracer.Start(trace.ContextWithSpanContext(context.Background(), root), "invoke_agent")
	return root.WithSpanID(id).WithTraceFlags(probe.SpanContext().TraceFlags())
}
