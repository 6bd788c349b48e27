package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/harness/harness"
	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/console"
	"github.com/harness/harness/internal/text"
)

// command is a slash command.
type command struct {
	name, argument, help string
	// needsSession means that there is nothing to do before the first message.
	needsSession bool
	run          func(m *model, argument string)
}

func commands() []command {
	return []command{
		{"/todos", "", "show the todos", true, (*model).todos},
		{"/mode", "[NAME]", "show or switch the mode", false, (*model).setMode},
		{"/model", "[NAME]", "show or switch the model", false, (*model).setModel},
		{"/compact", "", "shorten the context", true, (*model).compact},
		{"/status", "", "show where the session stands", true, func(m *model, _ string) { m.say(m.Style.Status(m.status)) }},
		{"/fork", "[STEP]", "branch the conversation, and go on in the branch", true, (*model).fork},
		{"/new", "", "begin another session; this one goes on", false, (*model).renew},
		{"/resume", "[ID]", "switch to another session", false, (*model).resume},
		{"/export", "[FILE]", "save the transcript as Markdown, or FILE.json for import", true, (*model).export},
		{"/help", "", "list commands and keys", false, (*model).help},
		{"/exit", "", "leave; the work goes on", false, func(m *model, _ string) { m.leave() }},
	}
}

// aliases are the names that other agents have taught people.
var aliases = map[string]string{"/quit": "/exit", "/clear": "/new", "/models": "/model", "/sessions": "/resume"}

// parseCommand tells a command from a message, which may start with a path.
func parseCommand(line string) (name, argument string, ok bool) {
	name, argument, _ = strings.Cut(strings.TrimSpace(line), " ")
	return strings.ToLower(name), strings.TrimSpace(argument), strings.HasPrefix(name, "/") && !strings.ContainsAny(name[1:], "/.*\n")
}

func matching(prefix string) []command {
	return slices.DeleteFunc(commands(), func(c command) bool { return !strings.HasPrefix(c.name, prefix) })
}

// completions returns the commands whose name is being typed.
func (m *model) completions() []command {
	if typed := m.input.area.Value(); strings.HasPrefix(typed, "/") {
		return matching(strings.ToLower(typed))
	}
	return nil
}

// command runs the first that starts with name, as the completions list them.
func (m *model) command(name, argument string) {
	switch found := matching(cmp.Or(aliases[name], name)); {
	case len(found) == 0:
		m.fail("there is no command " + name + ": /help lists them")
	case found[0].needsSession && !m.started:
		m.note("There is no session yet: the first message starts one.")
	default:
		found[0].run(m, argument)
	}
}

func (m *model) commandRows(list []command) (rows []string) {
	for _, c := range list {
		rows = append(rows, m.Style.Cyan(fmt.Sprintf("%-16s", c.name+" "+c.argument))+m.Style.Dim(c.help))
	}
	return rows
}

func (m *model) help(string) {
	rows := append(m.commandRows(commands()), "")
	for _, key := range keys {
		rows = append(rows, m.Style.Cyan(fmt.Sprintf("%-16s", key[0]))+m.Style.Dim(key[1]))
	}
	m.say(strings.Join(rows, "\n"))
}

func (m *model) todos(string) {
	m.say(cmp.Or(m.Style.Todos(m.status.Todos), m.Style.Dim("There are no todos.")))
}

func (m *model) compact(string) {
	session := m.session
	m.note("Compacting before the next step.")
	m.do(func(ctx context.Context) (outcome, error) { return nil, session.Compact(ctx) })
}

func (m *model) fork(argument string) {
	step, err := strconv.Atoi(cmp.Or(argument, "0"))
	if err != nil {
		m.fail("/fork takes the number of a step, as `starter show` gives them")
		return
	}
	origin := m.session
	m.do(func(ctx context.Context) (outcome, error) {
		fork, err := origin.Fork(ctx, step, "")
		return func() {
			m.note("Forked from " + origin.ID() + ". The workspace's files are shared, not rolled back.")
			m.open(fork.ID())
		}, err
	})
}

func (m *model) renew(string) {
	if m.started {
		m.note("/resume " + m.session.ID() + " comes back to this session.")
	}
	m.switchTo("")
	m.greet()
}

func (m *model) resume(id string) {
	present := m.session.ID()
	m.do(func(ctx context.Context) (outcome, error) {
		if id != "" {
			_, err := m.Client.Session(id).Status(ctx)
			return func() { m.open(id) }, err
		}
		records, err := m.Client.List(ctx, agent.Filter{Dir: m.Dir, Roots: true, Limit: recentSessions})
		return func() { m.offer(slices.DeleteFunc(records, func(r agent.Record) bool { return r.ID == present })) }, err
	})
}

func (m *model) offer(records []agent.Record) {
	if len(records) == 0 {
		m.note("No other session has run in this folder. /resume ID opens any.")
		return
	}
	rows := console.Rows(records)
	table := strings.Split(console.Style{}.List(rows, m.now()), "\n")
	m.prompt = &prompt{title: m.Style.Dim("  " + table[0]), table: true}
	for i, row := range rows {
		m.prompt.options = append(m.prompt.options, option{label: table[i+1], choose: func() { m.open(row.ID) }})
	}
}

func (m *model) export(path string) {
	session := m.session
	path = cmp.Or(path, session.ID()+".md")
	m.load(func(ctx context.Context) outcome {
		if err := export(ctx, session, path); err != nil {
			return func() { m.fail(err.Error()) }
		}
		return func() { m.note("Saved " + text.Line(path, 500) + ".") }
	})
}

// export replaces no file, and leaves none behind if it fails.
func export(ctx context.Context, s *harness.Session, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists already: give /export another name", path)
	} else if err != nil {
		return err
	}
	if strings.EqualFold(filepath.Ext(path), ".json") {
		err = s.Export(ctx, file)
	} else {
		err = console.Style{}.WriteTranscript(file, console.Markdown, s.Transcript(ctx, 1))
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
