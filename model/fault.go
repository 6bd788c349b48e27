package model

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

// maxWait is the longest wait for a limit to lift that a session takes unasked.
const maxWait = 24 * time.Hour

// refusal is an error that a server sent, as a status or inside a stream.
type refusal struct {
	status  int // zero for an error in a stream that names none
	header  http.Header
	message string // for people
	words   string // the whole error in lower case, with its codes and nested causes
}

func (r *refusal) Error() string { return r.message }

// newRefusal reads an error in any of the shapes that servers use.
func newRefusal(status int, header http.Header, body string) *refusal {
	body = text.Head(body, maxErrorBody)
	r := &refusal{status: status, header: header, message: strings.TrimSpace(body)}
	if !gjson.Valid(body) {
		if strings.HasPrefix(r.message, "<") {
			r.message = "" // a proxy's page: its words prove nothing
		}
		r.words = strings.ToLower(r.message)
		return r
	}
	e := first(gjson.Parse(body), "0.error", "response.error", "error", "@this")
	if e.Type == gjson.String {
		r.message = e.Str
	} else if m := first(e, "message", "detail"); m.Exists() {
		r.message = m.String()
	}
	// A router puts its upstream's error here.
	if raw := e.Get("metadata.raw"); raw.Exists() {
		r.message += ": " + cmp.Or(first(gjson.Parse(raw.String()), "0.error.message", "error.message", "message").Str, raw.String())
	}
	r.words = strings.ToLower(r.message + " " + body)
	for _, field := range []string{"code", "status", "status_code"} {
		if code := e.Get(field).Int(); r.status == 0 && code >= 400 && code < 600 {
			r.status = int(code)
		}
	}
	return r
}

// first returns the value at the first of the paths that has one.
func first(v gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if found := v.Get(path); found.Type != gjson.Null && found.Raw != `""` {
			return found
		}
	}
	return gjson.Result{}
}

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

var (
	overflowWords = anyOf(`context_length_exceeded`, `exceed_context_size`, `context_window_exceeded`,
		`maximum (context|prompt|model) length`, `(exceed|greater|longer|larger|overflow)[^.]{0,40}context (length|window|size|limit)`,
		`context (length|window|size|limit)[^.]{0,40}(exceeded|overflow)`, `context length of only`, `>= n_ctx`,
		`exceeds the maximum number of tokens`, `(prompt|input) (is )?too long`, `reduce the length of the messages`,
		`input tokens exceed`, `exceeded model token limit`)
	windowWords = anyOf(`n_ctx"?: ?(\d+)`, `maximum (?:context|prompt|model) length (?:is|of) ([\d,]+)`,
		`context (?:length|window|size) (?:of only|is only|of|is) ([\d,]+)`, `context (?:length|size) \((\d+)`,
		`tokens allowed \(?(\d+)`, `tokens > (\d+)`, `\d+ \+ \d+ > (\d+)`, `configured limit of (\d+)`)
	billingWords = anyOf(`"(insufficient_quota|billing_[a-z_]+)"`, `insufficient (balance|credits)`, `credit balance is too low`)
	keyWords     = anyOf(`invalid_api_key`, `api_key_invalid`, `authentication_error`, `api key (not valid|expired)`, `pass a valid api key`)
	limitWords   = anyOf(`rate.?limit`, `usage_limit`, `resource_exhausted`, `too.many.requests`)
	absentWords  = anyOf(`model_not_found`, `no models? (is |are )?loaded`, `model (is |was )?(not loaded|unloaded)`, `(failed to load|loading) model`,
		`model \S+ (was )?(not found|does not exist)`, `unexpected endpoint`)
	// templateWords mark the 500s that no retry will mend.
	templateWords = anyOf(`jinja`, `raise_exception`, `roles must alternate`, `system message must be`, `(chat|prompt) template`)
	invalidWords  = anyOf(`invalid_request`, `invalid_prompt`, `invalid_argument`, `badrequest`, `content_filter`, `content_policy`)
	waitWords     = anyOf(`retrydelay\\?": ?\\?"([\d.]+s)`, `(?:try again|retry) in ((?:[\d.]+(?:ms|h|m|s))+)\b`,
		`retry after (\d+) second`, `resets_in_seconds": ?(\d+)`)
)

// overflows reports whether only a smaller request can succeed. That includes
// one that alone exceeds a limit on tokens a minute.
func (r *refusal) overflows() bool {
	if r.status == http.StatusTooManyRequests {
		return strings.Contains(r.words, "request too large")
	}
	return r.status == http.StatusRequestEntityTooLarge || overflowWords.MatchString(r.words)
}

// captured returns what the first match of re captured, in whichever group.
func captured(re *regexp.Regexp, s string) string {
	if groups := re.FindStringSubmatch(s); groups != nil {
		return cmp.Or(groups[1:]...)
	}
	return ""
}

// wait returns how long the server asked us to wait, or zero.
func (r *refusal) wait() time.Duration {
	after, said := r.header.Get("Retry-After"), captured(waitWords, r.words)
	if at, err := http.ParseTime(after); err == nil {
		// Against the server's own clock, in case ours is wrong.
		if now, err := http.ParseTime(r.header.Get("Date")); err == nil {
			return max(at.Sub(now), 0)
		}
		return max(time.Until(at), 0)
	}
	for _, s := range []string{r.header.Get("Retry-After-Ms") + "ms", after + "s", said, said + "s"} {
		if d, err := time.ParseDuration(s); err == nil && d > 0 {
			return d
		}
	}
	return 0
}

