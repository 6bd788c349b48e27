package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/text"
	"github.com/harness/harness/model"
)

// The sources of a value that are not files.
const (
	FromFlag        = "flag"
	FromEnvironment = "environment"
)

// Options say where to read settings. The zero value reads this process's.
type Options struct {
	// Flags were given to [AddFlags] and parsed. It may be nil.
	Flags *pflag.FlagSet
	// Environ is in the form of [os.Environ], which is the default.
	Environ []string
	// Dir is the working directory.
	Dir string
	// NoProject leaves out the project's files, for a process that serves many.
	NoProject bool

	// For a session that goes on: its project in place of the one in Dir, and
	// what the environment set before.
	project *Project
	earlier map[string][]string
}

// Config is the settings in effect, with where each came from.
type Config struct {
	Values
	// Home holds all state. Only the environment sets it, since it also holds
	// the record of what is trusted.
	Home string
	// UserDir holds the user's config.toml, agents and skills.
	UserDir string
	Project *Project
	// Warnings are lines for the user, such as what was ignored.
	Warnings []string

	options Options
	env     map[string]string
	// dotenv names the variables of env that the project's .env gave.
	dotenv  map[string]bool
	flags   layer
	sources map[string][]string
	// agentDir is where a relative path in the agent setting starts.
	agentDir string
	ignored  []string

	endpointSaid, modelSaid said
}

// layer is what one source says.
type layer struct {
	source string
	rank   rank
	// dir is where its relative paths start.
	dir       string
	untrusted bool
	variables bool
	texts     map[string][]string
	endpoints map[string]model.Config
	prices    map[string]agent.Price
	modes     map[string]Mode
}

// Load reads every layer. Its error is one line that is fit for a user.
func Load(o Options) (*Config, error) {
	c, err := Locate(o)
	if err != nil {
		return nil, err
	}
	user := layer{source: filepath.Join(c.UserDir, "config.toml"), dir: c.UserDir}
	content, err := ReadText(user.source)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := user.parseTOML(content); err != nil {
		return nil, err
	}
	environment := variableLayer(FromEnvironment, rankEnvironment, c.options.Dir, c.env)
	earlier := layer{source: FromEnvironment, rank: rankEnvironment, texts: o.earlier}
	project, err := c.projectLayers()
	if err != nil {
		return nil, err
	}
	for _, l := range slices.Concat([]layer{user}, project, []layer{earlier, environment, c.flags}) {
		if err := c.apply(l); err != nil {
			return nil, err
		}
		c.hear(l)
	}
	c.takeEndpointModel()
	c.warnOfIgnored()
	return c, c.Session.Validate()
}

// Locate finds the home, the user's folder and the project, and reads no
// settings from them.
func Locate(o Options) (*Config, error) {
	var err error
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return nil, err
	}
	if o.Environ == nil {
		o.Environ = os.Environ()
	}
	c := newConfig(o)
	for _, pair := range o.Environ {
		name, value, _ := strings.Cut(pair, "=")
		c.env[name] = value
	}
	c.Home = string(home.Default(func(name string) string { return c.env[name] }))
	c.UserDir = filepath.Join(c.env["XDG_CONFIG_HOME"], "harness")
	if !filepath.IsAbs(c.UserDir) { // not set, or void by the XDG specification
		c.UserDir = filepath.Join(cmp.Or(c.env["HOME"], "/"), ".config", "harness")
	}

	dir := cmp.Or(c.env["HARNESS_DIR"], o.Dir)
	if given := c.flags.texts["dir"]; given != nil {
		dir = given[len(given)-1]
	}
	if dir, err = absolute(dir, o.Dir); err != nil {
		return nil, err
	}
	switch {
	case o.project != nil:
		c.Project = o.project
	case o.NoProject:
		c.Project = &Project{}
	default:
		c.Project, err = openProject(home.Dir(c.Home), dir)
	}
	return c, err
}

func newConfig(o Options) *Config {
	return &Config{
		Values: defaults(), options: o, flags: flagLayer(o.Flags, o.Dir),
		env: map[string]string{}, dotenv: map[string]bool{}, sources: map[string][]string{},
	}
}

func variableLayer(source string, r rank, dir string, variables map[string]string) layer {
	l := layer{source: source, rank: r, dir: dir, variables: true, texts: map[string][]string{}}
	for _, s := range new(Values).table() {
		if value := variables[s.variable()]; value != "" {
			l.texts[s.key] = []string{value}
		}
	}
	return l
}

