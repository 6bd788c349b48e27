// Package skills offers an agent folders of instructions, resources and
// scripts. The prompt holds only their names and descriptions, and the model
// loads the ones that it needs.
//
// An agent cannot edit a skill into effect. Once a skill in its workspace differs
// from what the session found, its resources and scripts are refused.
package skills

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/agent"
)

// Config says where skills are, and how their scripts run.
type Config struct {
	// Roots are the folders to search; a relative one lies in the session's
	// workspace. Of two skills with one name, that of the earlier root wins.
	Roots []string
	// Run runs a POSIX shell command for a call. Without it, no script can run.
	Run func(ctx context.Context, call *agent.Call, command string) (agent.Result, error)
	// Abort, if set, kills the command of a call. It also promises that Run, given
	// the same call after a crash, joins that command and starts no other.
	Abort func(ctx context.Context, call *agent.Call) error
	// OnInvalid, if set, hears of each file or folder that is passed over, and
	// why. Sessions may call it at the same time.
	OnInvalid func(path string, err error)
}

// New returns the provider "skills". It adds nothing to a session without skills.
func New(cfg Config) agent.Provider {
	return agent.Provider{
		Name: "skills",
		Discover: func(_ context.Context, s *agent.Session) (string, []agent.Tool, error) {
			found := discover(cfg, s.Settings.Dir)
			if len(found) == 0 {
				return "", nil, nil
			}
			return found.instructions(), found.tools(cfg), nil
		},
	}
}

// catalog holds skills by name.
type catalog map[string]skill

var xmlText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (c catalog) instructions() string {
	var b strings.Builder
	b.WriteString("When a skill fits the task, call load_skill and follow it. Load only what you need.")
	for _, name := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(&b, "\n<skill name=%q>%s</skill>", name, xmlText.Replace(c[name].Description))
	}
	return b.String()
}

type (
	loadArgs struct {
		SkillName string `json:"skill_name"`
	}
	resourceArgs struct {
		SkillName    string `json:"skill_name"`
		ResourceName string `json:"resource_name"`
	}
	scriptArgs struct {
		SkillName  string   `json:"skill_name"`
		ScriptName string   `json:"script_name"`
		Arguments  []string `json:"arguments,omitempty"`
	}
)

func (c catalog) tools(cfg Config) []agent.Tool {
	tools := []agent.Tool{
		agent.NewTool("load_skill", "Read a skill's instructions, and list its resources and scripts.", c.load, agent.ReadOnly, agent.Short),
		agent.NewTool("read_skill_resource", "Read a file that load_skill listed.", c.read, agent.ReadOnly, agent.Short),
	}
	if cfg.Run == nil {
		return tools
	}
	run := func(ctx context.Context, args scriptArgs) (agent.Result, error) {
		call := agent.CallFrom(ctx)
		s, _, command, err := c.command(args)
		if joins := call.Retry && cfg.Abort != nil; err == nil && !joins {
			err = s.checkSeal()
		}
		if err != nil {
			return agent.Result{}, err
		}
		return cfg.Run(ctx, call, ownBytecode+command)
	}
	script := agent.NewTool("run_skill_script", "Run a script that load_skill listed.", run, agent.NeedsApproval, agent.Inspect(c.inspect))
	script.Abort, script.Idempotent = cfg.Abort, cfg.Abort != nil
	return append(tools, script)
}

func (c catalog) find(name string) (skill, error) {
	s, ok := c[strings.ToLower(strings.TrimSpace(name))]
	if !ok {
		return s, fmt.Errorf("no skill %.80q: the skills are %s", name, strings.Join(slices.Sorted(maps.Keys(c)), ", "))
	}
	return s, nil
}

func (c catalog) load(_ context.Context, args loadArgs) (string, error) {
	s, err := c.find(args.SkillName)
	if err != nil {
		return "", err
	}
	content := s.body + "\n\nFolder: " + s.dir
	if len(s.resources) > 0 {
		content += "\nResources: " + strings.Join(s.resources, ", ")
	}
	if len(s.scripts) > 0 {
		content += "\nScripts: " + strings.Join(s.scripts, ", ")
	}
	return content, nil
}

func (c catalog) read(_ context.Context, args resourceArgs) (string, error) {
	s, err := c.find(args.SkillName)
	if err != nil {
		return "", err
	}
	name, err := listed(slices.Concat(s.resources, s.scripts), args.ResourceName)
	if err != nil {
		return "", err
	}
	data, err := readText(s.dir, name)
	if err = cmp.Or(err, s.checkSeal()); err != nil { // after the read, so that no change falls between
		return "", err
	}
	return string(data), nil
}

// listed finds a name among those that were discovered, so no other path is ever opened.
func listed(names []string, name string) (string, error) {
	name = path.Clean(name)
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
	}
	if i < 0 {
		return "", fmt.Errorf("the skill has no %.200q: it has %v", name, names)
	}
	return names[i], nil
}

// inspect lets rules name a script, as in run_skill_script(pdf/scripts/*).
func (c catalog) inspect(_ context.Context, args scriptArgs) (agent.Intent, error) {
	s, script, command, err := c.command(args)
	return agent.Intent{
		Subjects: []agent.Subject{{Kind: agent.SubjectText, Text: s.Name + "/" + script}},
		Preview:  func() string { return command },
	}, err
}

// command returns a skill, its script, and the command that runs that.
func (c catalog) command(args scriptArgs) (s skill, script, command string, err error) {
	if s, err = c.find(args.SkillName); err != nil {
		return s, "", "", err
	}
	if script, err = listed(s.scripts, args.ScriptName); err != nil {
		return s, "", "", err
	}
	command = interpreters[extension(script)]
	for _, word := range append([]string{filepath.Join(s.dir, script)}, args.Arguments...) {
		if strings.ContainsRune(word, 0) {
			return s, "", "", errors.New("an argument cannot hold a NUL character")
		}
		command += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return s, script, command, nil
}
