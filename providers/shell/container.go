package shell

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/harness/harness/providers/shell/internal/confine"
)

// Container is the executor that runs each command in a new Docker or Podman
// container: not as root, with no capabilities, and with only the workspace,
// [Config.Writable] and a private /tmp to write in.
type Container struct {
	Image string
	// Engine is a program's name or path. The default is podman, or else docker.
	Engine string
	// Shell is the image's shell, and "sh" if empty.
	Shell string
	// Network turns the network on, for sessions that do not forbid it.
	Network bool
	// The limits. Their defaults are 2048, 2 and 512.
	MemoryMiB int
	CPUs      float64
	Processes int
}

// engineEnv is what an engine's client needs of the worker's environment.
var engineEnv = strings.Fields(`PATH HOME XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_DATA_HOME DBUS_SESSION_BUS_ADDRESS
	DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY CONTAINER_HOST CONTAINER_CONNECTION`)

// Describe implements [Executor].
func (c Container) Describe() Info {
	system := "a new container of " + c.Image + " each time"
	if !c.Network {
		system += ", offline"
	}
	return Info{Confined: true, Summary: system, System: system, Shell: cmp.Or(c.Shell, "sh")}
}

// Prepare implements [Executor].
func (c Container) Prepare(r Request) (Process, error) {
	if c.Image == "" || strings.HasPrefix(c.Image, "-") {
		return Process{}, errors.New("the container executor needs the name of an image")
	}
	engine, err := c.engine()
	if err != nil {
		return Process{}, err
	}
	mounts, err := mountsFor(r)
	if err != nil {
		return Process{}, err
	}
	name := fmt.Sprintf("harness-%x", digest(r.Key))
	user := fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
	if os.Getuid() == 0 {
		user = "65534:65534"
	}
	argv := []string{
		engine, "run", "--rm", "--init", "--name=" + name, "--user=" + user, "--workdir=" + r.Dir,
		"--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--log-driver=none",
		fmt.Sprintf("--memory=%dm", cmp.Or(c.MemoryMiB, 2048)),
		"--cpus=" + strconv.FormatFloat(cmp.Or(c.CPUs, 2), 'f', -1, 64),
		fmt.Sprintf("--pids-limit=%d", cmp.Or(c.Processes, 512)),
		"--tmpfs=/tmp:rw,exec,mode=1777", "--env=HOME=/tmp",
	}
	if !c.Network || r.NoNetwork {
		argv = append(argv, "--network=none")
	}
	if filepath.Base(engine) == "podman" && os.Getuid() != 0 {
		argv = append(argv, "--userns=keep-id")
	}
	// The image has its own PATH and toolchains. Other variables are passed by
	// name, since anyone on the machine can read a process's arguments.
	env := environOf(r.Env)
	for _, name := range slices.Concat(BaseEnv(), engineEnv) {
		if !strings.HasPrefix(name, "GIT_AUTHOR_") && !strings.HasPrefix(name, "GIT_COMMITTER_") {
			delete(env, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		argv = append(argv, "--env="+name)
	}
	return Process{
		Argv: slices.Concat(argv, mounts, []string{"--entrypoint=" + c.Describe().Shell, c.Image}, r.Args),
		Env:  env.with(Config{}.lookUp(nil, engineEnv)).pairs(),
		Stop: []string{engine, "rm", "--force", name},
	}, nil
}

func (c Container) engine() (string, error) {
	names := []string{"podman", "docker"}
	if c.Engine != "" {
		names = []string{c.Engine}
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%s is not installed on this worker", strings.Join(names, " or "))
}

// mountsFor gives the container the sandbox's view of the writable folders.
func mountsFor(r Request) ([]string, error) {
	p, err := policyFor(r, nil)
	if err != nil {
		return nil, err
	}
	var options []string
	mount := func(fields ...string) {
		var line strings.Builder
		_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // a Builder takes every write
		options = append(options, "--mount="+strings.TrimSuffix(line.String(), "\n"))
	}
	// With its git folder but only a part of its files, a repository would look
	// to have lost the rest.
	if gitDir, _ := repository(r.Workspace); gitDir != "" && !withinAny(workTreeOf(r.Workspace), p.Writable) {
		inGitDir := func(path string) bool { return confine.Within(path, gitDir) }
		p.Writable, p.Pinned, p.Frozen = slices.DeleteFunc(p.Writable, inGitDir), slices.DeleteFunc(p.Pinned, inGitDir), slices.DeleteFunc(p.Frozen, inGitDir)
	}
	for _, dir := range slices.Concat(p.Writable, p.Pinned) {
		mount("type=bind", "source="+dir, "target="+dir)
	}
	for _, path := range slices.Concat(p.Frozen, p.Shown) {
		mount("type=bind", "source="+path, "target="+path, "readonly")
	}
	for _, path := range p.Hidden {
		switch {
		case !withinAny(path, p.Writable):
		case slices.ContainsFunc(p.Shown, func(dir string) bool { return confine.Within(dir, path) }):
			mount("type=tmpfs", "target="+path)
		case isDir(path): // git leaves alone the files of a folder that it can list but not enter
			mount("type=tmpfs", "target="+path, "tmpfs-mode=0444")
		default: // git refuses to add a device
			mount("type=bind", "source=/dev/null", "target="+path, "readonly")
		}
	}
	return options, nil
}
