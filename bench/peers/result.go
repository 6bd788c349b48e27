package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// result is what one cell came to.
type result struct {
	Cell string `json:"cell"`
	// Failure says why the cell did not finish. Its figures then cover the steps that it made.
	Failure string `json:"failure,omitempty"`
	// TimedOut means that the only failure was the cell's time limit.
	TimedOut bool `json:"timed_out,omitempty"`
	// Steps counts those that were timed, in all sessions. Reached is the furthest of any session.
	Steps   int `json:"steps"`
	Reached int `json:"step_reached"`

	MeanMS         float64 `json:"mean_ms,omitempty"`
	MedianMS       float64 `json:"median_ms,omitempty"`
	StepsPerSecond float64 `json:"steps_per_second,omitempty"`
	HistoryBytes   int     `json:"history_bytes,omitempty"`
	ResumeSeconds  float64 `json:"resume_seconds,omitempty"`
	UncachedTokens int     `json:"uncached_tokens,omitempty"`
	LargestPrompt  int     `json:"largest_prompt_tokens,omitempty"`
	Summaries      int     `json:"summaries,omitempty"`
	// TaskLostAt is the first step whose prompt lacked the task.
	TaskLostAt int `json:"task_lost_at,omitempty"`
}

// typical returns the median of a cell's runs by a metric, unless one failed: then that one.
func typical(runs []result, m metric) result {
	if i := slices.IndexFunc(runs, func(r result) bool { return r.Failure != "" }); i >= 0 {
		return runs[i]
	}
	return slices.SortedFunc(slices.Values(runs), func(a, b result) int { return cmp.Compare(m.of(a), m.of(b)) })[len(runs)/2]
}

// A metric is one figure of a result. It is zero where it was not measured.
type metric struct {
	unit string
	of   func(result) float64
	// higher means that more is better. rate means that an unfinished cell has a figure too.
	higher, rate bool
}

var (
	stepCost    = metric{unit: "ms", of: func(r result) float64 { return r.MeanMS }, rate: true}
	throughput  = metric{unit: "steps/s", of: func(r result) float64 { return r.StepsPerSecond }, rate: true, higher: true}
	resume      = metric{unit: "s", of: func(r result) float64 { return r.ResumeSeconds }}
	historySize = metric{unit: "KB", of: func(r result) float64 { return float64(r.HistoryBytes) / kb }}
	uncached    = metric{unit: "tokens/step", of: func(r result) float64 { return float64(r.UncachedTokens) / float64(max(r.Steps, 1)) }, rate: true}
)

// value is the figure that may be compared with another cell's, or zero. A
// timed-out cell's rate counts: its early steps are its cheapest.
func (r result) value(m metric) float64 {
	if r.Failure == "" || r.TimedOut && m.rate {
		return m.of(r)
	}
	return 0
}

// brief is the figure, and for an unfinished cell how far it got.
func (r result) brief(m metric) string {
	figure := digits(m.of(r)) + " " + m.unit
	switch {
	case r.Failure == "" && m.of(r) > 0:
		return figure
	case r.Failure == "":
		return ""
	case !m.rate || r.Steps == 0:
		return "did not finish"
	case r.TimedOut:
		return fmt.Sprintf("%s, out of time after %d steps", figure, r.Steps)
	}
	return fmt.Sprintf("%s, failed after %d steps", figure, r.Steps)
}

func (r result) describe(m metric) string {
	if r.Failure == "" {
		return r.brief(m)
	}
	return r.brief(m) + ": " + r.Failure
}

// digits shows about three significant digits, and never an exponent.
func digits(v float64) string {
	decimals := 0
	if v > 0 {
		decimals = min(max(2-int(math.Floor(math.Log10(v))), 0), 2)
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}
