package model

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"

	"github.com/openai/openai-go/v3/option"

	"github.com/harness/harness/agent"
)

// body is a request's JSON in pieces. They are shared with the cache and with
// other requests, so they are never joined or changed.
type body [][]byte

func (b body) size() int {
	n := 0
	for _, piece := range b {
		n += len(piece)
	}
	return n
}

// attach is SDK middleware that makes b the request's body.
func (b body) attach(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	req.Header.Set("Content-Type", "application/json")
	req.ContentLength = int64(b.size())
	req.GetBody = func() (io.ReadCloser, error) {
		pieces := net.Buffers(slices.Clone(b)) // reading consumes the list
		return io.NopCloser(&pieces), nil
	}
	req.Body, _ = req.GetBody()
	return next(req)
}

// body lays out a request with what never changes first: the tools, the system
// text, the messages, and only then the fields that may differ between steps.
func (c *Client) body(d dialect, req agent.Request) body {
	conv := conversations.take(req.Conversation)
	defer conversations.put(req.Conversation, conv)
	conv.update(d, req)

	hasTools := conv.tools != nil && d.quirks&noToolList == 0
	b := append(make(body, 0, len(conv.pieces)+6), []byte("{"))
	if hasTools {
		b = append(b, conv.tools)
	}
	b = append(b, conv.opening)
	for i, p := range conv.pieces {
		if i == 0 && bytes.HasSuffix(conv.opening, []byte("[")) {
			p.json = p.json[1:] // the list's first item has no comma before it
		}
		b = append(b, p.json)
	}

	fields := object{"model": req.Model, "stream": true}
	if hasTools && req.NoTools {
		fields["tool_choice"] = "none"
	}
	if c.cfg.Temperature != nil && d.quirks&noTemperature == 0 {
		fields["temperature"] = *c.cfg.Temperature
	}
	if c.preset.openAI && req.Conversation != "" && d.quirks&noCacheKey == 0 {
		fields["prompt_cache_key"] = digest(req.Conversation)
	}
	t := tuning{maxOutput: req.MaxOutput}
	if d.quirks&noEffort == 0 {
		t.effort = c.cfg.ReasoningEffort
	}
	if c.sendsSchema(req) && d.quirks&noSchema == 0 {
		t.format = object{"name": "answer", "schema": req.Schema, "strict": false}
	}
	if d.api == Responses {
		d.responsesFields(fields, t)
	} else {
		d.chatFields(fields, t)
	}
	maps.Copy(fields, c.cfg.ExtraBody)
	return append(b, []byte("],"), appendJSON(nil, fields)[1:])
}

// tuning is what both protocols can ask for, under different names.
type tuning struct {
	maxOutput int
	effort    string
	format    object
}

// sendsSchema reports whether req's schema goes to the server. Most servers
// force the whole reply into it, after which the model could call no tool.
func (c *Client) sendsSchema(req agent.Request) bool {
	return len(req.Schema) > 0 && json.Valid(req.Schema) && (c.preset.openAI || req.NoTools || len(req.Tools) == 0)
}

// object is a JSON object on its way out. Its keys are written sorted, so equal
// objects give equal bytes.
type object map[string]any

// appendJSON appends v, whose raw parts the caller has checked.
func appendJSON(dst []byte, v any) []byte {
	buf := bytes.NewBuffer(dst)
	enc := json.NewEncoder(buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}

// digest returns a short plain name that stands for s.
func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:12])
}
