package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxServers = 100

// Config lists MCP servers.
type Config struct {
	Servers map[string]Server
	// Getenv gives the few variables that every program inherits, such as PATH
	// and HOME. It is [os.Getenv] if nil.
	Getenv func(string) string
	// StartTimeout bounds connecting and listing tools. It is 30 s if zero.
	StartTimeout time.Duration
	// CallTimeout bounds a tool call. It is 10 minutes if zero.
	CallTimeout time.Duration
}

// Server is a program that speaks MCP on its standard streams, or a URL.
type Server struct {
	Command string
	Args    []string
	Env     map[string]string
	// Dir is the program's working directory. One program serves all sessions.
	Dir string

	URL     string
	Headers map[string]string
	// SSE chooses the older HTTP+SSE transport over streamable HTTP.
	SSE bool

	expanded map[string]string // the variables that Parse filled in
}

var secretName = regexp.MustCompile(`(?i)key|token|secret|passw|auth|credential|cookie|_pat$`)

// Secrets returns the values of the variables and headers whose names suggest a secret.
func (c Config) Secrets() []string {
	var secrets []string
	for _, s := range c.Servers {
		secrets = append(secrets, s.secrets()...)
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

func (s Server) secrets() (secrets []string) {
	for _, values := range []map[string]string{s.expanded, s.Env, s.Headers} {
		for name, value := range values {
			if value != "" && secretName.MatchString(name) {
				secrets = append(secrets, strings.TrimPrefix(value, "Bearer "))
			}
		}
	}
	return secrets
}

// redactor hides from an error whatever may be secret: unlike a result, an
// error can spare every value that came from the environment.
func (s Server) redactor() *strings.Replacer {
	hidden := map[string]string{s.URL: "its URL"}
	for _, secret := range s.secrets() {
		hidden[secret] = "[secret]"
	}
	for name, value := range s.expanded {
		for _, spelling := range []string{value, url.PathEscape(value), url.QueryEscape(value)} {
			hidden[spelling] = "${" + name + "}"
		}
	}
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(hidden), func(a, b string) int { return len(b) - len(a) }) {
		if len(value) >= 4 {
			pairs = append(pairs, value, hidden[value])
		}
	}
	return strings.NewReplacer(pairs...)
}

// entry is a server as .mcp.json spells it.
type entry struct {
	Type, Command, Cwd, URL string
	Args                    []scalar
	Env, Headers            map[string]scalar
	Disabled                bool
}

// scalar is a string that may be written as a number or a boolean.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if !strings.ContainsAny(string(data[:1]), `"[{n`) {
		*s = scalar(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// Parse reads the content of a .mcp.json file, and fills in ${VAR} and
// ${VAR:-default} from getenv. Programs run in the folder of its path.
func Parse(path string, data []byte, getenv func(string) string) (Config, error) {
	entries, err := decode(data)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return Config{}, err
	}
	cfg := Config{Servers: map[string]Server{}, Getenv: getenv}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if entries[name].Disabled {
			continue
		}
		if cfg.Servers[name], err = entries[name].server(dir, getenv); err != nil {
			return Config{}, fmt.Errorf("%s: server %q: %w", path, name, err)
		}
	}
	return cfg, nil
}

func decode(data []byte) (map[string]entry, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return nil, err
	}
	var file struct{ MCPServers map[string]entry }
	err = json.Unmarshal(data, &file)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return nil, fmt.Errorf("line %d: %w (JSON has no comments or trailing commas)", line, err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s cannot be a JSON %s", strings.ToLower(cmp.Or(mismatch.Field, "the file")), mismatch.Value)
	}
	switch {
	case err == nil && file.MCPServers == nil:
		err = errors.New(`list the servers under "mcpServers"`)
	case len(file.MCPServers) > maxServers:
		err = fmt.Errorf("it lists more than %d servers", maxServers)
	}
	return file.MCPServers, err
}

var variable = regexp.MustCompile(`\$\{(\w+)(:-[^}]*)?\}`)

func (e entry) server(dir string, getenv func(string) string) (Server, error) {
	s := Server{Env: map[string]string{}, Headers: map[string]string{}, expanded: map[string]string{}}
	var unset []string
	expand := func(value string) string {
		return variable.ReplaceAllStringFunc(value, func(reference string) string {
			name, fallback, hasFallback := strings.Cut(reference[2:len(reference)-1], ":-")
			if value := getenv(name); value != "" {
				s.expanded[name] = value
				return value
			}
			if !hasFallback {
				unset = append(unset, name)
			}
			return fallback
		})
	}
	s.Command, s.URL, s.Dir = expand(e.Command), expand(e.URL), expand(e.Cwd)
	if !filepath.IsAbs(s.Dir) {
		s.Dir = filepath.Join(dir, s.Dir)
	}
	for _, arg := range e.Args {
		s.Args = append(s.Args, expand(string(arg)))
	}
	for name, value := range e.Env {
		s.Env[name] = expand(string(value))
	}
	for name, value := range e.Headers {
		s.Headers[name] = expand(string(value))
	}
	if len(unset) > 0 {
		return s, fmt.Errorf("%s is not set: set it, or write ${%[1]s:-default}", slices.Min(unset))
	}

	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(e.Type)) {
	case "sse":
		s.SSE = true
	case "", "stdio", "http", "streamablehttp":
	default:
		return s, fmt.Errorf("type %q is not stdio, http or sse", e.Type)
	}
	return s, s.validate()
}

func (s Server) validate() error {
	u, err := url.Parse(s.URL)
	switch {
	case (s.Command == "") == (s.URL == ""):
		return errors.New("give either a command or a url")
	case s.URL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https"):
		return errors.New("its url must start with https:// or http://")
	}
	return nil
}
