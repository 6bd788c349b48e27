package storetest

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/harness/harness/agent"
)

func (s suite) create() {
	parent := s.session("parent")
	want := agent.Record{
		ID: "one", Parent: parent, Root: parent, Depth: 1, Title: "a task", TaskQueue: "queue", Revision: 2,
		Settings: agent.Settings{Dir: "/work", Rules: agent.Rules{Allow: []agent.Rule{"run_shell(a && b)"}}},
		Progress: agent.Progress{Version: 3, Phase: agent.Paused, Reason: "why", Checkpoint: json.RawMessage(`{"a":1}`)},
	}
	got := must(s.a.Create(s.ctx, want))
	s.Regexp(`^[a-z0-9_-]+$`, got.Key)
	s.WithinDuration(time.Now(), got.Created, time.Hour)
	want.Key, want.Created, want.Updated = got.Key, got.Created, got.Updated
	s.Equal(want, got)
	s.Equal(want, must(s.b.Find(s.ctx, "one")))

	taken, err := s.b.Create(s.ctx, agent.Record{ID: "one", Title: "another"})
	s.ErrorIs(err, agent.ErrExists)
	s.Equal(want, taken)

	want.Checkpoint = nil
	s.Equal(want, must(s.b.Get(s.ctx, got.Key)))
	s.ErrorIs(failure(s.a.Find(s.ctx, "ONE")), agent.ErrNotFound)
	s.ErrorIs(failure(s.a.Get(s.ctx, "nokey")), agent.ErrNotFound)

	agree(s, race(s, func(store agent.Store, _ int) (agent.Key, error) {
		r, err := store.Create(s.ctx, agent.Record{ID: "raced"})
		if errors.Is(err, agent.ErrExists) {
			err = nil
		}
		return r.Key, err
	}))
}

func (s suite) laterWritesWin() {
	key := s.session("one")
	later := agent.Progress{Version: 5, Phase: agent.Done, Reason: "later", Checkpoint: json.RawMessage(`5`)}
	s.NoError(s.a.Save(s.ctx, key, later))
	s.NoError(s.b.Save(s.ctx, key, agent.Progress{Version: 4, Phase: agent.Running, Checkpoint: json.RawMessage(`4`)}))
	s.NoError(s.a.Configure(s.ctx, key, 2, agent.Settings{Mode: "first"}))
	s.NoError(s.a.Configure(s.ctx, key, 2, agent.Settings{Mode: "same revision"}))
	s.NoError(s.b.Configure(s.ctx, key, 1, agent.Settings{Mode: "stale"}))

	r := must(s.b.Find(s.ctx, "one"))
	s.Equal(later, r.Progress)
	s.Equal(2, r.Revision)
	s.Equal(agent.Settings{Mode: "same revision"}, r.Settings)
}

func (s suite) list() {
	tick := func() { time.Sleep(2 * time.Millisecond) }
	old := s.session("old")
	tick()
	child := s.child("child", old)
	s.NoError(s.a.Save(s.ctx, child, agent.Progress{Phase: agent.Waiting, Checkpoint: json.RawMessage(`1`)}))
	tick()
	recent := s.session("recent")
	s.NoError(s.a.Configure(s.ctx, recent, 1, agent.Settings{Dir: "/work"}))
	tick()
	s.NoError(s.a.Save(s.ctx, old, agent.Progress{Phase: agent.Done}))

	ids := func(f agent.Filter) (ids []string) {
		for _, r := range must(s.b.List(s.ctx, f)) {
			s.Empty(r.Checkpoint)
			ids = append(ids, r.ID)
		}
		return ids
	}
	s.Equal([]string{"old", "recent", "child"}, ids(agent.Filter{}))
	s.Equal([]string{"old", "recent"}, ids(agent.Filter{Roots: true}))
	s.Equal([]string{"old"}, ids(agent.Filter{Limit: 1}))
	s.Equal([]string{"child"}, ids(agent.Filter{Parent: old}))
	s.Equal([]string{"recent"}, ids(agent.Filter{Dir: "/work"}))
	s.Equal([]string{"old", "child"}, ids(agent.Filter{Phases: []agent.Phase{agent.Waiting, agent.Done}}))
	s.Equal([]string{"recent", "child"}, ids(agent.Filter{Before: must(s.a.Get(s.ctx, old)).Updated}))
	s.Empty(ids(agent.Filter{Roots: true, Phases: []agent.Phase{agent.Waiting}}))
}

func (s suite) charge() {
	root := s.session("root")
	middle := s.child("middle", root)
	leaves := []agent.Key{s.child("left", middle), s.child("right", middle)}
	usage := agent.Usage{Steps: 1, InputTokens: 1 << 20, OutputTokens: 3, CachedTokens: 2, Cost: 0.25}
	race(s, func(store agent.Store, i int) (int, error) { return 0, store.Charge(s.ctx, leaves[i/2%2], usage) })
	must(s.a.Append(s.ctx, middle, agent.Entry{Seq: 1, Usage: usage}))

	for key, times := range map[agent.Key]int{root: racers + 1, middle: racers + 1, leaves[0]: racers / 2} {
		var want agent.Usage
		for range times {
			want = want.Add(usage)
		}
		s.Equal(want, must(s.b.Get(s.ctx, key)).Usage)
	}
}

