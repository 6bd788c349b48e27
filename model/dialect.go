package model

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// dialect is all that decides how a prompt and its messages are encoded.
type dialect struct {
	api         API
	origin      string
	quirks      quirks
	search      string
	nullContent bool
}

// extra is the content of [agent.Message.Extra]: what the endpoint wants back.
// It is stored, so its form must stay readable.
type extra struct {
	// Origin is the protocol, endpoint and model that wrote the message. No
	// other is sent its reasoning or the Extra of its calls.
	Origin string `json:"origin"`
	// Field is the name under which a Chat server sent the reasoning.
	Field string `json:"field,omitempty"`
	// Items are Responses' reasoning items, or a router's reasoning_details.
	Items []json.RawMessage `json:"items,omitempty"`
	// Content is Gemini's extra_content, and Phase is Responses' phase.
	Content json.RawMessage `json:"content,omitempty"`
	Phase   string          `json:"phase,omitempty"`
}

// turn is the kind of a message, as far as its neighbours care.
type turn struct {
	role  agent.Role
	calls bool
}

func turnOf(m agent.Message) turn { return turn{m.Role, len(m.Calls) > 0} }

// takes reports whether next becomes part of a message of this kind. Chat
// templates raise on two messages in a row from one side.
func (t turn) takes(next agent.Message) bool {
	return isBlank(next) || next.Role == t.role && t.role != agent.RoleTool && !t.calls
}

// isBlank reports whether m has nothing to send. Servers refuse such messages.
func isBlank(m agent.Message) bool {
	return m.Role != agent.RoleTool && len(m.Calls) == 0 && strings.TrimSpace(m.Text) == ""
}

// join returns the first message with the neighbours that it takes in, and how
// many messages that is.
func join(messages []agent.Message) (m agent.Message, n int) {
	var texts []string
	for ; n < len(messages) && (n == 0 || turnOf(m).takes(messages[n])); n++ {
		if next := messages[n]; !isBlank(next) {
			if m = next; m.Text != "" {
				texts = append(texts, m.Text)
			}
		}
	}
	m.Text = strings.Join(texts, "\n\n")
	return m, n
}

func (d dialect) opening(system string) []byte {
	switch {
	case d.api == Responses && system == "":
		return []byte(`"input":[`)
	case d.api == Responses:
		return append(appendJSON([]byte(`"instructions":`), system), `,"input":[`...)
	case system == "":
		return []byte(`"messages":[`)
	}
	return appendJSON([]byte(`"messages":[`), object{"role": "system", "content": system})
}

func (d dialect) tools(specs []agent.ToolSpec) []byte {
	var tools []object
	for _, spec := range specs {
		tool := object{"name": spec.Name, "description": spec.Description, "parameters": parameters(spec.Schema)}
		if d.api == Responses {
			tool["strict"] = false // the default would make every argument required
		} else {
			tool = object{"function": tool}
		}
		tool["type"] = "function"
		tools = append(tools, tool)
	}
	if tools == nil {
		return nil // and no hosted search: a request without tools is for text alone
	}
	if d.search != "" {
		tools = append(tools, object{"type": d.search})
	}
	return append(appendJSON([]byte(`"tools":`), tools), ',')
}

// message encodes m as one or more items of a list, each after a comma.
func (d dialect) message(m agent.Message, previous turn) []byte {
	var x extra
	if json.Unmarshal(m.Extra, &x) != nil || x.Origin != d.origin || d.quirks&noReplay != 0 {
		x = extra{}
	}
	if m.Role == agent.RoleTool {
		m.Text = cmp.Or(m.Text, "(no output)")
	}
	var items []any
	if d.api == Responses {
		items = d.responsesItems(m, x)
	} else {
		items = d.chatMessages(m, x, previous)
	}
	var encoded []byte
	for _, item := range items {
		encoded = appendJSON(append(encoded, ','), item)
	}
	return encoded
}

var notPlain = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// callID returns an id that the endpoint accepts, for one that another issued.
func (d dialect) callID(id string) string {
	const maxID = 40
	if d.quirks&plainIDs != 0 && (len(id) > maxID || notPlain.MatchString(id)) {
		return digest(id)
	}
	return id
}

// function returns a call's name and arguments. A name that the model made up
// is made plain, or the endpoint would refuse every later request.
func function(call agent.ToolCall) object {
	const maxName = 64
	name := text.Head(notPlain.ReplaceAllString(call.Name, "_"), maxName)
	return object{"name": cmp.Or(name, "unnamed"), "arguments": cmp.Or(string(call.Arguments), "{}")}
}
