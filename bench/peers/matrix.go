package main

import (
	"regexp"
	"slices"
	"time"
)

// An entrant is a contestant on a server.
type entrant struct{ contestant, server, label string }

func (e entrant) String() string { return e.contestant + "/" + e.server }

var (
	cli          = entrant{"cli", "tuned", "Harness, CLI"}
	library      = entrant{"library", "tuned", "Harness, library"}
	loop         = entrant{"loop", "tuned", "Go loop"}
	agents       = entrant{"agents", "tuned", "OpenAI Agents"}
	libraryStock = entrant{"library", "stock", "Harness, library, stock server"}
	loopStock    = entrant{"loop", "stock", "Go loop, stock server"}
	agentsStock  = entrant{"agents", "stock", "OpenAI Agents, stock server"}
	microsoft    = entrant{"microsoft", "none", "Microsoft (not durable)"}

	everyone   = []entrant{cli, library, loop, agents, libraryStock, loopStock, agentsStock, microsoft}
	sameServer = []entrant{cli, library, loop, agents, microsoft}
	compacting = []entrant{cli, library, microsoft}
)

// A workload is what the scripted model asks for. Each differs from "short" in
// one respect, and in no more steps than that needs.
type workload struct {
	name, title string
	// steps are the tool calls of each session, and size the bytes of a result.
	steps, size, sessions int
	openEnded             bool
	// window, if set, replaces the 128k that the model lists, and has the prompts' tokens counted.
	window int
	// killAt, if set, is the step after which the worker is killed in mid-call.
	killAt int
	// limit counts from the first request.
	limit time.Duration
	shows metric
	// usual take part in the default run, and all in the long one.
	usual, all []entrant
}

const kb = 1 << 10

// workloads has those that the targets need first, so a spent budget costs none of them.
var workloads = []workload{
	{name: "short", title: "100 steps, 4 KB", steps: 100, size: 4 * kb, sessions: 1, limit: 30 * time.Second, shows: stepCost, usual: everyone, all: everyone},
	{name: "open", title: "Open-ended tool", steps: 100, size: 4 * kb, sessions: 1, openEnded: true, limit: 30 * time.Second, shows: stepCost, usual: everyone[:7], all: everyone},
	{name: "sessions", title: "50 sessions of 20 steps", steps: 20, size: 4 * kb, sessions: 50, limit: 30 * time.Second, shows: throughput, usual: sameServer, all: everyone},
	{name: "sessions100", title: "50 sessions of 100 steps", steps: 100, size: 4 * kb, sessions: 50, limit: 80 * time.Second, shows: throughput, usual: sameServer[:4], all: everyone},
	{name: "kill", title: "Resume after a kill", steps: 6, size: 4 * kb, sessions: 1, killAt: 5, limit: 30 * time.Second, shows: resume, usual: sameServer, all: everyone},
	{name: "window", title: "100 steps in a 32k window", steps: 100, size: 4 * kb, sessions: 1, window: 32_000, limit: 60 * time.Second, shows: uncached, usual: compacting, all: compacting},
	{name: "200B", title: "200 B results", steps: 100, size: 200, sessions: 1, limit: 15 * time.Second, shows: stepCost, usual: sameServer, all: everyone},
	{name: "100KB", title: "100 KB results", steps: 100, size: 100 * kb, sessions: 1, limit: 15 * time.Second, shows: stepCost, usual: sameServer, all: everyone},
	{name: "1000", title: "1,000 steps", steps: 1000, size: 4 * kb, sessions: 1, limit: 60 * time.Second, shows: stepCost, usual: sameServer, all: everyone},
	{name: "10000", title: "10,000 steps", steps: 10_000, size: 4 * kb, sessions: 1, limit: 3 * time.Minute, shows: stepCost, usual: sameServer[:2], all: everyone},
}

type cell struct {
	workload
	entrant
}

func (c cell) String() string { return c.name + "/" + c.entrant.String() }

// rounds is how often a brief cell runs. It lasts seconds, in which a shared
// machine's speed can differ by more than the contestants do.
const rounds = 5

func (c cell) brief() bool {
	return slices.Contains([]string{"short", "open", "sessions", "200B"}, c.name) && slices.Contains([]entrant{cli, library, loop}, c.entrant)
}

// schedule returns the cells in the order of their runs. Brief ones take turns.
func schedule(cells []cell) []cell {
	brief := slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return !c.brief() })
	return append(slices.Repeat(brief, rounds-1), cells...)
}

func matrix(pattern *regexp.Regexp, long, smoke bool) (cells []cell) {
	for _, w := range workloads {
		entrants := w.usual
		if long {
			entrants = w.all
		}
		if long || smoke {
			w.limit *= 10
		}
		if smoke {
			w.steps, w.sessions = min(w.steps, w.killAt+3), min(w.sessions, 3)
		}
		for _, e := range entrants {
			cells = append(cells, cell{w, e})
		}
	}
	return slices.DeleteFunc(cells, func(c cell) bool { return !pattern.MatchString(c.String()) })
}
