package agent_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/harness/harness/agent"
)

// A field that is added to Settings but not to With fails here.
func TestSettingsWithLosesNoField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.Make[agent.Settings]().Draw(t, "settings")
		s.OutputSchema = json.RawMessage(`{}`)
		s.Rules = agent.Rules{Allow: []agent.Rule{"a"}, Ask: []agent.Rule{"b"}, Deny: []agent.Rule{"c"}}
		s.Disable, s.Until, s.PassEnv = []string{"web"}, []string{"todos"}, []string{"TOKEN"}
		want, err := json.Marshal(s)
		require.NoError(t, err)
		for _, merged := range []agent.Settings{s.With(agent.Settings{}), agent.Settings{}.With(s), s.With(s)} {
			got, err := json.Marshal(merged)
			require.NoError(t, err)
			require.Equal(t, string(want), string(got))
		}
	})
}

func TestSettingsWithReplacesValuesAndJoinsLists(t *testing.T) {
	base := agent.Settings{Model: "a", Disable: []string{"web"}, Until: []string{"todos"}, OutputSchema: json.RawMessage(`{}`)}
	over := agent.Settings{Model: "b", Disable: []string{"shell"}, Until: []string{agent.UntilNone}, OutputSchema: json.RawMessage(`null`)}
	require.Equal(t, agent.Settings{Model: "b", Disable: []string{"web", "shell"}, Until: []string{agent.UntilNone}}, base.With(over))
}
