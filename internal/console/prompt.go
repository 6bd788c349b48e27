package console

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/notify"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// action carries out what a person answered.
type action func(context.Context) error

// asker puts one matter to a person.
type asker struct {
	Style
	w       io.Writer
	keys    Keyboard
	session Session
}

func (a asker) say(s string) { _, _ = fmt.Fprintln(a.w, s) }

func (a asker) read(ctx context.Context, prompt string) (string, error) {
	shown := false
	line, err := a.keys.Ask(ctx, func() {
		shown = true
		_, _ = io.WriteString(a.w, "  "+prompt+" "+a.Yellow("› "))
	})
	if err != nil && shown {
		a.say("")
	}
	return line, err
}

// readText insists on more than an empty line.
func (a asker) readText(ctx context.Context, prompt string) (string, error) {
	for {
		if line, err := a.read(ctx, prompt); err != nil || line != "" {
			return line, err
		}
	}
}

// WholeRequest is [Style.Request] with all that the call would do: its whole
// command, its diff or its arguments.
func (s Style) WholeRequest(ctx context.Context, session Session, r signals.Request) string {
	heading := s.Request(session.ID(), r)
	if r.Question != "" {
		return heading
	}
	preview, err := session.Preview(ctx, r)
	if err != nil {
		preview = string(r.Arguments)
		if r.Cut {
			preview += "\n(only the start; the rest could not be read: " + err.Error() + ")"
		}
	}
	if s.call(r.Tool, r.Summary) == s.Bold(r.Tool)+" "+preview { // the heading has it all
		return heading
	}
	return heading + "\n" + indent("    ", s.Diff(preview))
}

func (a asker) request(ctx context.Context, r signals.Request) (action, error) {
	a.say(notify.Bell + a.WholeRequest(ctx, a.session, r))
	if r.Question != "" {
		return a.question(ctx, r)
	}
	reaches := map[string]signals.Always{"y": signals.Once, "yes": signals.Once}
	menu := "[y] yes  [n] no"
	if !r.AlwaysAsks {
		reaches["t"], reaches["a"] = signals.AlwaysTool, signals.AlwaysArgs
		menu += "  [a] always these arguments  [t] always " + text.Line(r.Tool, 64)
	}
	for {
		line, err := a.read(ctx, menu)
		if err != nil {
			return nil, err
		}
		if always, ok := reaches[strings.ToLower(line)]; ok {
			return func(ctx context.Context) error {
				return a.session.Approve(ctx, signals.Approval{ID: r.ID, Always: always})
			}, nil
		}
		if strings.EqualFold(line, "n") || strings.EqualFold(line, "no") {
			reason, err := a.read(ctx, "Why not? (Enter to skip)")
			return a.deny(r, reason), err
		}
	}
}

func (a asker) deny(r signals.Request, reason string) action {
	return func(ctx context.Context) error {
		return a.session.Deny(ctx, signals.Denial{ID: r.ID, Reason: reason})
	}
}

func (a asker) send(message string) action {
	return func(ctx context.Context) error { return a.session.Send(ctx, message) }
}

func (a asker) question(ctx context.Context, r signals.Request) (action, error) {
	prompt := "Your answer, or - to decline"
	if len(r.Choices) > 0 {
		prompt = "A number, your own answer, or - to decline"
	}
	line, err := a.readText(ctx, prompt)
	if n, _ := strconv.Atoi(line); n >= 1 && n <= len(r.Choices) {
		line = r.Choices[n-1]
	} else if line == "-" {
		return a.deny(r, ""), err
	}
	return a.send(line), err
}

// plan asks what to do with a plan that has just been shown. Leaving it for
// later is the same as nobody being there.
func (a asker) plan(ctx context.Context) (action, error) {
	a.say(notify.Bell + a.Yellow("? ") + a.Bold("Carry out this plan?"))
	line, err := a.readText(ctx, "[y] yes  [n] not now, or say what to change")
	switch strings.ToLower(line) {
	case "y", "yes":
		return func(ctx context.Context) error { return a.session.SetMode(ctx, agent.ModeExecute) }, err
	case "n", "no":
		return nil, io.EOF
	}
	return a.send(line), err
}
