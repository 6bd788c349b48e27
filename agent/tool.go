package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
)

// ToolSpec is what the model is told about a tool.
type ToolSpec struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Schema is the JSON Schema of the arguments, which are an object.
	Schema json.RawMessage `json:"schema"`
}

// Approval says when a call needs a person.
type Approval int

// The levels of approval, weakest first.
const (
	ApprovalNone   Approval = iota // runs unless a rule says otherwise
	ApprovalNeeded                 // asks unless a rule allows it
	ApprovalAlways                 // asks whatever the allow rules say
)

// Tool is something that the model can call. [NewTool] makes one from a Go
// function. The zero value of each trait is the cautious one: a tool may have
// any side effect and take any time, so it is never run twice.
type Tool struct {
	ToolSpec
	// Run gets arguments that match the schema. An error becomes a result that
	// tells the model the cause. The context ends when the session is cancelled,
	// not when a worker or its connection falters.
	Run func(ctx context.Context, call *Call) (Result, error)
	// Inspect, if set, says what a call would do, before the gate decides on
	// it. It must be quick and change nothing. Without it, rules match the first
	// required argument that is a string.
	Inspect func(ctx context.Context, call *Call) (Intent, error)
	// Abort, if set, stops what a started call left running outside this
	// process. It is called on cancel, perhaps twice or on another worker.
	Abort func(ctx context.Context, call *Call) error

	Approval Approval
	// ReadOnly tools change nothing. They run side by side and in plan mode,
	// and run again after a crash.
	ReadOnly bool
	// Idempotent tools run again after a crash; see [Call.Key].
	Idempotent bool
	// Short tools mostly end within a second. They run as local activities,
	// which halves the cost of a step.
	Short bool
	// Planning tools run in plan mode although they are not read-only.
	Planning bool
	// Private tools touch nothing but their provider's [State]. They are
	// idempotent, run in plan mode, and wait for no other provider's calls.
	Private bool

	err error // from NewTool, reported by Validate
}

// Intent is what one call would do.
type Intent struct {
	// Subjects are what the patterns of rules match. The first is also shown
	// beside the tool's name, unless Summary is set.
	Subjects []Subject
	Summary  string
	// Approval raises the tool's own level for this call.
	Approval Approval
	// Slow keeps this call of a short tool out of a local activity.
	Slow bool
	// Preview, if set, returns what a person who is asked should see: a whole
	// command, or a unified diff.
	Preview func() string
}

// ToolOption sets a trait of a tool.
type ToolOption func(*Tool)

// NeedsApproval makes a tool ask a person, unless a rule allows the call.
func NeedsApproval(t *Tool) { t.Approval = ApprovalNeeded }

// AlwaysAsk makes a tool ask a person for every call.
func AlwaysAsk(t *Tool) { t.Approval = ApprovalAlways }

// ReadOnly sets [Tool.ReadOnly].
func ReadOnly(t *Tool) { t.ReadOnly = true }

// Idempotent sets [Tool.Idempotent].
func Idempotent(t *Tool) { t.Idempotent = true }

// Short sets [Tool.Short].
func Short(t *Tool) { t.Short = true }

// Planning sets [Tool.Planning].
func Planning(t *Tool) { t.Planning = true }

// Private sets [Tool.Private].
func Private(t *Tool) { t.Private = true }

// Inspect sets [Tool.Inspect] from a function of the tool's argument type.
func Inspect[In any](fn func(context.Context, In) (Intent, error)) ToolOption {
	return func(t *Tool) { t.Inspect = typed(fn) }
}

// NewTool makes a tool from a function whose argument is a struct; see
// [SchemaFor]. A string or a [Result] is returned to the model as it is, and
// any other value as JSON. The function can get at its session with [CallFrom].
func NewTool[In, Out any](name, description string, fn func(context.Context, In) (Out, error), opts ...ToolOption) Tool {
	t := Tool{ToolSpec: ToolSpec{Name: name, Description: description}}
	t.Schema, t.err = SchemaFor[In]()
	t.Run = typed(func(ctx context.Context, in In) (Result, error) {
		out, err := fn(ctx, in)
		if err != nil {
			return Result{}, err
		}
		return ResultOf(out)
	})
	for _, opt := range opts {
		opt(&t)
	}
	return t
}

func typed[In, Out any](fn func(context.Context, In) (Out, error)) func(context.Context, *Call) (Out, error) {
	return func(ctx context.Context, call *Call) (out Out, err error) {
		var in In
		if err := json.Unmarshal(call.Arguments, &in); err != nil {
			if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
				err = fmt.Errorf("%s: expected %s, got %.40s", mismatch.Field, mismatch.Type.Kind(), mismatch.Value)
			}
			return out, fmt.Errorf("invalid arguments: %w", err)
		}
		return fn(context.WithValue(ctx, callKey{}, call), in)
	}
}

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Validate reports a tool that no endpoint would take.
func (t Tool) Validate() error {
	var schema struct {
		Type string `json:"type"`
	}
	err := t.err
	switch {
	case err != nil:
	case !toolName.MatchString(t.Name):
		err = errors.New("a name is 1 to 64 letters, digits, _ or -")
	case t.Run == nil:
		err = errors.New("it has no Run function")
	case json.Unmarshal(t.Schema, &schema) != nil || schema.Type != "object":
		err = errors.New(`its argument must be a struct, or its schema of type "object"`)
	default:
		return nil
	}
	return fmt.Errorf("tool %q: %w", t.Name, err)
}
