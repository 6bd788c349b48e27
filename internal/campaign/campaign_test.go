//go:build linux

package campaign

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harness/harness/internal/cluster"
)

func TestEmbeddedHostLosesNothing(t *testing.T) {
	d := newDisk(t)
	c := newCampaign(t, d, nil, roleHost)
	others := []fault{{"freezes", c.freeze}}
	if d.mounted {
		others = append(others, fault{"full disks", func() {
			defer d.fill(t)()
			time.Sleep(outage)
		}})
	}
	require.Empty(t, c.run(func() { c.inflict(others) }))
}

func TestClusterLosesNothing(t *testing.T) {
	cluster.Require(t)
	d := newDisk(t)
	var data string // PostgreSQL may be run as another user, who cannot enter a test's folder
	if d.mounted {
		data = d.dir
	}
	servers := cluster.Start(t, data)
	c := newCampaign(t, d, servers.Env(), roleWorker, roleWorker)
	others := []fault{
		{"freezes", c.freeze},
		{"Temporal restarts", servers.RestartTemporal},
		{"PostgreSQL restarts", func() {
			servers.Postgres.Crash()
			time.Sleep(outage)
			servers.Postgres.Restart()
		}},
	}
	if d.mounted {
		others = append(others, fault{"full disks", func() {
			free := d.fill(t)
			time.Sleep(outage)
			free()
			servers.Postgres.Restart() // it gives up if it cannot write its log
		}})
	}
	require.Empty(t, c.run(func() { c.inflict(others) }))
}

func TestCheckerCatchesAJournalThatForgets(t *testing.T) {
	c := newCampaign(t, disk{dir: t.TempDir()}, []string{forgetVariable + "=1"}, roleHost)
	repeated := func(d deeds) bool { return len(d.runs) > 1 }
	violations := c.run(func() {
		for i := 0; i < 100 && !slices.ContainsFunc(slices.Collect(maps.Values(c.ledger())), repeated); i++ {
			c.kill()
		}
	})
	require.Contains(t, strings.Join(violations, "\n"), ranTwice)
}

const (
	// inFlight is how many sessions are open at any time, besides their children.
	inFlight = 4
	// outage is longer than the timeouts of heartbeats, workflow tasks and claims.
	outage = 4 * time.Second
	// killsPerRound is how many kills there are to one of each other fault.
	killsPerRound = 50
)

type campaign struct {
	*rig
	t      *testing.T
	chance *rand.Rand
	counts *tally

	mu         sync.Mutex
	violations []string
}

func newCampaign(t *testing.T, d disk, env []string, roles ...string) *campaign {
	if testing.Short() {
		t.Skip("a campaign takes half a minute")
	}
	counts := &tally{counts: map[string]int{}}
	return &campaign{rig: newRig(t, d.dir, unreliable(counts), env, roles...), t: t, chance: random("faults"), counts: counts}
}

// run keeps sessions going while the faults last, lets them end, and returns
// what went wrong.
func (c *campaign) run(faults func()) []string {
	var (
		users   sync.WaitGroup
		over    atomic.Bool
		started atomic.Int64
		ended   [inFlight][]*user
	)
	for i := range inFlight {
		users.Go(func() {
			for !over.Load() && c.t.Context().Err() == nil {
				u := &user{Session: c.client.Session(fmt.Sprint("s", started.Add(1))), workspace: c.workspace, decided: map[string]bool{}}
				if err := u.drive(c.t.Context()); err != nil {
					c.violation(u.ID(), "%v", err)
				} else {
					ended[i] = append(ended[i], u)
				}
			}
		})
	}
	c.t.Cleanup(users.Wait)
	faults()
	over.Store(true)
	users.Wait()

	happened := c.ledger()
	for _, u := range slices.Concat(ended[:]...) {
		c.check(u, happened)
	}
	for _, worker := range c.workers {
		require.Zero(c.t, worker.Stop())
	}
	c.checkProcesses()
	c.counts.add("sessions", int(started.Load()))
	c.t.Logf("seed %d: %d violations\n%s", *seed, len(c.violations), c.counts)
	return c.violations
}

func (c *campaign) violation(session, format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.violations = append(c.violations, session+": "+fmt.Sprintf(format, args...))
	c.t.Log(c.violations[len(c.violations)-1])
}

// fault is something that goes wrong, and is over when it returns.
type fault struct {
	name    string
	inflict func()
}

// inflict shuffles the kills with the other faults, of which each occurs at least once.
func (c *campaign) inflict(others []fault) {
	faults := slices.Concat(slices.Repeat(others, max(1, *kills/killsPerRound)), slices.Repeat([]fault{{"kills", c.kill}}, *kills))
	c.chance.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for i, f := range faults {
		if f.name != "kills" {
			c.awaitMoment()
		}
		f.inflict()
		c.counts.add(f.name, 1)
		if (i+1)%killsPerRound == 0 {
			c.t.Logf("%d of %d faults", i+1, len(faults))
		}
	}
}

// awaitMoment returns at a random moment at which sessions are at work: after a
// new step or two, so that even a slow machine gets on, and then a little later.
func (c *campaign) awaitMoment() {
	for _, worker := range c.workers {
		worker.Await(ready)
	}
	goal, pause := c.counts.get(steps)+1+c.chance.IntN(2), c.upTo(200*time.Millisecond)
	for deadline := time.Now().Add(stuckAfter); c.counts.get(steps) < goal; time.Sleep(2 * time.Millisecond) {
		require.True(c.t, time.Now().Before(deadline), "no session has come back to work")
	}
	time.Sleep(pause)
}

func (c *campaign) upTo(d time.Duration) time.Duration {
	return time.Duration(c.chance.Int64N(int64(d)))
}

func (c *campaign) victim() *cluster.Process { return c.workers[c.chance.IntN(len(c.workers))] }

// kill kills a process and starts it again. One time in ten it does not wait
// for work, and so hits the start-up and the recovery from the kill before.
func (c *campaign) kill() {
	victim := c.victim()
	if c.chance.IntN(10) == 0 {
		time.Sleep(c.upTo(600 * time.Millisecond))
		c.counts.add("kills soon after a start", 1)
	} else {
		c.awaitMoment()
	}
	require.True(c.t, victim.Running(), "a process has ended by itself")
	victim.Kill()
	victim.Start()
}

func (c *campaign) freeze() {
	victim := c.victim()
	victim.Signal(syscall.SIGSTOP)
	time.Sleep(outage)
	victim.Signal(syscall.SIGCONT)
}

// tally holds the figures of a campaign.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[what] += n
}

func (t *tally) get(what string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[what]
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var b strings.Builder
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(&b, "%6d %s\n", t.counts[what], what)
	}
	return b.String()
}
