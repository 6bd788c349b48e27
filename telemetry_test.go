package harness_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	otlpmetrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	otlptraces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/harnesstest"
)

// receiver is an OTLP receiver on loopback.
type receiver struct {
	mu    sync.Mutex
	spans []*traces.Span
	// tokens has the sum of the token metric by type, and timed the number of
	// durations by operation.
	tokens, timed map[string]int
}

type traceService struct {
	otlptraces.UnimplementedTraceServiceServer
	*receiver
}

func (s traceService) Export(_ context.Context, req *otlptraces.ExportTraceServiceRequest) (*otlptraces.ExportTraceServiceResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, resource := range req.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			s.spans = append(s.spans, scope.Spans...)
		}
	}
	return &otlptraces.ExportTraceServiceResponse{}, nil
}

type metricService struct {
	otlpmetrics.UnimplementedMetricsServiceServer
	*receiver
}

func (s metricService) Export(_ context.Context, req *otlpmetrics.ExportMetricsServiceRequest) (*otlpmetrics.ExportMetricsServiceResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, resource := range req.ResourceMetrics {
		for _, scope := range resource.ScopeMetrics {
			for _, metric := range scope.Metrics {
				for _, point := range metric.GetHistogram().GetDataPoints() {
					switch metric.Name {
					case "gen_ai.client.token.usage":
						s.tokens[attr(point.Attributes, "gen_ai.token.type").GetStringValue()] += int(point.GetSum())
					case "gen_ai.client.operation.duration":
						s.timed[attr(point.Attributes, "gen_ai.operation.name").GetStringValue()] += int(point.Count)
					}
				}
			}
		}
	}
	return &otlpmetrics.ExportMetricsServiceResponse{}, nil
}

func overHTTP[Req proto.Message, Res proto.Message](empty Req, export func(context.Context, Req) (Res, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req := proto.CloneOf(empty)
		body, err := io.ReadAll(r.Body)
		if errors.Join(err, proto.Unmarshal(body, req)) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		_, _ = export(r.Context(), req)
	}
}

// traced restarts the worker with OTEL_ variables that name a new receiver.
func (r *rig) traced(env map[string]string) *receiver {
	got := &receiver{tokens: map[string]int{}, timed: map[string]int{}}
	if env["OTEL_EXPORTER_OTLP_PROTOCOL"] == "grpc" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		r.ok(err)
		service := grpc.NewServer()
		otlptraces.RegisterTraceServiceServer(service, traceService{receiver: got})
		otlpmetrics.RegisterMetricsServiceServer(service, metricService{receiver: got})
		go func() { _ = service.Serve(listener) }()
		r.t.Cleanup(service.Stop)
		env["OTEL_EXPORTER_OTLP_ENDPOINT"] = "http://" + listener.Addr().String()
	} else {
		mux := http.NewServeMux()
		mux.Handle("POST /v1/traces", overHTTP(&otlptraces.ExportTraceServiceRequest{}, traceService{receiver: got}.Export))
		mux.Handle("POST /v1/metrics", overHTTP(&otlpmetrics.ExportMetricsServiceRequest{}, metricService{receiver: got}.Export))
		service := httptest.NewServer(mux)
		r.t.Cleanup(service.Close)
		env["OTEL_EXPORTER_OTLP_ENDPOINT"] = service.URL
	}
	r.opts = append(r.opts, harness.WithEnv(func(name string) string { return env[name] }))
	r.restart()
	return got
}

// flush stops the worker, which sends all that it holds.
func (r *rig) flush() { r.ok(r.agent.Close()) }

func attr(all []*common.KeyValue, key string) *common.AnyValue {
	for _, pair := range all {
		if pair.Key == key {
			return pair.Value
		}
	}
	return nil
}

func (c *receiver) named(prefix string) []*traces.Span {
	return slices.DeleteFunc(slices.Clone(c.spans), func(s *traces.Span) bool { return !strings.HasPrefix(s.Name, prefix) })
}

