package storetest

import (
	"context"
	"iter"

	"github.com/harness/harness/agent"
)

// events follows a session until it has n events, whose cursors must rise by one.
func (s suite) events(store agent.Store, key agent.Key, after int64, n int) (events []agent.Event) {
	for e, err := range store.Follow(s.ctx, key, after) {
		s.NoError(err)
		s.Equal(after+int64(len(events))+1, e.Cursor)
		if events = append(events, e); len(events) == n {
			break
		}
	}
	s.Len(events, n)
	return events
}

func (s suite) feed() {
	key, other := s.session("one"), s.session("other")
	s.Zero(must(s.a.Cursor(s.ctx, key)))
	todos := []agent.Todo{{ID: 1, Title: "first"}}
	s.a.Publish(other, agent.Event{Text: "elsewhere"})
	s.a.Publish(key, agent.Event{Text: "a"}, agent.Event{Text: "b"}, agent.Event{Type: agent.EventTodos, Todos: todos})
	rest := s.events(s.b, key, 1, 2)
	s.Equal("b", rest[0].Text)
	s.Equal(todos, rest[1].Todos)
	s.EqualValues(3, must(s.b.Cursor(s.ctx, key)))

	// A follower that has caught up gets what either handle publishes next.
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	next, stop := iter.Pull2(s.b.Follow(ctx, key, 3))
	defer stop()
	for i, publisher := range []agent.Store{s.a, s.b, s.a, s.a} {
		go publisher.Publish(key, agent.Event{Step: i})
		e, err, ok := next()
		s.NoError(err)
		s.True(ok)
		s.Equal([]int{i, 4 + i}, []int{e.Step, int(e.Cursor)})
	}
	cancel()
	if _, err, ok := next(); ok {
		s.ErrorIs(err, context.Canceled)
	}
}

func (s suite) feedRace() {
	const each = 100
	key := s.session("one")
	race(s, func(store agent.Store, i int) (int, error) {
		for step := range each {
			store.Publish(key, agent.Event{Position: i, Step: step})
		}
		return 0, nil
	})
	next := make([]int, racers)
	for _, e := range s.events(s.b, key, 0, racers*each) {
		s.Equal(next[e.Position], e.Step, "one publisher's events keep their order")
		next[e.Position]++
	}
}
