package chat

import (
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/stretchr/testify/assert"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/signals"
)

func TestKeysThatWereUnderWayAnswerNothing(t *testing.T) {
	for name, status := range map[string]func(*rig) harness.Status{
		"approval": func(r *rig) harness.Status { return waiting(request(r, "a1", aDiff)) },
		"question": func(*rig) harness.Status { return waiting(aQuestion) },
		"plan":     func(*rig) harness.Status { return waiting() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 80, 40, false)
			r.state(status(r))
			assert.Equal(t, 1, r.bells)
			for range 5 { // for longer than the guard, but without a break
				r.wait(guardTime / 2)
				r.key(tea.KeyEnter, 0)
				r.key(tea.KeyTab, tea.ModShift)
			}
			r.write("y")
			r.wait(2 * guardTime)
			r.write("y")
			assert.Zero(t, r.acts)
			assert.Equal(t, "yy", r.input.value())

			r.key('c', tea.ModCtrl)
			r.key(tea.KeyEnter, 0)
			assert.Equal(t, 1, r.acts)
			assert.Contains(t, r.shown(), "the host is out of order")
			assert.NotNil(t, r.prompt, "an answer that failed is asked for again")
		})
	}
}

func TestAHalfTypedSteerDoesNotAnswerAQuestion(t *testing.T) {
	r := newRig(t, 80, 40, false)
	r.write("also the ")
	r.state(waiting(aQuestion))
	r.write("docs")
	r.key(tea.KeyEnter, 0)
	assert.Zero(t, r.acts)
	assert.Equal(t, "also the docs", r.input.value())
}

func TestARequestAnsweredElsewhereDisappears(t *testing.T) {
	r := newRig(t, 80, 40, false)
	r.state(waiting(request(r, "a1", aDiff), request(r, "a2", "second")))
	r.wait(guardTime)
	next := waiting(request(r, "a2", "second"))
	next.Decisions = []signals.Decided{{ID: "a1", Decision: agent.Decision{Approved: true, By: "root"}}}
	r.state(next)
	assert.NotContains(t, r.shown(), "+new")
	assert.Contains(t, r.shown(), "a1 was answered elsewhere: approved by root")
	r.write("y")
	assert.Zero(t, r.acts, "the key was meant for a1")
}

func TestAMessageThatFailsGoesBackIntoTheEditor(t *testing.T) {
	r := newRig(t, 80, 40, false)
	pasted := strings.Repeat("\ta line\r\n", 5000)
	r.write(`see\`)
	r.key(tea.KeyEnter, 0)
	r.deliver(tea.PasteMsg{Content: pasted})
	assert.Contains(t, r.shown(), "› see\n  [paste 1: 5,000 lines]")
	r.key(tea.KeyEnter, 0)
	assert.Equal(t, 1, r.acts)
	assert.Equal(t, "see\n"+strings.TrimSuffix(strings.ReplaceAll(pasted, "\r", ""), "\n"), r.input.value())
}

func TestHistoryKeepsWhatWasBeingTyped(t *testing.T) {
	r := newRig(t, 80, 40, false)
	r.input.history = []string{"first", "two\nlines"}
	r.write("unsent")
	for _, step := range []struct {
		key  rune
		want string
	}{
		{tea.KeyUp, "two\nlines"}, {tea.KeyUp, "two\nlines"}, {tea.KeyUp, "first"}, {tea.KeyUp, "first"},
		{tea.KeyDown, "two\nlines"}, {tea.KeyDown, "unsent"},
	} {
		r.key(step.key, 0)
		assert.Equal(t, step.want, r.input.value())
	}
}

func TestSwitchingModesDoesNotSetAFinishedSessionGoing(t *testing.T) {
	r := newRig(t, 80, 40, false)
	r.state(harness.Status{State: agent.Done, Mode: "execute"})
	r.key(tea.KeyTab, tea.ModShift)
	assert.Equal(t, "plan", r.mode())
	r.key(tea.KeyTab, tea.ModShift)
	assert.Equal(t, "execute", r.mode())
	assert.Zero(t, r.acts)
}

func TestAPathIsNoCommand(t *testing.T) {
	for line, want := range map[string]bool{"/help": true, " /Mode plan": true, "/etc/hosts is wrong": false, "/main.go?": false, "a /new one": false} {
		_, _, command := parseCommand(line)
		assert.Equal(t, want, command, line)
	}
}
