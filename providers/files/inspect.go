package files

import (
	"context"
	"io/fs"

	"github.com/harness/harness/agent"
)

// locate finds the place that a call names in its session's workspace.
func (p *provider) locate(ctx context.Context, raw string, how access) (*workspace, place, error) {
	w, err := p.workspace(ctx)
	if err != nil {
		return nil, place{}, err
	}
	at, err := w.locate(raw, how)
	return w, at, about(raw, err)
}

// inspect says what a call would do with a path. It fails only for what is
// wrong with the path itself: the calls of a batch are inspected ahead of their
// turn, so an earlier one may yet create the file or move a link.
func (p *provider) inspect(ctx context.Context, raw string, how access) (agent.Intent, place, error) {
	w, err := p.workspace(ctx)
	if err != nil {
		return agent.Intent{}, place{}, err
	}
	name, err := w.clean(raw, how)
	if err != nil {
		return agent.Intent{}, place{}, about(raw, err)
	}
	at, err := w.locate(raw, how)
	if err != nil {
		at = place{name, name}
	}
	intent := agent.Intent{Subjects: at.subjects()}
	if at.real != at.named {
		intent.Summary = at.named + " -> " + at.real
	}
	_ = w.with(at.real, func(_ folder, entry fs.FileInfo) error { // a missing file is not slow
		intent.Slow = entry.Size() > slowSize
		return nil
	})
	return intent, at, nil
}

func (p *provider) inspectRead(ctx context.Context, in readArgs) (agent.Intent, error) {
	intent, at, err := p.inspect(ctx, in.FileName, reading)
	if at.holdsSecrets() {
		intent.Approval = agent.ApprovalNeeded
	}
	return intent, err
}

func (p *provider) inspectLs(ctx context.Context, in lsArgs) (agent.Intent, error) {
	intent, _, err := p.inspect(ctx, in.Directory, reading)
	return intent, err
}

func (p *provider) inspectGrep(ctx context.Context, in grepArgs) (agent.Intent, error) {
	intent, at, err := p.inspect(ctx, in.Directory, reading)
	intent.Summary = in.RegexPattern + " in " + at.named
	return intent, err
}
