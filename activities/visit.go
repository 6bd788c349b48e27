package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/telemetry"
	"github.com/harness/harness/internal/transcript"
)

// resident is what a worker keeps of a session between activities. All of it
// can be rebuilt from the store.
type resident struct {
	mu      sync.Mutex
	edition int
	kit     func() (*kit, error)
	view    transcript.View
	// window is the one for which the view's messages were shortened.
	window int
	// promptTokens is the count of the prompt of counted, an edition.
	promptTokens, counted int
}

func (a *Activities) resident(key agent.Key) *resident {
	if r, ok := a.cache.Get(key); ok {
		return r
	}
	fresh := &resident{}
	if r, ok, _ := a.cache.PeekOrAdd(key, fresh); ok {
		return r
	}
	return fresh
}

// visit is one activity's hold on a session, at the head that the workflow named.
type visit struct {
	*agent.Session
	record, parent, root agent.Record
	// settings are as stored; those of the session have the window in effect.
	settings agent.Settings
	guessed  bool
	resident *resident
	kit      *kit
	view     transcript.View
	edition  int
	trace    *telemetry.Session
}

// session reads a session's row and, for a background agent, those above it. They
// are never cached: a new rule must hold for the very next call.
func (a *Activities) session(ctx context.Context, at payload.At) (*visit, error) {
	record, err := a.Store.Get(ctx, at.Key)
	if err != nil {
		return nil, stored(err)
	}
	v := &visit{record: record, root: record, settings: record.Settings, resident: a.resident(at.Key), edition: at.Edition}
	if record.Root != "" {
		if v.root, err = a.Store.Get(ctx, record.Root); err != nil {
			return nil, stored(err)
		}
		v.parent = v.root
		if record.Parent != record.Root {
			if v.parent, err = a.Store.Get(ctx, record.Parent); err != nil {
				return nil, stored(err)
			}
		}
	}
	v.Session = &agent.Session{ID: record.ID, Key: at.Key, Depth: record.Depth, Head: at.Head, Store: a.Store}
	v.use(record.Settings)
	return v, nil
}

// use sets the settings. A background agent's yield to those of its root.
func (v *visit) use(own agent.Settings) {
	if root := v.root.Settings; v.record.Root != "" {
		own.Mode, own.Rules, own.NoNetwork = root.Mode, root.Rules.With(own.Rules), root.NoNetwork || own.NoNetwork
		own.Unattended = root.Unattended
		own.Ask, own.Deny = slices.Concat(own.Ask, v.parent.Settings.Ask), slices.Concat(own.Deny, v.parent.Settings.Deny)
		for _, above := range []agent.Settings{v.parent.Settings, root} {
			if own.Model == "" {
				own.Model = above.Model
				own.ContextWindow, own.MaxOutput = cmp.Or(own.ContextWindow, above.ContextWindow), cmp.Or(own.MaxOutput, above.MaxOutput)
			}
		}
	}
	v.settings, v.Settings = own, own
}

// visit returns a session with its agent and its transcript.
func (a *Activities) visit(ctx context.Context, at payload.At) (*visit, error) {
	v, err := a.session(ctx, at)
	if err != nil {
		return nil, err
	}
	if err := a.equip(ctx, v); err != nil {
		return nil, err
	}
	if v.trace, err = a.Telemetry.Session(ctx, v.record, telemetry.Agent{Description: v.kit.Description, Mask: v.kit.mask}); err != nil {
		return nil, stored(err)
	}
	v.Settings.ContextWindow, v.guessed = v.kit.window(ctx, v.settings)
	return v, v.read(ctx)
}

// equip assembles the agent, once an edition. That may take longer than a local
// activity has, so it goes on by itself, and the next attempt joins it.
func (a *Activities) equip(ctx context.Context, v *visit) error {
	r, session := v.resident, *v.Session
	r.mu.Lock()
	if r.kit == nil || r.edition < v.edition {
		r.edition = v.edition
		r.kit = sync.OnceValues(func() (*kit, error) {
			return shielded(func() (*kit, error) { return a.newKit(a.life, &session) })
		})
	}
	build := r.kit
	r.mu.Unlock()

	k, err := build()
	switch {
	case a.life.Err() != nil || ctx.Err() != nil:
		return errors.Join(a.life.Err(), ctx.Err())
	case err != nil:
		return permanent(err)
	}
	v.kit, v.Memory = k, k.memory(v.Session)
	return nil
}

func (v *visit) read(ctx context.Context) (err error) {
	r := v.resident
	r.mu.Lock()
	known := r.view
	if r.window != v.Settings.ContextWindow {
		known = transcript.View{}
	}
	r.mu.Unlock()
	if v.view, err = transcript.Load(ctx, v.Store, v.Key, v.Head, known, v.admit); err != nil {
		return stored(err)
	}
	v.State = v.view.State
	v.remember(v.view)
	return nil
}

func (v *visit) remember(view transcript.View) {
	r := v.resident
	r.mu.Lock()
	defer r.mu.Unlock()
	r.view, r.window = view, v.Settings.ContextWindow
}

// admit returns a message as the model sees it, with its tokens counted.
func (v *visit) admit(m agent.Message) agent.Message {
	result, request := v.shown()
	switch {
	case m.Role == agent.RoleTool:
		return compaction.Admit(m, result)
	case m.Role == agent.RoleUser && m.Kind != agent.KindSummary:
		return compaction.Admit(m, request)
	case m.Tokens == 0:
		m.Tokens = compaction.CountMessage(m)
	}
	return m
}

func (v *visit) countPrompt(prompt agent.Prompt) int {
	r := v.resident
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counted != v.edition {
		r.promptTokens, r.counted = compaction.CountPrompt(prompt), v.edition
	}
	return r.promptTokens
}

// text returns the whole of a message that came through the workflow.
func (v *visit) text(ctx context.Context, m payload.Message) (string, error) {
	if m.Blob == "" {
		return m.Text, nil
	}
	text, err := v.Store.Blob(ctx, v.ID, m.Blob)
	if errors.Is(err, agent.ErrNotFound) {
		// Refusing it would block the inbox for good.
		v.notice("a long message is not in this worker's store; give the client and the workers the same HARNESS_STORE, and send it again")
		return m.Text + "\n[The rest of this message was lost on its way. Ask the user to send it again.]", nil
	}
	return text, err
}

// inlineText is the most bytes of feedback, or of a task's input, that travel
// through history. It is small because a thousand tasks may be queued.
const inlineText = 256

// message makes a text fit to travel through the workflow to a session.
func (v *visit) message(ctx context.Context, session, id, text string) (*payload.Message, error) {
	m := &payload.Message{ID: id, Text: text}
	if len(text) <= inlineText {
		return m, nil
	}
	m.Text, m.Blob = lineOf(text), fmt.Sprintf("%s-%x", id, hash(text))
	return m, v.Store.PutBlob(ctx, session, m.Blob, text)
}

func (v *visit) publish(events ...agent.Event) { v.Store.Publish(v.Key, events...) }

func (v *visit) notice(text string) { v.publish(agent.Event{Type: agent.EventNotice, Text: text}) }