// projectLayers reads the project's config.toml and .env, in that order.
func (c *Config) projectLayers() ([]layer, error) {
	p := c.Project
	file := layer{source: filepath.Join(p.Dir, configFile), rank: rankProject, dir: p.Dir, untrusted: !p.Trusted}
	if err := file.parseTOML(p.Files[configFile]); err != nil {
		return nil, err
	}
	source := filepath.Join(p.Dir, EnvFile)
	variables, err := parseDotenv(source, p.Files[EnvFile])
	switch {
	case err != nil && p.Trusted:
		return nil, err
	case err != nil && mentionsOurs(p.Files[EnvFile]): // else it is some other program's
		c.Warnings = append(c.Warnings, err.Error())
	}
	dotenv := variableLayer(source, rankDotenv, p.Dir, variables)
	dotenv.untrusted = !p.Trusted

	var settings []string
	for _, s := range c.table() {
		settings = append(settings, s.variable())
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch best, edits := nearest(text.Head(name, 60), settings); {
		case edits == 0 || c.env[name] != "": // the layer has it, or the environment wins
		case name == home.Variable:
			c.Warnings = append(c.Warnings, source+": ignored HARNESS_HOME, which only the environment can set")
		case edits <= 2 && ours(name):
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s: unknown variable %s: did you mean %s?", source, name, best))
		case p.Trusted:
			c.env[name], c.dotenv[name] = variables[name], true
		case ours(name):
			c.ignored = append(c.ignored, name)
		}
	}
	return []layer{file, dotenv}, nil
}

// apply lays l over the layers before it.
func (c *Config) apply(l layer) error {
	for _, s := range c.table() {
		if len(l.texts[s.key]) == 0 {
			continue
		}
		name := s.key
		if l.variables {
			name = s.variable()
		}
		was := c.Values
		err := s.value.set(l.texts[s.key], l.dir)
		if l.untrusted && (s.harmless == nil || err == nil && !s.harmless(&was, &c.Values)) {
			c.Values, c.ignored = was, append(c.ignored, name)
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %s: %w", l.source, name, err)
		}
		if !s.value.joined {
			c.sources[s.key] = nil
		}
		c.sources[s.key] = append(c.sources[s.key], l.source)
		if s.key == "agent" {
			c.agentDir = l.dir
		}
	}
	merge(c, l, "endpoints", &c.Endpoints, l.endpoints)
	merge(c, l, "prices", &c.Prices, l.prices)
	merge(c, l, "modes", &c.Modes, l.modes)
	return nil
}

// merge adds a layer's tables, each replacing any of the same name whole.
func merge[T any](c *Config, l layer, key string, all *map[string]T, more map[string]T) {
	switch {
	case len(more) == 0:
	case l.untrusted:
		c.ignored = append(c.ignored, key)
	default:
		merged := map[string]T{}
		maps.Copy(merged, *all)
		maps.Copy(merged, more)
		*all, c.sources[key] = merged, append(c.sources[key], l.source)
	}
}

func (c *Config) warnOfIgnored() {
	p := c.Project
	if p.Trusted {
		return
	}
	ignored := text.Line(strings.Join(slices.Concat(c.ignored, p.extensions()), ", "), 400)
	switch {
	case ignored != "" && p.Changed:
		c.Warnings = append(c.Warnings, fmt.Sprintf("ignored %s: the files of %s have changed since you trusted them; look them over, then run `starter trust`", ignored, p.Dir))
	case ignored != "":
		c.Warnings = append(c.Warnings, fmt.Sprintf("ignored %s: %s is not trusted; look its files over, then run `starter trust`", ignored, p.Dir))
	}
}

// Getenv returns a variable of the environment, else of a trusted .env. The
// variable of a setting gives the value in effect, whichever layer set it.
func (c *Config) Getenv(name string) string {
	if name == home.Variable {
		return c.Home
	}
	for _, s := range c.table() {
		if s.variable() == name && !s.value.list && c.sources[s.key] != nil {
			return s.value.texts()[0]
		}
	}
	return c.env[name]
}

// Source says where a setting came from: [FromFlag], [FromEnvironment] or a
// file, several for a joined list, and nothing for a default.
func (c *Config) Source(key string) string { return strings.Join(c.sources[key], ", ") }
