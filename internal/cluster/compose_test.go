//go:build linux

package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type service struct {
	Image    string
	Networks map[string]*struct{}
	Ports    []struct {
		HostIP string `json:"host_ip"`
	}
	Volumes []struct{ Type, Source string }
}

func TestComposeFilesAreValidAndClosed(t *testing.T) {
	Require(t)
	module, err := os.ReadFile(filepath.Join(Root(), "go.mod"))
	require.NoError(t, err)
	for _, overlay := range [][]string{nil, {"-f", "deploy/oidc.yml"}} {
		cmd := exec.Command("docker-compose", slices.Concat([]string{"-f", "docker-compose.yml"}, overlay, []string{"config", "--format", "json"})...)
		cmd.Dir, cmd.Stderr = Root(), os.Stderr
		cmd.Env = []string{"UI_URL=https://ui.test", "OIDC_ISSUER_URL=https://id.test", "OIDC_GROUP=g", "OIDC_CLIENT_ID=i", "OIDC_CLIENT_SECRET=s", "OIDC_COOKIE_SECRET=c"}
		out, err := cmd.Output()
		require.NoError(t, err)
		var file struct{ Services map[string]service }
		require.NoError(t, json.Unmarshal(out, &file))

		for name, s := range file.Services {
			assert.Regexp(t, `^$|:v?\d+\.\d+`, s.Image, "%s is not pinned", name)
			for _, port := range s.Ports {
				assert.Equal(t, "127.0.0.1", port.HostIP, name)
			}
			for _, volume := range s.Volumes {
				if volume.Type == "bind" {
					_, err := os.Stat(volume.Source)
					assert.NoError(t, err, name)
				}
			}
		}
		// The UI asks for no credential itself, so only the gate may lead to it.
		ui := file.Services["ui"]
		assert.Empty(t, ui.Ports)
		for network := range file.Services["worker"].Networks {
			assert.NotContains(t, ui.Networks, network)
		}
		// These tests vouch for the version of Temporal that they build.
		_, version, _ := strings.Cut(file.Services["temporal"].Image, ":")
		assert.Contains(t, string(module), "go.temporal.io/server v"+version+"\n")
	}
}

func TestGateWantsThePassword(t *testing.T) {
	Require(t)
	dir, address := t.TempDir(), "127.0.0.1:"+FreePort(t)
	require.NoError(t, exec.Command(script("secrets.sh"), dir).Run())
	ui := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, "the UI", r.Header.Get("Authorization"))
	}))
	defer ui.Close()

	conf, err := os.ReadFile(script("gate.conf"))
	require.NoError(t, err)
	local := strings.NewReplacer("/tmp", dir, "/secrets", dir+"/gate", "0.0.0.0:8080", address, "http://ui:8080", ui.URL).Replace(string(conf))
	require.NoError(t, os.WriteFile(dir+"/conf", []byte(local), 0o600))
	Run(t, dir+"/log", nil, "nginx", "-e", "stderr", "-c", dir+"/conf", "-g", "master_process off;")

	password, err := os.ReadFile(dir + "/gate/password")
	require.NoError(t, err)
	eventually(t, func(t *assert.CollectT) {
		_, body := get(t, "http://admin:"+strings.TrimSpace(string(password))+"@"+address)
		assert.Equal(t, "the UI", body)
	})
	for _, credential := range []string{"", "admin:@", "admin:wrong@"} {
		status, _ := get(t, "http://"+credential+address+"/api/v1/namespaces")
		assert.Equal(t, http.StatusUnauthorized, status)
	}
}
