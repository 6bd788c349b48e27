package shell

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harness/harness/providers/shell/internal/confine"
)

// eachSandbox runs a test with namespaces and with Landlock alone.
func eachSandbox(t *testing.T, test func(t *testing.T, r *rig, namespaces bool)) {
	for name, namespaces := range map[string]bool{"namespaces": true, "landlock": false} {
		t.Run(name, func(t *testing.T) {
			sandbox := Sandbox{noNamespaces: !namespaces}
			if !sandbox.Describe().Confined || sandbox.namespaces() != namespaces {
				t.Skip("not on this machine")
			}
			t.Parallel()
			r := newRig(t)
			r.cfg.Executor = sandbox
			test(t, r, namespaces)
		})
	}
}

func (r *rig) refused(command string) {
	r.Helper()
	result := r.run(command)
	assert.True(r, result.IsError, "%s\n%s", command, result.Text)
}

func (r *rig) needs(program string) {
	if _, err := exec.LookPath(program); err != nil {
		r.Skip(program + " is not installed")
	}
}

func TestSandboxFiles(t *testing.T) {
	eachSandbox(t, func(t *testing.T, r *rig, namespaces bool) {
		r.write(r.home+"/key", "private")
		r.write(r.home+"/skills/a", "shown")
		r.write(".env", "private")
		r.cfg.Readable = []string{r.home + "/skills"}
		r.ok(`echo new > top; mkdir d; mv top d/; f=$(mktemp); echo x > $f; rm $f; ls / > /dev/null`)
		assert.Equal(t, "shown", r.ok("cat ../home/skills/a"))
		assert.NotContains(t, r.run("cat ../home/key; ln -s ../home/key link; cat link").Text, "private")
		r.refused("echo x > ../home/key")
		r.refused("echo x > ../home/skills/a")
		r.refused("touch ../home/jobs/runs/forged")
		r.refused("mv ../home ../moved")
		r.refused("cat /proc/$PPID/environ")
		r.refused(fmt.Sprintf("cat /proc/%d/environ", os.Getpid()))
		if confine.LandlockABI() >= 6 {
			r.refused("kill -0 $PPID")
		}
		if namespaces {
			assert.Empty(t, r.ok("cat .env"))
			r.refused("echo x > .env")
			r.refused("mv .env other")
		}

		inner := filepath.Join(r.work, "deep", "state")
		r.write(inner+"/key", "private")
		r.cfg.Protected = append(r.cfg.Protected, inner)
		assert.NotContains(t, r.run("cat deep/state/key").Text, "private")
		r.refused("mv deep shallow")
	})
}

func TestSandboxWritesOnlyWhereGranted(t *testing.T) {
	eachSandbox(t, func(t *testing.T, r *rig, _ bool) {
		outside := t.TempDir()
		request := Request{Workspace: r.work, JobsDir: r.home}
		for _, granted := range []bool{false, true} {
			if granted {
				request.Writable = []string{outside}
			}
			policy, err := policyFor(request, nil) // no temp folder, in which all of this lies
			require.NoError(t, err)
			policy.Namespaces = r.cfg.Executor.(Sandbox).namespaces()
			with := newRig(t)
			with.cfg.Executor = fixedPolicy{policy: policy}
			assert.Equal(t, !granted, with.run("touch "+outside+"/file").IsError)
		}
	})
}

type fixedPolicy struct {
	Host
	policy confine.Policy
}

func (f fixedPolicy) Prepare(r Request) (Process, error) {
	process, err := f.Host.Prepare(r)
	process.policy = &f.policy
	return process, err
}

func TestSandboxGit(t *testing.T) {
	eachSandbox(t, func(t *testing.T, r *rig, namespaces bool) {
		r.needs("git")
		const change = "echo x >> file && git add -A && " + commit
		r.write(".env", "private")
		r.ok("git init -q")
		r.ok(change)
		r.ok("git worktree add -q linked")
		if namespaces {
			r.refused("echo x > .git/hooks/pre-commit")
			r.refused("git config core.fsmonitor x")
			r.refused("mv .git aside")
		}
		r.session.Settings.Dir += "/linked"
		r.ok(change)
		gitDir, _ := repository(r.work + "/linked")
		assert.Equal(t, r.work+"/.git", gitDir)
		r.write("forged/.git", r.read("linked/.git"))
		gitDir, _ = repository(r.work + "/forged")
		assert.Empty(t, gitDir)
	})
}

