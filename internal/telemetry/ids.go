package telemetry

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"go.opentelemetry.io/otel/trace"

	"github.com/harness/harness/agent"
)

// A span cannot stay open through a crash, or move to another worker. So the ids
// of a trace and of its invoke_agent spans are derived from what is stored:
// any worker can name its parent, which is reported only once it is over.

func traceID(r agent.Record) trace.TraceID {
	sum := sha256.Sum256([]byte(cmp.Or(r.Root, r.Key)))
	return trace.TraceID(sum[:16])
}

func spanID(key agent.Key, invocation int) trace.SpanID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", key, invocation))
	return trace.SpanID(sum[:8])
}

// derived is the context key of the id that a span is to have.
type derived struct{}

// IDs generates random ids, but for invoke_agent spans.
type IDs struct{}

// NewIDs returns the ids of a span that starts a trace.
func (g IDs) NewIDs(ctx context.Context) (id trace.TraceID, _ trace.SpanID) {
	_, _ = rand.Read(id[:]) // it never fails
	return id, g.NewSpanID(ctx, id)
}

// NewSpanID returns the id of a span within a trace.
func (IDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	id, ok := ctx.Value(derived{}).(trace.SpanID)
	if !ok {
		_, _ = rand.Read(id[:]) // it never fails
	}
	return id
}
