// Package telemetry reports what sessions do, as OpenTelemetry spans and
// metrics that follow the conventions for generative AI.
//
// Only activities call it, so a replay reports nothing, and nothing of it enters
// history. A nil *Telemetry, *Session or *Span is switched off, and does nothing.
package telemetry

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/harness/harness/agent"
)

const (
	scope = "github.com/harness/harness"
	// cachedSessions is how many sessions' places in their traces are remembered.
	cachedSessions = 2048
	// flushTimeout is how long a collector that is down can delay a stop.
	flushTimeout = 3 * time.Second
)

// Telemetry is the telemetry of one worker.
type Telemetry struct {
	catalog  agent.Catalog
	tracer   trace.Tracer
	tokens   metric.Int64Histogram
	duration metric.Float64Histogram
	content  bool
	sessions *lru.Cache[agent.Key, *Session]
	// shutdowns end the providers that are ours.
	shutdowns []func(context.Context) error
}

// Start returns nil unless the program has installed a global provider, which
// comes first, or the OTEL_ variables ask for an exporter. A mistake in them
// goes to OpenTelemetry's error handler, and never stops a session.
func Start(getenv func(string) string, catalog agent.Catalog) *Telemetry {
	ctx := context.Background()
	t := &Telemetry{catalog: catalog, tracer: otel.Tracer(scope)}
	t.measureWith(otel.GetMeterProvider())

	// A span that is never ended is never exported.
	_, probe := t.tracer.Start(ctx, "probe")
	traces, metrics := probe.SpanContext().IsValid(), t.duration.Enabled(ctx)
	if !traces {
		if provider := start(ctx, getenv, "traces", newTracerProvider); provider != nil {
			t.tracer, t.shutdowns = provider.Tracer(scope), append(t.shutdowns, provider.Shutdown)
		}
	}
	if !metrics {
		if provider := start(ctx, getenv, "metrics", newMeterProvider); provider != nil {
			t.measureWith(provider)
			t.shutdowns = append(t.shutdowns, provider.Shutdown)
		}
	}
	if !traces && !metrics && len(t.shutdowns) == 0 {
		return nil
	}
	capture := strings.ToLower(getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
	t.content = slices.Contains([]string{"true", "span_only", "span_and_event"}, capture)
	t.sessions, _ = lru.New[agent.Key, *Session](cachedSessions) // fails only for a size below 1
	return t
}

func (t *Telemetry) measureWith(provider metric.MeterProvider) {
	meter := provider.Meter(scope)
	var tokensErr, durationErr error // an instrument is usable in spite of its error
	t.tokens, tokensErr = meter.Int64Histogram("gen_ai.client.token.usage",
		metric.WithUnit("{token}"), metric.WithDescription("Tokens of a model call."),
		metric.WithExplicitBucketBoundaries(series(1, 4)...))
	t.duration, durationErr = meter.Float64Histogram("gen_ai.client.operation.duration",
		metric.WithUnit("s"), metric.WithDescription("Duration of an operation."),
		metric.WithExplicitBucketBoundaries(series(0.01, 2)...))
	report(errors.Join(tokensErr, durationErr))
}

// series returns the 14 bucket boundaries that the conventions advise.
func series(first, factor float64) []float64 {
	bounds := []float64{first}
	for i := range 13 {
		bounds = append(bounds, bounds[i]*factor)
	}
	return bounds
}

// Close sends what is still buffered. A program's own providers are its to flush.
func (t *Telemetry) Close() {
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var flushing sync.WaitGroup
	for _, shutdown := range t.shutdowns {
		flushing.Go(func() { report(shutdown(ctx)) })
	}
	flushing.Wait()
}

func (t *Telemetry) covers(settings agent.Settings) bool {
	return t != nil && !slices.Contains(settings.Disable, "tracing")
}

func report(err error) {
	if err != nil {
		otel.Handle(err)
	}
}
