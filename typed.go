package harness

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/validator"
)

// Ask is [Session.Run] for an answer of type T; see [agent.SchemaFor]. An
// answer that does not fit is sent back for repair, which counts as an
// iteration. It is an error if the session stops without an answer.
func Ask[T any](ctx context.Context, s *Session, text string) (answer T, err error) {
	schema, err := agent.SchemaFor[T]()
	if err != nil {
		return answer, err
	}
	status, err := s.run(ctx, text, schema)
	switch {
	case err != nil:
		return answer, err
	case status.State != agent.Done:
		return answer, fmt.Errorf("%w: %s waits for a person: %s", ErrStopped, s.id, status.Reason)
	}
	return answer, json.Unmarshal([]byte(status.Answer), &answer)
}

// nextSchema returns the setting that imposes a schema, or lifts the last answer's.
func (s *Session) nextSchema(ctx context.Context, schema json.RawMessage) json.RawMessage {
	// A client without the store has none to lift.
	if record, _ := s.Record(ctx); len(schema) == 0 && len(record.Settings.OutputSchema) > 0 {
		return json.RawMessage("null")
	}
	return schema
}

// typedAnswer returns what tells the model of a schema, and what holds it to that.
func typedAnswer(raw json.RawMessage) (agent.Provider, agent.Evaluator, error) {
	schema, err := validator.Compile(raw)
	note := func(context.Context, *agent.Session) (string, error) {
		return "Your final answer must be JSON, and nothing else, that matches this schema: " + string(raw), nil
	}
	check := func(_ context.Context, turn *agent.Turn) (agent.Verdict, error) {
		if err := schema.Check([]byte(turn.Answer)); err != nil {
			return agent.Verdict{Continue: true, Feedback: fmt.Sprintf("Your answer does not match the schema: %v. Reply with the corrected JSON alone.", err)}, nil
		}
		return agent.Verdict{}, nil
	}
	return agent.Provider{Name: "answer", Note: note}, agent.Evaluator{Name: payload.SchemaEvaluator, Short: true, Evaluate: check}, err
}
