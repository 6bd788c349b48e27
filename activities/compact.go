package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/compaction"
	"github.com/harness/harness/internal/payload"
)

// Compact writes the next entry: what came in, and a cut. The two are stored
// together, so a crash while summarising leaves the context as it was.
func (a *Activities) Compact(ctx context.Context, in payload.Step) (payload.Advance, error) {
	if in.Cut.Window > 0 {
		if v, err := a.session(ctx, in.At); err == nil && a.equip(ctx, v) == nil { // advance reports either error
			v.kit.learned.Store(int64(in.Cut.Window))
		}
	}
	return a.advance(ctx, in, a.cut)
}

// needsCut reports whether the context must be compacted before the model is
// called. Just after a cut only the budget counts, or a strategy that is always
// due would never let the model speak.
func (d *draft) needsCut() bool {
	justCut := d.view.Last.Base == d.view.Last.Seq && d.view.Last.Usage.Steps == 0 && d.Head > 0
	if justCut || d.kit.Compaction == nil {
		return tokens(d.messages) > d.budget()
	}
	return compaction.Due(d.kit.Compaction, compaction.Context{Messages: d.messages, Budget: d.budget()})
}

// overflowed learns from a refusal that the window is smaller than we thought,
// or our count too low. The window that we work with shrinks each time, so
// this ends: in a request that fits, or in a clear error.
func (d *draft) overflowed(fault *agent.ModelError) *payload.Cut {
	window := min(d.Settings.ContextWindow, d.size()+d.reserve()) * 9 / 10
	if fault.Window > 0 {
		window = min(window, fault.Window)
	}
	return &payload.Cut{Force: true, Window: max(window, 1)}
}

func (a *Activities) cut(ctx context.Context, d *draft, in payload.Step) (_ payload.Advance, err error) {
	ctx, span := d.trace.Compaction(ctx, d.kit.Compaction, d.messages, in.Cut.Force)
	defer func() { span.EndCompaction(ctx, d.entry.Cut, err) }()
	before := d.size()
	notes, err := d.notes(ctx, nil)
	if err != nil {
		return payload.Advance{}, err
	}
	// The harness's own notes that the model has yet to see stay too.
	for _, m := range d.entry.Messages {
		if m.Kind == agent.KindNote && m.From == "" {
			notes = append(notes, m)
		}
	}
	for i := range notes {
		notes[i] = d.admit(notes[i])
	}
	kept, err := d.shorten(ctx, *in.Cut, d.budget()-tokens(notes))
	if err != nil {
		return payload.Advance{}, err
	}

	d.messages = slices.Concat(kept, notes)
	d.entry.Base, d.entry.Prompt, d.entry.State = d.entry.Seq, &d.prompt, d.State
	d.entry.Cut = &agent.Cut{Context: d.messages, Before: before, After: d.size()}
	entry, err := a.commit(d)
	if err != nil {
		return payload.Advance{}, err
	}
	d.announce()
	d.publish(agent.Event{
		Type: agent.EventCompaction, Step: entry.Step, Context: d.size(), Window: d.Settings.ContextWindow,
		Text: fmt.Sprintf("compacted the context from %d to %d tokens", before, d.size()),
	})
	return d.describe(entry, d.record.Usage), nil
}

// shorten returns the messages that stay, notes aside.
func (d *draft) shorten(ctx context.Context, demand payload.Cut, budget int) ([]agent.Message, error) {
	messages := slices.DeleteFunc(slices.Clone(d.messages), func(m agent.Message) bool {
		return m.Kind == agent.KindNote || demand.Fresh && !m.IsRequest() && m.Kind != agent.KindFeedback
	})
	var err error
	switch {
	case demand.Fresh && tokens(messages) <= budget:
		return messages, nil
	case d.kit.Compaction == nil:
		err = fmt.Errorf("%w, and compaction is switched off", compaction.ErrNoRoom)
	default:
		messages, err = shielded(func() ([]agent.Message, error) {
			return compaction.Apply(ctx, d.kit.Compaction, compaction.Context{Messages: messages, Budget: budget, Model: sideModel{d.visit}, Force: demand.Force})
		})
	}
	if errors.Is(err, compaction.ErrNoRoom) {
		err = fmt.Errorf("%w (the window is %d tokens, of which instructions and tools take %d); "+
			"resume with a model that has a larger one, or --disable some providers", err, d.Settings.ContextWindow, d.countPrompt(d.prompt))
	}
	if err != nil {
		return nil, asFault(err, agent.FaultPermanent)
	}
	return messages, nil
}
