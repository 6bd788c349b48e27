package storetest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/harness/harness/agent"
)

// write sets a file's content, or removes the file if that is empty.
func (s suite) write(files agent.Files, name, content string) error {
	return files.Update(s.ctx, name, func(*agent.File) (*agent.File, error) {
		if content == "" {
			return nil, nil
		}
		return &agent.File{Name: name, Content: content}, nil
	})
}

func (s suite) contents(files agent.Files) map[string]string {
	contents := map[string]string{}
	for _, f := range must(files.List(s.ctx)) {
		s.NotContains(contents, f.Name)
		contents[f.Name] = must(files.Read(s.ctx, f.Name)).Content
	}
	return contents
}

func (s suite) memory() {
	one, two := s.session("one"), s.session("two")
	for _, scope := range []string{"", "team"} {
		files := s.a.Memory(one, scope)
		s.ErrorIs(failure(files.Read(s.ctx, "b")), agent.ErrNotFound)
		s.NoError(files.Update(s.ctx, "b", func(old *agent.File) (*agent.File, error) {
			s.Nil(old)
			return &agent.File{Name: "b", Description: "about", Content: "héllo"}, nil
		}))
		for _, edit := range [][2]string{{"a", "1"}, {"a", "22"}, {"c", "3"}, {"c", ""}, {"never", ""}} {
			s.NoError(s.write(files, edit[0], edit[1]))
		}
		refusal := errors.New("no")
		s.Same(refusal, files.Update(s.ctx, "b", func(old *agent.File) (*agent.File, error) {
			s.Equal(&agent.File{Name: "b", Description: "about", Content: "héllo", Size: 6}, old)
			return nil, refusal
		}))
		s.Equal([]agent.File{{Name: "a", Size: 2}, {Name: "b", Description: "about", Size: 6}}, must(s.b.Memory(one, scope).List(s.ctx)))
		s.ErrorIs(failure(files.Read(s.ctx, "c")), agent.ErrNotFound)
	}
	s.Len(s.contents(s.b.Memory(two, "team")), 2)
	s.Empty(s.contents(s.b.Memory(two, "")))
	s.Empty(s.contents(s.b.Memory(two, string(one))), "a scope's name must not reach a session's files")
}

func (s suite) memoryRace() {
	key := s.session("one")
	for _, scope := range []string{"", "team"} {
		race(s, func(store agent.Store, _ int) (int, error) {
			return 0, store.Memory(key, scope).Update(s.ctx, "tally", func(old *agent.File) (*agent.File, error) {
				if old == nil {
					old = &agent.File{Name: "tally"}
				}
				old.Content += "x"
				return old, nil
			})
		})
		s.Len(must(s.a.Memory(key, scope).Read(s.ctx, "tally")).Content, racers)
	}
}

func (s suite) fork() {
	origin := s.session("origin")
	s.say(origin, "one")
	s.NoError(s.write(s.a.Memory(origin, ""), "note", "after one"))
	s.say(origin, "two")
	s.NoError(s.write(s.a.Memory(origin, ""), "note", "after two"))

	fork := must(s.b.Fork(s.ctx, origin, 1, agent.Record{ID: "fork", Title: "title"}))
	s.Equal(fork, must(s.a.Find(s.ctx, "fork")))
	s.Equal([]int{1, 1}, []int{fork.Head, fork.Steps})
	s.Zero(fork.Usage)
	s.Equal(map[string]string{"note": "after one"}, s.contents(s.a.Memory(fork.Key, "")))
	s.Equal("one", must(s.a.Append(s.ctx, fork.Key, agent.Entry{Seq: 1})).Messages[0].Text)

	taken, err := s.a.Fork(s.ctx, origin, 2, agent.Record{ID: "fork"})
	s.ErrorIs(err, agent.ErrExists)
	s.Equal(fork, taken)
	s.Error(failure(s.a.Fork(s.ctx, origin, 3, agent.Record{ID: "beyond"})))
	s.Error(failure(s.a.Fork(s.ctx, origin, -1, agent.Record{ID: "before"})))
	s.Len(must(s.a.List(s.ctx, agent.Filter{})), 2)
}

// copied is a session in a store that forks by copying everything.
type copied struct {
	key   agent.Key
	texts []string
	// memories[n] is the memory when entry n+1 was appended. The last is the present.
	memories []map[string]string
}

// forkTree appends, edits, forks and deletes at random, and compares with copies.
func (s suite) forkTree() {
	random := rand.New(rand.NewPCG(1, 2))
	alive := []*copied{{key: s.session("root"), texts: []string{}, memories: []map[string]string{{}}}}
	check := func() {
		for _, c := range alive {
			r := must(s.b.Get(s.ctx, c.key))
			s.Equal([]int{len(c.texts), len(c.texts)}, []int{r.Head, r.Steps})
			s.Equal(c.texts, s.texts(c.key, 1, math.MaxInt))
			s.Equal(c.memories[len(c.texts)], s.contents(s.b.Memory(c.key, "")))
		}
	}
	for turn := range 400 {
		i := random.IntN(len(alive))
		c, text := alive[i], fmt.Sprint("turn ", turn)
		now, name := c.memories[len(c.texts)], fmt.Sprint("file", random.IntN(3))
		switch choice := random.IntN(10); {
		case choice < 4:
			s.say(c.key, text)
			c.texts, c.memories = append(c.texts, text), append(c.memories, maps.Clone(now))
		case choice < 7:
			s.NoError(s.write(s.a.Memory(c.key, ""), name, text))
			now[name] = text
		case choice < 8:
			s.NoError(s.write(s.a.Memory(c.key, ""), name, ""))
			delete(now, name)
		case len(alive) < 4:
			at := max(0, len(c.texts)-random.IntN(4))
			alive = append(alive, &copied{
				key:      must(s.a.Fork(s.ctx, c.key, at, agent.Record{ID: text})).Key,
				texts:    slices.Clone(c.texts[:at]),
				memories: append(slices.Clone(c.memories[:at]), maps.Clone(c.memories[at])),
			})
		default:
			check()
			s.NoError(s.a.Delete(s.ctx, c.key))
			alive = slices.Delete(alive, i, i+1)
		}
	}
	check()
}
