package model

import (
	"bytes"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/harness/harness/agent"
)

// conversations holds 1,000 sessions of 32k tokens, or 30 of a million.
var conversations = newCache(320 << 20)

// maxConversations keeps sessions that have long stopped from filling the cache.
const maxConversations = 1024

// cache keeps encoded conversations, and drops the least recently used once
// they exceed a number of bytes.
type cache struct {
	mu   sync.Mutex
	room int
	held *simplelru.LRU[string, *conversation]
}

func newCache(bytes int) *cache {
	c := &cache{room: bytes}
	c.held, _ = simplelru.NewLRU(maxConversations, func(_ string, conv *conversation) { c.room += conv.cost }) // fails only for a size below 1
	return c
}

// take removes and returns a conversation, so that its holder needs no lock. On
// a miss it returns an empty one.
func (c *cache) take(key string) *conversation {
	c.mu.Lock()
	defer c.mu.Unlock()
	conv, ok := c.held.Peek(key)
	if !ok {
		return &conversation{}
	}
	c.held.Remove(key)
	return conv
}

func (c *cache) put(key string, conv *conversation) {
	if key == "" {
		return
	}
	conv.cost = conv.footprint()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held.Remove(key) // replacing it would not give its room back
	c.held.Add(key, conv)
	for c.room -= conv.cost; c.room < 0; {
		c.held.RemoveOldest()
	}
}

// conversation is the encoded form of the last request under one key, beside
// what it was encoded from.
type conversation struct {
	cost int

	dialect  dialect
	prompt   agent.Prompt
	messages []agent.Message

	tools   []byte // `"tools":[...],` or nil
	opening []byte // the system text, and the start of the list of messages
	pieces  []piece
}

// piece is one message on the wire, with a comma before it.
type piece struct {
	json []byte
	end  int // it stands for the messages from the previous piece's end to here
	turn turn
}

// update encodes what req has that the last request had not. Strings that are
// the same in memory compare without being read, so the rest costs next to nothing.
func (c *conversation) update(d dialect, req agent.Request) {
	if c.dialect != d {
		*c = conversation{dialect: d}
	}
	if c.opening == nil || c.prompt.System != req.System || !slices.EqualFunc(c.prompt.Tools, req.Tools, sameTool) {
		c.prompt = agent.Prompt{System: req.System, Tools: slices.Clone(req.Tools)}
		c.tools, c.opening = d.tools(req.Tools), d.opening(req.System)
	}

	same := 0
	for same < min(len(c.messages), len(req.Messages)) && sameMessage(&c.messages[same], &req.Messages[same]) {
		same++
	}
	c.messages = append(slices.Delete(c.messages, same, len(c.messages)), req.Messages[same:]...)

	// Keep the pieces that neither lost a message nor would take in the next.
	kept, at := len(c.pieces), 0
	for ; kept > 0; kept-- {
		if p := c.pieces[kept-1]; p.end <= same && (p.end == len(c.messages) || !p.turn.takes(c.messages[p.end])) {
			at = p.end
			break
		}
	}
	c.pieces = slices.Delete(c.pieces, kept, len(c.pieces))
	for at < len(c.messages) {
		if isBlank(c.messages[at]) {
			at++
			continue
		}
		var previous turn
		if len(c.pieces) > 0 {
			previous = c.pieces[len(c.pieces)-1].turn
		}
		m, n := join(c.messages[at:])
		at += n
		c.pieces = append(c.pieces, piece{json: d.message(m, previous), end: at, turn: turnOf(m)})
	}
}

// footprint estimates the bytes held: the encoding, and its source as well.
func (c *conversation) footprint() int {
	const perMessage = 256
	n := len(c.tools) + len(c.opening)
	for i := range c.pieces {
		n += len(c.pieces[i].json)
	}
	for i := range c.messages {
		n += (len(c.messages[i].Reasoning) + len(c.messages[i].Extra)) / 2 // held even if not sent
	}
	return 2*n + perMessage*(len(c.messages)+1)
}

func sameTool(a, b agent.ToolSpec) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema)
}

// sameMessage compares the fields that reach the wire.
func sameMessage(a, b *agent.Message) bool {
	return a.Role == b.Role && a.Text == b.Text && a.CallID == b.CallID && a.Reasoning == b.Reasoning &&
		bytes.Equal(a.Extra, b.Extra) && slices.EqualFunc(a.Calls, b.Calls, sameCall)
}

func sameCall(a, b agent.ToolCall) bool {
	return a.ID == b.ID && a.Name == b.Name && bytes.Equal(a.Arguments, b.Arguments) && bytes.Equal(a.Extra, b.Extra)
}
