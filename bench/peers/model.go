package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harness/harness/compaction"
	"github.com/harness/harness/harnesstest"
)

const (
	task = "Read the book page by page, and say whether anything is amiss."
	// callPrefix starts a call's id, which goes on with its session and step. So
	// the model knows where a session is, whatever compaction has removed.
	callPrefix = "call_peers_"
	pages      = 500
)

// pageName is the file that a step reads, and pageTitle that file's first line.
func pageName(step int) string  { return fmt.Sprintf("%d.txt", step%pages) }
func pageTitle(step int) string { return fmt.Sprintf("Page %03d of the book", step%pages) }

// summary does not repeat the task, so a prompt has it only if it was kept.
var summary = strings.Repeat("The agent has read pages of an HTTP server's source, and found nothing amiss so far. ", 12)

// model is the script of one cell, and its instrument.
type model struct {
	cell
	// started closes at the first request, and holding at the call that is held for the kill.
	started, holding chan struct{}

	mu          sync.Mutex
	first, last time.Time
	replied     []time.Time // by session
	gaps        []float64   // in ms, from a reply to its session's next request
	held        bool
	restarted   time.Time
	previous    string // the last step's prompt
	res         result
}

func newModel(c cell) *model {
	return &model{cell: c, started: make(chan struct{}), holding: make(chan struct{})}
}

func (m *model) script(req harnesstest.Request) harnesstest.Reply {
	reply, hold := m.answer(req.Body, time.Now())
	if hold {
		close(m.holding)
		<-req.Context.Done()
	}
	return reply
}

func (m *model) answer(body []byte, arrived time.Time) (reply harnesstest.Reply, hold bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	isStep := bytes.Contains(body, []byte(`"tools":`)) // a summariser is offered none
	if m.window > 0 {
		m.countTokens(body, isStep)
	}
	if !isStep {
		return encode(body, harnesstest.Say(summary)), false
	}
	if m.first.IsZero() {
		m.first = arrived
		close(m.started)
	}
	m.last = arrived

	session, step := len(m.replied), 0
	if i := bytes.LastIndex(body, []byte(callPrefix)); i >= 0 {
		_, _ = fmt.Sscanf(string(body[i:min(i+40, len(body))]), callPrefix+"%d_%d", &session, &step)
	} else {
		m.replied = append(m.replied, time.Time{})
	}
	switch {
	case step > 0 && !bytes.Contains(body, []byte(pageTitle(step))):
		m.res.Failure = fmt.Sprintf("the result of step %d did not reach the model", step)
	case step == 0 && session >= m.sessions:
		m.res.Failure = "lost the session and began again"
	case !m.restarted.IsZero():
		m.res.ResumeSeconds = cmp.Or(m.res.ResumeSeconds, arrived.Sub(m.restarted).Seconds())
	case step > 0:
		m.gaps = append(m.gaps, arrived.Sub(m.replied[session]).Seconds()*1000)
	}
	m.res.Reached = max(m.res.Reached, step)
	if m.killAt > 0 && step == m.killAt && !m.held {
		m.held, hold = true, true
	}
	reply = harnesstest.Say("Nothing is amiss.")
	if step < m.steps && m.res.Failure == "" {
		reply = m.call(step + 1)
		reply.Calls[0].ID = fmt.Sprintf("%s%d_%d", callPrefix, session, step+1)
	}
	reply = encode(body, reply)
	m.replied[session] = time.Now()
	return reply, hold
}

// call asks for a step's page. The CLI has only its own tools: its read is
// short, and its search is open-ended.
func (m *model) call(step int) harnesstest.Reply {
	if m.entrant == cli && m.openEnded {
		return harnesstest.Call("file_access_grep", fmt.Sprintf(`{"regex_pattern":".","directory":%q}`, pageName(step)))
	}
	return harnesstest.Call("file_access_read", fmt.Sprintf(`{"file_name":%q}`, pageName(step)))
}

// encode turns a reply into one JSON document, for a client that asked for no stream.
func encode(request []byte, r harnesstest.Reply) harnesstest.Reply {
	if bytes.Contains(request, []byte(`"stream":true`)) {
		return r
	}
	type object = map[string]any
	message, finish := object{"role": "assistant", "content": r.Text}, "stop"
	for _, c := range r.Calls {
		function := object{"name": c.Name, "arguments": string(c.Arguments)}
		message["content"], message["tool_calls"], finish = nil, []object{{"id": c.ID, "type": "function", "function": function}}, "tool_calls"
	}
	body, _ := json.Marshal(object{ // strings and numbers always encode
		"id": fmt.Sprint("chatcmpl-", time.Now().UnixNano()), "object": "chat.completion", "created": time.Now().Unix(), "model": harnesstest.Model,
		"choices": []object{{"index": 0, "message": message, "finish_reason": finish}},
		"usage":   object{"prompt_tokens": len(request) / 4, "completion_tokens": 10, "total_tokens": len(request)/4 + 10},
	})
	return harnesstest.Fail(http.StatusOK, string(body)).WithHeader("Content-Type", "application/json")
}

// countTokens charges a request for what follows the prefix that it shares with
// the last step's. Tools come first and then messages, as servers cache them.
func (m *model) countTokens(body []byte, isStep bool) {
	parts := []string{gjson.GetBytes(body, "tools").Raw}
	for _, message := range gjson.GetBytes(body, "messages").Array() {
		parts = append(parts, message.Get("role").Str, message.Get("content").String(), message.Get("tool_calls").Raw)
	}
	prompt, shared := strings.Join(parts, "\n"), 0
	for shared < min(len(prompt), len(m.previous)) && prompt[shared] == m.previous[shared] {
		shared++
	}
	m.res.UncachedTokens += compaction.Count(prompt[shared:])
	m.res.LargestPrompt = max(m.res.LargestPrompt, compaction.Count(prompt))
	if !isStep {
		m.res.Summaries++
		return
	}
	if m.previous = prompt; !strings.Contains(prompt, task) {
		m.res.TaskLostAt = cmp.Or(m.res.TaskLostAt, len(m.gaps)+1)
	}
}

// restart starts the clock that the next request stops.
func (m *model) restart() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.restarted = time.Now()
}

func (m *model) result() result {
	m.mu.Lock()
	defer m.mu.Unlock()
	res := m.res
	res.Cell, res.Steps = m.String(), len(m.gaps)
	if res.Steps == 0 {
		return res
	}
	for _, gap := range m.gaps {
		res.MeanMS += gap / float64(res.Steps)
	}
	res.MedianMS = slices.Sorted(slices.Values(m.gaps))[res.Steps/2]
	res.StepsPerSecond = float64(res.Steps) / m.last.Sub(m.first).Seconds()
	return res
}
