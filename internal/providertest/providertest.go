// Package providertest drives a provider in tests, without a workflow or a gate.
package providertest

import (
	"encoding/json"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/validator"
)

// Driver calls one provider's tools for one session.
type Driver struct {
	T        testing.TB
	Provider agent.Provider
	Session  *agent.Session
}

// New returns a driver with an empty session.
func New(t testing.TB, p agent.Provider) *Driver {
	return &Driver{T: t, Provider: p, Session: &agent.Session{ID: "test", Key: "key"}}
}

// Tools returns all that the provider offers the session.
func (d *Driver) Tools() []agent.Tool {
	d.T.Helper()
	if d.Provider.Discover == nil {
		return d.Provider.Tools
	}
	_, found, err := d.Provider.Discover(d.T.Context(), d.Session)
	require.NoError(d.T, err)
	return slices.Concat(d.Provider.Tools, found)
}

// Prepare returns a tool and a call of it, whose arguments must fit its schema.
func (d *Driver) Prepare(name, arguments string) (agent.Tool, *agent.Call) {
	d.T.Helper()
	tools := d.Tools()
	i := slices.IndexFunc(tools, func(t agent.Tool) bool { return t.Name == name })
	require.NotEqual(d.T, -1, i, "no tool %s", name)
	require.NoError(d.T, tools[i].Validate())
	schema, err := validator.Compile(tools[i].Schema)
	require.NoError(d.T, err)
	require.NoError(d.T, schema.Check(json.RawMessage(arguments)))
	call := agent.ToolCall{Name: name, Arguments: json.RawMessage(arguments)}
	return tools[i], &agent.Call{ToolCall: call, Session: d.Session, Output: io.Discard}
}

// Run runs a tool, and applies its changes of state to the session.
func (d *Driver) Run(name, arguments string) (agent.Result, error) {
	d.T.Helper()
	tool, call := d.Prepare(name, arguments)
	result, err := tool.Run(d.T.Context(), call)
	if err == nil {
		d.Session.State = d.Session.State.With(result.State)
	}
	return result, err
}

// OK runs a tool that must succeed.
func (d *Driver) OK(name, arguments string) agent.Result {
	d.T.Helper()
	result, err := d.Run(name, arguments)
	require.NoError(d.T, err, "%s %.200s", name, arguments)
	return result
}

// Fails runs a tool that must fail with an error that contains want.
func (d *Driver) Fails(name, arguments, want string) {
	d.T.Helper()
	_, err := d.Run(name, arguments)
	require.ErrorContains(d.T, err, want, "%s %.200s", name, arguments)
}

// Inspect asks a tool what a call would do.
func (d *Driver) Inspect(name, arguments string) (agent.Intent, error) {
	d.T.Helper()
	tool, call := d.Prepare(name, arguments)
	return tool.Inspect(d.T.Context(), call)
}

// Note returns the provider's note.
func (d *Driver) Note() string {
	d.T.Helper()
	note, err := d.Provider.Note(d.T.Context(), d.Session)
	require.NoError(d.T, err)
	return note
}
