package signals_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

func decodes[T any](t *testing.T, payload string, want T) {
	t.Helper()
	var got T
	require.NoError(t, signals.Decode([]byte(payload), &got), payload)
	require.Equal(t, want, got)
}

func TestPayloadsAsTypedIntoTheUI(t *testing.T) {
	decodes(t, " \"a1\"\r\n", signals.Approval{ID: "a1"})
	decodes(t, `{"id":"a1","always":"tool","by":"name"}`, signals.Approval{ID: "a1", Always: signals.AlwaysTool, By: "name"})
	decodes(t, `"a1"`, signals.Denial{ID: "a1"})
	decodes(t, `{"id":"a1","reason":"no"}`, signals.Denial{ID: "a1", Reason: "no"})
	decodes(t, `"{\"id\":1}"`, signals.Text{Text: `{"id":1}`})
	decodes(t, `{"deny":["a"],"remove":["b"]}`, signals.RuleChange{Rules: agent.Rules{Deny: []agent.Rule{"a"}}, Remove: []agent.Rule{"b"}})
	decodes(t, `{"task":"go","max_steps":3}`, signals.Start{Task: "go", Settings: agent.Settings{Limits: agent.Limits{MaxSteps: 3}}})
	decodes(t, ``, signals.Approval{})
	decodes(t, `null`, signals.Approval{})
}

func TestMalformedPayloadsAreRefused(t *testing.T) {
	for _, payload := range []string{`a1`, `1`, `["a1"]`, `{"id":1}`, `{"id":"a1","alway":"tool"}`, `"a1" "a2"`, `{"id":"a1"}}`} {
		require.Error(t, signals.Decode([]byte(payload), new(signals.Approval)), payload)
	}
	require.ErrorContains(t, signals.Decode([]byte(`{"denny":["a"]}`), new(signals.RuleChange)), "denny")
}

func TestStatusHasTheFieldsThatScriptsRead(t *testing.T) {
	wire, err := json.Marshal(signals.Status{})
	require.NoError(t, err)
	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(wire, &fields))
	for _, name := range []string{"id", "state", "reason", "mode", "steps", "answer", "pending", "todos", "tasks"} {
		require.Contains(t, fields, name)
	}
	require.JSONEq(t, `{"input_tokens":0,"output_tokens":0,"cached_tokens":0}`, string(fields["usage"]))
}

// stable checks that a payload which is taken is JSON, and survives another
// trip, but not with a field that nobody knows.
func stable[T any](t *testing.T, payload []byte) {
	var first, second T
	if signals.Decode(payload, &first) != nil {
		return
	}
	require.True(t, len(payload) == 0 || json.Valid(payload))
	wire, err := json.Marshal(first)
	require.NoError(t, err)
	require.NoError(t, signals.Decode(wire, &second))
	again, err := json.Marshal(second)
	require.NoError(t, err)
	require.Equal(t, string(wire), string(again))
	if rest, ok := bytes.CutPrefix(wire, []byte(`{"`)); ok {
		require.ErrorContains(t, signals.Decode(append([]byte(`{"unknown":1,"`), rest...), &second), "unknown")
	}
}

func FuzzPayloads(f *testing.F) {
	for _, seed := range []string{``, `"a1"`, `"\ud800"`, `{"id":"a1","always":"args"}`, `{"allow":["*"],"remove":[]}`, `{"task":"t","max_time":"1h","output_schema":{}}`, "{}\v"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		stable[signals.Approval](t, payload)
		stable[signals.Denial](t, payload)
		stable[signals.Text](t, payload)
		stable[signals.RuleChange](t, payload)
		stable[signals.Start](t, payload)
		if bare := ""; json.Unmarshal(payload, &bare) == nil {
			decodes(t, string(payload), signals.Approval{ID: bare})
			decodes(t, string(payload), signals.Denial{ID: bare})
			decodes(t, string(payload), signals.Text{Text: bare})
		}
	})
}
