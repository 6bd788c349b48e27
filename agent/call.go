package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"
)

// Call is one run of a tool.
type Call struct {
	ToolCall
	Session *Session
	// Key is the same for every attempt at this call and differs from every
	// other call's. Hand it to a service as an idempotency key. It is safe as a
	// file name.
	Key string
	// Retry means that an earlier attempt started and left no result. Only an
	// idempotent tool sees it set.
	Retry bool
	// Waited means that the [Wait] which this call returned is over, and Answer
	// is what a person said to its question.
	Waited bool
	Answer string
	// Output shows progress to whoever is watching. The model does not see it.
	Output io.Writer
}

type callKey struct{}

// CallFrom returns the call that a function given to [NewTool] or [Inspect]
// is serving, and nil for any other context.
func CallFrom(ctx context.Context) *Call {
	call, _ := ctx.Value(callKey{}).(*Call)
	return call
}

// MaxResult is the most bytes that are kept of a result's text. The model sees
// only what suits its window, and can page through the rest.
const MaxResult = 16 << 20

// ErrOutcomeUnknown is the result of a call that was cut off after it started.
// An idempotent tool that cannot find its earlier attempt may return it.
var ErrOutcomeUnknown = errors.New("outcome unknown: the call started but was interrupted, and was not run again. " +
	"Check whether it took effect before you repeat it")

// Result is what a call came to. Its fields beside the text are effects, which
// the session applies exactly once.
type Result struct {
	Text    string `json:"text,omitempty"`
	IsError bool   `json:"is_error,omitempty"`
	// State holds the keys that the call changed.
	State State `json:"state,omitempty"`
	// Mode switches the session to this mode.
	Mode string `json:"mode,omitempty"`
	// Task starts, continues, cancels or forgets a background task.
	Task *TaskOrder `json:"task,omitempty"`
	// Wait stands in for a result: the session waits at no cost, then runs the
	// call again with [Call.Waited] set. Only a read-only or private tool may wait.
	Wait *Wait `json:"-"`
}

// Wait is what a call or an evaluator waits for: a person's answer to a
// question, or else the first of some tasks to stop.
type Wait struct {
	Question string   `json:"question,omitempty"`
	Choices  []string `json:"choices,omitempty"`
	Tasks    []int    `json:"tasks,omitempty"`
	// Timeout ends a wait for tasks. Zero means never.
	Timeout time.Duration `json:"timeout,omitempty"`
}

// ResultOf turns a value into a result, as [NewTool] does.
func ResultOf[T any](value T) (Result, error) {
	switch v := any(value).(type) {
	case Result:
		return v, nil
	case string:
		return Result{Text: v}, nil
	}
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return Result{Text: strings.TrimSuffix(text.String(), "\n")}, err
}