func (s suite) delete() {
	key, other := s.session("one"), s.session("other")
	s.child("grandchild", s.child("child", key))
	for _, id := range []string{"one", "grandchild", "other"} {
		s.NoError(s.a.PutBlob(s.ctx, id, "task", "text"))
	}
	s.say(key, "hello")
	s.NoError(s.write(s.a.Memory(key, ""), "own", "text"))
	s.NoError(s.write(s.a.Memory(key, "team"), "shared", "text"))
	s.NoError(s.b.Delete(s.ctx, key))

	s.Len(must(s.a.List(s.ctx, agent.Filter{})), 1)
	call := agent.CallID{Key: key, Entry: 1}
	for name, err := range map[string]error{
		"Find":         failure(s.a.Find(s.ctx, "grandchild")),
		"Blob":         failure(s.a.Blob(s.ctx, "one", "task")),
		"child's Blob": failure(s.a.Blob(s.ctx, "grandchild", "task")),
		"Append":       failure(s.a.Append(s.ctx, key, agent.Entry{Seq: 2})),
		"Claim":        failure(s.a.Claim(s.ctx, call, "me", "")),
		"Finish":       failure(s.a.Finish(s.ctx, call, agent.Outcome{})),
		"Fork":         failure(s.a.Fork(s.ctx, key, 1, agent.Record{ID: "fork"})),
		"Create":       failure(s.a.Create(s.ctx, agent.Record{ID: "orphan", Parent: key})),
		"Save":         s.a.Save(s.ctx, key, agent.Progress{}),
		"Configure":    s.a.Configure(s.ctx, key, 1, agent.Settings{}),
		"Charge":       s.a.Charge(s.ctx, key, agent.Usage{}),
		"Update":       s.write(s.a.Memory(key, ""), "own", "more"),
		"Delete":       s.a.Delete(s.ctx, key),
	} {
		s.ErrorIs(err, agent.ErrNotFound, name)
	}
	s.Equal("text", must(s.a.Blob(s.ctx, "other", "task")))
	s.Equal(map[string]string{"shared": "text"}, s.contents(s.a.Memory(other, "team")))

	again := s.session("one")
	s.NotEqual(key, again)
	s.Empty(s.texts(again, 1, 9))
	s.Empty(s.contents(s.a.Memory(again, "")))
}

func (s suite) anyBytes() {
	const nul, odd = "a\x00b '\\u0000' 日本", "a\x00\xff\xc3"
	r := must(s.a.Create(s.ctx, agent.Record{
		ID: odd, Title: odd, TaskQueue: odd, Settings: agent.Settings{Dir: nul}, Progress: agent.Progress{Reason: odd},
	}))
	s.Equal([]string{odd, odd, odd, nul}, []string{must(s.b.Find(s.ctx, odd)).ID, r.Title, r.Reason, r.Settings.Dir})
	s.Len(must(s.b.List(s.ctx, agent.Filter{Dir: nul})), 1)
	s.NoError(s.a.Save(s.ctx, r.Key, agent.Progress{Reason: odd}))

	s.NoError(s.a.PutBlob(s.ctx, odd, odd, odd))
	s.Equal(odd, must(s.b.Blob(s.ctx, odd, odd)))
	s.NoError(s.write(s.a.Memory(r.Key, odd), odd, odd))
	s.Equal(map[string]string{odd: odd}, s.contents(s.b.Memory(r.Key, odd)))

	// What is not UTF-8 may be replaced in the rest, but must be taken.
	s.say(r.Key, nul)
	s.say(r.Key, odd)
	s.Equal([]string{nul}, s.texts(r.Key, 1, 1))
	s.Contains(s.texts(r.Key, 2, 2)[0], "a\x00")
	call := agent.CallID{Key: r.Key, Entry: 2}
	s.Equal(odd, must(s.a.Claim(s.ctx, call, odd, "")).Owner)
	must(s.a.Finish(s.ctx, call, agent.Outcome{Result: agent.Result{Text: odd}}))
	s.Contains(must(s.b.Lookup(s.ctx, call)).Outcome.Text, "a\x00")
	s.a.Publish(r.Key, agent.Event{Text: nul + "\n"}, agent.Event{Text: odd})
	s.Equal(nul+"\n", s.events(s.b, r.Key, 0, 2)[0].Text)
}

func (s suite) blobs() {
	s.ErrorIs(failure(s.a.Blob(s.ctx, "one", "task")), agent.ErrNotFound)
	s.NoError(s.a.PutBlob(s.ctx, "one", "task", "first"))
	s.NoError(s.b.PutBlob(s.ctx, "one", "task", "second"))
	s.NoError(s.b.PutBlob(s.ctx, "two", "task", ""))
	s.session("one")
	s.Equal("first", must(s.b.Blob(s.ctx, "one", "task")))
	s.Empty(must(s.a.Blob(s.ctx, "two", "task")))
}
