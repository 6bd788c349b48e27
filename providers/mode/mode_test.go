package mode_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/providertest"
	"github.com/harness/harness/providers/mode"
)

func TestGetSetAndNote(t *testing.T) {
	d := providertest.New(t, mode.New(mode.Defaults()))
	require.Equal(t, "execute", d.OK("mode_get", `{}`).Text)
	require.Equal(t, "plan", d.OK("mode_set", `{"mode":" PLAN "}`).Mode)
	d.Fails("mode_set", `{"mode":"review"}`, "the modes are execute, plan")

	before := d.Tools()[1].ToolSpec
	d.Session.Settings.Mode = agent.ModePlan
	require.Equal(t, "Mode: plan. "+mode.Defaults()[1].Instructions, d.Note())
	require.Equal(t, before, d.Tools()[1].ToolSpec, "the prompt does not depend on the mode")

	d.Session.Depth, d.Session.Settings.Mode = 1, "review"
	require.Len(t, d.Tools(), 1)
	require.Equal(t, "review", d.OK("mode_get", `{}`).Text)
	require.Equal(t, "Mode: review.", d.Note())
}

func TestLeavingAReadOnlyModeAlwaysAsks(t *testing.T) {
	d := providertest.New(t, mode.New(mode.Defaults()))
	for _, c := range []struct {
		from, to string
		want     agent.Approval
	}{
		{"execute", "plan", agent.ApprovalNone},
		{"plan", "Plan", agent.ApprovalNone},
		{"plan", " EXECUTE", agent.ApprovalAlways},
		{"undefined", "execute", agent.ApprovalAlways},
	} {
		d.Session.Settings.Mode = c.from
		intent, err := d.Inspect("mode_set", `{"mode":"`+c.to+`"}`)
		require.NoError(t, err)
		require.Equal(t, c.want, intent.Approval, "%s to %s", c.from, c.to)
	}
}

func TestValidate(t *testing.T) {
	require.NoError(t, mode.Validate(mode.Defaults()))
	for want, modes := range map[string][]agent.Mode{
		"at least one": nil,
		"a name is":    {{Name: " "}},
		"twice":        {{Name: "plan"}, {Name: "Plan"}},
	} {
		require.ErrorContains(t, mode.Validate(modes), want)
		_, _, err := mode.New(modes).Discover(t.Context(), &agent.Session{})
		require.ErrorContains(t, err, want)
	}
}
