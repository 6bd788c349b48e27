package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os/user"
	"reflect"
	"regexp"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
	"github.com/harness/harness/workflows"
)

// MaxMessage is the most bytes of a task or a message.
const MaxMessage = agent.MaxResult

// maxUnshared is the most that can go through history, when the client does
// not share the workers' store.
const maxUnshared = 1 << 20

// Session is a handle on one conversation. It holds only the id, so any number
// of handles, in any process, can drive and follow the same session.
type Session struct {
	c  *Client
	id string
}

// Session returns a handle on the session with this id, which need not exist
// yet. An empty id makes a new one.
func (c *Client) Session(id string) *Session { return &Session{c, cmp.Or(id, newID(8))} }

func newID(n int) string { return strings.ToLower(rand.Text()[:n]) }

// ID returns the session's id, which is also its workflow's.
func (s *Session) ID() string { return s.id }

var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:@-]{0,199}$`)

// claim checks that the id can be given to a new session.
func (s *Session) claim(ctx context.Context) error {
	if !validID.MatchString(s.id) {
		return fmt.Errorf("%.50q cannot be a session's id: use up to 200 letters, digits and . _ : @ -", s.id)
	}
	if _, err := s.c.store.Find(ctx, s.id); !errors.Is(err, agent.ErrNotFound) {
		return cmp.Or(err, s.taken())
	}
	return nil
}

func (s *Session) taken() error {
	return fmt.Errorf("session %s %w: send it a message, or choose another id", s.id, agent.ErrExists)
}

func (s *Session) unknown() error {
	return fmt.Errorf("session %s %w: `starter list` shows the sessions", text.Line(s.id, 200), agent.ErrNotFound)
}

// Start starts a new session and returns. The error wraps [agent.ErrExists] if
// the id is taken.
func (s *Session) Start(ctx context.Context, task string, settings agent.Settings) error {
	if err := cmp.Or(settings.Validate(), s.claim(ctx)); err != nil {
		return err
	}
	message, err := s.message(ctx, task, s.c.shared)
	if err != nil {
		return err
	}
	t, err := s.c.Temporal(ctx)
	if err != nil {
		return err
	}
	options := s.startOptions(s.c.queue)
	options.WorkflowExecutionErrorWhenAlreadyStarted, options.EnableEagerStart = true, true
	options.StaticSummary = strings.Map(func(r rune) rune { // the UI reads it as Markdown
		if strings.ContainsRune("[]<>`", r) {
			return ' '
		}
		return r
	}, text.Line(task, 150))
	if !s.c.shared { // only Temporal can tell that the id has been used
		options.WorkflowIDReusePolicy = enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE
	}
	_, err = t.ExecuteWorkflow(ctx, options, signals.Workflow, signals.Start{Task: message.Text, TaskID: message.ID, TaskBlob: message.Blob, Settings: settings})
	if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		return s.taken()
	}
	return s.c.explain(err)
}

func (s *Session) startOptions(queue string) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{ID: s.id, TaskQueue: queue, WorkflowTaskTimeout: workflows.TaskTimeout}
}

// message prepares a text for sending. A long one goes ahead through the store.
func (s *Session) message(ctx context.Context, whole string, viaStore bool) (signals.Text, error) {
	m := signals.Text{Text: strings.ToValidUTF8(whole, "\uFFFD"), ID: newID(12)}
	switch {
	case strings.TrimSpace(whole) == "":
		return m, errors.New("the text is empty: say what the agent is to do")
	case len(whole) > MaxMessage:
		return m, fmt.Errorf("the text is over the limit of %d MB: put it in a file, and name that", MaxMessage>>20)
	case len(m.Text) > maxUnshared && !viaStore:
		return m, fmt.Errorf("a text over %d MB goes through the workers' store: set HARNESS_STORE", maxUnshared>>20)
	case len(m.Text) <= signals.MaxInline || !viaStore:
		return m, nil
	}
	err := s.c.store.PutBlob(ctx, s.id, m.ID, m.Text)
	m.Text, m.Blob = text.Line(strings.TrimSpace(m.Text), 200), m.ID
	return m, s.c.explain(err)
}

// Run gives the session a task or a further message, and then is [Session.Wait].
// To pick up after a crash without saying anything twice, call Wait instead.
func (s *Session) Run(ctx context.Context, text string) (Status, error) {
	return s.run(ctx, text, nil)
}

