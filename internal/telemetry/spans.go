package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/internal/text"
)

const (
	providerKey attribute.Key = "gen_ai.provider.name"
	// maxName bounds a name or an id, which a model may have made up.
	maxName = 256
)

// Agent is what spans say of a session's agent.
type Agent struct {
	Description string
	// Mask hides secrets in content.
	Mask *strings.Replacer
}

// Session starts the spans of a session's present invocation.
type Session struct {
	*Telemetry
	Agent
	id      string
	version int
	parent  trace.SpanContext
}

// Session returns nil if the session is not traced. It reads the store only
// when there is a new checkpoint.
func (t *Telemetry) Session(ctx context.Context, record agent.Record, of Agent) (*Session, error) {
	if !t.covers(record.Settings) {
		return nil, nil
	}
	if s, ok := t.sessions.Get(record.Key); ok && s.version == record.Version && s.Agent == of {
		return s, nil
	}
	record, err := t.catalog.Find(ctx, record.ID)
	if err != nil {
		return nil, err
	}
	s := &Session{Telemetry: t, Agent: of, id: record.ID, version: record.Version, parent: t.place(record, invocationOf(record).id())}
	t.sessions.Add(record.Key, s)
	return s, nil
}

// Span is an operation under way. One that is never ended is never reported.
type Span struct {
	session *Session
	span    trace.Span
	start   time.Time
	// dimensions are the attributes that metrics have too, and take few values.
	dimensions []attribute.KeyValue
}

func (s *Session) start(ctx context.Context, operation, subject string, at time.Time, kind trace.SpanKind, dimensions ...attribute.KeyValue) (context.Context, *Span) {
	if trace.SpanContextFromContext(ctx).TraceID() != s.parent.TraceID() {
		ctx = trace.ContextWithSpanContext(ctx, s.parent)
	}
	dimensions = slices.DeleteFunc(dimensions, func(d attribute.KeyValue) bool { return d.Value.AsString() == "" })
	dimensions = append(dimensions, attribute.String("gen_ai.operation.name", operation))
	ctx, span := s.tracer.Start(ctx, strings.TrimSpace(operation+" "+subject), trace.WithTimestamp(at), trace.WithSpanKind(kind),
		trace.WithAttributes(dimensions...), trace.WithAttributes(attribute.String("gen_ai.conversation.id", s.id)))
	return ctx, &Span{session: s, span: span, start: at, dimensions: dimensions}
}

// describe sets an attribute that has a value. One byte that is not UTF-8 would
// lose a whole batch of spans.
func (s *Span) describe(key attribute.Key, value string) {
	if value != "" {
		s.span.SetAttributes(key.String(strings.ToValidUTF8(text.Head(value, maxName), "\uFFFD")))
	}
}

func (s *Span) spent(usage agent.Usage) {
	s.span.SetAttributes(
		attribute.Int("gen_ai.usage.input_tokens", usage.InputTokens),
		attribute.Int("gen_ai.usage.output_tokens", usage.OutputTokens),
		attribute.Int("gen_ai.usage.cache_read.input_tokens", usage.CachedTokens),
	)
}

// end takes the kind of a failure, not its text, which may quote content.
func (s *Span) end(failure string) {
	if failure != "" {
		s.dimensions = append(s.dimensions, attribute.String("error.type", failure))
		s.describe("error.type", failure)
		s.span.SetStatus(codes.Error, "")
	}
	s.session.duration.Record(s.context(), time.Since(s.start).Seconds(), metric.WithAttributes(s.dimensions...))
	s.span.End()
}

// context lets a measurement name the span as its exemplar.
func (s *Span) context() context.Context { return trace.ContextWithSpan(context.Background(), s.span) }

func failureOf(ctx context.Context, err error) string {
	fault, known := errors.AsType[*agent.ModelError](err)
	switch {
	case err == nil:
		return ""
	case ctx.Err() != nil:
		return "cancelled"
	case known:
		return string(fault.Fault)
	}
	return "_OTHER"
}

