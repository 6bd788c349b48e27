package model

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/harness/harness/agent"
)

// quirks are the ways in which a request departs from the usual form, to suit
// one server or model. A preset starts with some; refusals teach the rest.
type quirks uint32

const (
	completionTokens quirks = 1 << iota // the output cap is max_completion_tokens
	plainIDs                            // call ids must be short and plain
	padReasoning                        // every message with calls needs reasoning_content
	padSignature                        // every message with calls needs a thought signature
	alternate                           // a user message must follow an assistant's text
	effortNone                          // tools need reasoning_effort "none"
	noEffort
	noSummary
	noEncrypted
	noReplay
	noTemperature
	noStreamOptions
	noCacheKey
	noSchema
	noToolList // the server lets the model call tools despite tool_choice "none"

	// passing quirks are caused by one request, and say nothing of the next.
	passing = noSchema | noToolList
)

const (
	maxTokens           = "max_tokens"
	maxCompletionTokens = "max_completion_tokens"
	unknownField        = `(unsupported|not supported|not support|unrecognized|unknown|not permitted|not allowed|unexpected|deprecated)`
)

// remedies pairs the words of a refusal with the quirk that answers it. The
// first match that has not been tried wins.
var remedies = []struct {
	quirk  quirks
	words  *regexp.Regexp
	notice string
}{
	{completionTokens, refuses(`max_(completion_)?tokens`), ""},
	{effortNone, regexp.MustCompile(`tools with reasoning_effort`), `the model takes tools over Chat Completions only with reasoning off; set api = "responses" to have both`},
	{noSummary, regexp.MustCompile(`reasoning\.summary|reasoning summaries`), ""},
	{noEncrypted, refuses(`encrypted content`), ""},
	{noReplay, regexp.MustCompile(`invalid_encrypted_content|item with id .rs_|of type .reasoning. was provided without`), "the endpoint refused its earlier reasoning, so it is no longer sent back"},
	{noEffort, refuses(`reasoning[._]effort|thinking`), "the model refused reasoning-effort, so it is not sent"},
	{noReplay, refuses(`reasoning_content|reasoning_details|messages\S*\.reasoning|'reasoning'`), ""},
	{padReasoning, regexp.MustCompile(`(?s)missing.*reasoning_content|reasoning_content.*(missing|must be passed)`), ""},
	{padSignature, regexp.MustCompile(`missing a .?thought_signature`), ""},
	{alternate, regexp.MustCompile(`roles must alternate|role .user. after role .tool.`), ""},
	{noTemperature, refuses(`temperature`), "the model refused temperature, so it is not sent"},
	{noStreamOptions, refuses(`stream_options`), ""},
	{noCacheKey, refuses(`prompt_cache_key`), ""},
	{noSchema, regexp.MustCompile(`response_format|text\.format|json_schema`), ""},
	{noToolList, regexp.MustCompile(`tool.choice`), ""},
}

// refuses matches a complaint that the server does not know a field.
func refuses(field string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)(` + field + `).*` + unknownField + `|` + unknownField + `.*(` + field + `)`)
}

// remedy returns the one quirk to switch after err, or zero if none would help.
// now is the form that failed, and tried what was switched to reach it.
func (c *Client) remedy(err error, req agent.Request, now, tried quirks) quirks {
	// A quirk is worth switching if that changes the request.
	open := (^now | completionTokens) &^ tried
	for quirk, moot := range map[quirks]bool{
		completionTokens: req.MaxOutput == 0,
		noTemperature:    c.cfg.Temperature == nil,
		noEffort:         c.cfg.ReasoningEffort == "",
		noSummary:        c.cfg.ReasoningEffort == "",
		noSchema:         !c.sendsSchema(req),
		noToolList:       !req.NoTools || len(req.Tools) == 0,
	} {
		if moot {
			open &^= quirk
		}
	}
	if c.cfg.API == Responses {
		open &^= completionTokens | effortNone | padReasoning | padSignature | alternate | noStreamOptions
	}

	if errors.Is(err, errOnlyCalls) {
		return noToolList & open
	}
	var r *refusal
	if !errors.As(err, &r) || r.status == http.StatusTooManyRequests || r.overflows() {
		return 0
	}
	for _, remedy := range remedies {
		if open&remedy.quirk != 0 && remedy.words.MatchString(r.words) {
			return remedy.quirk
		}
	}
	return 0
}

func (c *Client) quirksOf(model string) quirks {
	c.mu.Lock()
	defer c.mu.Unlock()
	if q, ok := c.learned[model]; ok {
		return q
	}
	return c.preset.quirks
}

// learn keeps the changes that got a reply, and returns what the user should
// hear of them.
func (c *Client) learn(model string, known, changed quirks) string {
	if changed &^= passing; changed == 0 {
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.learned[model] = known ^ changed
	var notices []string
	for _, remedy := range remedies {
		if changed&remedy.quirk != 0 && remedy.notice != "" {
			notices = append(notices, remedy.notice)
		}
	}
	return strings.Join(notices, "; ")
}
