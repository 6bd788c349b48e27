//go:build linux

package cluster

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/internal/pgtest"
)

const variable = "HARNESS_TEST_CLUSTER"

// Require skips the test unless the cluster's programs are installed.
func Require(t testing.TB) {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Skip(variable + " is not set: run .ci/cluster")
	}
}

// Cluster is PostgreSQL and Temporal, which stop when their test ends.
type Cluster struct {
	Postgres *pgtest.Server
	// Address is that of Temporal's frontend.
	Address string

	t         testing.TB
	secrets   string
	store     string
	temporal  *Process
	serverEnv []string
}

// Start sets the servers up, with PostgreSQL's data under dir if that is set.
func Start(t testing.TB, dir string) *Cluster {
	t.Helper()
	Require(t)
	c := &Cluster{t: t, secrets: t.TempDir()}
	c.Command(nil, script("secrets.sh"), c.secrets)

	before := os.TempDir()
	t.Setenv("TMPDIR", cmp.Or(dir, before))
	c.Postgres = pgtest.Start(t)
	t.Setenv("TMPDIR", before)
	admin, err := url.Parse(c.Postgres.URL)
	require.NoError(t, err)
	password, _ := admin.User.Password()
	c.Command([]string{
		"SECRETS=" + c.Secret("postgres"), "POSTGRES_USER=" + admin.User.Username(),
		"PGPASSWORD=" + password, "PGHOST=" + admin.Hostname(), "PGPORT=" + admin.Port(),
	}, script("databases.sh"))
	c.store = fmt.Sprintf("postgres://agents@%s/harness?sslmode=disable&passfile=%s", admin.Host, c.Secret("worker/pgpass"))

	env := []string{path(), "TMPDIR=" + t.TempDir(), "SECRETS=" + c.Secret("temporal"), "POSTGRES_SEEDS=" + admin.Hostname(), "DB_PORT=" + admin.Port()}
	c.serverEnv = env
	c.Command(env, script("schema.sh"))
	for _, service := range []string{"FRONTEND", "HISTORY", "MATCHING", "WORKER"} {
		env = append(env, service+"_GRPC_PORT="+FreePort(t), service+"_MEMBERSHIP_PORT="+FreePort(t))
	}
	c.Address = "127.0.0.1:" + Getenv(env)("FRONTEND_GRPC_PORT")
	c.temporal = Run(t, filepath.Join(t.TempDir(), "temporal"), append(env, "FRONTEND_HTTP_PORT="+FreePort(t)),
		script("temporal.sh"), filepath.Join(Root(), "worker/embedded/dynamicconfig.yaml"), "temporal-server", "start")
	c.Command(c.TemporalEnv(), script("namespace.sh"))
	return c
}

// Secret returns the path of a file that deploy/secrets.sh made.
func (c *Cluster) Secret(name string) string { return filepath.Join(c.secrets, name) }

// TemporalEnv returns the variables with which a client reaches Temporal alone.
func (c *Cluster) TemporalEnv() []string {
	return []string{
		"TEMPORAL_ADDRESS=" + c.Address,
		"TEMPORAL_TLS_CLIENT_CERT_PATH=" + c.Secret("worker/cert.pem"),
		"TEMPORAL_TLS_CLIENT_KEY_PATH=" + c.Secret("worker/key.pem"),
		"TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + c.Secret("worker/ca.pem"),
	}
}

// Env is TemporalEnv and the store.
func (c *Cluster) Env() []string { return append(c.TemporalEnv(), "HARNESS_STORE="+c.store) }

// RestartTemporal kills Temporal's server, starts it again and waits for it.
func (c *Cluster) RestartTemporal() {
	c.t.Helper()
	c.temporal.Kill()
	c.temporal.Start()
	c.Command(c.TemporalEnv(), script("namespace.sh"))
}

// Command runs a program to a good end, and returns its output. Temporal's
// programs are on its PATH.
func (c *Cluster) Command(env []string, command ...string) string {
	c.t.Helper()
	cmd := exec.CommandContext(c.t.Context(), "env", command...)
	cmd.Env = append([]string{path(), "HOME=" + c.secrets}, env...)
	out, err := cmd.CombinedOutput()
	require.NoError(c.t, err, "%s: %s", command, out)
	return string(out)
}

func path() string { return "PATH=" + os.Getenv(variable) + ":" + os.Getenv("PATH") }

// Root returns the folder of the module's source.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

func script(name string) string { return filepath.Join(Root(), "deploy", name) }

// Getenv looks variables up in a list of NAME=VALUE, where the last one counts.
func Getenv(env []string) func(string) string {
	return func(name string) string {
		for _, pair := range slices.Backward(env) {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	}
}

// lastPort starts below the ports that the kernel hands out, since a server must
// find its own still free when it restarts. Temporal also keeps a membership
// port in a signed 16-bit column.
var lastPort = 10000 + os.Getpid()%400*50

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) string {
	t.Helper()
	for {
		lastPort++
		require.Less(t, lastPort, 1<<15, "no port is free")
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", lastPort)); err == nil {
			require.NoError(t, l.Close())
			return fmt.Sprint(lastPort)
		}
	}
}
