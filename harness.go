// Package harness runs agents that outlive their process. A session is a
// Temporal workflow, so it goes on after a crash, waits weeks for an approval
// at no cost, and never runs a side effect twice.
//
// [New] assembles an agent with todos, modes, memory, approvals and compaction
// switched on, and makes this program its worker:
//
//	a, err := harness.New(ctx, harness.Config{Tools: []agent.Tool{weather}}, harness.WithHost(embedded.Host))
//	...
//	defer a.Close()
//	status, err := a.Run(ctx, "Do I need a coat in Oslo?")
//
// [Connect] only drives sessions that some other process works on. Package
// [github.com/harness/harness/agent] has tools, providers and the rest of
// the vocabulary.
package harness

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/harness/harness/agent"
)

// Agent is an agent that this program is the worker of. While it is open, it
// also carries on the sessions that an earlier run of the program left.
type Agent struct {
	*Client
	stop      func()
	providers []agent.Provider
}

// New checks an agent, connects to Temporal and starts a worker. Its task queue
// is the agent's name or, without one, the program's.
func New(ctx context.Context, cfg Config, opts ...Option) (*Agent, error) {
	queue := WithTaskQueue(cmp.Or(cfg.Name, filepath.Base(os.Args[0])))
	c, err := Connect(ctx, append([]Option{queue}, opts...)...)
	if err != nil {
		return nil, err
	}
	a := &Agent{Client: c}
	resolve, err := c.Agents(cfg)
	if err == nil && cfg.Model == nil && cmp.Or(cfg.Settings.Model, c.getenv("HARNESS_MODEL")) == "" {
		err = errors.New("harness: Config.Model: there is no model: set it, or HARNESS_MODEL")
	}
	if err == nil {
		a.stop, err = c.Work(ctx, resolve, WorkerOptions{})
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	for _, member := range cfg.family() {
		a.providers = append(a.providers, member.Providers...)
	}
	return a, nil
}

// Run is [Session.Run] on a new session, whose id is in the status.
func (a *Agent) Run(ctx context.Context, task string) (Status, error) {
	return a.Session("").Run(ctx, task)
}

// Close stops the worker. Open sessions wait for the program's next run.
func (a *Agent) Close() error {
	a.stop()
	var errs []error
	for _, p := range a.providers {
		if p.Close != nil {
			errs = append(errs, p.Close())
		}
	}
	return errors.Join(append(errs, a.Client.Close())...)
}
