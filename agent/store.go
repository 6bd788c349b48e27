package agent

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"
)

// Errors that stores return, wrapped.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
)

// Store holds the content of sessions; workflow history holds only their
// control. It is safe for many goroutines and many processes. Every write but
// [Journal.Renew] and [Feed.Publish] is durable when it returns.
type Store interface {
	Catalog
	Transcripts
	Journal
	Feed

	// PutBlob keeps a text that is too large for history, under a session's id.
	// The session need not exist yet. A second write of a name changes nothing.
	PutBlob(ctx context.Context, session, name, text string) error
	// Blob returns a text, or [ErrNotFound].
	Blob(ctx context.Context, session, name string) (string, error)

	// Memory returns the files of a named scope or, if the name is empty, those
	// of the session itself.
	Memory(key Key, scope string) Files
}

// Catalog lists sessions.
type Catalog interface {
	// Create adds a session under a new key. If the id is taken it changes
	// nothing, and returns that session with [ErrExists].
	Create(ctx context.Context, r Record) (Record, error)
	// Fork is Create for a session that shares the entries of another up to and
	// including at, and its own memory as it was when entry at+1 was appended, or
	// as it is now if there is none. It takes constant time.
	Fork(ctx context.Context, from Key, at int, r Record) (Record, error)
	// Find returns a session with its checkpoint, or [ErrNotFound].
	Find(ctx context.Context, id string) (Record, error)
	// Get returns a session without its checkpoint, or [ErrNotFound]. Every
	// step calls it.
	Get(ctx context.Context, key Key) (Record, error)
	// List returns sessions without their checkpoints, latest update first.
	List(ctx context.Context, filter Filter) ([]Record, error)
	// Configure replaces the settings, unless a later revision is stored.
	Configure(ctx context.Context, key Key, revision int, settings Settings) error
	// Save replaces the progress, unless a later version is stored.
	Save(ctx context.Context, key Key, progress Progress) error
	// Charge adds to the usage of a session and of all above it.
	Charge(ctx context.Context, key Key, usage Usage) error
	// Delete removes a session and its background agents, and gives back the
	// space of all that no fork shares.
	Delete(ctx context.Context, key Key) error
}

// Record is a store's row for one session.
type Record struct {
	ID  string `json:"id"`
	Key Key    `json:"key"`
	// Parent and Root are empty for a session that a person started.
	Parent Key `json:"parent,omitempty"`
	Root   Key `json:"root,omitempty"`
	Depth  int `json:"depth,omitempty"`
	// Title is the start of the task.
	Title     string   `json:"title"`
	TaskQueue string   `json:"task_queue"`
	Settings  Settings `json:"settings"`
	Revision  int      `json:"revision"`
	Progress

	// The store keeps the rest up to date. Head and Steps are those of the last
	// entry. Usage includes background agents, but not what a fork inherited.
	Head    int       `json:"head"`
	Steps   int       `json:"steps"`
	Usage   Usage     `json:"usage"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
}

// Progress is what a workflow saves when its phase changes.
type Progress struct {
	Version int    `json:"version"`
	Phase   Phase  `json:"state"`
	Reason  string `json:"reason,omitempty"`
	// Checkpoint is the workflow's own state, from which a later run goes on.
	Checkpoint json.RawMessage `json:"checkpoint,omitempty"`
}

// Filter selects sessions. Its zero value selects all.
type Filter struct {
	Phases []Phase
	Dir    string
	Parent Key
	// Roots leaves out background agents.
	Roots bool
	// Before selects sessions last updated before this time.
	Before time.Time
	Limit  int
}

// Transcripts holds what was said. A transcript is a chain of immutable entries
// numbered from 1, whose start a fork shares with its origin.
type Transcripts interface {
	// Append adds the entry that follows the head and charges its usage. If an
	// entry with that number is there already, it changes nothing and returns
	// that one: the first writer wins, so a transcript never branches.
	Append(ctx context.Context, key Key, e Entry) (Entry, error)
	// Entries yields the entries from one number to another, both included, as
	// far as they exist. Its memory does not grow with their count.
	Entries(ctx context.Context, key Key, from, to int) iter.Seq2[Entry, error]
}

// Entry is one addition to a transcript: what came in since the last one (tool
// results, messages, notes), and then a model's reply or a cut.
type Entry struct {
	Seq int `json:"seq"`
	// Step counts the replies up to and including this entry.
	Step int       `json:"step"`
	Time time.Time `json:"time"`
	// Base is the entry from which the context is rebuilt: the latest cut, or 1.
	Base int `json:"base"`
	// Messages are whole, even if the model saw only a part of them.
	Messages []Message `json:"messages,omitempty"`
	Cut      *Cut      `json:"cut,omitempty"`
	Mode     string    `json:"mode,omitempty"`
	// Prompt and State hold what changed, or everything in a base entry.
	Prompt *Prompt `json:"prompt,omitempty"`
	State  State   `json:"state,omitempty"`
	// Edition tells which assembly of the agent the prompt was taken from.
	Edition int   `json:"edition,omitempty"`
	Usage   Usage `json:"usage"`
	// Scale is the endpoint's token count over ours.
	Scale float64 `json:"scale,omitempty"`
	// Limit names the budget at which the reply is a closing report.
	Limit string `json:"limit,omitempty"`
	// Truncated means that the reply hit the output cap.
	Truncated bool `json:"truncated,omitempty"`
}

// Cut replaces the model's context. The entries before it stay readable.
type Cut struct {
	Context []Message `json:"context"`
	// Before and After are the context's size in tokens.
	Before int `json:"before"`
	After  int `json:"after"`
}

// Journal records the start and the result of tool calls, so that none runs twice.
type Journal interface {
	// Lookup returns what is recorded of a call: the zero value if nothing.
	Lookup(ctx context.Context, call CallID) (Attempt, error)
	// Claim makes owner the one that runs a call, if the call has no result and
	// its owner is still previous ("" for none). It returns what is recorded
	// afterwards, which tells who won.
	Claim(ctx context.Context, call CallID, owner, previous string) (Attempt, error)
	// Renew resets the age of owner's claim. It returns false once the call has
	// a result or another owner.
	Renew(ctx context.Context, call CallID, owner string) (bool, error)
	// Finish records an outcome unless there is one, and returns the one that
	// stands. A store may drop its text once the next entry holds it.
	Finish(ctx context.Context, call CallID, outcome Outcome) (Outcome, error)
}

// CallID is a call's place: its session, its entry and its position in the reply.
type CallID struct {
	Key      Key `json:"key"`
	Entry    int `json:"entry"`
	Position int `json:"position,omitempty"`
}

// Attempt is what the journal knows of a call.
type Attempt struct {
	// Owner started the call, and last showed life Age ago by the store's clock.
	Owner   string
	Age     time.Duration
	Outcome *Outcome
}

// Outcome is a call's result, and how it came about.
type Outcome struct {
	Result
	Decision *Decision     `json:"decision,omitempty"`
	Took     time.Duration `json:"took,omitempty"`
}

// Files is a flat set of text files.
type Files interface {
	// List returns all files without their content, sorted by name.
	List(ctx context.Context) ([]File, error)
	// Read returns a file, or [ErrNotFound].
	Read(ctx context.Context, name string) (File, error)
	// Update replaces a file, atomically, by what change makes of it. Nil stands
	// for no file, on both sides. An error from change is returned as it is.
	// If another writer comes first, change is called again.
	Update(ctx context.Context, name string, change func(*File) (*File, error)) error
}

// File is one of [Files].
type File struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Content     string `json:"content,omitempty"`
	Size        int    `json:"size"`
}
