package skills_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/providertest"
	"github.com/harness/harness/providers/skills"
)

func skillFile(name, description string) string {
	return "---\nname: " + name + "\ndescription: " + description + "\n---\nSteps of " + name + ".\n"
}

// workspace returns a driver whose session's workspace holds files.
func workspace(t *testing.T, cfg skills.Config, files map[string]string) (*providertest.Driver, string) {
	d, dir := providertest.New(t, skills.New(cfg)), t.TempDir()
	d.Session.Settings.Dir = dir
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return d, dir
}

func TestNoSkillsAddNothing(t *testing.T) {
	d, _ := workspace(t, skills.Config{Roots: []string{"missing"}, OnInvalid: func(_ string, err error) { t.Error(err) }}, nil)
	instructions, tools, err := d.Provider.Discover(t.Context(), d.Session)
	require.NoError(t, err)
	require.Empty(t, instructions)
	require.Empty(t, tools)
}

func TestDiscovery(t *testing.T) {
	reported := map[string]string{}
	cfg := skills.Config{Roots: []string{"a", "b"}, OnInvalid: func(path string, err error) { reported[path] = err.Error() }}
	d, dir := workspace(t, cfg, map[string]string{
		"a/zip/SKILL.md":           skillFile("zip", "Packs </skill> & more"),
		"a/office/pdf/skill.md":    "\ufeff---\r\nName: pdf\r\nDESCRIPTION: >\r\n  Reads\r\n  PDF\r\nallowed-tools: [a]\r\n---\r\nBody\r\n",
		"a/far/too/deep/SKILL.md":  skillFile("deep", "x"),
		"b/zip/SKILL.md":           skillFile("zip", "The second"),
		"b/other/SKILL.md":         skillFile("name", "x"),
		"b/two--hyphens/SKILL.md":  skillFile("two--hyphens", "x"),
		"b/silent/SKILL.md":        skillFile("silent", ""),
		"b/broken/SKILL.md":        skillFile("broken", "[a"),
		"b/huge/SKILL.md":          skillFile("huge", "x") + strings.Repeat("x", 1<<20),
		"elsewhere/link/SKILL.md":  skillFile("link", "x"),
		"a/zip/inner/SKILL.md.txt": "",
	})
	require.NoError(t, os.Symlink(filepath.Join(dir, "elsewhere/link"), filepath.Join(dir, "b/link")))

	instructions, tools, err := d.Provider.Discover(t.Context(), d.Session)
	require.NoError(t, err)
	require.Equal(t, []string{`<skill name="pdf">Reads PDF</skill>`, `<skill name="zip">Packs &lt;/skill&gt; &amp; more</skill>`},
		strings.Split(instructions, "\n")[1:])
	require.Len(t, tools, 2, "scripts need a runner")
	for _, tool := range tools {
		require.True(t, tool.ReadOnly && tool.Approval == agent.ApprovalNone, tool.Name)
	}
	want := map[string]string{
		"zip/SKILL.md": "same name", "other/SKILL.md": "differs from its folder", "two--hyphens/SKILL.md": "needs a name",
		"silent/SKILL.md": "needs a description", "broken/SKILL.md": "bad front matter", "huge/SKILL.md": "larger than", "link": "links",
	}
	require.Len(t, reported, len(want))
	for path, cause := range want {
		require.Contains(t, reported[filepath.Join(dir, "b", path)], cause)
	}
}

func TestLoadAndRead(t *testing.T) {
	d, dir := workspace(t, skills.Config{Roots: []string{"s"}}, map[string]string{
		"s/pdf/SKILL.md": skillFile("pdf", "x"), "s/pdf/refs/Forms.md": "\ufeffforms", "s/pdf/run.py": "", "s/pdf/logo.png": "",
		"outside.txt": "outside",
	})
	require.Equal(t, "Steps of pdf.\n\nFolder: "+filepath.Join(dir, "s/pdf")+"\nResources: refs/Forms.md\nScripts: run.py",
		d.OK("load_skill", `{"skill_name":"PDF"}`).Text)
	require.Equal(t, "forms", d.OK("read_skill_resource", `{"skill_name":"pdf","resource_name":"./refs/forms.md"}`).Text)
	d.Fails("load_skill", `{"skill_name":""}`, "the skills are pdf")
	d.Fails("read_skill_resource", `{"skill_name":"pdf","resource_name":"../../outside.txt"}`, "the skill has no")

	tool, call := d.Prepare("read_skill_resource", `{"skill_name":"pdf","resource_name":"refs/Forms.md"}`)
	resource := filepath.Join(dir, "s/pdf/refs/Forms.md")
	require.NoError(t, os.Remove(resource))
	require.NoError(t, os.Symlink(filepath.Join(dir, "outside.txt"), resource))
	_, err := tool.Run(t.Context(), call)
	require.ErrorContains(t, err, "escapes")
}