// classify turns any failure of a call into a fault with a one-line message.
func (c *Client) classify(err error, model string) *agent.ModelError {
	var (
		judged  *agent.ModelError
		refused *refusal
		request *url.Error
		network *net.OpError
		cert    *tls.CertificateVerificationError
		large   *http.MaxBytesError
	)
	if errors.As(err, &request) && !errors.Is(err, errSignIn) {
		err = request.Err // without the URL, whose query may hold a secret
	}
	cause := c.quote(err.Error())
	switch {
	case errors.As(err, &judged):
		return judged
	case errors.As(err, &refused):
		return c.judge(refused, model)
	case errors.As(err, &large) || errors.Is(err, bufio.ErrTooLong):
		return tooLarge()
	case errors.Is(err, errSignIn):
		// Not permanent: a renewal also fails while the network is down.
		return fault(agent.FaultUnreachable, "%s; run `az login`, or set %s", cause, c.keyVar())
	case errors.As(err, &cert):
		return fault(agent.FaultUnreachable, "cannot trust %s (%s); add its authority to the system's certificates", c.URL(), cause)
	case errors.As(err, &network) && (network.Op == "dial" || network.Op == "proxyconnect"),
		errors.Is(err, errWebPage), errors.Is(err, http.ErrSchemeMismatch):
		return fault(agent.FaultUnreachable, "cannot reach a model at %s (%s); start the server, or check --endpoint", c.URL(), cause)
	}
	return fault(agent.FaultTransient, "the call to %s failed: %s", c.base.Host, cause)
}

// judge sorts a refusal. Fields decide before words do, and overflow before all,
// since servers report it under any status.
func (c *Client) judge(r *refusal, model string) *agent.ModelError {
	said := c.quote(cmp.Or(r.message, http.StatusText(r.status), "no reason given"))
	if r.status != 0 {
		said = fmt.Sprintf("HTTP %d: %s", r.status, said)
	}
	wait := r.wait()
	because := func(kind agent.Fault, what, next string) *agent.ModelError {
		e := fault(kind, "%s %s (%s)", c.base.Host, what, said)
		if next != "" {
			e.Message += "; " + next
		}
		if kind != agent.FaultPermanent && kind != agent.FaultOverflow {
			e.RetryAfter = min(wait, maxWait)
		}
		return e
	}
	limited := r.status == http.StatusTooManyRequests || r.status == 0 && limitWords.MatchString(r.words)
	switch {
	case r.overflows():
		e := because(agent.FaultOverflow, "found the request too long", "")
		e.Window, _ = strconv.Atoi(strings.ReplaceAll(captured(windowWords, r.words), ",", "")) // zero if it names none
		return e
	case r.status == http.StatusPaymentRequired || billingWords.MatchString(r.words):
		return because(agent.FaultPermanent, "has no credit for this key", "add credit or raise the quota")
	case limited && wait > maxWait:
		until := time.Now().Add(wait).UTC().Format("2006-01-02 15:04 UTC")
		return because(agent.FaultPermanent, "set a usage limit until "+until, "resume then, or use another model")
	case limited:
		return because(agent.FaultThrottled, "is limiting requests", "")
	case c.entra != nil && (r.status == http.StatusUnauthorized || r.status == http.StatusForbidden):
		return because(agent.FaultPermanent, "refused the Entra ID sign-in", "give it the role Cognitive Services OpenAI User, or set "+c.keyVar())
	case r.status == http.StatusUnauthorized || keyWords.MatchString(r.words):
		return because(agent.FaultPermanent, "refused the API key", "set "+c.keyVar()+" to a valid one")
	case r.status == http.StatusForbidden:
		return because(agent.FaultPermanent, "denied access", "check what the key in "+c.keyVar()+" may use")
	case r.status/100 == 3:
		return because(agent.FaultUnreachable, "redirects to "+c.quote(r.header.Get("Location")), "give the final address as --endpoint")
	case r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed || absentWords.MatchString(r.words):
		return because(agent.FaultUnreachable, fmt.Sprintf("does not serve %q under %s", c.quote(model), c.base.Path), "load it, or check --model and --endpoint")
	case templateWords.MatchString(r.words):
		return because(agent.FaultPermanent, "cannot apply the model's chat template", "use a model or template that supports tools")
	case r.status == http.StatusRequestTimeout, r.status == http.StatusConflict, r.status == http.StatusTooEarly,
		r.status >= 499 && r.status != http.StatusNotImplemented, r.status == 0 && !invalidWords.MatchString(r.words):
		return because(agent.FaultTransient, "failed", "")
	}
	return because(agent.FaultPermanent, "refused the request", "change the setting that it names, or the model")
}

func tooLarge() *agent.ModelError {
	return fault(agent.FaultPermanent, "the reply passed the limit of %d MB or %d tool calls; set a lower --max-output", maxReply>>20, maxCalls)
}
