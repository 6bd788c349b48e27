package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/model"
)

// These tests give tasks to a real model, so they may cost money, and fail
// when the model does. docs/endpoints.md says how to run them.

// realUser is a user of the endpoint that HARNESS_TEST_ENDPOINT names.
func realUser(t *testing.T) *user {
	endpoint := os.Getenv("HARNESS_TEST_ENDPOINT")
	if endpoint == "" {
		t.Skip("set HARNESS_TEST_ENDPOINT and HARNESS_TEST_MODEL to test a real model")
	}
	u := newUser(t, nil)
	u.env = append(u.env, "OPENAI_BASE_URL=", "HARNESS_ENDPOINT="+endpoint, "HARNESS_MODEL="+os.Getenv("HARNESS_TEST_MODEL"))
	for _, name := range append(model.KeyVariables(), "AZURE_OPENAI_ENDPOINT") {
		u.env = append(u.env, name+"="+os.Getenv(name))
	}
	t.Cleanup(func() {
		transcript, _ := u.run(0, "show", "real")
		t.Log(transcript)
	})
	return u
}

// only returns the flags that leave an agent one provider.
func only(provider string) (flags []string) {
	for _, name := range []string{"todo", "mode", "ask", "memory", "recall", "files", "shell", "web", "background", "clock"} {
		if name != provider {
			flags = append(flags, "--disable", name)
		}
	}
	return flags
}

// ask starts the session with the default agent or, under HARNESS_TEST_LEAN,
// with the one provider that the task needs.
func (u *user) ask(code int, provider, task string, flags ...string) {
	u.t.Helper()
	if os.Getenv("HARNESS_TEST_LEAN") != "" {
		flags = append(flags, only(provider)...)
	}
	u.run(code, slices.Concat([]string{"run", "--id", "real", "--max-steps", "16"}, flags, strings.Fields(os.Getenv("HARNESS_TEST_FLAGS")), []string{task})...)
}

func (u *user) status() (status harness.Status) {
	stdout, _ := u.run(0, "status", "real", "--json")
	require.NoError(u.t, json.Unmarshal([]byte(stdout), &status))
	return status
}

func TestRealModelKeepsTodos(t *testing.T) {
	u := realUser(t)
	u.ask(0, "todo", `Add two todos, "buy milk" and "call Ada". Then mark both as complete.`)
	status := u.status()
	require.Len(t, status.Todos, 2)
	for _, todo := range status.Todos {
		assert.True(t, todo.IsComplete, todo.Title)
	}
	assert.Positive(t, status.Usage.OutputTokens)
}

func TestRealModelWritesAFileThroughApprovalAndKill(t *testing.T) {
	u := realUser(t)
	file := filepath.Join(u.dir, "greeting.txt")
	u.ask(3, "files", `Write the text "Hello, Oslo" to the file greeting.txt.`)
	require.NoFileExists(t, file)
	host, err := u.home.Host()
	require.NoError(t, err)
	pending := u.status().Pending
	require.Len(t, pending, 1)
	u.run(0, "approve", "real", pending[0].ID)

	// The kill falls before the result is recorded, or while the model answers it.
	require.Eventually(t, func() bool { _, err := os.Stat(file); return err == nil }, time.Minute, time.Millisecond)
	require.NoError(t, syscall.Kill(host.PID, syscall.SIGKILL))
	written, err := os.Stat(file)
	require.NoError(t, err)
	require.Eventually(t, func() bool { _, err := u.home.Host(); return err != nil }, time.Minute, 10*time.Millisecond)

	u.run(0, "resume", "real")
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Contains(t, string(content), "Hello, Oslo")
	now, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, written.ModTime(), now.ModTime(), "it was written twice")
}

func TestRealModelOutgrowsItsWindow(t *testing.T) {
	u := realUser(t)
	keepers := []string{"Ingrid", "Mateo", "Priya"}
	for i, keeper := range keepers {
		log := "The keeper is " + keeper + ".\n"
		for hour := range 16 {
			log += fmt.Sprintf("At %d:00 the wind was %d knots and the lamp was lit.\n", hour, (hour*7+i)%30)
		}
		require.NoError(t, os.WriteFile(filepath.Join(u.dir, fmt.Sprintf("log%d.txt", i+1)), []byte(log), 0o600))
	}
	const question = "Read the file log%d.txt and tell me the name of the keeper."
	u.ask(0, "files", "Our ticket number is 4711. "+fmt.Sprintf(question, 1), append(only("files"), "--context-window", "2048")...)
	for i, keeper := range keepers {
		if i > 0 {
			u.run(0, "send", "real", fmt.Sprintf(question, i+1))
		}
		assert.Contains(t, u.status().Answer, keeper)
	}
	answer, _ := u.run(0, "send", "real", "What is our ticket number?")
	assert.Contains(t, answer, "4711")
	transcript, _ := u.run(0, "show", "real")
	assert.Contains(t, transcript, "the context was cut")
}
