package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/validator"
	"github.com/harness/harness/model"
	"github.com/harness/harness/providers/mode"
	"github.com/harness/harness/signals"
)

// Start returns the settings of a new session. For the embedded host it also
// saves the profile that they name.
func (c *Config) Start(embedded bool) (agent.Settings, error) {
	return c.start(embedded, home.NewProfileName())
}

// schedulePrefix starts the name of a profile that all runs of a schedule begin with.
const schedulePrefix = "schedule"

// Schedule is [Config.Start] for the sessions of a schedule.
func (c *Config) Schedule(embedded bool) (agent.Settings, error) {
	return c.start(embedded, schedulePrefix+home.NewProfileName())
}

func (c *Config) start(embedded bool, profileName string) (agent.Settings, error) {
	s, err := c.settings()
	if err != nil {
		return s, err
	}
	ownWorker := embedded && c.TaskQueue == signals.DefaultTaskQueue
	if c.agentFile() != "" && !ownWorker {
		return s, fmt.Errorf("this queue's workers own their agents: put %s in their agents folder, and give --agent its name", s.Agent)
	}
	if embedded { // on a cluster, this machine's folder means nothing unless it is asked for
		s.Dir = cmp.Or(s.Dir, c.Project.Dir)
		if info, err := os.Stat(s.Dir); err != nil || !info.IsDir() {
			return s, fmt.Errorf("the workspace %s is not a folder: create it, or give another with --dir", s.Dir)
		}
	}
	if !ownWorker {
		return s, nil
	}
	if s.Agent != "" && c.Source("model") != FromFlag {
		s.Model = "" // the agent's own comes first, and the profile has this one behind it
	}
	profile, err := c.Profile()
	if err != nil {
		return s, err
	}
	if s, err = c.check(s, profile); err != nil {
		return s, err
	}
	profile.Values.Session = forDelegates(s)
	s.Profile = profileName
	return s, profile.save(c.Home, s.Profile)
}

// Defaults returns the settings of a session for which a client gave only a
// task, on a worker that has the profile p.
func (c *Config) Defaults(p *Profile) (agent.Settings, error) {
	s, err := c.settings()
	if err != nil {
		return s, err
	}
	return c.check(s, p)
}

// check finds in profile the agent and the mode that s names, after adding an
// agent that s gives as a file.
func (c *Config) check(s agent.Settings, profile *Profile) (_ agent.Settings, err error) {
	if file := c.agentFile(); file != "" {
		if profile.Own, err = c.readAgentFile(file); err != nil {
			return s, err
		}
		s.Agent = profile.Own.Name
	}
	if _, err := profile.Agent(s.Agent); err != nil {
		return s, err
	}
	if s.Mode != "" {
		found, err := mode.Find(profile.Modes(), s.Mode)
		if err != nil {
			return s, err
		}
		s.Mode = found.Name
	}
	return s, nil
}

// settings returns what every layer and the command's defaults say of a session.
func (c *Config) settings() (agent.Settings, error) {
	s := c.Session
	for _, usual := range []string{"todos", "background"} {
		if !slices.Contains(s.Until, agent.UntilNone) && !slices.Contains(s.Until, usual) {
			// Before the user's own, since these two cost nothing to ask.
			s.Until = slices.Insert(slices.Clone(s.Until), len(s.Until)-len(c.Session.Until), usual)
		}
	}
	var err error
	s.OutputSchema, err = c.outputSchema()
	return s, err
}

// outputSchema reads and checks the file that the setting names, if any.
func (c *Config) outputSchema() (json.RawMessage, error) {
	if c.SchemaFile == "" {
		return nil, nil
	}
	content, err := ReadText(c.SchemaFile)
	if err == nil {
		_, err = validator.Compile(json.RawMessage(content))
	}
	if err != nil {
		return nil, fmt.Errorf("output schema %s: %w", c.SchemaFile, err)
	}
	return json.RawMessage(content), nil
}

// Resume brings a session's profile up to date with this shell, and returns
// what to lay over its settings: the flags that were given, a model that was
// mended, and a profile of its own for a schedule's run that parts from the
// schedule. Call it before a message is sent, too. It may add to c.Warnings.
// A record with no profile, such as the zero one, gives the flags alone.
func (c *Config) Resume(session agent.Record) (agent.Settings, error) {
	given := &Config{sources: map[string][]string{}}
	if err := given.apply(c.flags); err != nil {
		return agent.Settings{}, err
	}
	changes := given.Session
	schema, err := given.outputSchema()
	if changes.OutputSchema = schema; err != nil || session.Settings.Profile == "" {
		return changes, err
	}
	old, err := LoadProfile(c.Home, session.Settings.Profile)
	if errors.Is(err, errNoProfile) { // an imported session
		old, err = &Profile{Project: session.Settings.Dir}, nil
	}
	if err != nil {
		return changes, err
	}
	now, err := c.reload(old)
	if err != nil {
		return changes, err
	}
	settings := session.Settings.With(changes)
	now.Session.PassEnv, now.Session.Disable = settings.PassEnv, settings.Disable
	next, err := now.renew(old, session)
	if err != nil {
		return changes, err
	}
	if changes.Agent != "" {
		if changes, err = now.check(changes, next); err != nil {
			return changes, err
		}
	}
	for _, warning := range now.Warnings {
		if !slices.Contains(c.Warnings, warning) {
			c.Warnings = append(c.Warnings, warning)
		}
	}

	// A session keeps its model, unless that never answered or was left behind
	// with its endpoint, and another has been set since.
	if (session.Steps == 0 || !sameAddress(old.Model, next.Model)) && now.modelSaid.mends(old.ModelSaid) {
		changes.Model = now.Session.Model
	}
	next.Values.Session = forDelegates(settings)
	next.Model.Model = cmp.Or(changes.Model, session.Settings.Model, old.Model.Model, now.Session.Model)
	if strings.HasPrefix(session.Settings.Profile, schedulePrefix) {
		changes.Profile, err = c.part(session, old, next)
		return changes, err
	}
	return changes, next.save(c.Home, session.Settings.Profile)
}

