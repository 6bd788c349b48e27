package agent_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/harness/harness/agent"
)

func shell(commands ...string) agent.Target {
	target := agent.Target{Tool: "run_shell"}
	for _, command := range commands {
		target.Subjects = append(target.Subjects, agent.Subject{Kind: agent.SubjectCommand, Text: command, Words: strings.Fields(command)})
	}
	return target
}

func file(name string) agent.Target {
	return agent.Target{Tool: "file_access_write", Subjects: []agent.Subject{{Kind: agent.SubjectPath, Text: name}}}
}

func deploy(arguments string) agent.Target {
	return agent.Target{Tool: "deploy", Arguments: json.RawMessage(arguments)}
}

// effect returns what a rule does to a call as an allow rule, and as a deny rule.
func effect(rule agent.Rule, t agent.Target) (allows, denies bool) {
	_, denies = agent.Rules{Deny: []agent.Rule{rule}}.Denies(t)
	return agent.Rules{Allow: []agent.Rule{rule}}.Allows(t), denies
}

func TestRuleMatching(t *testing.T) {
	for _, c := range []struct {
		rule           agent.Rule
		target         agent.Target
		allows, denies bool
	}{
		{"*", deploy(`{}`), true, true},
		{"File_Access_*", file("a"), true, true},
		{"file_access", file("a"), false, false},
		{"deploy(*)", deploy(`{}`), false, false},

		{"run_shell(ls*)", shell("ls"), true, true},
		{"run_shell(ls*)", shell("ls -l"), true, true},
		{"run_shell(ls*)", shell("lsof"), false, true},
		{"run_shell(ls *)", shell("lsof"), false, false},
		{"run_shell(ls)", shell("ls -l"), false, false},
		{"run_shell(go test *)", shell("go test"), true, true},
		{"run_shell(go test *)", shell("go testify"), false, false},
		{"run_shell(go test *)", shell("go test ./...", "rm f"), false, true},
		{"run_shell(rm *)", shell("/bin/RM f"), false, true},
		{"run_shell(git push*)", shell("git push origin main"), false, true},
		{"run_shell(*secret*)", shell("cat secret.txt"), false, true},

		{"file_access_write(docs/**)", file("docs/a/b.md"), true, true},
		{"file_access_write(./docs/)", file("docs/a/b.md"), true, true},
		{"file_access_write(docs/*)", file("docs/a/b.md"), false, false},
		{"file_access_write(docs/**)", file("docs2/a"), false, false},
		{"file_access_write(docs/**)", file("DOCS/a"), false, true},
		{"file_access_write([!a-z]*)", file("Makefile"), true, true},

		{`deploy{}`, deploy(`{ }`), true, true},
		{`deploy{}`, deploy(`{"env":"prod"}`), false, false},
		{`deploy{"a":1,"b":{"c":2,"d":3}}`, deploy(`{"b":{"d":3,"c":2}, "a":1}`), true, true},
		{`deploy{"a":1}`, deploy(`{"a":1,"b":2}`), false, false},
		{`deploy{"a":"*"}`, deploy(`{"a":"b"}`), false, false},
		{`deploy{"id":9007199254740992}`, deploy(`{"id":9007199254740993}`), false, false},
	} {
		require.NoError(t, c.rule.Validate())
		allows, denies := effect(c.rule, c.target)
		require.Equal(t, c.allows, allows, "allow %s: %v", c.rule, c.target)
		require.Equal(t, c.denies, denies, "deny %s: %v", c.rule, c.target)
		require.Equal(t, c.denies, agent.Rules{Ask: []agent.Rule{c.rule}}.Asks(c.target), "ask %s: %v", c.rule, c.target)
	}
}

func TestEverySubjectNeedsAnAllowRule(t *testing.T) {
	rules := agent.Rules{Allow: []agent.Rule{"run_shell(cd *)", "run_shell(make)"}}
	require.True(t, rules.Allows(shell("cd src", "make")))
	require.False(t, rules.Allows(shell("cd src", "make install")))
	require.False(t, rules.Allows(shell()))
}

func TestAnOpaqueSubjectIsNeverAllowedByAPattern(t *testing.T) {
	target := agent.Target{Tool: "run_shell", Subjects: []agent.Subject{{Kind: agent.SubjectOpaque, Text: "$CMD"}}}
	require.False(t, agent.Rules{Allow: []agent.Rule{"run_shell(*)"}}.Allows(target))
	require.True(t, agent.Rules{Deny: []agent.Rule{"run_shell(rm *)"}}.Asks(target))
	require.False(t, agent.Rules{Deny: []agent.Rule{"web_fetch(*)"}}.Asks(target))
}

