package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/harness/harness/compaction"
)

// request is a body whose messages have these texts.
func request(texts ...string) []byte {
	var messages []string
	for _, text := range texts {
		messages = append(messages, fmt.Sprintf(`{"role":"user","content":%q}`, text))
	}
	return fmt.Appendf(nil, `{"messages":[%s],"stream":true,"tools":[{}]}`, strings.Join(messages, ","))
}

func resultOf(step int) string { return fmt.Sprintf("%s0_%d %s", callPrefix, step, pageTitle(step)) }

func TestModelCountsOnlyWhatFollowsTheSharedPrefix(t *testing.T) {
	m := newModel(cell{workload: workload{steps: 3, sessions: 1, window: 32_000}})
	long := strings.Repeat("word ", 1000)
	charge := func(texts ...string) int {
		before := m.res.UncachedTokens
		m.answer(request(texts...), time.Now())
		return m.res.UncachedTokens - before
	}
	assert.Greater(t, charge(task, long), compaction.Count(long))
	assert.Less(t, charge(task, long, resultOf(1)), 30)
	assert.Zero(t, m.res.TaskLostAt)
	assert.Greater(t, charge(long, resultOf(1), resultOf(2)), compaction.Count(long))
	assert.Equal(t, 2, m.result().TaskLostAt)
	assert.Equal(t, 2, m.result().Steps)
}

func TestModelTimesNoStepWithoutItsResult(t *testing.T) {
	m := newModel(cell{workload: workload{steps: 3, sessions: 1}})
	m.answer(request(task), time.Now())
	reply, _ := m.answer(request(task, callPrefix+"0_1 no such tool"), time.Now())
	assert.Empty(t, reply.Calls)
	assert.Zero(t, m.result().Steps)
	assert.Equal(t, "the result of step 1 did not reach the model", m.result().Failure)
}

func TestTargetsAreJudgedAgainstTheBetterPeer(t *testing.T) {
	r := report{Results: []result{
		{Cell: "w/cli/tuned", MeanMS: 20, StepsPerSecond: 300},
		{Cell: "w/library/tuned", MeanMS: 10, StepsPerSecond: 900, Failure: "ended early"},
		{Cell: "w/loop/tuned", MeanMS: 80, StepsPerSecond: 100},
		{Cell: "w/agents/tuned", MeanMS: 40, StepsPerSecond: 50, Failure: "reached the time limit", TimedOut: true},
	}}
	assert.Equal(t, []string{"", "3x", "OpenAI Agents: 40.0 ms", "2.00x, **missed**", "not measured"}, r.judge(target{"", 3, stepCost, "w", "w", durable}))
	assert.Equal(t, []string{"", "3x", "Go loop: 100 steps/s", "3.00x, met", "not measured"}, r.judge(target{"", 3, throughput, "w", "w", durable}))
}

func TestTheMedianRunStandsButHidesNoFailure(t *testing.T) {
	runs := []result{{MeanMS: 21}, {MeanMS: 7}, {MeanMS: 8}}
	assert.Equal(t, runs[2], typical(runs, stepCost))
	failed := result{MeanMS: 99, Failure: "stuck"}
	assert.Equal(t, failed, typical(append(runs, failed), stepCost))
}