// part saves next under a new name, which it returns, unless it is the same as
// the schedule's profile. Only a key that mends a paused run goes to the
// schedule too, whose later runs would otherwise all pause the same way.
func (c *Config) part(run agent.Record, schedule, next *Profile) (string, error) {
	if run.Phase == agent.Paused && sameAddress(schedule.Model, next.Model) {
		schedule.Model.APIKey, schedule.Model.APIKeyEnv = next.Model.APIKey, next.Model.APIKeyEnv
		if err := schedule.save(c.Home, run.Settings.Profile); err != nil {
			return "", err
		}
	}
	was, _ := json.Marshal(schedule)
	if now, _ := json.Marshal(next); bytes.Equal(was, now) {
		return "", nil
	}
	name := home.NewProfileName()
	return name, next.save(c.Home, name)
}

// reload reads the settings again for a session that goes on: with its project,
// wherever this command is run, and with what its last shell set behind this one's.
func (c *Config) reload(old *Profile) (*Config, error) {
	o := c.options
	var err error
	if o.project, err = openProject(home.Dir(c.Home), old.Project); err != nil {
		return nil, err
	}
	o.earlier = old.FromShell
	return Load(o)
}

// renew returns the profile that succeeds old.
func (c *Config) renew(old *Profile, session agent.Record) (*Profile, error) {
	endpoint, err := c.renewEndpoint(old, session)
	if err != nil {
		return nil, err
	}
	for name, value := range old.Env { // only now, since a key may be among them
		c.env[name] = cmp.Or(c.env[name], value)
	}
	next, err := c.profileFor(endpoint)
	if err != nil {
		return nil, err
	}
	next.Own = old.Own
	if c.Project.Changed && old.Trusted != nil { // what was trusted holds until the change is
		next.Values, next.Agents, next.MCP, next.Trusted = old.Values, old.Agents, old.MCP, old.Trusted
		for name := range old.Env {
			next.Env[name] = c.env[name]
		}
	}
	return next, nil
}

// renewEndpoint chooses between the session's endpoint and this shell's. A key
// only ever goes to the address that it came with.
func (c *Config) renewEndpoint(old *Profile, session agent.Record) (model.Config, error) {
	// The endpoint changes at the word of a layer as high as the one that chose
	// it, or of any that was mended before the first answer.
	keep := c.endpointSaid.top() < old.EndpointSaid.top() && (session.Steps > 0 || !c.endpointSaid.mends(old.EndpointSaid))
	stuck := session.Steps == 0 || session.Phase == agent.Paused
	if flag := old.EndpointSaid[rankFlag]; keep && stuck && flag != "" {
		// As if the flag were given again, which picks up a mended key.
		c.Endpoint, c.sources["endpoint"], c.endpointSaid[rankFlag], keep = flag, []string{FromFlag}, flag, false
	}
	endpoint, err := c.Model()
	if endpoint.Endpoint == old.Model.Endpoint && endpoint.BaseURL == "" && old.Model.BaseURL != "" {
		keep = true // the same preset, from a shell that lacks its address
	}
	switch key := strings.TrimSpace(c.Getenv(old.Model.APIKeyEnv)); {
	case keep:
		endpoint, c.endpointSaid = old.Model, old.EndpointSaid
		if stuck && key != "" && key != endpoint.APIKey {
			c.Warnings = append(c.Warnings, "kept the session's endpoint and key: to use this shell's "+endpoint.APIKeyEnv+", give --endpoint too")
		}
	case err != nil:
		return endpoint, err
	case endpoint.APIKey == "" && sameAddress(endpoint, old.Model):
		endpoint.APIKey, endpoint.APIKeyEnv = old.Model.APIKey, old.Model.APIKeyEnv
	}
	return endpoint, nil
}

func sameAddress(a, b model.Config) bool { return a.Endpoint == b.Endpoint && a.BaseURL == b.BaseURL }

// forDelegates returns what a session's background agents take from its
// profile, since they share its model unless they name their own.
func forDelegates(s agent.Settings) agent.Settings {
	return agent.Settings{ContextWindow: s.ContextWindow, MaxOutput: s.MaxOutput, PassEnv: s.PassEnv}
}
