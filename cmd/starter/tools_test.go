package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/harnesstest"
)

// mcpServerCommand, as the test binary's first argument, makes it an MCP server.
const mcpServerCommand = "test-mcp-server"

// serveMCP has one tool, which notes each call in a file. Paying "slow" never ends.
func serveMCP(ledger string) {
	type payment struct {
		To string `json:"to"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "bank"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "pay"}, func(ctx context.Context, _ *mcp.CallToolRequest, p payment) (*mcp.CallToolResult, any, error) {
		before, _ := os.ReadFile(ledger)
		err := os.WriteFile(ledger, fmt.Appendln(before, p.To), 0o600)
		if p.To == "slow" {
			<-ctx.Done()
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "paid " + p.To}}}, nil, err
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
	os.Exit(0)
}

// asOnWindows gives a text a byte order mark and CRLF.
func asOnWindows(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

// trustBank adds the server of serveMCP to the project, and trusts the project.
func (u *user) trustBank() {
	u.put(".mcp.json", asOnWindows(fmt.Sprintf(`{"mcpServers": {
		"bank": {"command": %q, "args": [%q, "ledger"], "env": {"BANK_KEY": "${BANK_KEY:-}"}}
	}}`, u.program, mcpServerCommand)))
	u.run(0, "trust")
}

func TestAProjectsAgentsSkillsAndServersAsPeopleSaveThem(t *testing.T) {
	scripts := map[string]harnesstest.Script{
		harnesstest.Model: harnesstest.Steps(
			harnesstest.Call("background_agents_start_task", `{"agent_name":"clerk","input":"pay the rent"}`),
			harnesstest.Call("background_agents_wait_for_first_completion", `{"task_ids":[1]}`),
			harnesstest.Calls(
				harnesstest.Call("background_agents_get_task_results", `{"task_id":1}`),
				harnesstest.Call("load_skill", `{"skill_name":"greet"}`),
				harnesstest.Call("run_skill_script", `{"skill_name":"greet","script_name":"scripts/hello.sh","arguments":["it's $HOME"]}`)),
			harnesstest.Say("Done.")),
		"small": harnesstest.Steps(harnesstest.Call("mcp__bank__pay", `{"to":"rent"}`), harnesstest.Say("The rent is paid.")),
	}
	u := newUser(t, func(r harnesstest.Request) harnesstest.Reply { return scripts[r.Model](r) })
	u.put("AGENTS.md", asOnWindows("# Rules\nUse tabs.\n"))
	u.put(".harness/agents/clerk.md", asOnWindows("---\nDescription: >\n  Pays\n  bills.\nModel: small\ntools: mcp\n---\nYou are a clerk.\n"))
	u.put(".harness/skills/greet/SKILL.md", asOnWindows("---\nName: greet\ndescription: >\n  Greets\n  people.\n---\nRun the script.\n"))
	u.put(".harness/skills/greet/scripts/hello.sh", `echo "hello, $1"`)
	u.put(".harness/skills/faulty/SKILL.md", "---\nname: faulty\n---\nIt has no description.")
	u.trustBank()

	_, stderr := u.run(3, "run", "--id", "s", "--allow", "run_skill_script(greet/*)", "the task")
	assert.Contains(t, stderr, "mcp__bank__pay")
	assert.Empty(t, u.text("ledger"))
	u.run(0, "approve", "s", "a1")
	assert.Equal(t, "Done.", u.answer("wait", "s"))
	assert.Equal(t, "rent\n", u.text("ledger"))

	parent := u.lastRequest()
	for _, want := range []string{"Use tabs.", "clerk: Pays bills.", "Greets people."} {
		assert.Contains(t, parent.System, want)
	}
	results := resultsIn(parent)
	require.Len(t, results, 5)
	assert.Contains(t, results[2], "The rent is paid.")
	assert.Contains(t, results[3], "Run the script.")
	assert.Equal(t, "hello, it's $HOME\nexit_code: 0", results[4])
	assert.Regexp(t, `a skill was left out.*faulty.*needs a description`, u.hostLog())

	assert.Equal(t, "The rent is paid.", u.answer("run", "--agent", "clerk", "--allow", "mcp__*", "pay it again"))
	for _, r := range u.model.Requests() {
		if r.Model == "small" {
			assert.Contains(t, r.System, "You are a clerk.")
			assert.NotContains(t, string(r.Body), "run_shell")
		}
	}
}

func TestWebFetchReachesAPrivateHostOnlyIfItIsNamed(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<html><h1>Intranet</h1></html>")
	}))
	t.Cleanup(site.Close)
	u := newUser(t, harnesstest.Steps(harnesstest.Call("web_fetch", `{"url":"`+site.URL+`"}`), harnesstest.Say("Done.")))
	u.run(0, "run", "--allow", "web_fetch", "read it")
	assert.Regexp(t, `^Error.*not a public address.*fetch-private`, resultsIn(u.lastRequest())[0])
	u.env = append(u.env, "HARNESS_FETCH_PRIVATE="+site.Listener.Addr().String())
	u.run(0, "run", "--allow", "web_fetch", "read it")
	assert.Contains(t, resultsIn(u.lastRequest())[0], "# Intranet")
}

// The scripted model tries everything that would otherwise wait for a person,
// and stops once before the check passes. The check is the manual's, with a
// stand-in for the go command, which would take a cold cache minutes.
func TestTheManualsOvernightJobRunsToItsEnd(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	require.NoError(t, err)
	command := regexp.MustCompile(`(?m)^starter (run .*--unattended(?:.*\\\n)*.*)$`).FindSubmatch(manual)
	require.NotNil(t, command)
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	require.Contains(t, string(readme), string(command[0]))
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not on PATH")
	}

	const commit = "git add -A && git -c user.name=t -c user.email=t@example.com commit -qm work"
	child := harnesstest.Steps(shellCall("x=status; git $x"), harnesstest.Say("I could not."))
	parent := harnesstest.Steps(
		harnesstest.Calls(
			shellCall("x=status; git $x"), shellCall("git push origin"), harnesstest.Call("run_shell", `{"command":"true","unsandboxed":true}`),
			harnesstest.Call("ask_user", `{"question":"May I?"}`), harnesstest.Call("mode_set", `{"mode":"plan"}`),
			harnesstest.Call("background_agents_start_task", `{"agent_name":"general","input":"look around"}`)),
		harnesstest.Call("background_agents_wait_for_first_completion", `{"task_ids":[1]}`),
		harnesstest.Say("I think that they pass."),
		harnesstest.Calls(writeCall("fixed", "yes"), shellCall(commit)),
		harnesstest.Say("They pass."))
	u := newUser(t, func(r harnesstest.Request) harnesstest.Reply {
		if strings.Contains(r.Messages[0].Text, "look around") {
			return child(r)
		}
		return parent(r)
	})
	u.put("bin/go", "#!/bin/sh\n[ -e fixed ] || { echo '--- FAIL: TestSum'; exit 1; }")
	u.put(".env", "PORT=80\n")
	u.env = append(u.env, "PATH="+filepath.Join(u.dir, "bin")+":"+os.Getenv("PATH"))
	shell := *u
	shell.program = "sh"
	shell.run(0, "-c", "chmod +x bin/go && git init -q && "+commit)

	id, stderr := shell.run(0, "-c", `"$0" `+string(command[1]), u.program)
	assert.Contains(t, stderr, "it will not stop to ask")
	assert.Equal(t, "They pass.", u.answer("wait", strings.TrimSpace(id)))
	assert.Empty(t, u.statusOf(strings.TrimSpace(id)).Decisions)
	assert.Contains(t, string(u.lastRequest().Body), "FAIL: TestSum")
	results := resultsIn(u.lastRequest())
	for i, want := range []string{"nobody attends", "denies this call", "nobody attends", "no tool named", "no tool named", "Started task 1", "completed"} {
		assert.Contains(t, results[i], want)
	}
	assert.Equal(t, "yesPORT=80", shell.answer("-c", "git show HEAD:fixed HEAD:.env"), "the commit has the work, and .env as it was")
}

func TestOutputSchemaAndCompact(t *testing.T) {
	script := harnesstest.Steps(shellCall("seq 2000"), shellCall("seq 2001"), shellCall("seq 2002"), harnesstest.Say(`{"total":"many"}`), harnesstest.Say(`{"total":3}`))
	u := newUser(t, func(r harnesstest.Request) harnesstest.Reply {
		switch {
		case len(r.Tools) == 0:
			return harnesstest.Say("It counted three times.")
		case strings.Contains(string(r.Body), "once more"):
			return harnesstest.Say(`{"total":4}`)
		}
		return script(r)
	})
	u.put("schema.json", asOnWindows("{\"type\": \"object\", \"required\": [\"total\"],\n\"properties\": {\"total\": {\"type\": \"integer\"}}}\n"))
	assert.Equal(t, `{"total":3}`, u.answer("run", "--id", "s", "--allow", "run_shell", "--output-schema", "schema.json", "count the lines"))
	before := u.lastRequest()
	assert.Contains(t, before.Last().Text, "does not match the schema")

	u.run(0, "compact", "s")
	assert.Equal(t, `{"total":4}`, u.answer("send", "s", "once more"))
	assert.Less(t, u.lastRequest().Tokens(), before.Tokens()*2/3)
	assert.Contains(t, u.lastRequest().Messages[0].Text, "count the lines")
	assert.Regexp(t, `(?i)compact|cut`, u.answer("show", "s"))
	assert.Equal(t, agent.Done, u.statusOf("s").State)
}
