package service

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// setup leaves only stand-ins for the service managers on PATH. They log their
// arguments, and exit with the given codes.
func setup(t *testing.T, goos string, exits map[string]string) (Service, func() string) {
	dir := t.TempDir()
	log := filepath.Join(dir, "log")
	for name, code := range exits {
		script := "#!/bin/sh\necho " + name + ` "$@" >>'` + log + "'\nexit " + code + "\n"
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o755))
	}
	t.Setenv("PATH", dir)
	s := Service{OS: goos, Executable: "/opt/my tools/starter", Home: `/data/50% "a" & <b>`, UserHome: dir, ConfigDir: dir}
	return s, func() string {
		data, err := os.ReadFile(log)
		require.NoError(t, err)
		return string(data)
	}
}

func TestSystemd(t *testing.T) {
	s, calls := setup(t, "linux", map[string]string{"systemctl": "0", "loginctl": "1"})
	when, err := s.Install(t.Context())
	require.NoError(t, err)
	assert.Contains(t, when, "sudo loginctl enable-linger")
	assert.Contains(t, calls(), "systemctl --user enable --now "+s.name())

	data, err := os.ReadFile(s.Path())
	require.NoError(t, err)
	assert.Contains(t, string(data), `ExecStart="/opt/my tools/starter" host run`)
	assert.Contains(t, string(data), `Environment="HARNESS_HOME=/data/50%% \"a\" & <b>"`)

	require.NoError(t, s.Remove(t.Context()))
	assert.Contains(t, calls(), "disable --now "+s.name())
	assert.ErrorContains(t, s.Remove(t.Context()), "no service is installed")
}

func TestLaunchd(t *testing.T) {
	s, calls := setup(t, "darwin", map[string]string{"launchctl": "0"})
	_, err := s.Install(t.Context())
	require.NoError(t, err)
	assert.Contains(t, calls(), "launchctl bootstrap "+domain()+" "+s.Path())

	data, err := os.ReadFile(s.Path())
	require.NoError(t, err)
	var agent struct {
		Argv []string `xml:"dict>array>string"`
		Env  []string `xml:"dict>dict>string"`
	}
	require.NoError(t, xml.Unmarshal(data, &agent))
	assert.Equal(t, []string{s.Executable, "host", "run"}, agent.Argv)
	assert.Equal(t, []string{s.Home, s.ConfigDir}, agent.Env)
}

func TestRefusalsNameTheNextStep(t *testing.T) {
	s, _ := setup(t, "linux", nil)
	_, err := s.Install(t.Context())
	assert.ErrorContains(t, err, "run `starter host start` after each boot")

	s.Home = "/data\nUser=other"
	_, err = s.Install(t.Context())
	assert.ErrorContains(t, err, "control character")

	s.Executable = "/tmp/go-build123/b001/exe/starter"
	_, err = s.Install(t.Context())
	assert.ErrorContains(t, err, "go install")
}
