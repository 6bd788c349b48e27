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

func TestScriptArgumentsStayText(t *testing.T) {
	shell := func(ctx context.Context, call *agent.Call, command string) (agent.Result, error) {
		cmd := exec.CommandContext(ctx, "sh", "-c", command)
		cmd.Dir = call.Session.Settings.Dir
		out, err := cmd.Output()
		return agent.Result{Text: string(out)}, err
	}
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
