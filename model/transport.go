package model

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/harness/harness/agent"
)

const (
	maxStream    = 256 << 20 // bytes of one response, framing included
	maxErrorBody = 64 << 10

	// After a reply's end, usageGrace is how long its usage may take to follow,
	// and closeGrace how long the body may take to end so that its connection
	// can be used again.
	usageGrace = 2 * time.Second
	closeGrace = 100 * time.Millisecond
)

// httpClient keeps a connection for each of many sessions, where the default
// keeps two. It follows no redirect, which could take the prompt elsewhere.
var httpClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: 2048,
		IdleConnTimeout:     90 * time.Second,
	},
}

// newSDK does without openai.NewClient, which would add the key, organisation
// and headers from this process's OPENAI_ variables.
func (c *Client) newSDK() openai.Client {
	options := []option.RequestOption{
		option.WithHTTPClient(httpClient),
		option.WithBaseURL(c.URL()),
		option.WithMaxRetries(0),
		option.WithMiddleware(c.roundTrip),
	}
	switch {
	case c.cfg.APIKey == "":
	case c.preset.name == "azure":
		options = append(options, option.WithHeader("Api-Key", c.cfg.APIKey))
	default:
		options = append(options, option.WithHeader("Authorization", "Bearer "+c.cfg.APIKey))
	}
	for name, value := range c.cfg.Headers {
		options = append(options, option.WithHeader(name, value))
	}
	return openai.Client{Options: options}
}

// roundTrip signs a request, and takes a failed response from the SDK, which
// loses the status of an error whose body is not shaped like OpenAI's.
func (c *Client) roundTrip(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	req.URL.RawQuery = c.base.RawQuery
	if c.entra != nil {
		token, err := c.entra.token(req.Context())
		if err != nil {
			return nil, err
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}
	res, err := next(req)
	if err != nil || res.StatusCode < http.StatusMultipleChoices {
		return res, err
	}
	defer func() { _ = res.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBody)) // the status alone says enough
	return nil, newRefusal(res.StatusCode, res.Header, string(body))
}

// exchange posts a body and reads the reply into d.
func (c *Client) exchange(ctx context.Context, b body, d *draft) error {
	path, take := "chat/completions", d.chatEvent
	if c.cfg.API == Responses {
		path, take = "responses", d.responsesEvent
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.cfg.FirstTokenTimeout.Duration, func() { cancel(errSilent) })
	defer watchdog.Stop()

	var res *http.Response
	err := c.sdk.Post(ctx, path, nil, &res, option.WithMiddleware(b.attach))
	if err == nil {
		defer func() { _ = res.Body.Close() }()
		err = readEvents(http.MaxBytesReader(nil, res.Body, maxStream), func(event []byte) error {
			before := d.size
			err := d.event(event, take)
			switch {
			case d.closed:
				watchdog.Reset(closeGrace)
			case d.size > before:
				watchdog.Reset(c.cfg.IdleTimeout.Duration)
			}
			if d.finish != "" && !d.closed && !d.lingering {
				d.lingering = true
				watchdog.Reset(usageGrace)
			}
			return err
		})
	}
	var refused *refusal
	var judged *agent.ModelError
	switch {
	case errors.As(err, &refused) || errors.As(err, &judged):
		return err
	case d.finish != "":
		return nil // at most the usage is lost
	case !errors.Is(context.Cause(ctx), errSilent):
		return err
	case d.size == 0:
		return fault(agent.FaultTransient, "%s sent no token within %s; if the model is that slow, raise first-token-timeout", c.base.Host, c.cfg.FirstTokenTimeout)
	default:
		return fault(agent.FaultTransient, "%s fell silent for %s in mid-reply; if the model is that slow, raise idle-timeout", c.base.Host, c.cfg.IdleTimeout)
	}
}

var (
	errSilent  = errors.New("the endpoint fell silent")
	errWebPage = errors.New("it answered with a web page")
)

// readEvents hands each event's data to take. Servers that ignore "stream", or
// put an error in a 200, send plain JSON under any content type: that is one event.
func readEvents(body io.Reader, take func([]byte) error) error {
	r := bufio.NewReader(body)
	first, _, err := r.ReadRune()
	for err == nil && strings.ContainsRune("\uFEFF \t\r\n", first) {
		first, _, err = r.ReadRune()
	}
	switch {
	case errors.Is(err, io.EOF):
		return errEmpty
	case err != nil:
		return err
	case first == '<':
		return errWebPage
	}
	_ = r.UnreadRune() // cannot fail after ReadRune
	if first == '{' || first == '[' {
		whole, err := io.ReadAll(io.LimitReader(r, 2*maxReply))
		if err != nil {
			return err
		}
		return take(whole)
	}

	// The decoder drops a last event that no blank line follows.
	ended := io.MultiReader(r, strings.NewReader("\n\n"))
	events := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(ended)})
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if events.Event().Type == "error" && len(data) > 0 {
			return newRefusal(0, nil, string(data))
		}
		if err := take(data); err != nil {
			return err
		}
	}
	return events.Err()
}

// get returns the JSON at a path of the endpoint's host, or nothing.
func (c *Client) get(ctx context.Context, path string) gjson.Result {
	var res *http.Response
	root := option.WithBaseURL(fmt.Sprintf("%s://%s/", c.base.Scheme, c.base.Host))
	if c.sdk.Get(ctx, path, nil, &res, root) != nil {
		return gjson.Result{}
	}
	defer func() { _ = res.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(res.Body, maxReply))
	if err != nil {
		return gjson.Result{}
	}
	return gjson.ParseBytes(data)
}
