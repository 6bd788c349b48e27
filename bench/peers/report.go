package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type report struct {
	Date     time.Time `json:"date"`
	Smoke    bool      `json:"smoke,omitempty"`
	Versions []string  `json:"versions"`
	Results  []result  `json:"results"`
}

// find returns the zero result for a cell that was not run.
func (r report) find(workload string, e entrant) result {
	for _, res := range r.Results {
		if res.Cell == workload+"/"+e.String() {
			return res
		}
	}
	return result{}
}

func (r report) write(dir string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	save := func(name, content string) error {
		return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)
	}
	return errors.Join(err, save("peers.json", string(data)+"\n"), save("peers.md", r.markdown()), save("peers.svg", r.chart()))
}

// A target is a ratio by which our cell of one workload is to beat the best of some peers' cells.
type target struct {
	title        string
	ratio        float64
	metric       metric
	ours, theirs string
	peers        []entrant
}

var (
	durable      = []entrant{loop, agents}
	durableStock = []entrant{loopStock, agentsStock}

	targets = []target{
		{"Step cost, same server, short tool", 3, stepCost, "short", "short", durable},
		{"Step cost, same server, open-ended tool", 2, stepCost, "open", "open", durable},
		{"Step cost out of the box: our short tool, their regular activity", 20, stepCost, "short", "open", durableStock},
		{"Step cost out of the box: our short tool, their local activity", 20, stepCost, "short", "short", durableStock},
		{"Step cost out of the box, open-ended tool", 20, stepCost, "open", "open", durableStock},
		{"Steps a second, 50 sessions of 20 steps", 3, throughput, "sessions", "sessions", durable},
		{"Steps a second, 50 sessions of 100 steps", 3, throughput, "sessions100", "sessions100", durable},
		{"History at step 100", 100, historySize, "short", "short", durable},
		{"Resume after a kill", 5, resume, "kill", "kill", durable},
		{"Prompt tokens outside the cached prefix", 5, uncached, "window", "window", []entrant{microsoft}},
	}
)

// advantage is how many times better a is than b.
func (m metric) advantage(a, b float64) float64 {
	if m.higher {
		return a / b
	}
	return b / a
}

func (r report) judge(t target) []string {
	var best float64
	rival := "not measured"
	for _, peer := range t.peers {
		if v := r.find(t.theirs, peer).value(t.metric); v > 0 && (best == 0 || t.metric.advantage(v, best) > 1) {
			best, rival = v, fmt.Sprintf("%s: %s %s", peer.label, digits(v), t.metric.unit)
		}
	}
	row := []string{t.title, fmt.Sprint(t.ratio, "x"), rival}
	for _, us := range []entrant{cli, library} {
		verdict := "not measured"
		if v := r.find(t.ours, us).value(t.metric); v > 0 && best > 0 {
			ratio := t.metric.advantage(v, best)
			if verdict = digits(ratio) + "x, met"; ratio < t.ratio {
				verdict = digits(ratio) + "x, **missed**"
			}
		}
		row = append(row, verdict)
	}
	return row
}

// A column shows something of each entrant's cell of a workload.
type column struct {
	title, workload string
	show            func(result) string
}

func figure(title, workload string, m metric) column {
	return column{title, workload, func(r result) string { return r.brief(m) }}
}

// headlines are the columns of the workloads' own figures.
func headlines(names ...string) (columns []column) {
	for _, w := range workloads {
		if slices.Contains(names, w.name) {
			columns = append(columns, figure(w.title, w.name, w.shows))
		}
	}
	return columns
}

func (r report) markdown() string {
	var b strings.Builder
	row := func(cells ...string) { fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | ")) }
	head := func(title string, cells ...string) {
		fmt.Fprintf(&b, "\n## %s\n\n", title)
		row(cells...)
		row(slices.Repeat([]string{"---"}, len(cells))...)
	}
	table := func(title string, columns ...column) {
		titles := []string{""}
		for _, c := range columns {
			titles = append(titles, c.title)
		}
		head(title, titles...)
		for _, e := range everyone {
			cells := make([]string, len(columns))
			for i, c := range columns {
				if res := r.find(c.workload, e); res.Cell != "" {
					cells[i] = c.show(res)
				}
			}
			if strings.Join(cells, "") != "" {
				row(append([]string{e.label}, cells...)...)
			}
		}
	}

	fmt.Fprintf(&b, "# The harness and its peers\n\nOne run, on %s: %s.\n", r.Date.Format(time.DateOnly), strings.Join(r.Versions, ", "))
	if r.Smoke {
		b.WriteString("\n**This was a smoke run of a few steps. Its figures mean nothing.**\n")
	}
	head("Targets", "", "Target", "Better peer", "CLI", "Library")
	for _, t := range targets {
		row(r.judge(t)...)
	}
	table("Mean cost of a step", headlines("short", "open", "200B", "100KB", "1000", "10000")...)
	table("Load, recovery and history", append(headlines("sessions", "sessions100", "kill"), figure("History at step 100", "short", historySize))...)
	table("100 steps in a 32k window",
		figure("Outside the cached prefix", "window", uncached),
		column{"Largest prompt", "window", func(r result) string { return fmt.Sprint(r.LargestPrompt, " tokens") }},
		column{"Summaries", "window", func(r result) string { return fmt.Sprint(r.Summaries) }},
		column{"The task", "window", func(r result) string {
			if r.TaskLostAt > 0 {
				return fmt.Sprint("dropped at step ", r.TaskLostAt)
			}
			return "in every prompt"
		}})
	if slices.ContainsFunc(r.Results, func(r result) bool { return r.Failure != "" }) {
		head("Cells that did not finish", "Cell", "Step reached", "Why")
		for _, res := range r.Results {
			if res.Failure != "" {
				row(res.Cell, fmt.Sprint(res.Reached), strings.ReplaceAll(res.Failure, "|", `\|`))
			}
		}
	}
	return b.String() + method
}

const method = `
## Method

- The model is scripted and instant. A step's cost is the time from one reply to the next request, compaction and continue-as-new included. An empty cell was not run, or does not apply.
- On the same server, the harness and the Go loop take five turns at the 100-step, open-ended, 200 B and 20-step workloads, and the median is shown. Every other cell runs once.
- Each step reads a file of Go source, and the model checks that the result arrives. The CLI uses its own read and, as its open-ended tool, its own search; both number the lines. The harness shortens a 100 KB result for the model.
- The server is the CLI's host unless it is called stock, which is ` + "`temporal server start-dev`" + ` on a file. The CLI's worker is in the host's process; every other worker has its own.
- The durable peers run a short tool as a local activity and an open-ended one as a regular activity. They do not compact, and Microsoft's harness does so only in the 32k window. The model refuses no prompt for its size.
- The kill is a SIGKILL of the worker during a model call, which for the CLI takes the server too. The clock runs from the restart to the next request. The peers' time is mostly their heartbeat timeout, set to 10 s.
- History is the events of all runs. It leaves out the harness's store, which holds each message once.
- Tokens are o200k, counted after the prefix shared with the last step's request: tools first, then messages. Requests for summaries count too.
`
