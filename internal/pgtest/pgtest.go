// Package pgtest runs a throwaway PostgreSQL server on loopback, for tests.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Server is a PostgreSQL server that is stopped and removed when its test ends.
type Server struct {
	// URL names the first database, and holds the password.
	URL string

	t        testing.TB
	bin, dir string
	base     string
	running  bool
}

// Start sets up a server and starts it. Without PostgreSQL it skips the test,
// or fails it if CI is true. Settings such as "max_connections = 10" are added
// to the server's own. It does not sync, so it survives its own crash but not
// the machine's.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	bin := programs()
	if bin == "" {
		const absent = "PostgreSQL is not installed: found no initdb on PATH or under /usr/lib/postgresql"
		if os.Getenv("CI") == "true" {
			t.Fatal(absent)
		}
		t.Skip(absent)
	}
	// Unlike t.TempDir, this has no private parent, so it can be given to another user.
	dir, err := os.MkdirTemp("", "pgtest")
	require.NoError(t, err)
	s := &Server{t: t, bin: bin, dir: dir}
	t.Cleanup(func() {
		s.Crash()
		require.NoError(t, os.RemoveAll(dir))
	})

	password := rand.Text()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "password"), []byte(password), 0o644))
	s.run("initdb", "--username=harness", "--pwfile=password", "--auth=password", "--encoding=UTF8", "--no-locale", "--no-sync")

	port := freePort(t)
	settings = append([]string{
		"listen_addresses = '127.0.0.1'", fmt.Sprint("port = ", port), "unix_socket_directories = ''",
		"fsync = off", "shared_buffers = 32MB", "max_connections = 200",
	}, settings...)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data", "postgresql.conf"), []byte(strings.Join(settings, "\n")+"\n"), 0o600))
	s.base = fmt.Sprintf("postgres://harness:%s@127.0.0.1:%d/%%s?sslmode=disable", password, port)
	s.URL = fmt.Sprintf(s.base, "postgres")
	s.Restart()
	return s
}

// NewDatabase adds an empty database, and returns its URL.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	ctx, name := context.Background(), "test_"+strings.ToLower(rand.Text())
	conn, err := pgx.Connect(ctx, s.URL)
	require.NoError(t, err)
	defer func() { require.NoError(t, conn.Close(ctx)) }()
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name)
	require.NoError(t, err)
	return fmt.Sprintf(s.base, name)
}

// Stop shuts the server down cleanly, cutting off its clients.
func (s *Server) Stop() { s.stop("fast") }

// Crash stops the server at once, so that it has to recover from its log.
func (s *Server) Crash() { s.stop("immediate") }

// Restart stops the server if it runs, and starts it on the same port and data.
func (s *Server) Restart() {
	s.Stop()
	s.run("pg_ctl", "start", "--wait", "--log=log")
	s.running = true
}

func (s *Server) stop(mode string) {
	if s.running {
		s.running = false
		s.run("pg_ctl", "stop", "--wait", "--mode="+mode)
	}
}

func (s *Server) run(program string, args ...string) {
	s.t.Helper()
	cmd := exec.Command(filepath.Join(s.bin, program), append(args, "--pgdata=data")...)
	cmd.Dir = s.dir
	require.NoError(s.t, dropRoot(cmd))
	if out, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log")) // there is none before the first start
		s.t.Fatalf("%s: %v\n%s%s", program, err, out, log)
	}
}

// programs returns the folder of the server's programs, which Debian keeps off PATH.
func programs() string {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		return ""
	}
	return filepath.Dir(found[len(found)-1])
}

func freePort(t testing.TB) int {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { require.NoError(t, l.Close()) }()
	return l.Addr().(*net.TCPAddr).Port
}
