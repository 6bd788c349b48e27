package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/builtin"
	"github.com/harness/harness/internal/config"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/model"
)

// modelPatience allows for a local server that has yet to load its model.
const modelPatience = 2 * time.Minute

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Show where each setting comes from, and check the model, host and sandbox",
		Long:    "Doctor makes one small call to the model, starts nothing, and exits 1 if a check fails.",
		Example: "  starter doctor\n  starter doctor --endpoint ollama --model qwen3",
		Args:    positional(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load(config.Options{Flags: cmd.Flags()})
			if err != nil {
				return err
			}
			return examine(cmd.Context(), cmd.OutOrStdout(), cfg)
		},
	}
	config.AddFlags(cmd.Flags(), config.Resume)
	return cmd
}

// doctor prints each finding as it is made, since the model may take a while.
type doctor struct {
	out    io.Writer
	cfg    *config.Config
	failed bool
}

func examine(ctx context.Context, out io.Writer, cfg *config.Config) error {
	d := &doctor{out: out, cfg: cfg}
	if err := d.settings(); err != nil {
		return err
	}
	profile, err := cfg.Profile()
	if err == nil {
		_, err = cfg.Defaults(profile)
	}
	for _, warning := range cfg.Warnings {
		d.say("note", "settings", warning)
	}
	if d.check("settings", err, "") {
		d.say("ok", "agents", strings.Join(append([]string{config.DefaultAgent}, profile.Delegates()...), ", "))
	}
	d.sandbox()
	if cluster := d.temporal(ctx); cluster {
		d.say("note", "cluster", "sessions use their worker's endpoint and sandbox; run doctor there to check those")
	}
	if err == nil {
		d.model(ctx, profile.Model)
	}
	if d.failed {
		return exitCode(console.ExitError)
	}
	return nil
}

func (d *doctor) say(verdict, subject, finding string) {
	_, _ = fmt.Fprintf(d.out, "%-5s %-9s %s\n", verdict, subject, text.Line(finding, 1000))
}

// check reports a failure, or else the finding if there is one.
func (d *doctor) check(subject string, err error, finding string) bool {
	if err != nil {
		d.failed = true
		d.say("FAIL", subject, err.Error())
	} else if finding != "" {
		d.say("ok", subject, finding)
	}
	return err == nil
}

func (d *doctor) settings() error {
	trusted := "not trusted"
	if d.cfg.Project.Trusted {
		trusted = "trusted"
	}
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	for _, o := range slices.Concat([]config.Origin{
		{Key: "SETTING", Value: "VALUE", Source: "FROM"},
		{Key: "home", Value: d.cfg.Home},
		{Key: "user config", Value: d.cfg.UserDir},
		{Key: "project", Value: d.cfg.Project.Dir + " (" + trusted + ")"},
	}, d.cfg.Origins(), []config.Origin{{Key: "all others", Source: "default"}}) {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", text.Line(o.Key, 60), text.Line(o.Value, 200), text.Line(o.Source, 400))
	}
	_, _ = fmt.Fprintln(table)
	return table.Flush()
}

func (d *doctor) sandbox() {
	info := builtin.Executor(d.cfg.Values).Describe()
	if !info.Confined {
		d.say("note", "sandbox", "commands run with all your rights: "+info.Summary)
		return
	}
	d.say("ok", "sandbox", info.Summary)
	for _, gap := range info.Gaps {
		d.say("note", "sandbox", gap)
	}
}

// temporal checks the store and the host or cluster, and reports which it is.
func (d *doctor) temporal(ctx context.Context) (cluster bool) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	dir := home.Dir(d.cfg.Home)
	c, err := connect(ctx, d.cfg)
	if !d.check("store", cmp.Or(dir.CheckSpace(), err), "") {
		return false
	}
	defer func() { _ = c.Close() }()
	subject, finding := "cluster", "Temporal answers"
	if c.Embedded() {
		host, err := dir.Host()
		if errors.Is(err, home.ErrNoHost) {
			d.say("ok", "host", "not running; the first command that needs it starts it")
			return false
		}
		subject, finding = "host", fmt.Sprintf("pid %d answers at %s; its log is %s", host.PID, host.Address, dir.LogPath())
	}
	temporal, err := c.Temporal(ctx)
	if err == nil {
		_, err = temporal.CheckHealth(ctx, &client.CheckHealthRequest{})
	}
	d.check(subject, err, finding)
	return !c.Embedded()
}

// model asks for one tool call, which no agent can work without.
func (d *doctor) model(ctx context.Context, cfg model.Config) {
	m, err := model.New(cfg)
	if !d.check("endpoint", err, "") {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, modelPatience)
	defer cancel()
	probe := agent.ToolSpec{
		Name: "report_ready", Description: "Report that you are ready.",
		Schema: []byte(`{"type":"object","properties":{"word":{"type":"string"}},"required":["word"]}`),
	}
	reply, err := m.Complete(ctx, agent.Request{
		Prompt:   agent.Prompt{Tools: []agent.ToolSpec{probe}},
		Messages: []agent.Message{{Role: agent.RoleUser, Text: `Call the tool report_ready with the word "ready".`}},
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s gave no reply within %v: check that it has the model loaded", m.URL(), modelPatience)
	}
	if !d.check("endpoint", err, fmt.Sprintf("%s answers as %s, over the %s API", m.URL(), m.Name(), m.API())) {
		return
	}
	if !slices.ContainsFunc(reply.Message.Calls, func(call agent.ToolCall) bool { return call.Name == probe.Name }) {
		err = errors.New("the model did not call the tool that it was asked to: choose one trained for tools, and turn tool calling on in the server")
	}
	d.check("tools", err, "the model calls tools")

	switch set, found := d.cfg.Session.ContextWindow, m.Window(ctx, ""); {
	case set > found && found > 0:
		d.say("note", "window", fmt.Sprintf("context-window is %d tokens, but the model has only %d", set, found))
	case set > 0:
		d.say("ok", "window", fmt.Sprintf("%d tokens, as set", set))
	case found > 0:
		d.say("ok", "window", fmt.Sprintf("%d tokens", found))
	default:
		d.say("note", "window", "not known, so a cautious default applies: set context-window")
	}
}
