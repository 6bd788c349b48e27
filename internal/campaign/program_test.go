//go:build linux

package campaign

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/model"
	"github.com/harness/harness/providers/shell"
	"github.com/harness/harness/store"
	"github.com/harness/harness/worker/embedded"
)

const (
	// forgetVariable, if set, gives the program a journal that forgets.
	forgetVariable = "CAMPAIGN_FORGET"
	// ready is what the program prints once its worker runs.
	ready = "the worker is ready"
)

// serve is the program under test: the embedded host, or a worker of a cluster.
func serve(role string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	logger, err := zap.NewProduction()
	if err != nil {
		return err
	}
	if role == roleHost {
		return embedded.Run(ctx, "", logger, func(c client.Client, identity string) (func(), error) {
			return work(ctx, identity, harness.WithTemporal(c))
		})
	}
	stopWorker, err := work(ctx, "", harness.WithLogger(logger))
	if err != nil {
		return err
	}
	<-ctx.Done()
	stopWorker()
	return nil
}

func work(ctx context.Context, identity string, options ...harness.Option) (stop func(), err error) {
	dir := home.Default(os.Getenv)
	if os.Getenv(forgetVariable) != "" {
		db, err := store.Open(ctx, dir.StorePath())
		if err != nil {
			return nil, err
		}
		options = append(options, harness.WithStore(forgetful{db}))
	}
	c, err := harness.Connect(ctx, options...)
	if err != nil {
		return nil, err
	}
	endpoint := model.FromEnv(os.Getenv)
	endpoint.IdleTimeout.Duration = time.Second
	scripted, err := model.New(endpoint)
	if err != nil {
		return nil, err
	}
	commands := []agent.Provider{shell.New(shell.Config{JobsDir: dir.JobsDir()})}
	resolve, err := c.Agents(harness.Config{
		Model: scripted, Tools: tools, Providers: commands,
		Background: []harness.Config{{Name: helper, Tools: tools, Providers: commands}},
	})
	if err != nil {
		return nil, err
	}
	if stop, err = c.Work(ctx, resolve, harness.WorkerOptions{Identity: identity}); err == nil {
		fmt.Println(ready)
	}
	return stop, err
}

// The tools, one for each way in which a call with a side effect can be run.
const (
	toolPlain      = "plain"
	toolShort      = "short"
	toolGuarded    = "guarded"
	toolIdempotent = "idempotent"
	toolShell      = "run_shell"
	helper         = "helper"
)

var tools = []agent.Tool{
	agent.NewTool(toolPlain, "", effect(newToken)),
	agent.NewTool(toolShort, "", effect(newToken), agent.Short),
	agent.NewTool(toolGuarded, "", effect(newToken), agent.Short, agent.NeedsApproval),
	agent.NewTool(toolIdempotent, "", effect(func(call *agent.Call) string { return call.Key }), agent.Idempotent),
}

func newToken(*agent.Call) string { return rand.Text() }

type effectArgs struct {
	Name string `json:"name"`
}

// effect writes to the ledger, where lines with the same token count as one. It
// takes a while before and after that, so that kills land on both sides.
func effect(token func(*agent.Call) string) func(context.Context, effectArgs) (string, error) {
	return func(ctx context.Context, in effectArgs) (string, error) {
		call := agent.CallFrom(ctx)
		time.Sleep(10 * time.Millisecond)
		err := note(call.Session.Settings.Dir, ran, in.Name, token(call))
		time.Sleep(40 * time.Millisecond)
		return "did " + in.Name, err
	}
}

// The ledger is a file in the workspace, of which the harness knows nothing.
// Tools note there that they ran, and the user what it is about to approve.
const (
	ledgerFile = "ledger"
	ran        = "ran"
	approved   = "approved"
)

func note(workspace, what, name, token string) error {
	f, err := os.OpenFile(filepath.Join(workspace, ledgerFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, what, name, token)
	return errors.Join(err, f.Close())
}

// forgetful is a store whose journal does not record that a call has started.
type forgetful struct{ agent.Store }

func (forgetful) Claim(_ context.Context, _ agent.CallID, owner, _ string) (agent.Attempt, error) {
	return agent.Attempt{Owner: owner}, nil
}

func (forgetful) Renew(context.Context, agent.CallID, string) (bool, error) { return true, nil }