func (s *Session) run(ctx context.Context, text string, schema json.RawMessage) (Status, error) {
	err := s.Start(ctx, text, agent.Settings{OutputSchema: schema})
	if errors.Is(err, agent.ErrExists) && text != "" {
		err = s.Continue(ctx, text, agent.Settings{OutputSchema: s.nextSchema(ctx, schema)})
	}
	if err != nil {
		return Status{ID: s.id}, err
	}
	return s.Wait(ctx)
}

// Send steers a running session at its next step, answers its question, or
// sets a paused or ended one going. The message is stored when Send returns,
// and the model sees it once.
func (s *Session) Send(ctx context.Context, text string) error {
	return s.deliver(ctx, "", text, nil)
}

// SendOnce is [Session.Send] for a sender that may repeat itself, such as a
// webhook. It does nothing if one of the latest 200 messages had the same id,
// which is at most 100 bytes.
func (s *Session) SendOnce(ctx context.Context, id, text string) error {
	return s.deliver(ctx, id, text, nil)
}

// Continue is [Session.Resume] and [Session.Send] at once, so that no step is
// taken with only the settings or only the text. Either may be left out.
func (s *Session) Continue(ctx context.Context, text string, settings agent.Settings) error {
	switch {
	case text == "":
		return s.Resume(ctx, settings)
	case reflect.ValueOf(settings).IsZero():
		return s.Send(ctx, text)
	}
	return s.deliver(ctx, "", text, &settings)
}

func (s *Session) deliver(ctx context.Context, id, text string, settings *agent.Settings) error {
	queue, stored, err := s.locate(ctx)
	if err != nil {
		return err
	}
	message, err := s.message(ctx, text, stored)
	if err != nil {
		return err
	}
	message.ID, message.Settings = cmp.Or(id, message.ID), settings
	return update(ctx, s, queue, signals.Message, message)
}

// Resume goes on after a pause, with the given settings laid over the
// session's. On any session it also has the worker assemble the agent afresh.
func (s *Session) Resume(ctx context.Context, settings agent.Settings) error {
	return reopen(ctx, s, signals.Resume, settings)
}

// Approve lets a requested call run. By is this user's name if empty.
func (s *Session) Approve(ctx context.Context, a signals.Approval) error {
	a.By = cmp.Or(a.By, userName())
	return update(ctx, s, "", signals.Approve, a)
}

// Deny refuses a requested call, or declines a question. By is this user's name if empty.
func (s *Session) Deny(ctx context.Context, d signals.Denial) error {
	d.By = cmp.Or(d.By, userName())
	return update(ctx, s, "", signals.Deny, d)
}

func userName() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return ""
}

// SetMode switches the mode. Leaving plan mode sets the plan going.
func (s *Session) SetMode(ctx context.Context, name string) error {
	return reopen(ctx, s, signals.Mode, name)
}

// ChangeRules changes the rules of the session and its background agents. They
// hold when it returns, also for requests that are open.
func (s *Session) ChangeRules(ctx context.Context, change signals.RuleChange) error {
	return reopen(ctx, s, signals.Rules, change)
}

// Compact has the context cut at the next step boundary.
func (s *Session) Compact(ctx context.Context) error {
	return reopen(ctx, s, signals.Compact, struct{}{})
}

// Pause aborts the model calls of the session and its background agents, and
// lets their running tools finish.
func (s *Session) Pause(ctx context.Context) error {
	return update(ctx, s, "", signals.Pause, struct{}{})
}

// Cancel stops the session, its tools and its background agents, and returns
// once it has ended. A message sets it going again.
func (s *Session) Cancel(ctx context.Context) error {
	t, err := s.c.Temporal(ctx)
	if err != nil {
		return err
	}
	if _, _, err := s.locate(ctx); err != nil {
		return err
	}
	if err := t.CancelWorkflow(ctx, s.id, ""); is[*serviceerror.NotFound](err) {
		return nil
	} else if err != nil {
		return s.c.explain(err)
	}
	wait, cancel := context.WithTimeout(ctx, 2*answerTimeout)
	defer cancel()
	err = t.GetWorkflow(wait, s.id, "").Get(wait, nil)
	if err == nil || is[*temporal.WorkflowExecutionError](err) {
		return nil
	}
	return cmp.Or(ctx.Err(), fmt.Errorf("session %s is cancelled, but no worker has wound it up yet: it ends when one runs", s.id))
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// explain names a full disk, whatever a database or an RPC made of it.
func (c *Client) explain(err error) error {
	if err != nil && c.embedded {
		return c.home.Explain(err)
	}
	return err
}

// answerTimeout is how long a worker has to answer an update.
const answerTimeout = 15 * time.Second
