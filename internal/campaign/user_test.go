//go:build linux

package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

const (
	messagesEach = 2
	// stuckAfter is how long a session may go without a step, with all the faults that it meets.
	stuckAfter = 4 * time.Minute
)

// user drives one session as a person would. It repeats what got no answer,
// and never what was acknowledged: if that is lost, the session cannot end well.
type user struct {
	*harness.Session
	workspace string

	sent     int
	messages []string        // acknowledged
	decided  map[string]bool // acknowledged, by the name of the call
}

func (u *user) drive(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stuck := time.AfterFunc(stuckAfter, cancel)
	defer stuck.Stop()
	chance := random("user " + u.ID())
	var (
		status  harness.Status
		err     error
		started bool
	)
	for ; ctx.Err() == nil; time.Sleep(150 * time.Millisecond) {
		if !started {
			err = u.Start(ctx, "job "+u.ID(), agent.Settings{Dir: u.workspace, HistoryLimit: 40})
			started = err == nil || errors.Is(err, agent.ErrExists)
			continue
		}
		latest, statusErr := u.Status(ctx)
		if err = statusErr; err != nil {
			continue
		}
		if latest.Usage.Steps > status.Usage.Steps {
			stuck.Reset(stuckAfter)
		}
		switch status = latest; {
		case status.State == agent.Paused || status.State == agent.Cancelled:
			return fmt.Errorf("it is %s: %s", status.State, status.Reason)
		case len(u.messages) < messagesEach && (status.State == agent.Done || chance.IntN(6) == 0):
			err = u.say(ctx)
		case status.State == agent.Done && strings.Contains(status.Answer, u.messages[messagesEach-1]):
			return nil
		}
		for _, request := range status.Pending {
			err = errors.Join(err, u.decide(ctx, request))
		}
	}
	last, _ := json.Marshal(status) // it came as JSON
	return errors.Join(fmt.Errorf("it is stuck after messages %v and decisions %v: %s", u.messages, u.decided, last), err)
}

func (u *user) say(ctx context.Context) error {
	u.sent++
	text := fmt.Sprint("message-", u.sent)
	err := u.Send(ctx, text)
	if err == nil {
		u.messages = append(u.messages, text)
	}
	return err
}

func (u *user) decide(ctx context.Context, request harness.Request) (err error) {
	name := callPattern.FindString(string(request.Arguments))
	switch {
	case u.decided[name]:
		return nil
	case denied(name):
		err = u.Deny(ctx, signals.Denial{ID: request.ID, By: name})
	default:
		if err = note(u.workspace, approved, name, request.ID); err == nil {
			err = u.Approve(ctx, signals.Approval{ID: request.ID, By: name})
		}
	}
	if err == nil {
		u.decided[name] = true
	}
	return err
}
