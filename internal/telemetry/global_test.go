package telemetry_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/telemetry"
	"github.com/harness/harness/store"
)

func TestAProgramsProviderKeepsOrDropsWholeTraces(t *testing.T) {
	ctx, recorder := t.Context(), tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder),
		sdktrace.WithIDGenerator(telemetry.IDs{}), sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.5)))))
	defer otel.SetTracerProvider(noop.NewTracerProvider())
	db, err := store.Open(ctx, filepath.Join(t.TempDir(), "store.db"))
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	worker := telemetry.Start(func(string) string { return "" }, db)

	const sessions = 40
	for i := range sessions {
		record, err := db.Create(ctx, agent.Record{ID: string(rune('A' + i)), Progress: agent.Progress{Phase: agent.Running}})
		require.NoError(t, err)
		session, err := worker.Session(ctx, record, telemetry.Agent{})
		require.NoError(t, err)
		_, span := session.Tool(ctx, agent.ToolCall{}, agent.ToolSpec{})
		span.EndTool(agent.Outcome{})
		_, saved, err := worker.Checkpoint(ctx, payload.State{ID: record.ID, Shown: payload.Shown{Phase: agent.Done}})
		require.NoError(t, err)
		saved()
	}
	spans := recorder.Ended()
	require.NotEmpty(t, spans)
	require.Less(t, len(spans), 2*sessions)
	require.Zero(t, len(spans)%2)
	for i := 0; i < len(spans); i += 2 {
		assert.Equal(t, spans[i+1].SpanContext(), spans[i].Parent())
	}
}