// paths requires one trace with one root and no span twice, and counts the
// spans by the names from the root down to them.
func (c *receiver) paths(t *testing.T) map[string]int {
	t.Helper()
	byID, paths, roots := map[string]*traces.Span{}, map[string]int{}, 0
	for _, span := range c.spans {
		require.Equal(t, c.spans[0].TraceId, span.TraceId, span.Name)
		require.Nil(t, byID[string(span.SpanId)], "%s came twice", span.Name)
		byID[string(span.SpanId)] = span
		if len(span.ParentSpanId) == 0 {
			roots++
		}
	}
	require.Equal(t, 1, roots)
	for _, span := range c.spans {
		path := span.Name
		for len(span.ParentSpanId) > 0 {
			span = byID[string(span.ParentSpanId)]
			require.NotNil(t, span, "%s has no parent", path)
			path = span.Name + " > " + path
		}
		paths[path]++
	}
	return paths
}

const chat = "chat " + harnesstest.Model

func TestOneTraceCrossesChildrenRestartsAndNewRuns(t *testing.T) {
	var l ledger
	cfg := delegating(l.tool("deploy", agent.NeedsApproval))
	cfg.Name, cfg.Description = "lead", "Leads."
	r := newRig(t, cfg, team(coordinate("helper", "topsecret"), deploys))
	got := r.traced(map[string]string{})
	r.start("deploy topsecret", agent.Settings{HistoryLimit: 40})
	request := r.reaches(agent.Waiting).Pending[0].ID
	r.renew()
	r.restart()
	signal(r, "approve", request)
	usage := r.until(func(s harness.Status) bool { return s.State == agent.Done }).Usage
	r.flush()

	paths := got.paths(t)
	assert.Equal(t, 2, paths["invoke_agent lead > invoke_agent helper > "+chat], paths)
	assert.Equal(t, 2, paths["invoke_agent lead > "+chat], paths)
	assert.Len(t, got.named("chat"), len(r.model.Requests()))
	assert.Len(t, got.named("execute_tool"), 4, "a call that waits has one span too")
	assert.Equal(t, map[string]int{"input": usage.InputTokens, "output": usage.OutputTokens}, got.tokens)
	assert.Equal(t, map[string]int{"chat": 6, "execute_tool": 4, "invoke_agent": len(got.named("invoke_agent"))}, got.timed)

	var input int64
	leads := got.named("invoke_agent lead")
	for _, span := range leads {
		input += attr(span.Attributes, "gen_ai.usage.input_tokens").GetIntValue()
	}
	assert.EqualValues(t, usage.InputTokens, input)
	for span, want := range map[*traces.Span]map[string]string{
		leads[0]:                            {"operation.name": "invoke_agent", "agent.id": r.ID(), "agent.name": "lead", "agent.description": "Leads."},
		got.named("chat")[0]:                {"operation.name": "chat", "provider.name": "openai", "request.model": harnesstest.Model},
		got.named("execute_tool deploy")[0]: {"operation.name": "execute_tool", "tool.name": "deploy", "tool.type": "function", "conversation.id": r.ID() + ".1"},
	} {
		for key, value := range want {
			assert.Equal(t, value, attr(span.Attributes, "gen_ai."+key).GetStringValue(), key)
		}
	}
	assert.NotContains(t, fmt.Sprint(got.spans), "topsecret")
}

