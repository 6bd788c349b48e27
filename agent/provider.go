package agent

import "context"

// Provider is one capability: instructions, tools and a little state. The
// built-in ones are made the same way as a user's. Its functions run in
// activities, on any worker and for many sessions at once.
type Provider struct {
	// Name is what the provider is switched off by, and by convention the
	// prefix of its keys in [State].
	Name         string
	Instructions string
	Tools        []Tool
	// Discover, if set, adds instructions and tools that depend on the session,
	// its workspace or a server. It runs whenever a worker takes a session up.
	// The model keeps seeing what it saw first, until the session is resumed or
	// continued, so that its cached prompt holds.
	Discover func(ctx context.Context, s *Session) (instructions string, tools []Tool, err error)
	// Note, if set, describes the provider's present state to the model. It is
	// asked when a message arrives, when the mode changes and after compaction,
	// and its text is appended if it is new.
	Note func(ctx context.Context, s *Session) (string, error)
	// Close, if set, releases connections when the worker stops.
	Close func() error
}

// Hooks run around model and tool calls, inside their activities. Any may be
// nil. An error from a model hook pauses the session, and one from a tool hook
// becomes the call's result.
type Hooks struct {
	// BeforeModel may replace parts of the request. The transcript keeps the originals.
	BeforeModel func(ctx context.Context, s *Session, req *Request) error
	// AfterModel may change the reply before it is stored.
	AfterModel func(ctx context.Context, s *Session, reply *Reply) error
	// BeforeTool runs once a call has passed the gate.
	BeforeTool func(ctx context.Context, call *Call) error
	// AfterTool may change the result before it is recorded.
	AfterTool func(ctx context.Context, call *Call, result *Result) error
}
