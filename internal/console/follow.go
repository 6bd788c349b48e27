package console

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"iter"
	"os"
	"slices"
	"strconv"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// Session is the part of [harness.Session] that a follower uses.
type Session interface {
	ID() string
	Events(ctx context.Context, after int64) iter.Seq2[harness.Event, error]
	Preview(ctx context.Context, r signals.Request) (string, error)
	Approve(ctx context.Context, a signals.Approval) error
	Deny(ctx context.Context, d signals.Denial) error
	Send(ctx context.Context, text string) error
	SetMode(ctx context.Context, name string) error
}

// Follower shows one session as it runs: its answer on Out, and all else on Err.
type Follower struct {
	Session  Session
	Out, Err io.Writer
	// Style is that of Err.
	Style Style
	// Keyboard is nil if nobody can be asked.
	Keyboard Keyboard
	// Terminal means that Out is a terminal, so the answer is made safe.
	Terminal bool
	// Merged means that Out and Err are one place, so the answer is not repeated.
	Merged bool
	// JSON writes one event a line to Out, in place of progress and answer.
	JSON bool
	// Quiet leaves out progress.
	Quiet bool
	// Reasoning shows the model's reasoning as it streams.
	Reasoning bool
	// Seen is the status at the cursor, whose todos and tasks are no news.
	Seen signals.Status
	// Recap is how many events before the cursor are searched for those of the
	// present step, so that a viewer who joins sees the reply or call in progress.
	Recap int64
	// Sent means that the first message to come is the user's own, and needs no echo.
	Sent bool
	// Notices are shown between events.
	Notices <-chan string
	// HostAway, if set, reports that the host is down, which Notices then explain.
	HostAway func() bool

	printer *printer
	status  signals.Status
	settled map[string]bool // matters answered here, which a late status may still list
	prompt  *prompt
	backlog bytes.Buffer // progress that waits for the prompt to close
}

// prompt is a matter on which the person is being asked.
type prompt struct {
	matter   string
	withdraw context.CancelFunc
	answer   chan action // nil comes if there was no answer
}

// NewFollower returns a follower that suits the given streams.
func NewFollower(s Session, stdout, stderr *os.File) *Follower {
	out, _ := stdout.Stat()
	err, _ := stderr.Stat()
	return &Follower{
		Session: s, Out: stdout, Err: stderr, Style: StyleFor(stderr), Keyboard: openKeyboard(stderr),
		Terminal: IsTerminal(stdout), Merged: os.SameFile(out, err),
	}
}

// Follow shows the events after a cursor, until the session stops or needs a
// person who cannot be asked. It returns the last status, for [Follower.Finish].
func (f *Follower) Follow(ctx context.Context, after int64) (_ signals.Status, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	f.printer, f.settled = newPrinter(f.Err, f.Style, f.Seen), map[string]bool{}
	defer func() {
		if f.closePrompt(); err != nil {
			f.printer.endLine()
		}
	}()
	if f.JSON {
		if err := WriteStarted(f.Out, f.Session.ID()); err != nil {
			return f.status, err
		}
	}
	events, failed := f.subscribe(ctx, after)
	for {
		var answers chan action
		if f.prompt != nil {
			answers = f.prompt.answer
		}
		select {
		case <-ctx.Done():
			return f.status, context.Cause(ctx)
		case err := <-failed:
			return f.status, cmp.Or(context.Cause(ctx), err)
		case notice := <-f.Notices:
			f.printer.line(f.Style.Line(agent.Event{Type: agent.EventNotice, Text: notice}))
		case act := <-answers:
			f.carryOut(ctx, act)
		case e := <-events:
			if err := f.show(e); err != nil {
				return f.status, err
			}
		}
		if f.status.State != "" && !f.attend(ctx) {
			return f.status, context.Cause(ctx)
		}
	}
}

func (f *Follower) subscribe(ctx context.Context, after int64) (<-chan harness.Event, <-chan error) {
	events, failed := make(chan harness.Event), make(chan error, 1)
	go func() {
		for e, err := range f.Session.Events(ctx, max(0, after-f.Recap)) {
			if err != nil {
				failed <- err
				return
			}
			if recapped := e.Status == nil && e.Cursor > 0 && e.Cursor <= after; recapped && (e.Step < f.Seen.Steps || e.Type == agent.EventTodos) {
				continue
			}
			select {
			case events <- e:
			case <-ctx.Done():
				return
			}
		}
	}()
	return events, failed
}

