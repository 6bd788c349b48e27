package storetest

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harness/harness/agent"
)

// say appends a reply to a session.
func (s suite) say(key agent.Key, text string) {
	r := must(s.a.Get(s.ctx, key))
	must(s.a.Append(s.ctx, key, agent.Entry{
		Seq: r.Head + 1, Step: r.Steps + 1, Usage: agent.Usage{Steps: 1},
		Messages: []agent.Message{{Role: agent.RoleAssistant, Text: text}},
	}))
}

// texts returns what was said in some entries.
func (s suite) texts(key agent.Key, from, to int) []string {
	texts := []string{}
	for e, err := range s.b.Entries(s.ctx, key, from, to) {
		s.NoError(err)
		s.Equal(max(from, 1)+len(texts), e.Seq)
		texts = append(texts, e.Messages[0].Text)
	}
	return texts
}

func (s suite) append() {
	key := s.session("one")
	first := agent.Entry{
		Seq: 1, Step: 1, Base: 1, Time: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Mode: "plan", Scale: 1.5,
		Messages: []agent.Message{{Role: agent.RoleAssistant, Calls: []agent.ToolCall{
			{ID: "c", Name: "run", Arguments: json.RawMessage(`{"z":"a && b > c","a":1.0}`)},
		}}},
		Prompt: &agent.Prompt{System: "system"}, State: agent.State{"gone": json.RawMessage("null")},
		Usage: agent.Usage{Steps: 1, InputTokens: 10},
	}
	s.Error(failure(s.a.Append(s.ctx, key, agent.Entry{Seq: 0})))
	s.Error(failure(s.a.Append(s.ctx, key, agent.Entry{Seq: 2})))
	s.Equal(first, must(s.a.Append(s.ctx, key, first)))
	s.Equal(first, must(s.b.Append(s.ctx, key, agent.Entry{Seq: 1, Step: 7, Usage: agent.Usage{InputTokens: 99}})))
	must(s.a.Append(s.ctx, key, agent.Entry{Seq: 2, Step: 1, Cut: &agent.Cut{Before: 9}}))

	r := must(s.b.Get(s.ctx, key))
	s.Equal([]int{2, 1}, []int{r.Head, r.Steps})
	s.Equal(first.Usage, r.Usage)
}

func (s suite) appendRace() {
	key := s.session("one")
	agree(s, race(s, func(store agent.Store, i int) (string, error) {
		e, err := store.Append(s.ctx, key, agent.Entry{Seq: 1, Mode: strconv.Itoa(i), Usage: agent.Usage{Steps: 1}})
		return e.Mode, err
	}))
	s.Equal(1, must(s.a.Get(s.ctx, key)).Usage.Steps)
}

func (s suite) entries() {
	key := s.session("one")
	var want []string
	for i := range 150 {
		text := strconv.Itoa(i)
		if i%50 < 2 {
			text = strings.Repeat(text, 300_000)
		}
		want = append(want, text)
		s.say(key, text)
	}
	s.True(slices.Equal(want, s.texts(key, 0, math.MaxInt)))
	s.Equal(want[9:12], s.texts(key, 10, 12))
	s.Empty(s.texts(key, 151, 200))
	s.Empty(s.texts(key, 5, 4))

	// A reader may use the store between entries, and may stop.
	for e, err := range s.a.Entries(s.ctx, key, 1, 150) {
		s.NoError(err)
		s.say(key, "more")
		if e.Seq == 3 {
			break
		}
	}
	s.Equal(153, must(s.a.Get(s.ctx, key)).Head)
}

func (s suite) journal() {
	key := s.session("one")
	s.say(key, "calls")
	call := agent.CallID{Key: key, Entry: 1, Position: 1}
	s.Zero(must(s.a.Lookup(s.ctx, call)))
	s.False(must(s.a.Renew(s.ctx, call, "first")))
	s.Empty(must(s.a.Claim(s.ctx, call, "first", "nobody")).Owner)

	s.Equal("first", must(s.a.Claim(s.ctx, call, "first", "")).Owner)
	s.Equal("first", must(s.b.Claim(s.ctx, call, "second", "")).Owner)
	s.Zero(must(s.a.Lookup(s.ctx, agent.CallID{Key: key, Entry: 1})))

	time.Sleep(30 * time.Millisecond)
	s.GreaterOrEqual(must(s.b.Lookup(s.ctx, call)).Age, 20*time.Millisecond)
	renewed := time.Now()
	s.True(must(s.a.Renew(s.ctx, call, "first")))
	age := must(s.b.Lookup(s.ctx, call)).Age
	s.LessOrEqual(age, time.Since(renewed)+5*time.Millisecond)

	s.Equal("second", must(s.b.Claim(s.ctx, call, "second", "first")).Owner)
	s.False(must(s.a.Renew(s.ctx, call, "first")))

	outcome := agent.Outcome{
		Result:   agent.Result{Text: "done", IsError: true, Mode: "plan", State: agent.State{"k": json.RawMessage(`1`)}},
		Decision: &agent.Decision{Approved: true, By: "someone"}, Took: time.Second,
	}
	s.Equal(outcome, must(s.a.Finish(s.ctx, call, outcome)))
	s.Equal(outcome, must(s.b.Finish(s.ctx, call, agent.Outcome{Result: agent.Result{Text: "late"}})))
	s.False(must(s.b.Renew(s.ctx, call, "second")))
	late := must(s.a.Claim(s.ctx, call, "third", "second"))
	s.Equal("second", late.Owner)
	s.Equal(&outcome, late.Outcome)

	// Only the text may go once the next entry has it. The call stays finished.
	must(s.a.Append(s.ctx, key, agent.Entry{Seq: 2, Messages: []agent.Message{{Role: agent.RoleTool, Text: "done"}}}))
	after := must(s.b.Lookup(s.ctx, call)).Outcome
	s.NotNil(after)
	after.Text = outcome.Text
	s.Equal(outcome, *after)
}

func (s suite) journalRace() {
	call := agent.CallID{Key: s.session("one"), Entry: 1}
	agree(s, race(s, func(store agent.Store, i int) (string, error) {
		a, err := store.Claim(s.ctx, call, fmt.Sprint("owner ", i), "")
		return a.Owner, err
	}))
	agree(s, race(s, func(store agent.Store, i int) (agent.Outcome, error) {
		return store.Finish(s.ctx, call, agent.Outcome{Result: agent.Result{Text: strconv.Itoa(i)}})
	}))
}
