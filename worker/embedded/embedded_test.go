package embedded

import (
	"context"
	"crypto/tls"
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/server/schema/sqlite"
	"go.uber.org/zap"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/signals"
)

func TestServerHasWhatSessionsUse(t *testing.T) {
	ctx, dir := newHome(t)
	s := serve(ctx, t, dir)
	work(t, s)
	c := s.Client()

	t.Run("update with start and the search attribute", func(t *testing.T) {
		start := options("ask")
		start.WorkflowIDConflictPolicy = enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING
		update, err := c.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
			StartWorkflowOperation: c.NewWithStartWorkflowOperation(start, Ask),
			UpdateOptions: client.UpdateWorkflowOptions{
				UpdateName: "echo", Args: []any{"hi"}, WaitForStage: client.WorkflowUpdateStageCompleted,
			},
		})
		require.NoError(t, err)
		var echo string
		require.NoError(t, update.Get(ctx, &echo))
		require.Equal(t, "hi", echo)
		require.Eventually(t, func() bool {
			list, err := c.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: signals.StateAttribute + ` = "waiting"`})
			return err == nil && len(list.Executions) == 1
		}, patience, tick)
	})

	t.Run("schedules", func(t *testing.T) {
		marker := filepath.Join(t.TempDir(), "marker")
		_, err := c.ScheduleClient().Create(ctx, client.ScheduleOptions{
			ID:     "often",
			Spec:   client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: time.Second}}},
			Action: &client.ScheduleWorkflowAction{Workflow: Hang, Args: []any{marker, false}, TaskQueue: queue},
		})
		require.NoError(t, err)
		require.Eventually(t, func() bool { return exists(marker) }, patience, tick)
	})

	t.Run("one server a home", func(t *testing.T) {
		_, err := Start(ctx, Config{Home: string(dir)})
		require.ErrorIs(t, err, ErrLocked)
		identity, stop, err := Host(ctx, string(dir), nil)
		require.NoError(t, err)
		require.Empty(t, identity)
		require.NoError(t, stop())
		require.True(t, dir.Claimed(home.Server))
	})

	t.Run("files are private", func(t *testing.T) {
		require.NoError(t, filepath.Walk(string(dir), func(path string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode().Perm()&0o077 != 0 {
				return fmt.Errorf("%s is %s", path, info.Mode())
			}
			return err
		}))
	})

	t.Run("gRPC ports need the certificate", func(t *testing.T) {
		mine, err := dir.TLS()
		require.NoError(t, err)
		mine.NextProtos = []string{"h2"}
		other := home.Dir(t.TempDir())
		require.NoError(t, other.Create())
		require.NoError(t, ensureCertificates(other, time.Now()))
		theirs, err := other.TLS()
		require.NoError(t, err)
		none, foreign := mine.Clone(), mine.Clone()
		none.Certificates, foreign.Certificates = nil, theirs.Certificates

		at := savedEndpoints(t, dir)
		for _, port := range []int{at.Frontend, at.History, at.Matching, at.Worker} {
			require.NoError(t, greeted(port, mine))
			require.ErrorContains(t, greeted(port, none), "certificate")
			require.ErrorContains(t, greeted(port, foreign), "certificate")
		}
	})
}

// greeted reports whether a gRPC server sends its first frame.
func greeted(port int, config *tls.Config) error {
	conn, err := tls.Dial("tcp", address(port), config)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_, err = conn.Read(make([]byte, 1))
	return err
}

func TestRestartKeepsEndpointsAndClientsFollowChanges(t *testing.T) {
	ctx, dir := newHome(t)
	first := serve(ctx, t, dir)
	c := connect(t, dir)
	_, err := c.ExecuteWorkflow(ctx, options("ask"), Ask)
	require.NoError(t, err)
	require.NoError(t, first.Close())

	second := serve(ctx, t, dir)
	require.Equal(t, first.Address(), second.Address())
	require.Equal(t, first.UIURL(), second.UIURL())
	require.NotEqual(t, first.Identity(), second.Identity())
	require.NoError(t, second.Close())

	before := savedEndpoints(t, dir)
	for _, port := range []int{before.Frontend, before.UI} {
		squatter, err := net.Listen("tcp", address(port))
		require.NoError(t, err)
		t.Cleanup(func() { _ = squatter.Close() })
	}
	require.NoError(t, os.WriteFile(dir.KeyPath(), []byte("damaged"), 0o600))
	third := serve(ctx, t, dir)
	require.NotEqual(t, first.Address(), third.Address())
	require.NotContains(t, third.UIURL(), before.Token)
	_, err = c.DescribeWorkflowExecution(ctx, "ask", "")
	require.NoError(t, err)
}

func TestCertificatesAreRenewedAtHalfTheirLife(t *testing.T) {
	_, dir := newHome(t)
	require.NoError(t, dir.Create())
	certAfter := func(age time.Duration) []byte {
		require.NoError(t, ensureCertificates(dir, time.Now().Add(age)))
		data, err := os.ReadFile(dir.CertPath())
		require.NoError(t, err)
		return data
	}
	first := certAfter(0)
	require.Equal(t, first, certAfter(4*year))
	require.NotEqual(t, first, certAfter(6*year))
}

func TestSchemaVersionFollowsTheServer(t *testing.T) {
	require.Equal(t, "1 0.11 0.1", fmt.Sprint(schemaVersion, " ", sqlite.Version, " ", sqlite.VisibilityVersion),
		"the server's schema changed: raise schemaVersion, and migrate older files in createSchema")
}

func TestAFailedSchemaSetUpLeavesNothing(t *testing.T) {
	ctx, dir := newHome(t)
	execSQL(t, dir, "CREATE TABLE timer_tasks (x)") // Clashes halfway through the schema.
	require.ErrorContains(t, prepareDatabases(ctx, t, dir), "already exists")
	execSQL(t, dir, "DROP TABLE timer_tasks")
	require.NoError(t, prepareDatabases(ctx, t, dir))
}

func execSQL(t *testing.T, dir home.Dir, statement string) {
	t.Helper()
	require.NoError(t, dir.Create())
	db, err := sql.Open("sqlite", "file:"+sqlConfig(dir, executionsDB).DatabaseName)
	require.NoError(t, err)
	_, err = db.Exec(statement)
	require.NoError(t, err)
	require.NoError(t, db.Close())
}

func prepareDatabases(ctx context.Context, t *testing.T, dir home.Dir) error {
	s := &Server{dir: dir}
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	_, err := s.openDatabases(ctx)
	if err != nil {
		require.NoError(t, s.Close())
	}
	return err
}

func TestAPortTakenAtTheLastMomentIsAnError(t *testing.T) {
	ctx, dir := newHome(t)
	require.NoError(t, dir.Create())
	require.NoError(t, prepareDatabases(ctx, t, dir))
	require.NoError(t, ensureCertificates(dir, time.Now()))
	at, err := chooseEndpoints(dir)
	require.NoError(t, err)
	squatter, err := net.Listen("tcp", address(at.History))
	require.NoError(t, err)
	defer func() { _ = squatter.Close() }()
	_, err = newTemporal(dir, at, zap.NewNop())
	require.ErrorContains(t, err, "listener")
}

func savedEndpoints(t *testing.T, dir home.Dir) (at endpoints) {
	t.Helper()
	data, err := os.ReadFile(dir.HostPath("endpoints.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &at))
	return at
}
