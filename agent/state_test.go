package agent_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
)

func TestState(t *testing.T) {
	first := agent.State{}
	for _, id := range []int{10, 2, 1} {
		require.NoError(t, agent.Set(first, agent.TodoKey(id), agent.Todo{ID: id}))
	}
	require.NoError(t, agent.Set(first, "count", 3))
	require.Error(t, agent.Set(first, "count", make(chan int)))

	// Changes reach the workflow as JSON, removals included.
	changes := agent.State{}
	changes.Remove(agent.TodoKey(1))
	wire, err := json.Marshal(changes)
	require.NoError(t, err)
	var received agent.State
	require.NoError(t, json.Unmarshal(wire, &received))
	second := first.With(received)

	require.Equal(t, []agent.Todo{{ID: 2}, {ID: 10}}, second.Todos())
	require.Len(t, first.Todos(), 3)
	require.Equal(t, []agent.Todo{}, agent.State(nil).Todos())
	for key, want := range map[string]int{"count": 3, "missing": 0} {
		got, err := agent.Get[int](second, key)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	_, err = agent.Get[string](second, "count")
	require.Error(t, err)
}

func TestSettingsAreFlatJSON(t *testing.T) {
	const wire = `{"mode":"plan","deny":["run_shell"],"max_time":"1h30m0s"}`
	var settings agent.Settings
	require.NoError(t, json.Unmarshal([]byte(wire), &settings))
	require.Equal(t, agent.Duration(90*time.Minute), settings.MaxTime)
	again, err := json.Marshal(settings)
	require.NoError(t, err)
	require.JSONEq(t, wire, string(again))
	require.Error(t, json.Unmarshal([]byte(`{"max_time":"soon"}`), &settings))
}

func TestPageSize(t *testing.T) {
	for window, want := range map[int]int{0: 63_999, 100: 1 << 10, 8192: 4095, 2_000_000: 256 << 10} {
		require.Equal(t, want, agent.Settings{ContextWindow: window}.PageSize())
	}
}

func TestPrice(t *testing.T) {
	used := agent.Usage{InputTokens: 1e6, CachedTokens: 1e6}.Add(agent.Usage{InputTokens: 2e6, OutputTokens: 1e6})
	require.InDelta(t, 2*3+0.5+10, agent.Price{Input: 3, Cached: 0.5, Output: 10}.Of(used), 1e-9)
	require.InDelta(t, 3*3+10, agent.Price{Input: 3, Output: 10}.Of(used), 1e-9)
}