// Chat calls a model within a chat span.
func (s *Session) Chat(ctx context.Context, model agent.Model, req agent.Request) (agent.Reply, error) {
	if s == nil {
		return model.Complete(ctx, req)
	}
	name := req.Model
	if described, ok := model.(agent.Describer); ok {
		name = cmp.Or(name, described.Name())
	}
	ctx, span := s.start(ctx, "chat", name, time.Now(), trace.SpanKindClient,
		providerKey.String(providerOf(model)), attribute.String("gen_ai.request.model", name))
	span.recordRequest(req)
	reply, err := model.Complete(ctx, req)
	if err == nil {
		span.replied(reply)
	}
	span.end(failureOf(ctx, err))
	return reply, err
}

func (s *Span) replied(reply agent.Reply) {
	s.describe("gen_ai.response.id", reply.ID)
	s.describe("gen_ai.response.model", reply.Model)
	if reply.FinishReason != "" {
		s.span.SetAttributes(attribute.StringSlice("gen_ai.response.finish_reasons", []string{text.Line(reply.FinishReason, maxName)}))
	}
	s.recordReply(reply)
	if reply.Usage.InputTokens+reply.Usage.OutputTokens == 0 {
		return // the endpoint did not say
	}
	s.spent(reply.Usage)
	for kind, count := range map[string]int{"input": reply.Usage.InputTokens, "output": reply.Usage.OutputTokens} {
		s.session.tokens.Record(s.context(), int64(count),
			metric.WithAttributes(s.dimensions...), metric.WithAttributes(attribute.String("gen_ai.token.type", kind)))
	}
}

// providerNames has the presets that the conventions know by another name.
var providerNames = map[string]string{"": "openai", "azure": "azure.ai.openai", "gemini": "gcp.gemini"}

func providerOf(model agent.Model) string {
	if client, ok := model.(interface{ Preset() string }); ok {
		return cmp.Or(providerNames[client.Preset()], client.Preset())
	}
	return "custom"
}

// Tool starts an execute_tool span. The tool is zero if the agent has none of
// the name that was called.
func (s *Session) Tool(ctx context.Context, call agent.ToolCall, tool agent.ToolSpec) (context.Context, *Span) {
	if s == nil {
		return ctx, nil
	}
	ctx, span := s.start(ctx, "execute_tool", tool.Name, time.Now(), trace.SpanKindInternal, attribute.String("gen_ai.tool.name", tool.Name))
	span.describe("gen_ai.tool.name", call.Name)
	span.describe("gen_ai.tool.call.id", call.ID)
	span.describe("gen_ai.tool.type", "function")
	span.describe("gen_ai.tool.description", tool.Description)
	span.recordText("gen_ai.tool.call.arguments", string(call.Arguments))
	return ctx, span
}

// EndTool ends the span of a call whose outcome is recorded.
func (s *Span) EndTool(outcome agent.Outcome) {
	if s == nil {
		return
	}
	s.recordText("gen_ai.tool.call.result", outcome.Text)
	switch {
	case !outcome.IsError:
		s.end("")
	case outcome.Decision != nil && !outcome.Decision.Approved:
		s.end("denied")
	default:
		s.end("tool_error")
	}
}

// Compaction starts the span of a cut in a context. The strategy is nil if
// compaction is switched off.
func (s *Session) Compaction(ctx context.Context, strategy compaction.Strategy, before []agent.Message, forced bool) (context.Context, *Span) {
	if s == nil {
		return ctx, nil
	}
	ctx, span := s.start(ctx, "compact", "", time.Now(), trace.SpanKindInternal)
	if named, ok := strategy.(fmt.Stringer); ok {
		span.describe("compaction.strategy", named.String())
	} else if strategy != nil {
		span.describe("compaction.strategy", "custom")
	}
	span.span.SetAttributes(
		attribute.Bool("compaction.forced", forced),
		attribute.Int("compaction.before.messages", len(before)),
		attribute.Int("compaction.before.groups", len(compaction.Groups(before))),
	)
	return ctx, span
}

// EndCompaction ends the span of a cut, which is nil if it was not made.
func (s *Span) EndCompaction(ctx context.Context, cut *agent.Cut, err error) {
	if s == nil {
		return
	}
	if cut != nil {
		s.span.SetAttributes(
			attribute.Int("compaction.before.tokens", cut.Before),
			attribute.Int("compaction.after.tokens", cut.After),
			attribute.Int("compaction.after.messages", len(cut.Context)),
			attribute.Int("compaction.after.groups", len(compaction.Groups(cut.Context))),
			attribute.Bool("compaction.compacted", cut.After < cut.Before),
		)
	}
	s.end(failureOf(ctx, err))
}
