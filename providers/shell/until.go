package shell

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// maxFeedback is the most bytes of output that go into a message or an error.
const maxFeedback = 8 << 10

// Until returns the evaluator "command", which keeps a session going until a
// command exits 0, with its output as feedback. The command is sandboxed, and
// starts in the workspace with none of the variables that the agent exported.
// It may take two hours.
func Until(cfg Config, command string) agent.Evaluator {
	cfg.Timeout = untilTimeout
	return agent.Evaluator{Name: "command", Evaluate: func(ctx context.Context, turn *agent.Turn) (agent.Verdict, error) {
		// A turn's evaluators may share its key.
		key := fmt.Sprintf("%s-%x", turn.Key, digest(command))
		result, err := Run(ctx, cfg, &agent.Call{Session: turn.Session, Key: key}, command)
		for errors.Is(err, agent.ErrOutcomeUnknown) { // a check can be repeated
			key += "+"
			result, err = Run(ctx, cfg, &agent.Call{Session: turn.Session, Key: key}, command)
		}
		if err != nil {
			return agent.Verdict{}, fmt.Errorf("check %q: %w", text.Line(command, 80), err)
		}
		if !result.IsError {
			return agent.Verdict{}, nil
		}
		output := result.Text
		if len(output) > maxFeedback {
			output = text.Head(output, maxFeedback/4) + "\n[cut; run the command to see it all]\n" + text.Tail(output, maxFeedback*3/4)
		}
		return agent.Verdict{Continue: true, Feedback: fmt.Sprintf("Keep working until this command exits 0:\n$ %s\n%s", command, output)}, nil
	}}
}

func digest(s string) []byte {
	sum := sha256.Sum256([]byte(s))
	return sum[:8]
}
