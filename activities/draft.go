package activities

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/payload"
	"github.com/harness/harness/internal/transcript"
)

// notePrefix tells the model that a message in the user's role is not the user's.
const notePrefix = "[automatic note] "

// draft is the entry after the head, while it is being written.
type draft struct {
	*visit
	entry  agent.Entry
	prompt agent.Prompt
	// messages are what the model will see: the view's, and then the entry's.
	messages []agent.Message
}

// draft begins the next entry with what has come in since the head: the results
// of its calls in their order, then notes, then the inbox. Tools write only to
// the journal, so however they ran, the transcript stays one chain.
func (v *visit) draft(ctx context.Context, in payload.Step) (*draft, error) {
	last := v.view.Last
	d := &draft{visit: v, prompt: v.view.Prompt, messages: slices.Clip(v.view.Messages), entry: agent.Entry{
		Seq: last.Seq + 1, Step: last.Step, Base: max(last.Base, 1), Mode: v.Settings.Mode,
		Edition: v.edition, Scale: last.Scale, State: agent.State{},
	}}
	if last.Edition != v.edition && !reflect.DeepEqual(d.prompt, v.kit.prompt) {
		d.prompt, d.entry.Prompt = v.kit.prompt, &v.kit.prompt
	}
	if err := d.addResults(ctx); err != nil {
		return nil, stored(err)
	}
	if len(in.Inbox) > 0 || last.Mode != v.Settings.Mode {
		notes, err := d.notes(ctx, d.messages)
		if err != nil {
			return nil, err
		}
		d.add(notes...)
	}
	for _, m := range in.Inbox {
		text, err := v.text(ctx, m)
		if err != nil {
			return nil, err
		}
		if m.Kind == agent.KindNote {
			text = notePrefix + text
		}
		d.add(agent.Message{Role: agent.RoleUser, Kind: m.Kind, ID: m.ID, From: m.From, Text: text})
	}
	return d, nil
}

func (d *draft) addResults(ctx context.Context) error {
	for i, call := range d.view.OpenCalls() {
		id := agent.CallID{Key: d.Key, Entry: d.Head, Position: i}
		attempt, err := d.Store.Lookup(ctx, id)
		if err != nil {
			return err
		}
		if attempt.Outcome == nil { // its workflow was terminated
			outcome, _, err := withdraw(ctx, d.Store, id)
			if err != nil {
				return err
			}
			attempt.Outcome = &outcome
		}
		d.add(transcript.Result(call, *attempt.Outcome))
		maps.Copy(d.entry.State, attempt.Outcome.State)
	}
	d.State = d.State.With(d.entry.State)
	return nil
}

// add stores messages whole, and shows the model what fits.
func (d *draft) add(messages ...agent.Message) {
	for _, m := range messages {
		m.Ref, m.Tokens = transcript.Ref(d.entry.Seq, len(d.entry.Messages)), 0
		shown := d.admit(m)
		if shown.Text == m.Text {
			m.Tokens = shown.Tokens
		}
		d.entry.Messages, d.messages = append(d.entry.Messages, m), append(d.messages, shown)
	}
}

// notes returns the providers' notes that differ from their latest among messages.
func (d *draft) notes(ctx context.Context, messages []agent.Message) (notes []agent.Message, err error) {
	latest := map[string]string{}
	for _, m := range messages {
		if m.Kind == agent.KindNote {
			latest[m.From] = m.Text
		}
	}
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		gone := note(name, "The earlier note on the "+name+" no longer applies.")
		if name != "" && latest[name] != gone.Text && !slices.ContainsFunc(d.kit.Providers, func(p agent.Provider) bool { return p.Name == name }) {
			notes = append(notes, gone)
		}
	}
	for _, p := range d.kit.Providers {
		if p.Note == nil {
			continue
		}
		text, err := shielded(func() (string, error) { return p.Note(ctx, d.Session) })
		if err != nil {
			return nil, &agent.ModelError{Fault: agent.FaultTransient, Message: fmt.Sprintf("provider %s: %v", p.Name, err)}
		}
		if text != "" && notePrefix+text != latest[p.Name] {
			notes = append(notes, note(p.Name, text))
		}
	}
	return notes, nil
}

func note(from, text string) agent.Message {
	return agent.Message{Role: agent.RoleUser, Kind: agent.KindNote, From: from, Text: notePrefix + text}
}

func tokens(messages []agent.Message) (sum int) {
	for i := range messages {
		sum += messages[i].Tokens
	}
	return sum
}

func (d *draft) scale() float64 { return cmp.Or(d.entry.Scale, 1) }

// size is the request's size in the endpoint's tokens, as far as we can tell.
func (d *draft) size() int {
	return int(float64(d.countPrompt(d.prompt)+tokens(d.messages)) * d.scale())
}

// budget is how many tokens, by our count, the messages may take.
func (d *draft) budget() int {
	return int(float64(d.Settings.ContextWindow-d.reserve())/d.scale()) - d.countPrompt(d.prompt)
}

// commit stores the entry, unless another attempt was first, and returns the one that stands.
func (a *Activities) commit(d *draft) (agent.Entry, error) {
	d.entry.Time = time.Now().UTC()
	entry, err := keep(a, func(ctx context.Context) (agent.Entry, error) { return a.Store.Append(ctx, d.Key, d.entry) })
	if err != nil {
		return entry, stored(err)
	}
	d.remember(d.view.Next(entry, d.admit))
	return entry, nil
}

// announce shows viewers the messages that have reached the model. Every attempt
// does so, since an earlier one may have had fewer, or crashed before it could.
func (d *draft) announce() {
	for _, m := range d.entry.Messages {
		if m.IsRequest() || m.Kind == agent.KindFeedback {
			d.publish(agent.Event{Type: agent.EventMessage, Step: d.entry.Step, ID: m.ID, From: m.From, Text: preview(m.Text)})
		}
	}
}
