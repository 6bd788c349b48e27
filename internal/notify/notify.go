// Package notify tells a person who is not watching that a session needs them
// or has ended, through a command or a webhook.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"time"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/signals"
)

// Bell makes a terminal call for attention.
const Bell = "\a"

// timeout bounds each delivery, so that a stuck receiver holds nothing up.
const timeout = 5 * time.Second

// Config says where notices go. Its zero value sends none.
type Config struct {
	// Command is run by sh with the notice as JSON on its input, and with
	// HARNESS_SESSION, HARNESS_STATE and HARNESS_TEXT set. Nothing from the
	// session becomes part of the command line.
	Command string
	// Webhook is a URL that gets the notice as a JSON POST.
	Webhook string
}

// notice is what a receiver is told. It leaves out answers and arguments,
// since it may leave the machine.
type notice struct {
	ID    string      `json:"id"`
	State agent.Phase `json:"state"`
	Title string      `json:"title"`
	// Text is one line for a person.
	Text string `json:"text"`
	// Requests are the ids of the open requests.
	Requests []string `json:"requests,omitempty"`
}

func noticeOf(s signals.Status) notice {
	n := notice{ID: s.ID, State: s.State, Title: s.Title}
	n.Text = fmt.Sprintf("%s (%s) is %s", s.ID, text.Line(s.Title, 60), s.State)
	if s.Reason != "" {
		n.Text += ": " + text.Line(s.Reason, 200)
	}
	for _, r := range s.Pending {
		n.Requests = append(n.Requests, r.ID)
	}
	return n
}

// Send delivers a notice of the status to each receiver, once.
func (c Config) Send(ctx context.Context, s signals.Status) error {
	n := noticeOf(s)
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return errors.Join(c.run(ctx, n, body), c.post(ctx, body))
}

func (c Config) run(ctx context.Context, n notice, body []byte) error {
	if c.Command == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", c.Command)
	cmd.Env = append(cmd.Environ(), "HARNESS_SESSION="+n.ID, "HARNESS_STATE="+string(n.State), "HARNESS_TEXT="+n.Text)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(body), os.Stderr, time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the notify command failed: %w", err)
	}
	return nil
}

func (c Config) post(ctx context.Context, body []byte) error {
	if c.Webhook == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Webhook, bytes.NewReader(body))
	if err != nil {
		return errors.New("the notify webhook is not a URL")
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // a webhook's URL is often its secret
	}
	if err != nil {
		return fmt.Errorf("the notify webhook failed: %w", err)
	}
	_ = resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the notify webhook answered %s", resp.Status)
	}
	return nil
}