func TestRulesThatCannotBeRead(t *testing.T) {
	for _, rule := range []agent.Rule{"", "run shell", "a(", "a()", "a( )", "a(\u00a0)", "a(\v)", "(b)", "a(b)c", "a{b}", "a#12", "file_access_read([a)", agent.Rule(strings.Repeat("a", 1001))} {
		require.Error(t, agent.Rules{Ask: []agent.Rule{rule}}.Validate(), "%q", rule)
	}
	require.ErrorContains(t, agent.Rules{Allow: slices.Repeat([]agent.Rule{"a"}, 501)}.Validate(), "limit")
}

func TestWithAndWithout(t *testing.T) {
	base := agent.Rules{Allow: []agent.Rule{"a", "b"}, Deny: []agent.Rule{"a"}}
	more := base.With(agent.Rules{Allow: []agent.Rule{"c", "a", "c"}})
	require.ElementsMatch(t, []agent.Rule{"a", "b", "c"}, more.Allow)
	require.Equal(t, base.Deny, more.Deny)
	less := base.Without([]agent.Rule{"a"})
	require.Equal(t, []agent.Rule{"b"}, less.Allow)
	require.Empty(t, less.Deny)
	require.Equal(t, []agent.Rule{"a", "b"}, base.Allow)
}

func TestAnExactRuleAdmitsOnlyItsArguments(t *testing.T) {
	values := rapid.OneOf(rapid.String(), rapid.StringN(200, 300, -1), rapid.SampledFrom([]string{"*", ")", "}", "\n"}))
	arguments := rapid.MapOfN(rapid.SampledFrom([]string{"a", "A", "b"}), values, 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		a, _ := json.Marshal(arguments.Draw(t, "a"))
		b, _ := json.Marshal(arguments.Draw(t, "b"))
		rules := agent.Rules{Allow: []agent.Rule{agent.ExactRule("deploy", a)}}
		require.NoError(t, rules.Validate())
		require.True(t, rules.Allows(deploy(" "+string(a))))
		require.Equal(t, string(a) == string(b), rules.Allows(deploy(string(b))))
		require.False(t, rules.Allows(agent.Target{Tool: "destroy", Arguments: a}))
	})
}

func TestATextPatternAgreesWithARegularExpression(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, text := rapid.StringMatching(`[ab*]{1,8}`).Draw(t, "pattern"), rapid.StringMatching(`[ab*]{0,10}`).Draw(t, "text")
		allows, _ := effect(agent.Rule("t("+pattern+")"), agent.Target{Tool: "t", Subjects: []agent.Subject{{Text: text}}})
		require.Equal(t, regexp.MustCompile("^"+strings.ReplaceAll(pattern, "*", ".*")+"$").MatchString(text), allows)
	})
}

// Whatever a rule would allow, the same rule denies or asks about. It touches
// only the tools that it names, and a text pattern means what a regular
// expression does. Any arguments have an exact rule.
func FuzzRule(f *testing.F) {
	f.Add("run_shell(go test *)", "go test ./...")
	f.Add("file_*(**/[!a-z]*.{md,txt})", "docs/README.md")
	f.Add("\u00a0", "a")
	f.Add(`deploy{"a":1}`, `{"a":1}`)
	f.Add("*("+strings.Repeat("*a", 50)+"b)", strings.Repeat("a", 500))
	f.Fuzz(func(t *testing.T, rule, text string) {
		for _, target := range []agent.Target{shell(text), file(text), deploy(text)} {
			allows, denies := effect(agent.Rule(rule), target)
			require.True(t, denies || !allows)
			require.Equal(t, denies, agent.Rules{Ask: []agent.Rule{agent.Rule(rule)}}.Asks(target))
			require.True(t, !denies || agent.Rule(rule).Names(target.Tool))
		}
		if wrapped := agent.Rule("t(" + rule + ")"); wrapped.Validate() == nil && utf8.ValidString(rule) && utf8.ValidString(text) {
			expression := "(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(rule)), `\*`, ".*") + "$"
			allows, _ := effect(wrapped, agent.Target{Tool: "t", Subjects: []agent.Subject{{Text: text}}})
			require.Equal(t, regexp.MustCompile(expression).MatchString(text), allows)
		}
		if strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
			exact := agent.Rules{Allow: []agent.Rule{agent.ExactRule("deploy", json.RawMessage(text))}}
			require.NoError(t, exact.Validate())
			require.True(t, exact.Allows(deploy(text)))
		}
	})
}
