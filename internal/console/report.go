package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// Status returns a session's status as labelled lines.
func (s Style) Status(status signals.Status) string {
	var lines []string
	field := func(label, value string) {
		if value != "" {
			lines = append(lines, s.Dim(fmt.Sprintf("%-9s", label))+strings.ReplaceAll(value, "\n", "\n         "))
		}
	}
	field("session", s.Bold(text.Safe(status.ID)))
	field("task", text.Line(status.Title, 200))
	field("state", s.Phase(status.State))
	field("reason", text.Line(status.Reason, 1000))
	field("parent", text.Safe(status.Parent))
	field("agent", text.Safe(status.Agent))
	field("model", text.Safe(status.Model))
	field("folder", text.Safe(status.Dir))
	field("mode", text.Safe(status.Mode))
	field("usage", Usage(status.Steps, status.Usage))
	if status.Queued > 0 {
		field("queued", Count(status.Queued, "message"))
	}
	field("rules", Rules(status.Rules))
	field("todos", s.Todos(status.Todos))
	field("tasks", each(status.Tasks, s.Task))
	field("pending", each(status.Pending, func(r signals.Request) string {
		return s.Request(status.ID, r) + "\n" + howToAnswer(status.ID, r)
	}))
	field("ignored", each(status.Ignored, func(why string) string { return text.Line(why, 300) }))
	field("answer", text.Line(status.Answer, 300))
	return strings.Join(lines, "\n")
}

// Heading returns what a viewer who joins a session needs to know first.
func (s Style) Heading(status signals.Status) string {
	heading := s.Dim("session "+text.Safe(status.ID)+" · ") + text.Line(status.Title, 100)
	if len(status.Todos) > 0 && !status.State.Ended() {
		heading += "\n" + indent("  ", each(status.Todos, s.Todo))
	}
	return heading
}

func each[T any](items []T, format func(T) string) string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = format(item)
	}
	return strings.Join(lines, "\n")
}

// Todos returns a plan under its progress, or "" if there is none.
func (s Style) Todos(todos []agent.Todo) string {
	if len(todos) == 0 {
		return ""
	}
	return Progress(todos) + " complete\n" + each(todos, s.Todo)
}

// Rules returns one rule a line, in the order in which they decide.
func Rules(r agent.Rules) string {
	labelled := func(label string, rules []agent.Rule) string {
		return each(rules, func(rule agent.Rule) string { return label + text.Safe(string(rule)) })
	}
	lists := []string{labelled("deny  ", r.Deny), labelled("ask   ", r.Ask), labelled("allow ", r.Allow)}
	return strings.Join(slices.DeleteFunc(lists, func(list string) bool { return list == "" }), "\n")
}

// Row is a session in a list.
type Row struct {
	ID      string      `json:"id"`
	Parent  string      `json:"parent,omitempty"`
	State   agent.Phase `json:"state"`
	Reason  string      `json:"reason,omitempty"`
	Title   string      `json:"title"`
	Dir     string      `json:"dir,omitempty"`
	Steps   int         `json:"steps"`
	Usage   agent.Usage `json:"usage"`
	Created time.Time   `json:"created"`
	Updated time.Time   `json:"updated"`

	depth int
}

// Rows keeps the order of the records, but puts each background agent under its
// parent if that is among them.
func Rows(records []agent.Record) []Row {
	listed, children := make(map[agent.Key]bool, len(records)), map[agent.Key][]int{}
	for i := range records {
		listed[records[i].Key] = true
	}
	for i := range records {
		var parent agent.Key
		if listed[records[i].Parent] {
			parent = records[i].Parent
		}
		children[parent] = append(children[parent], i)
	}
	rows := make([]Row, 0, len(records))
	var add func(key agent.Key, id string, depth int)
	add = func(key agent.Key, id string, depth int) {
		for _, i := range children[key] {
			r := &records[i]
			rows = append(rows, Row{
				ID: r.ID, Parent: id, State: cmp.Or(r.Phase, agent.Running), Reason: r.Reason, Title: r.Title, Dir: r.Settings.Dir,
				Steps: r.Steps, Usage: r.Usage, Created: r.Created, Updated: r.Updated, depth: depth,
			})
			add(r.Key, r.ID, depth+1)
		}
	}
	add("", "", 0)
	return rows
}

// List returns a table of sessions, or "" if there are none.
func (s Style) List(rows []Row, now time.Time) string {
	if len(rows) == 0 {
		return ""
	}
	width := len("ID")
	for _, r := range rows {
		width = max(width, 2*r.depth+len(r.ID))
	}
	var b strings.Builder
	b.WriteString(s.Dim(fmt.Sprintf("%-*s  %-9s  %5s  %-14s  %s", width, "ID", "STATE", "STEPS", "UPDATED", "TASK")))
	for _, r := range rows {
		fmt.Fprintf(&b, "\n%-*s  %s%*s  %5d  %-14s  %s", width, strings.Repeat("  ", r.depth)+text.Safe(r.ID),
			s.Phase(r.State), 9-len(r.State), "", r.Steps, humanize.RelTime(r.Updated, now, "ago", "ahead"), text.Line(r.Title, 60))
	}
	return b.String()
}
