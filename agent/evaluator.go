package agent

import "context"

// Evaluator decides, when a turn ends, whether the work is done. Evaluators
// are asked in order, each in an activity, and the first to say "go on" wins.
type Evaluator struct {
	Name string
	// Evaluate may run again after a crash. An error pauses the session, unless
	// it is a [*ModelError] that waiting can mend.
	Evaluate func(ctx context.Context, turn *Turn) (Verdict, error)
	// Short is as [Tool.Short].
	Short bool
}

// Turn is a finished turn, as an evaluator sees it.
type Turn struct {
	Session *Session
	// Task is the session's first request, and Request its latest.
	Task, Request string
	Answer        string
	// Iteration counts from 1, since the latest request.
	Iteration int
	// Model is the session's model. Its use is charged to the session.
	Model Model
	// Key is the same for every attempt at this evaluation, like [Call.Key].
	Key string
}

// Verdict is an evaluator's answer. The zero value means "done".
type Verdict struct {
	Continue bool
	// Feedback is the next message to the model.
	Feedback string
	// Wait, if set, holds the next iteration until one of some tasks stops.
	Wait *Wait
}
