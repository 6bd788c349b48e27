package telemetry

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric/noop"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
)

func TestCompactionSpanHasStrategyAndGroups(t *testing.T) {
	before := []agent.Message{
		{Role: agent.RoleUser},
		{Role: agent.RoleAssistant, Calls: make([]agent.ToolCall, 2)}, {Role: agent.RoleTool}, {Role: agent.RoleTool},
		{Role: agent.RoleAssistant},
	}
	own := compaction.Func(compaction.Never, nil)
	for name, strategy := range map[string]compaction.Strategy{
		"":                     nil,
		"window":               compaction.Default(),
		"custom":               own,
		"fold, custom, window": compaction.Pipeline(compaction.Fold(compaction.Always), own, compaction.Default()),
	} {
		recorder := tracetest.NewSpanRecorder()
		session := &Session{Telemetry: &Telemetry{tracer: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer(scope)}}
		session.measureWith(noop.NewMeterProvider())
		ctx, span := session.Compaction(t.Context(), strategy, before, false)
		span.EndCompaction(ctx, &agent.Cut{Context: before[:1], Before: 90, After: 10}, nil)

		got := recorder.Ended()[0].Attributes()
		assert.Subset(t, got, []attribute.KeyValue{
			attribute.Int("compaction.before.messages", 5), attribute.Int("compaction.before.groups", 3),
			attribute.Int("compaction.after.groups", 1), attribute.Bool("compaction.compacted", true),
		})
		all := attribute.NewSet(got...)
		named, _ := all.Value("compaction.strategy")
		assert.Equal(t, name, named.AsString())
	}
}