func (f *Follower) show(e harness.Event) error {
	if e.Status != nil {
		f.status = *e.Status
	}
	switch {
	case f.JSON:
		return WriteJSON(f.Out, eventLine{e.Event, e.Status})
	case f.Quiet, e.Type == agent.EventReasoning && !f.Reasoning:
	case e.Status != nil:
		if f.HostAway == nil || !f.HostAway() {
			f.printer.status(*e.Status)
		}
	case f.Sent && e.Type == agent.EventMessage && e.From == "":
		f.Sent = false
	default:
		f.printer.event(e.Event)
	}
	return nil
}

// Matters names what a session needs a person for: its requests by their ids, or its plan.
func Matters(s signals.Status) []string {
	var matters []string
	if s.State == agent.Running || s.State == agent.Waiting {
		for _, r := range s.Pending {
			matters = append(matters, r.ID)
		}
	}
	if showsPlan(s) {
		matters = append(matters, "the plan of step "+strconv.Itoa(s.Steps))
	}
	return matters
}

func showsPlan(s signals.Status) bool { return s.State == agent.Waiting && len(s.Pending) == 0 }

// attend keeps the prompt in step with the status. It reports whether there is
// anything left to wait for.
func (f *Follower) attend(ctx context.Context) bool {
	matters := slices.DeleteFunc(Matters(f.status), func(m string) bool { return f.settled[m] })
	if f.prompt != nil && !slices.Contains(matters, f.prompt.matter) {
		matter := f.prompt.matter
		f.closePrompt()
		f.printer.line(f.Style.Dim("  " + Withdrawn(matter, f.status)))
	}
	if f.prompt == nil && f.Keyboard != nil && len(matters) > 0 {
		f.openPrompt(ctx, matters[0])
	}
	return f.status.State == agent.Running || f.status.State == agent.Waiting && (f.Keyboard != nil || len(matters) == 0)
}

// Withdrawn says why one of the [Matters] is no longer asked about.
func Withdrawn(matter string, s signals.Status) string {
	for _, d := range s.Decisions {
		if d.ID == matter {
			return text.Safe(matter) + " was answered elsewhere: " + decision(d.Decision)
		}
	}
	return text.Safe(matter) + " needs no answer here any more"
}

func (f *Follower) openPrompt(ctx context.Context, matter string) {
	a := asker{Style: f.Style, w: f.Err, keys: f.Keyboard, session: f.Session}
	ask := a.plan
	if i := slices.IndexFunc(f.status.Pending, func(r signals.Request) bool { return r.ID == matter }); i >= 0 {
		r := f.status.Pending[i]
		ask = func(ctx context.Context) (action, error) { return a.request(ctx, r) }
	} else if f.printer.reply != f.status.Answer {
		f.printer.finish(f.status.Answer)
	}
	f.printer.endLine()
	f.printer.w = &f.backlog

	ctx, withdraw := context.WithCancel(ctx)
	answer := make(chan action, 1)
	f.prompt = &prompt{matter: matter, withdraw: withdraw, answer: answer}
	go func() {
		defer close(answer)
		if act, err := ask(ctx); err == nil {
			answer <- act
		}
	}()
}

func (f *Follower) closePrompt() {
	if f.prompt == nil {
		return
	}
	f.prompt.withdraw()
	<-f.prompt.answer
	f.prompt, f.printer.w = nil, f.Err
	_, _ = f.backlog.WriteTo(f.Err)
}

// carryOut acts on an answer. If that fails, the matter is asked again for as
// long as it stays open.
func (f *Follower) carryOut(ctx context.Context, act action) {
	matter := f.prompt.matter
	f.closePrompt()
	if act == nil {
		f.Keyboard = nil
	} else if err := act(ctx); err != nil {
		f.printer.line(f.Style.Red("  ✗ " + text.Line(err.Error(), 500)))
	} else {
		f.settled[matter] = true
	}
}