func TestSandboxShowsATrackedSecretFileAsGitHasIt(t *testing.T) {
	eachSandbox(t, func(t *testing.T, r *rig, namespaces bool) {
		if r.needs("git"); !namespaces {
			t.Skip("without namespaces .env is not hidden")
		}
		r.ok("git init -q && echo PORT=80 > .env && git add -A && " + commit) // not hidden, as it was not there yet
		r.write(".env", "PORT=80\nKEY=private\n")
		assert.Equal(t, "PORT=80", r.ok("cat .env"))
		r.refused("echo x >> .env")
		r.ok("mkdir d; cd d; touch file && git add -A && " + commit)
		assert.Equal(t, "PORT=80", r.ok("git show HEAD:.env"))
		assert.Contains(t, r.read(".env"), "private")
	})
}

func TestSandboxToolchains(t *testing.T) {
	eachSandbox(t, func(t *testing.T, r *rig, _ bool) {
		r.needs("go")
		r.session.Settings.NoNetwork = true
		r.write("go.mod", "module m\n")
		r.write("m_test.go", "package m\nimport \"testing\"\nfunc TestM(t *testing.T) { t.TempDir() }\n")
		assert.Contains(t, r.ok("go test -vet=off ."), "ok")
		r.needs("npm")
		r.write("package.json", `{"scripts":{"test":"node -p 6*7"}}`)
		assert.Contains(t, r.ok("npm test --no-update-notifier"), "42")
	})
}

func TestSandboxNetwork(t *testing.T) {
	eachSandbox(t, func(t *testing.T, r *rig, namespaces bool) {
		server, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer func() { assert.NoError(t, server.Close()) }()
		connect := ": > /dev/tcp/" + strings.Replace(server.Addr().String(), ":", "/", 1)
		r.ok(connect)
		r.session.Settings.NoNetwork = true
		r.refused(connect)
		_, err = r.tool().Run(t.Context(), r.call(arguments{Command: connect, Unsandboxed: true}))
		require.ErrorContains(t, err, "no network")

		r.needs("node")
		serveAndConnect := `node -e 'const s = net.createServer().listen(%s, () => net.connect(%s, process.exit))'`
		r.ok(fmt.Sprintf(serveAndConnect, `"own.sock"`, `"own.sock"`))
		if namespaces {
			r.ok(fmt.Sprintf(serveAndConnect, `0, "127.0.0.1"`, `s.address().port, "127.0.0.1"`))
		}
		if confine.LandlockABI() >= 9 {
			socket, err := net.Listen("unix", r.work+"/s")
			require.NoError(t, err)
			defer func() { assert.NoError(t, socket.Close()) }()
			r.refused(`node -e 'net.connect("s", process.exit)'`)
		}

		r.cfg.Executor = Host{}
		_, err = r.tool().Run(t.Context(), r.call(arguments{Command: connect}))
		require.ErrorContains(t, err, "no network")
	})
}

func TestCancelKillsDaemons(t *testing.T) {
	r := newRig(t)
	r.ok("timeout 999 sleep 999 & echo $! > group")
	r.requireDead("group")
	call := r.call(arguments{Command: "setsid sh -c 'echo $$ > daemon; exec sleep 999' & wait"})
	aborted := make(chan error, 1)
	go func() { r.await("daemon"); aborted <- r.tool().Abort(t.Context(), call) }()
	assert.True(t, r.do(call).IsError)
	require.NoError(t, <-aborted)
	r.requireDead("daemon")
}

func BenchmarkTrue(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, exec.Command(localShell(), "-c", "true").Run())
		}
	})
	for name, executor := range map[string]Executor{"host": Host{}, "namespaces": Sandbox{}, "landlock": Sandbox{noNamespaces: true}} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			r.cfg.Executor = executor
			r.write(".env", "A=1")
			for b.Loop() {
				r.ok("true")
			}
		})
	}
	b.Run("namespaces-tracked", func(b *testing.B) {
		r := newRig(b)
		r.outside("git init -q && echo A=1 > .env && git add .env")
		for b.Loop() {
			r.ok("true")
		}
	})
}

func BenchmarkOutput(b *testing.B) {
	for name, size := range map[string]int64{"10MB": 1e7, "1GB": 1e9} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				call := r.call(arguments{Command: fmt.Sprintf("head -c %d /dev/zero; awk '/VmHWM/ {print $2}' /proc/$PPID/status > peak", size)})
				r.do(call)
				spool, err := os.Stat(filepath.Join(r.cfg.JobsDir, runsDir, call.Key, "stdout"))
				require.NoError(b, err)
				peak, err := strconv.ParseFloat(strings.TrimSpace(r.read("peak")), 64)
				require.NoError(b, err)
				b.ReportMetric(peak/1024, "supervisor-MiB")
				b.ReportMetric(float64(spool.Size())/(1<<20), "disk-MiB")
			}
		})
	}
}
