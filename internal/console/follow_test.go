package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

// scripted is a session that plays its events, and ends when it gets an answer.
type scripted struct {
	events chan harness.Event
	refuse error // returned for the first answer
	got    []string
}

func play(events ...harness.Event) *scripted {
	s := &scripted{events: make(chan harness.Event, len(events)+5)}
	for _, e := range events {
		s.events <- e
	}
	return s
}

func (s *scripted) ID() string { return "s1" }

func (s *scripted) Events(ctx context.Context, _ int64) iter.Seq2[harness.Event, error] {
	return func(yield func(harness.Event, error) bool) {
		for {
			select {
			case e := <-s.events:
				if !yield(e, nil) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

func (s *scripted) Preview(context.Context, signals.Request) (string, error) {
	return "make\nmake install\x1b[2K", nil
}

func (s *scripted) answer(what string) error {
	if err := s.refuse; err != nil {
		s.refuse = nil
		return err
	}
	s.got = append(s.got, what)
	s.events <- done("")
	return nil
}

func (s *scripted) Approve(_ context.Context, a signals.Approval) error {
	return s.answer(fmt.Sprintf("approve %s %s", a.ID, a.Always))
}

func (s *scripted) Deny(_ context.Context, d signals.Denial) error {
	return s.answer("deny " + d.ID + " " + d.Reason)
}
func (s *scripted) Send(_ context.Context, text string) error    { return s.answer("send " + text) }
func (s *scripted) SetMode(_ context.Context, name string) error { return s.answer("mode " + name) }

type keyboard func(context.Context) (string, error)

func (k keyboard) Ask(ctx context.Context, show func()) (string, error) {
	show()
	return k(ctx)
}

func types(lines ...string) keyboard {
	return func(context.Context) (string, error) {
		if len(lines) == 0 {
			return "", io.EOF
		}
		line := lines[0]
		lines = lines[1:]
		return line, nil
	}
}

func say(kind agent.EventType, text string) harness.Event {
	return harness.Event{Event: agent.Event{Type: kind, Text: text}}
}

func state(s signals.Status) harness.Event {
	s.ID = "s1"
	return harness.Event{Event: agent.Event{Type: agent.EventState, Phase: s.State}, Status: &s}
}

func done(answer string) harness.Event {
	return state(signals.Status{State: agent.Done, Answer: answer, Steps: 2, Usage: agent.Usage{InputTokens: 1200}})
}

func waits(requests ...signals.Request) harness.Event {
	return state(signals.Status{State: agent.Waiting, Pending: requests, Answer: "The plan."})
}

var (
	shell    = signals.Request{ID: "a1", Tool: "run_shell", Summary: "make"}
	question = signals.Request{ID: "q1", Tool: "ask_user", Question: "Which?", Choices: []string{"red", "blue"}}
)

func follow(t *testing.T, f *Follower) (stdout, stderr string, code int) {
	t.Helper()
	var out, progress strings.Builder
	f.Out, f.Err = &out, &progress
	status, err := f.Follow(t.Context(), 0)
	require.NoError(t, err)
	require.NoError(t, f.Finish(t.Context(), status))
	return out.String(), progress.String(), ExitCode(status)
}

func TestProgress(t *testing.T) {
	todos := []agent.Todo{{ID: 1, Title: "Build"}, {ID: 2, Title: "Ship"}}
	retrying := state(signals.Status{State: agent.Running, Reason: "the endpoint is down"})
	stdout, stderr, code := follow(t, &Follower{Sent: true, Session: play(
		say(agent.EventMessage, "the task"), say(agent.EventStep, ""), say(agent.EventText, "Let m"), retrying, retrying,
		say(agent.EventStep, ""), say(agent.EventText, "I will "), say(agent.EventReply, "I will build."),
		harness.Event{Event: agent.Event{Type: agent.EventTodos, Todos: todos}},
		harness.Event{Event: agent.Event{Type: agent.EventToolCall, Tool: "run_shell", Summary: "run_shell make"}},
		say(agent.EventToolOutput, "cc a"), say(agent.EventToolOutput, ".c\nld"),
		harness.Event{Event: agent.Event{Type: agent.EventToolResult, Tool: "run_shell", Text: "exit 2", IsError: true}},
		harness.Event{Event: agent.Event{Type: agent.EventTodos, Todos: []agent.Todo{{ID: 1, Title: "Build", IsComplete: true}, todos[1]}}},
		say(agent.EventMessage, "stop there"), say(agent.EventReply, "Built."), done("Built."),
	)})
	assert.Equal(t, `Let m
… the endpoint is down
! the reply above was cut off and is dropped
I will build.
  [ ] Build
  [ ] Ship (0/2)
• run_shell make
  │ cc a.c
  │ ld
  ✗ run_shell: exit 2
  [x] Build (1/2)
> stop there
Built.
s1 done · 2 steps, 1,200 tokens in, 0 out
`, stderr)
	assert.Equal(t, "Built.\n", stdout)
	assert.Equal(t, ExitDone, code)
}

func TestAnswerIsExactInAFileAndOnceAndSafeOnATerminal(t *testing.T) {
	const answer = "a\r\nb\x1b[2J\u202e\n"
	session := func() Session { return play(say(agent.EventText, answer[:4]), done(answer)) }

	stdout, stderr, _ := follow(t, &Follower{Session: session()})
	assert.Equal(t, answer, stdout)
	assert.NotContains(t, stderr, "\x1b")

	stdout, stderr, _ = follow(t, &Follower{Session: session(), Terminal: true, Merged: true})
	assert.Empty(t, stdout)
	assert.Contains(t, stderr, "a\nb\\x1b[2J\\u202e\n")

	stdout, _, _ = follow(t, &Follower{Session: play(done(answer)), Terminal: true, Merged: true})
	assert.Equal(t, "a\nb\\x1b[2J\\u202e\n", stdout, "an answer that was not streamed")
}

func TestLiveOutputIsBounded(t *testing.T) {
	flood := say(agent.EventToolOutput, strings.Repeat("y\n", 150))
	_, stderr, _ := follow(t, &Follower{Session: play(flood, flood, flood, done(""))})
	assert.Equal(t, maxOutputLines, strings.Count(stderr, "│ y\n"))
	assert.Equal(t, 1, strings.Count(stderr, "the rest is in the transcript"))
}

func TestACallThatOutlivesItsWorkerIsShownOnce(t *testing.T) {
	call := harness.Event{Event: agent.Event{Type: agent.EventToolCall, Tool: "run_shell"}}
	output := func(text string) harness.Event { return say(agent.EventToolOutput, text) }
	_, stderr, _ := follow(t, &Follower{Session: play(
		call, output("a\nb\n"), call, output("a\n"), output("b\nc\n"), call, output("other\n"), done(""))})
	const again = "↻ run_shell is picked up again\n"
	assert.Contains(t, stderr, "• run_shell\n  │ a\n  │ b\n"+again+"  │ c\n"+again+"  │ other\n")
}

func TestAViewerWhoJoinsSeesThePresentStep(t *testing.T) {
	notice := func(step int, text string) harness.Event {
		return harness.Event{Event: agent.Event{Type: agent.EventNotice, Cursor: int64(step), Step: step, Text: text}}
	}
	var progress strings.Builder
	f := &Follower{Session: play(notice(1, "past"), notice(2, "present"), done("")), Err: &progress, Seen: signals.Status{Steps: 2}, Recap: 10}
	_, err := f.Follow(t.Context(), 2)
	require.NoError(t, err)
	assert.Equal(t, "! present\n", progress.String())
}

func TestJSONLines(t *testing.T) {
	stdout, _, _ := follow(t, &Follower{JSON: true, Session: play(say(agent.EventText, "é\u009b<"), done("ok"))})
	assert.Contains(t, stdout, `é\u009b<`)
	var kinds []string
	var last struct {
		Type, ID string
		Usage    agent.Usage
	}
	for line := range strings.Lines(stdout) {
		require.NoError(t, json.Unmarshal([]byte(line), &last))
		kinds = append(kinds, last.Type)
	}
	assert.Equal(t, []string{"session", "text", "state", "status"}, kinds)
	assert.Equal(t, "s1", last.ID)
	assert.Equal(t, 1200, last.Usage.InputTokens)
}

func TestEndings(t *testing.T) {
	for _, tc := range []struct {
		event          harness.Event
		code           int
		stdout, stderr string
	}{
		{waits(shell), ExitWaiting, "", "    make install\\x1b[2K\n  starter approve s1 a1\n"},
		{waits(question), ExitWaiting, "", "  2. blue\n  starter send s1 'YOUR ANSWER'\n"},
		{waits(), ExitWaiting, "The plan.\n", "starter mode s1 execute"},
		{state(signals.Status{State: agent.Paused, Limit: "steps", Answer: "Half."}), ExitLimit, "Half.\n", "starter resume s1 --max-steps N"},
		{state(signals.Status{State: agent.Paused, Failed: true, Reason: "bad key", Answer: "old"}), ExitError, "", "s1 paused: bad key. Go on with: starter resume s1\n"},
		{state(signals.Status{State: agent.Cancelled}), ExitError, "", "s1 cancelled"},
	} {
		stdout, stderr, code := follow(t, &Follower{Session: play(tc.event)})
		assert.Equal(t, tc.code, code, stderr)
		assert.Equal(t, tc.stdout, stdout)
		assert.Contains(t, stderr, tc.stderr)
	}
}

func TestPrompts(t *testing.T) {
	always := shell
	always.AlwaysAsks = true
	for _, tc := range []struct {
		event harness.Event
		typed []string
		want  []string
	}{
		{waits(shell), []string{"", "yy", "Y"}, []string{"approve a1 "}},
		{waits(shell), []string{"t"}, []string{"approve a1 tool"}},
		{waits(shell), []string{"a"}, []string{"approve a1 args"}},
		{waits(shell), []string{"n", "too risky"}, []string{"deny a1 too risky"}},
		{waits(always), []string{"t", "a"}, nil},
		{waits(question), []string{"", "2"}, []string{"send blue"}},
		{waits(question), []string{"7"}, []string{"send 7"}},
		{waits(question), []string{"-"}, []string{"deny q1 "}},
		{waits(), []string{"y"}, []string{"mode execute"}},
		{waits(), []string{"add tests"}, []string{"send add tests"}},
		{waits(), []string{"n"}, nil},
	} {
		// The second event is a late status, which must not ask again.
		session := play(tc.event, tc.event)
		_, stderr, code := follow(t, &Follower{Session: session, Keyboard: types(tc.typed...)})
		assert.Equal(t, tc.want, session.got, stderr)
		assert.Equal(t, tc.want == nil, code == ExitWaiting, stderr)
	}
}

func TestAnAnswerThatFailsIsAskedAgain(t *testing.T) {
	session := play(waits(shell))
	session.refuse = errors.New("the host is not running")
	_, stderr, _ := follow(t, &Follower{Session: session, Keyboard: types("y", "y")})
	assert.Contains(t, stderr, "✗ the host is not running")
	assert.Len(t, session.got, 1)
}

func TestARequestAnsweredElsewhereWithdrawsThePrompt(t *testing.T) {
	decided := signals.Decided{ID: "a1", Decision: agent.Decision{Approved: true, By: "ops"}}
	session := play(waits(shell), say(agent.EventNotice, "meanwhile"),
		state(signals.Status{State: agent.Running, Decisions: []signals.Decided{decided}}), done(""))
	idle := func(ctx context.Context) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	}
	_, stderr, code := follow(t, &Follower{Session: session, Keyboard: keyboard(idle)})
	assert.Contains(t, stderr, "› \n! meanwhile\n  a1 was answered elsewhere: approved by ops\n")
	assert.Empty(t, session.got)
	assert.Equal(t, ExitDone, code)
}
