package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/chat"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/service"
	"github.com/harness/harness/providers/mode"
	"github.com/harness/harness/signals"
)

// addChat makes the bare command open the chat. Given a pipe, it is run.
func addChat(root *cobra.Command) {
	run := runCommand()
	root.Flags().AddFlagSet(run.Flags())
	root.Long = root.Short + ".\n\nWith no command, starter opens a chat in this folder. It takes the flags of run."
	open := reading(func(ctx context.Context, a *app, _ []string) (err error) {
		id, _ := root.Flags().GetString("id")
		if latest, _ := root.Flags().GetBool("continue"); latest {
			if id, err = a.latest(ctx); err != nil {
				return err
			}
		}
		s := a.client.Session(id)
		record, err := s.Record(ctx)
		if errors.Is(err, agent.ErrNotFound) {
			return a.chat(ctx, chat.Config{ID: s.ID()}, "")
		} else if err != nil {
			return err
		}
		return a.continueChat(ctx, s, record)
	})
	root.RunE = func(cmd *cobra.Command, args []string) error {
		input, _ := os.Stdin.Stat()
		json, _ := cmd.Flags().GetBool("json")
		switch {
		case onScreen() && !json && !cmd.Flags().Changed("detach"):
			return open(cmd, args)
		case cmd.Flags().NFlag() == 0 && (input == nil || input.Mode()&os.ModeCharDevice != 0):
			return cmd.Help()
		}
		return run.RunE(cmd, args)
	}
}

// onScreen reports whether a person is at a terminal that can show the chat.
func onScreen() bool {
	return console.IsTerminal(os.Stdin) && console.IsTerminal(os.Stdout) && console.IsTerminal(os.Stderr) && os.Getenv("TERM") != "dumb"
}

// continueChat has the flags hold at once for a session that is at work. Any
// other gets them with its next message, since they would set it going.
func (a *app) continueChat(ctx context.Context, s *harness.Session, record agent.Record) error {
	cfg := chat.Config{ID: s.ID(), Exists: true}
	if record.Phase.Ended() || record.Phase == agent.Paused {
		flags, err := a.cfg.Resume(agent.Record{})
		if err != nil {
			return err
		}
		cfg.Chosen = agent.Settings{Mode: flags.Mode, Model: flags.Model}
		return a.chat(ctx, cfg, s.ID())
	}
	changes, err := a.cfg.Resume(record)
	if err == nil && !reflect.ValueOf(changes).IsZero() {
		if err = a.ensureHost(ctx); err == nil {
			err = s.Resume(ctx, changes)
		}
	}
	if err != nil {
		return err
	}
	return a.chat(ctx, cfg, "")
}

// attachChat opens the chat on a session that must exist.
func (a *app) attachChat(ctx context.Context, s *harness.Session) error {
	if _, err := s.Record(ctx); err != nil {
		if _, err := s.Status(ctx); err != nil { // a cluster's client may have no store
			return err
		}
	}
	return a.chat(ctx, chat.Config{ID: s.ID(), Exists: true}, "")
}

// chat completes cfg and runs it. owed names a session that has yet to get the flags.
func (a *app) chat(ctx context.Context, cfg chat.Config, owed string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cfg.Client, cfg.Starter = a.client, &chatStarter{app: a, life: ctx, owed: owed}
	cfg.Dir, cfg.Model, cfg.Style, cfg.Reasoning = a.cfg.Project.Dir, a.cfg.Session.Model, a.style, a.cfg.ShowReasoning
	modes := mode.Defaults()
	profile, err := a.cfg.Profile()
	if err == nil {
		modes = profile.Modes()
		_, err = a.cfg.Defaults(profile)
	}
	if err != nil && !cfg.Exists && a.client.Embedded() && a.cfg.TaskQueue == signals.DefaultTaskQueue {
		return err // better now than after the task has been typed
	}
	for _, m := range modes {
		cfg.Modes = append(cfg.Modes, m.Name)
	}
	cfg.Mode = cmp.Or(a.cfg.Session.Mode, modes[0].Name)
	a.showWarnings()
	cfg.Notices = a.divertWarnings(ctx)
	return chat.Run(ctx, cfg)
}

// chatStarter is a [chat.Starter] with this command's settings and host.
type chatStarter struct {
	*app
	life    context.Context // of the chat
	keeping atomic.Bool
	// owed names the session that has yet to get the command's flags. It gets them
	// once, or they would undo what is chosen in the chat afterwards.
	owed string
}

func (c *chatStarter) Wake(ctx context.Context) error {
	if !c.client.Embedded() {
		return nil
	}
	if _, err := c.home.Host(); err == nil && c.keeping.Load() {
		return nil
	}
	if err := c.ensureHost(ctx); err != nil {
		return c.home.Explain(err)
	}
	if !c.keeping.Swap(true) {
		go func() {
			defer c.keeping.Store(false)
			if err := service.Keep(c.life, c.home, c.ensureHost, c.warn); err != nil {
				c.warn(fmt.Sprintf("the host did not start: %v; the next message tries again", err))
			}
		}()
	}
	return nil
}

func (c *chatStarter) Start(ctx context.Context, s *harness.Session, task string, chosen agent.Settings) error {
	_, err := c.begin(ctx, s, task, chosen)
	return err
}

func (c *chatStarter) Refresh(ctx context.Context, s *harness.Session) (agent.Settings, error) {
	record, _ := s.Record(ctx) // a cluster's client may have no store
	changes, err := c.changesFor(record)
	c.showWarnings()
	switch {
	case err == nil && s.ID() == c.owed:
		c.owed = ""
		return changes, nil
	case record.Settings.Profile == "" && changes.Profile != "": // an imported session
		return changes, err
	case c.cfg.Source("model") == config.FromFlag:
		return agent.Settings{Profile: changes.Profile}, err
	}
	return agent.Settings{Profile: changes.Profile, Model: changes.Model}, err // one that was mended
}
