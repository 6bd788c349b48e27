package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"reflect"
	"time"

	"github.com/jmoiron/sqlx"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	serversql "go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/common/resolver"
	"go.temporal.io/server/schema"
	"go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/signals"
)

// The databases are named after their schemas. Each has one connection, so with
// two files a slow listing never holds up a step.
const (
	executionsDB = "temporal"
	visibilityDB = "visibility"
)

// schemaVersion is kept in each file's user_version. It stands for Temporal's
// SQLite schema 0.11 and visibility schema 0.1.
const schemaVersion = 1

// retention is how long a closed run stays in the Temporal UI. Sessions outlive
// it, in the store.
const retention = 7 * 24 * time.Hour

func databasePath(dir home.Dir, name string) string { return dir.HostPath(name + ".db") }

func sqlConfig(dir home.Dir, name string) *config.SQL {
	return &config.SQL{
		PluginName: sqliteplugin.PluginName,
		// The name becomes part of a file: URI.
		DatabaseName:      (&url.URL{Path: databasePath(dir, name)}).EscapedPath(),
		ConnectAttributes: map[string]string{"mode": "rw"},
	}
}

// openDatabase returns a pool of one [connection].
func openDatabase(dir home.Dir, name string) *sql.DB {
	db := sql.OpenDB(connector("file:" + sqlConfig(dir, name).DatabaseName + "?mode=rw&_time_format=sqlite" +
		"&_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=temp_store(memory)"))
	db.SetMaxOpenConns(1)
	return db
}

// sharedPool returns the pool through which all of the server reaches a file.
// Its SQLite plugin has no option for the driver, and no accessor for this.
func sharedPool(cfg *config.SQL) (*sqlx.DB, error) {
	handle, err := serversql.NewSQLDB(sqlplugin.DbKindUnknown, cfg, resolver.NewNoopResolver(), log.NewNoopLogger(), metrics.NoopMetricsHandler)
	if err != nil {
		return nil, err
	}
	field := reflect.Indirect(reflect.ValueOf(handle)).FieldByName("db")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*sqlx.DB]() {
		return nil, errors.New("this version of go.temporal.io/server is not supported: use the one that the harness requires")
	}
	return (*sqlx.DB)(field.UnsafePointer()), nil
}

// openDatabases opens the server's files, and creates whatever is missing of
// the schemas and the namespace. It returns the database of executions.
func (s *Server) openDatabases(ctx context.Context) (db *sql.DB, err error) {
	for _, name := range []string{visibilityDB, executionsDB} {
		db = openDatabase(s.dir, name)
		s.closers = append(s.closers, db.Close)
		if err := lend(ctx, db, s.dir, name); err != nil {
			return nil, fmt.Errorf("%s: %w", databasePath(s.dir, name), err)
		}
	}
	return db, createNamespace(s.dir)
}

// lend sets a file up, and has the server reach it through db.
func lend(ctx context.Context, db *sql.DB, dir home.Dir, name string) error {
	if err := createSchema(ctx, db, dir, name); err != nil {
		return err
	}
	pool, err := sharedPool(sqlConfig(dir, name))
	if err != nil {
		return err
	}
	before := pool.DB
	pool.DB = db
	return before.Close()
}

func createNamespace(dir home.Dir) error {
	namespace, err := sqlite.NewNamespaceConfig(clusterName, home.Namespace, false,
		map[string]enumspb.IndexedValueType{signals.StateAttribute: enumspb.INDEXED_VALUE_TYPE_KEYWORD})
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	return sqlite.CreateNamespaces(sqlConfig(dir, executionsDB), namespace)
}

// createSchema works in one transaction, so a kill leaves all or nothing. After
// an error, closing db rolls it back.
func createSchema(ctx context.Context, db *sql.DB, dir home.Dir, name string) error {
	// SQLite would create the file readable by all.
	if _, err := os.Stat(databasePath(dir, name)); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(databasePath(dir, name), nil, 0o600); err != nil {
			return err
		}
	}
	var version int
	switch err := db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); {
	case err != nil:
		return err
	case version > schemaVersion:
		return fmt.Errorf("the home was written by a newer version (schema %d, this one reads %d): upgrade, or set %s to another folder",
			version, schemaVersion, home.Variable)
	case version == schemaVersion:
		return nil
	}
	statements, err := fs.ReadFile(schema.Assets(), "sqlite/v3/"+name+"/schema.sql")
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, fmt.Sprintf("BEGIN;\n%s\n;PRAGMA user_version = %d; COMMIT", statements, schemaVersion))
	return err
}
