package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/internal/validator"
)

// Limits on what a server gives, in bytes but for the first.
const (
	maxTools        = 1000
	maxAlias        = 64
	maxDescription  = 4 << 10
	maxSchema       = 64 << 10
	maxInstructions = 4 << 10
	maxOutput       = 4 << 20
)

// hungPause is how long sessions start without waiting for a server that hung.
const hungPause = time.Minute

// listing is what a server adds to the prompt.
type listing struct {
	lines []string
	tools []agent.Tool
}

// discover never fails: a server that is down becomes a line of instructions.
func (s *server) discover(ctx context.Context) ([]string, []agent.Tool) {
	s.mu.Lock()
	hung := time.Since(s.hungAt) < hungPause
	s.mu.Unlock()
	var l *link
	var found listing
	err := errTimeout
	if !hung {
		if l, err = s.connect(ctx); err == nil {
			found, err = ask(ctx, l, s.cfg.StartTimeout, func(ctx context.Context) (listing, error) { return s.list(ctx, l.session) })
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.known = found
		return found.lines, found.tools
	}
	if !hung && errors.Is(err, errTimeout) {
		s.hungAt = time.Now()
	}
	line := fmt.Sprintf("MCP server %q was not available at the start: %s", s.name, s.explain(l, err))
	return slices.Concat(s.known.lines, []string{line}), s.known.tools
}

func (s *server) list(ctx context.Context, session *sdk.ClientSession) (found listing, _ error) {
	hello := session.InitializeResult()
	if advice := strings.TrimSpace(hello.Instructions); advice != "" {
		found.lines = append(found.lines, fmt.Sprintf("MCP server %q says of its tools:\n%s", s.name, s.bound(advice, maxInstructions)))
	}
	if hello.Capabilities != nil && hello.Capabilities.Tools == nil {
		return found, nil
	}
	var all []*sdk.Tool
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return found, err
		}
		if all = append(all, tool); len(all) > maxTools {
			return found, fmt.Errorf("it has more than %d tools", maxTools)
		}
	}
	slices.SortStableFunc(all, func(a, b *sdk.Tool) int { return cmp.Compare(a.Name, b.Name) })
	for _, remote := range slices.CompactFunc(all, func(a, b *sdk.Tool) bool { return a.Name == b.Name }) {
		if tool, err := s.adapt(remote); err != nil {
			found.lines = append(found.lines, fmt.Sprintf("MCP tool %s is left out: %s", tool.Name, s.explain(nil, err)))
		} else {
			found.tools = append(found.tools, tool)
		}
	}
	return found, nil
}

func (s *server) adapt(remote *sdk.Tool) (tool agent.Tool, err error) {
	tool.Name, tool.Description = alias(s.name, remote.Name), s.bound(remote.Description, maxDescription)
	tool.Approval = agent.ApprovalNeeded
	tool.Run = func(ctx context.Context, call *agent.Call) (agent.Result, error) {
		return s.call(ctx, remote.Name, call.Arguments)
	}
	if tool.Schema, err = usableSchema(remote); err != nil {
		return tool, err
	}
	return tool, tool.Validate()
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// alias returns a name that every endpoint takes. It depends on no other tool,
// so rules and cached prompts hold as tools come and go. A name that had to be
// changed, or that two pairs could spell, ends in a digest of the pair.
func alias(server, tool string) string {
	name := "mcp__" + server + "__" + tool
	safe := unsafeInName.ReplaceAllString(name, "_")
	if safe == name && len(name) <= maxAlias && !strings.Contains(server+"_", "__") {
		return name
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", server, tool))
	return fmt.Sprintf("%s_%x", text.Head(safe, maxAlias-9), sum[:4])
}

// usableSchema fills in what servers leave out and endpoints insist on.
func usableSchema(remote *sdk.Tool) (json.RawMessage, error) {
	schema := map[string]json.RawMessage{"type": []byte(`"object"`), "properties": []byte(`{}`)}
	if remote.InputSchema != nil {
		given, _ := json.Marshal(remote.InputSchema) // it was decoded from JSON
		if len(given) > maxSchema || json.Unmarshal(given, &schema) != nil {
			return nil, fmt.Errorf("its schema is not an object of at most %d bytes", maxSchema)
		}
	}
	// The validator refuses drafts that it does not know, though it can check their keywords.
	if !strings.Contains(string(schema["$schema"]), "draft-07/schema#") {
		delete(schema, "$schema")
	}
	data, _ := json.Marshal(schema)
	_, err := validator.Compile(data)
	return data, err
}

// call never repeats a request, since it may have had an effect.
func (s *server) call(ctx context.Context, tool string, arguments json.RawMessage) (agent.Result, error) {
	l, err := s.connect(ctx)
	if err != nil {
		return agent.Result{}, fmt.Errorf("MCP server %q is not available, so the call did not run: %s", s.name, s.explain(l, err))
	}
	reply, err := ask(ctx, l, s.cfg.CallTimeout, func(ctx context.Context) (*sdk.CallToolResult, error) {
		return l.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	})
	switch {
	case err == nil && reply.IsError:
		return agent.Result{Text: s.bound(s.spec.redactor().Replace(render(reply)), maxOutput), IsError: true}, nil
	case err == nil:
		return agent.Result{Text: s.bound(render(reply), maxOutput)}, nil
	case ctx.Err() != nil:
		return agent.Result{}, ctx.Err()
	case isAnswer(err):
		return agent.Result{}, fmt.Errorf("MCP server %q refused the call: %s", s.name, s.explain(l, err))
	}
	// Other sessions share the connection, so it is ended only if it is of no use to them either.
	if l.ping(ctx) != nil && ctx.Err() == nil {
		l.end(errLost)
	}
	return agent.Result{}, fmt.Errorf("MCP server %q failed, and the call may or may not have taken effect: %s", s.name, s.explain(l, err))
}

// render returns a result's text, and names the content that is not text.
func render(reply *sdk.CallToolResult) string {
	var parts []string
	omitted := func(mimeType string, data []byte) string {
		return fmt.Sprintf("[%s of %d bytes, not shown]", cmp.Or(mimeType, "data"), len(data))
	}
	hasText := false
	for _, content := range reply.Content {
		switch c := content.(type) {
		case *sdk.TextContent:
			parts, hasText = append(parts, c.Text), true
		case *sdk.ImageContent:
			parts = append(parts, omitted(c.MIMEType, c.Data))
		case *sdk.AudioContent:
			parts = append(parts, omitted(c.MIMEType, c.Data))
		case *sdk.ResourceLink:
			parts = append(parts, fmt.Sprintf("[%s](%s)", c.Name, c.URI))
		case *sdk.EmbeddedResource:
			if r := c.Resource; r != nil {
				parts = append(parts, r.URI+":\n"+cmp.Or(r.Text, omitted(r.MIMEType, r.Blob)))
			}
		}
	}
	if reply.StructuredContent != nil && !hasText {
		structured, _ := agent.ResultOf(reply.StructuredContent) // it was decoded from JSON
		parts = append(parts, structured.Text)
	}
	return strings.Join(parts, "\n")
}

// bound masks the server's secrets in what it said, and cuts that to limit bytes.
func (s *server) bound(said string, limit int) string {
	said = text.Masker(s.spec.secrets()...).Replace(said)
	if len(said) <= limit {
		return said
	}
	kept := text.Head(said, limit)
	return fmt.Sprintf("%s\n[Cut: %d more bytes were left out.]", kept, len(said)-len(kept))
}