func TestRepeatedActivitiesRepeatNoSpan(t *testing.T) {
	var l ledger
	r := newRig(t, harness.Config{Tools: []agent.Tool{l.tool("send")}}, steps(to("send", "a"), call("todos_add", `{"todos":[{"title":"x"}]}`), say("sent")))
	got := r.traced(map[string]string{"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"})
	var results sync.Map
	var closing atomic.Bool
	r.lose.Store(new(func(req any) bool {
		switch req := req.(type) {
		case *workflowservice.RespondActivityTaskCompletedRequest: // the first result of every size
			_, again := results.LoadOrStore(proto.Size(req.Result)/64, true)
			return !again
		case *workflowservice.RespondWorkflowTaskCompletedRequest: // the task that saved the last checkpoint
			n := len(req.Commands)
			return n > 0 && req.Commands[n-1].GetCompleteWorkflowExecutionCommandAttributes() != nil && !closing.Swap(true)
		}
		return false
	}))
	r.start("send it", agent.Settings{})
	r.reaches(agent.Done)
	r.ok(server.Client().GetWorkflow(r.ctx, r.ID(), "").Get(r.ctx, nil))
	r.flush()

	assert.True(t, closing.Load())
	assert.Equal(t, map[string]int{
		"invoke_agent": 1, "invoke_agent > " + chat: len(r.model.Requests()),
		"invoke_agent > execute_tool send": 1, "invoke_agent > execute_tool todos_add": 1,
	}, got.paths(t))
	assert.Equal(t, len(r.model.Requests()), got.timed["chat"])
}

func TestFailuresAndContentOnRequest(t *testing.T) {
	leak := agent.NewTool("leak", "", func(context.Context, target) (string, error) { return "", errors.New("bad \xff key " + testKey) })
	var failed atomic.Bool
	r := newRig(t, harness.Config{Tools: []agent.Tool{leak}}, func(req request) reply {
		if !failed.Swap(true) {
			return harnesstest.Fail(http.StatusInternalServerError, "oops")
		}
		return steps(calls(to("leak", "Oslo"), to("invented", "x")), say("It failed."))(req)
	})
	got := r.traced(map[string]string{"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"})
	r.start("try "+testKey, agent.Settings{})
	r.reaches(agent.Done)
	r.flush()

	chats, tool := got.named("chat"), got.named("execute_tool leak")[0]
	require.Len(t, chats, 3)
	assert.Equal(t, "transient", attr(chats[0].Attributes, "error.type").GetStringValue())
	assert.Equal(t, traces.Status_STATUS_CODE_ERROR, tool.Status.Code)
	assert.Equal(t, 1, got.paths(t)["invoke_agent > execute_tool"], "a made-up name stays out of the span's name")
	assert.JSONEq(t, `{"to":"Oslo"}`, attr(tool.Attributes, "gen_ai.tool.call.arguments").GetStringValue())
	assert.Contains(t, attr(tool.Attributes, "gen_ai.tool.call.result").GetStringValue(), "Error: bad")
	assert.Contains(t, attr(chats[1].Attributes, "gen_ai.input.messages").GetStringValue(), "try ")
	assert.NotContains(t, attr(chats[2].Attributes, "gen_ai.input.messages").GetStringValue(), "try ", "only what is new")
	assert.JSONEq(t, `[{"role":"assistant","parts":[{"type":"text","content":"It failed."}],"finish_reason":"stop"}]`,
		attr(chats[2].Attributes, "gen_ai.output.messages").GetStringValue())
	assert.NotContains(t, fmt.Sprint(got.spans), testKey)
}

func TestCompactionHasASpanAndDisabledTracingNone(t *testing.T) {
	r := newRig(t, harness.Config{Tools: []agent.Tool{reader}, Compaction: compaction.Summarize(compaction.MessagesExceed(14))}, reads(12))
	got := r.traced(map[string]string{})
	r.start("read the saga", agent.Settings{})
	r.reaches(agent.Done)
	cuts, requests := r.cuts(), len(r.model.Requests())
	r.Session = r.agent.Session("")
	r.start("unseen", agent.Settings{Disable: []string{"tracing"}})
	r.reaches(agent.Done)
	r.flush()

	paths := got.paths(t)
	require.Positive(t, cuts)
	assert.Equal(t, cuts, paths["invoke_agent > compact"], paths)
	assert.Positive(t, paths["invoke_agent > compact > "+chat], paths)
	cut := got.named("compact")[0].Attributes
	assert.Less(t, attr(cut, "compaction.after.tokens").GetIntValue(), attr(cut, "compaction.before.tokens").GetIntValue())
	assert.Equal(t, requests, got.timed["chat"])
}
