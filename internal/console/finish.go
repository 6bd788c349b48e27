package console

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/notify"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// The exit codes of the starter command.
const (
	ExitDone        = 0
	ExitError       = 1 // or cancelled, or paused by someone else
	ExitUsage       = 2
	ExitWaiting     = 3 // for a person, with no terminal to ask on
	ExitLimit       = 4
	ExitInterrupted = 130
)

// ExitCode returns the code of a command that followed a session to this status.
func ExitCode(s signals.Status) int {
	switch {
	case s.State == agent.Done:
		return ExitDone
	case s.State == agent.Waiting:
		return ExitWaiting
	case s.State == agent.Paused && s.Limit != "":
		return ExitLimit
	}
	return ExitError
}

// Finish ends what [Follower.Follow] showed: it writes the answer, if the
// session has come to one, and says how things stand and what to type next.
func (f *Follower) Finish(ctx context.Context, s signals.Status) error {
	err := f.answer(s)
	if s.State == agent.Waiting {
		for _, r := range s.Pending {
			f.printer.line(f.Style.Pending(ctx, f.Session, r))
		}
	}
	if f.Keyboard != nil {
		f.printer.write(notify.Bell)
	}
	f.printer.line(f.Style.Outcome(s))
	return err
}

func (f *Follower) answer(s signals.Status) error {
	if f.JSON {
		return WriteJSON(f.Out, statusLine{"status", s})
	}
	if s.Answer == "" || s.State != agent.Done && !showsPlan(s) && ExitCode(s) != ExitLimit {
		return nil
	}
	if f.printer.partial.Len() > 0 { // the status overtook the reply's last events
		f.printer.finish(s.Answer)
	}
	if f.Merged && strings.TrimSpace(f.printer.reply) == strings.TrimSpace(s.Answer) {
		return nil
	}
	return WriteText(f.Out, s.Answer, f.Terminal)
}

// WriteText writes foreign text with a final newline: safe if w is a terminal,
// and otherwise byte for byte.
func WriteText(w io.Writer, s string, terminal bool) error {
	if terminal {
		s = text.Safe(s)
	}
	_, err := io.WriteString(w, strings.TrimSuffix(s, "\n")+"\n")
	return err
}

// Pending returns an open request in full, with the commands that answer it.
func (s Style) Pending(ctx context.Context, session Session, r signals.Request) string {
	return s.WholeRequest(ctx, session, r) + "\n" + howToAnswer(session.ID(), r)
}

var limitFlags = map[string]string{
	"steps": " --max-steps N", "tokens": " --max-tokens N", "cost": " --max-cost N",
	"time": " --max-time DURATION", "iterations": " --max-iterations N",
}

// Outcome returns one line on where a session stands, and the command that goes on.
func (s Style) Outcome(status signals.Status) string {
	id := Quote(status.ID)
	head := text.Safe(status.ID) + " " + s.Phase(status.State)
	reason := strings.TrimSuffix(text.Line(status.Reason, 1000), ".")
	flag := limitFlags[status.Limit]
	if status.Limit != "" { // the command below is more exact
		reason, _, _ = strings.Cut(strings.TrimSuffix(reason, ", or resume"), "; resume")
	}
	if rest, repeats := strings.CutPrefix(reason, string(status.State)); repeats {
		reason = rest
	} else if reason != "" {
		reason = ": " + reason
	}
	switch {
	case showsPlan(status):
		return head + " with a plan. Carry it out with: starter mode " + id + " execute; or change it with: starter send " + id + " 'TEXT'"
	case status.State == agent.Waiting:
		return head + " for a person. Answer, then follow it with: starter attach " + id
	case status.State == agent.Paused && status.Limit == "loop":
		return head + reason + ". Steer it with: starter send " + id + " 'TEXT'"
	case !status.State.Ended(): // paused, or about to be
		return head + reason + ". Go on with: starter resume " + id + flag
	}
	return head + reason + s.Dim(" · "+Usage(status.Steps, status.Usage))
}

func decision(d agent.Decision) string {
	line := "denied"
	if d.Approved {
		line = "approved"
	}
	line += " by " + cmp.Or(text.Line(d.By, 100), "a person")
	if d.Reason != "" {
		line += " (" + text.Line(d.Reason, 500) + ")"
	}
	return line
}
