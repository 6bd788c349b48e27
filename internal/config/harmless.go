package config

import (
	"slices"

	"github.com/harness/harness/agent"
)

// The tests of what a project may do before it is trusted. It may tighten what
// the user has set, and never loosen it.

func always(_, _ *Values) bool { return true }

func planOnly(_, now *Values) bool { return now.Session.Mode == agent.ModePlan }

func offline(_, now *Values) bool { return now.Session.NoNetwork }

// fewerTools admits dropping a capability, but none of the safeguards.
func fewerTools(was, now *Values) bool {
	optional := []string{"memory", "files", "shell", "web", "background", "clock", "mcp", "skills"}
	return !slices.ContainsFunc(now.Session.Disable, func(name string) bool {
		return !slices.Contains(optional, name) && !slices.Contains(was.Session.Disable, name)
	})
}

// lower admits a limit where there was none, or a lower one.
func lower[T ~int | ~int64 | ~float64](limit func(*agent.Settings) T) func(was, now *Values) bool {
	return func(was, now *Values) bool {
		before, after := limit(&was.Session), limit(&now.Session)
		return after > 0 && (before == 0 || after <= before)
	}
}

// fewerSteps is lower, but for the limit that holds when none is set.
func fewerSteps(was, now *Values) bool {
	const stepsPerTurn = 1000
	if was.Session.MaxSteps == 0 && now.Session.MaxSteps > stepsPerTurn {
		return false
	}
	return lower(func(s *agent.Settings) int { return s.MaxSteps })(was, now)
}
