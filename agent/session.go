package agent

// Key identifies a session's data in a store. Unlike an id, it is never used
// again after the session is deleted. It is safe as a file name.
type Key string

// Session is what providers, tools, evaluators and hooks know of a session.
// They must not change it.
type Session struct {
	ID  string
	Key Key
	// Depth is 0 for a session that a person started, 1 for its background agents.
	Depth int
	// Settings has the present mode and rules, which for a background agent are
	// those of its root session.
	Settings Settings
	State    State
	// Tasks is given to short tools, to evaluators, and to notes after compaction.
	Tasks []Task
	// Head is the number of the transcript's last entry.
	Head  int
	Store Store
	// Memory holds the files of the file_memory tools.
	Memory Files
}

// Phase is where a session stands.
type Phase string

// The phases of a session.
const (
	Running   Phase = "running"
	Waiting   Phase = "waiting" // for a person
	Paused    Phase = "paused"
	Done      Phase = "done"
	Cancelled Phase = "cancelled"
)

// Ended reports whether the session's workflow is over. A message starts another.
func (p Phase) Ended() bool { return p == Done || p == Cancelled }

// Mode is a way of working that a session is in.
type Mode struct {
	Name         string `json:"name"`
	Instructions string `json:"instructions,omitempty"`
	// ReadOnly makes it a plan mode: only read-only, planning and private tools
	// run, leaving it needs a person, and a turn that ends in it waits for one.
	ReadOnly bool `json:"read_only,omitempty"`
}

// The names of the default modes.
const (
	ModeExecute = "execute"
	ModePlan    = "plan"
)