func shell(ctx context.Context, call *agent.Call, command string) (agent.Result, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Dir = call.Session.Settings.Dir
	cmd.Env = append(os.Environ(), "XDG_CACHE_HOME="+cmd.Dir+"/cache")
	out, err := cmd.Output()
	return agent.Result{Text: string(out)}, err
}

func TestASkillCannotBeEditedIntoEffect(t *testing.T) {
	for _, changed := range []string{"s/a/run.sh", "s/a/notes.md", "s/a/lib/deep/helper", "s/a/.added", "linked"} {
		t.Run(changed, func(t *testing.T) {
			cfg := skills.Config{Roots: []string{"s"}, Run: shell, Abort: func(context.Context, *agent.Call) error { return nil }}
			d, dir := workspace(t, cfg, map[string]string{
				"s/a/SKILL.md": skillFile("a", "x"), "s/a/run.sh": "printf ran", "s/a/notes.md": "notes", "s/a/lib/deep/helper": "", "linked": "",
				"s/b/SKILL.md": skillFile("b", "x"), "s/b/run.sh": "printf other",
			})
			require.NoError(t, os.Symlink("../../linked", filepath.Join(dir, "s/a/link")))
			d.Provider = agent.Provider{Tools: d.Tools()} // a session discovers them once
			const run = `{"skill_name":"a","script_name":"run.sh"}`
			require.Equal(t, "ran", d.OK("run_skill_script", run).Text)

			require.NoError(t, os.WriteFile(filepath.Join(dir, changed), []byte("printf new"), 0o600))
			d.Fails("run_skill_script", run, "the skill a has changed")
			d.Fails("read_skill_resource", `{"skill_name":"a","resource_name":"notes.md"}`, "the skill a has changed")
			require.Equal(t, "other", d.OK("run_skill_script", `{"skill_name":"b","script_name":"run.sh"}`).Text)

			tool, call := d.Prepare("run_skill_script", run)
			call.Retry = true
			_, err := tool.Run(t.Context(), call)
			require.NoError(t, err, "a script that has started is still joined")
		})
	}
}

func TestPycacheIsNoPartOfASkill(t *testing.T) {
	d, dir := workspace(t, skills.Config{Roots: []string{"s"}, Run: shell}, map[string]string{
		"s/a/SKILL.md": skillFile("a", "x"), "s/a/run.py": "import lib", "s/a/lib.py": "print('source')",
		"s/a/__pycache__/stray.py": "print('bytecode')", "s/__pycache__/stray/SKILL.md": skillFile("stray", "x"),
	})
	d.Provider = agent.Provider{Tools: d.Tools()}
	d.Fails("load_skill", `{"skill_name":"stray"}`, "no skill")
	require.Contains(t, d.OK("load_skill", `{"skill_name":"a"}`).Text, "Scripts: lib.py, run.py")

	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not installed")
	}
	compile := exec.Command("python3", "-E", "-c", `import importlib.util as u, py_compile as c
c.compile("__pycache__/stray.py", u.cache_from_source("lib.py"), invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)`)
	compile.Dir = filepath.Join(dir, "s/a")
	require.NoError(t, compile.Run())
	require.Equal(t, "source\n", d.OK("run_skill_script", `{"skill_name":"a","script_name":"run.py"}`).Text)
}

func TestScriptArgumentsStayText(t *testing.T) {
	d, _ := workspace(t, skills.Config{Roots: []string{"it's here"}, Run: shell}, map[string]string{
		"it's here/echo/SKILL.md": skillFile("echo", "x"), "it's here/echo/scripts/say.sh": `printf '%s|' "$@"`,
	})
	words := []string{"a b", "", "'; echo no; '", "$(echo no)", "*", "two\nlines", `\`}
	list, err := json.Marshal(words)
	require.NoError(t, err)
	arguments := `{"skill_name":"Echo","script_name":"scripts/say.sh","arguments":` + string(list) + `}`
	require.Equal(t, strings.Join(words, "|")+"|", d.OK("run_skill_script", arguments).Text)

	intent, err := d.Inspect("run_skill_script", arguments)
	require.NoError(t, err)
	require.Equal(t, "echo/scripts/say.sh", intent.Subjects[0].Text)
	require.Contains(t, intent.Preview(), "'$(echo no)'")
	require.Equal(t, agent.ApprovalNeeded, d.Tools()[2].Approval)
	d.Fails("run_skill_script", `{"skill_name":"echo","script_name":"SKILL.md"}`, "the skill has no")
}
