package harnesstest

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/harness/harness/agent"
)

// Script answers one request. It is called from many goroutines at once. It may
// block to hold the call open, and must then return when [Request.Context] ends.
type Script func(Request) Reply

// Steps returns a script that picks its reply by [Request.Step], so a retried
// request gets the same reply again. Past the end it repeats the last.
func Steps(replies ...Reply) Script {
	return func(r Request) Reply {
		if len(replies) == 0 {
			return Reply{}
		}
		return replies[min(r.Step(), len(replies)-1)]
	}
}

// Reply is what the server sends. The zero value is a well-formed reply with
// nothing in it.
type Reply struct {
	Text      string
	Reasoning string
	// Calls are sent as they are, valid JSON or not. A blank id is filled in.
	Calls []agent.ToolCall
	// Usage, if set, is reported in place of the server's own count.
	Usage *agent.Usage

	status    int // with body, replaces the whole reply
	body      string
	header    http.Header
	pace      time.Duration
	truncated bool
	cut       bool
	stall     bool
}

// Say answers with text.
func Say(text string) Reply { return Reply{Text: text} }

// Call answers with one tool call.
func Call(name, argsJSON string) Reply {
	return Reply{Calls: []agent.ToolCall{{Name: name, Arguments: json.RawMessage(argsJSON)}}}
}

// Calls joins the text, reasoning and tool calls of several replies into one.
func Calls(replies ...Reply) Reply {
	var all Reply
	for _, r := range replies {
		all.Text += r.Text
		all.Reasoning += r.Reasoning
		all.Calls = append(all.Calls, r.Calls...)
	}
	return all
}

// Fail answers with an HTTP status and a body, byte for byte.
func Fail(status int, body string) Reply { return Reply{status: status, body: body} }

// Events answers with a stream of exactly these server-sent events, to play a
// server that bends the protocol.
func Events(data ...string) Reply {
	var body []byte
	for _, d := range data {
		body = append(body, "data: "+d+"\n\n"...)
	}
	return Fail(http.StatusOK, string(body)).WithHeader("Content-Type", "text/event-stream")
}

// WithHeader adds a response header, such as Retry-After.
func (r Reply) WithHeader(name, value string) Reply {
	if r.header = r.header.Clone(); r.header == nil {
		r.header = http.Header{}
	}
	r.header.Set(name, value)
	return r
}

// Slow streams the reply a word at a time, with a pause before each.
func (r Reply) Slow(pause time.Duration) Reply {
	r.pace = pause
	return r
}

// Truncated ends the reply as one that hit the output cap.
func (r Reply) Truncated() Reply {
	r.truncated = true
	return r
}

// Cut sends the reply's content, then drops the connection instead of finishing.
func (r Reply) Cut() Reply {
	r.cut = true
	return r
}

// Stall sends the reply's content, then nothing until the client gives up.
func (r Reply) Stall() Reply {
	r.stall = true
	return r
}
