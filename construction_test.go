package harness_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/providers/files"
)

func TestConstructionNamesTheField(t *testing.T) {
	named := func(name string) agent.Tool {
		return agent.NewTool(name, "", func(context.Context, struct{}) (string, error) { return "", nil })
	}
	tools := func(list ...agent.Tool) harness.Config { return harness.Config{Tools: list} }
	settings := func(s agent.Settings) harness.Config { return harness.Config{Settings: s} }
	env := map[string]string{"OPENAI_BASE_URL": "http://127.0.0.1/v1", "HARNESS_MODEL": "never-called"}
	refused := func(cfg harness.Config, pattern string) {
		a, err := harness.New(t.Context(), cfg, harness.WithHome(string(testHome)), harness.WithStore(db),
			harness.WithTaskQueue("mistakes"), harness.WithEnv(func(name string) string { return env[name] }))
		if assert.Error(t, err, pattern) {
			assert.Regexp(t, pattern, err.Error())
		} else {
			assert.NoError(t, a.Close())
		}
	}

	for pattern, cfg := range map[string]harness.Config{
		`Config.Tools: .*two tools named "a"`:         tools(named("a"), named("a")),
		`Config.Tools: .*two tools named "todos_add"`: tools(named("todos_add")),
		`Config.Tools: .*two tools named "ask_user"`:  tools(named("ask_user")),
		`Config.Tools: tool "a b"`:                    tools(named("a b")),
		`Config.Tools: tool "n": .*struct`:            tools(agent.NewTool("n", "", func(context.Context, int) (int, error) { return 0, nil })),
		`Config.Providers: .*"todo"`:                  {Providers: []agent.Provider{{Name: "todo"}}},
		`Config.Modes`:                                {Modes: []agent.Mode{{Name: "a"}, {Name: "a"}}},
		`Config.Rules`:                                {Rules: agent.Rules{Allow: []agent.Rule{"run_shell(go"}}},
		`Config.Until: .*"empty"`:                     {Until: []agent.Evaluator{{Name: "empty"}}},
		`Config.Name: .*"self"`:                       {Name: "self", Background: []harness.Config{{Name: "self"}}},
		`Config.Background: .*"twin"`:                 {Background: []harness.Config{{Name: "twin"}, {Name: "twin"}}},
		`agent "helper": Config.Tools`:                {Background: []harness.Config{{Name: "helper", Tools: []agent.Tool{named("")}}}},
		`Config.Settings: max_output`:                 settings(agent.Settings{ContextWindow: 8000, MaxOutput: 8000}),
		`Config.Settings.Mode: .*"dream"`:             settings(agent.Settings{Mode: "dream"}),
		`Config.Settings.Disable: .*"todos"`:          settings(agent.Settings{Disable: []string{"todos"}}),
		`Config.Settings.Until: .*"forever"`:          settings(agent.Settings{Until: []string{"forever"}}),
		`Config.Settings.OutputSchema`:                settings(agent.Settings{OutputSchema: []byte(`{"type":7}`)}),
		`Config.Settings.Dir: .*no-such-folder`:       {Files: &files.Config{}, Settings: agent.Settings{Dir: "no-such-folder"}},
	} {
		refused(cfg, pattern)
	}
	clear(env)
	refused(harness.Config{}, "Config.Model: .*HARNESS_MODEL")
}
