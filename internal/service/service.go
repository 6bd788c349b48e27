// Package service keeps the host running: after a crash while a command follows
// a session, and after a reboot as a systemd user unit or a launchd agent.
package service

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/harness/harness/internal/text"
)

// Service is the host of one home, as the system's service manager sees it.
type Service struct {
	// OS is a value of runtime.GOOS.
	OS string
	// Executable is the starter command, and Home is HARNESS_HOME.
	Executable, Home string
	// UserHome and ConfigDir are the user's home and XDG config directories.
	UserHome, ConfigDir string
}

// name differs for each home, so that each can have a service.
func (s Service) name() string {
	sum := sha256.Sum256([]byte(s.Home))
	return fmt.Sprintf("starter-host-%x", sum[:4])
}

// Path returns the file that defines the service.
func (s Service) Path() string {
	if s.OS == "darwin" {
		return filepath.Join(s.UserHome, "Library", "LaunchAgents", s.name()+".plist")
	}
	return filepath.Join(s.ConfigDir, "systemd", "user", s.name()+".service")
}

// Both definitions restart the host after a crash but not after `host stop`,
// and leave its commands running, since the next host picks them up.
const (
	unit = `[Unit]
Description=starter host

[Service]
ExecStart=%s host run
Environment=%s %s
Restart=on-failure
RestartSec=1
KillMode=process

[Install]
WantedBy=default.target
`
	plist = `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
	<key>Label</key><string>%s</string>
	<key>ProgramArguments</key>
	<array><string>%s</string><string>host</string><string>run</string></array>
	<key>EnvironmentVariables</key>
	<dict>
		<key>HARNESS_HOME</key><string>%s</string>
		<key>XDG_CONFIG_HOME</key><string>%s</string>
	</dict>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>AbandonProcessGroup</key><true/>
</dict>
</plist>
`
)

var unitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%")

// Definition returns the text of the unit or the agent.
func (s Service) Definition() (string, error) {
	if strings.ContainsFunc(s.Executable+s.Home+s.ConfigDir, unicode.IsControl) {
		return "", errors.New("a service cannot use a path with a control character: move the command or HARNESS_HOME")
	}
	if s.OS == "darwin" {
		escape := html.EscapeString
		return fmt.Sprintf(plist, s.name(), escape(s.Executable), escape(s.Home), escape(s.ConfigDir)), nil
	}
	quote := func(word string) string { return `"` + unitEscapes.Replace(word) + `"` }
	return fmt.Sprintf(unit, quote(s.Executable), quote("HARNESS_HOME="+s.Home), quote("XDG_CONFIG_HOME="+s.ConfigDir)), nil
}

// Install writes the definition and starts the service. It returns when the
// host will start from now on, and what the user can do about that.
func (s Service) Install(ctx context.Context) (string, error) {
	if strings.Contains(s.Executable, string(filepath.Separator)+"go-build") {
		return "", errors.New("`go run` leaves no lasting command for a service: run `go install ./cmd/starter`, then `starter host install`")
	}
	definition, err := s.Definition()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(s.Path()), 0o755); err != nil {
		return "", err
	}
	if err := os.WriteFile(s.Path(), []byte(definition), 0o644); err != nil {
		return "", err
	}
	when, err := s.enable(ctx)
	if err != nil {
		return "", fmt.Errorf("wrote %s, but %w; without a service manager, run `starter host start` after each boot", s.Path(), err)
	}
	return when, nil
}

func (s Service) enable(ctx context.Context) (string, error) {
	if s.OS == "darwin" {
		_ = run(ctx, "launchctl", "bootout", domain(), s.Path()) // an earlier version may be loaded
		return "The host starts when you log in; after a reboot, work waits until then.",
			run(ctx, "launchctl", "bootstrap", domain(), s.Path())
	}
	if err := run(ctx, "systemctl", "--user", "daemon-reload"); err != nil {
		return "", err
	}
	if err := run(ctx, "systemctl", "--user", "enable", "--now", s.name()); err != nil {
		return "", err
	}
	if run(ctx, "loginctl", "--no-ask-password", "enable-linger") != nil {
		return "The host starts when you log in. To start it at boot, run: sudo loginctl enable-linger $USER", nil
	}
	return "The host starts at boot, without a login (linger is on).", nil
}

// Remove stops the service and deletes its definition.
func (s Service) Remove(ctx context.Context) error {
	if _, err := os.Stat(s.Path()); errors.Is(err, fs.ErrNotExist) {
		return errors.New("no service is installed for this HARNESS_HOME")
	}
	stop := []string{"systemctl", "--user", "disable", "--now", s.name()}
	if s.OS == "darwin" {
		stop = []string{"launchctl", "bootout", domain(), s.Path()}
	}
	_ = run(ctx, stop...) // it may never have been loaded
	return os.Remove(s.Path())
}

func domain() string { return "gui/" + strconv.Itoa(os.Getuid()) }

func run(ctx context.Context, argv ...string) error {
	out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("`%s` failed (%s)", strings.Join(argv, " "), text.Line(string(out)+" "+err.Error(), 200))
	}
	return nil
}
