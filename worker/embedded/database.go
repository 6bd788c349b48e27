package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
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

// ErrNewerSchema means that a newer build has used the home.
var ErrNewerSchema = errors.New("the home was written by a newer version")

func databasePath(dir home.Dir, name string) string { return dir.HostPath(name + ".db") }

func sqlConfig(dir home.Dir, name string) *config.SQL {
	return &config.SQL{
		PluginName: sqliteplugin.PluginName,
		// The name becomes part of a file: URI.
		DatabaseName: (&url.URL{Path: databasePath(dir, name)}).EscapedPath(),
		ConnectAttributes: map[string]string{
			"mode":         "rw",
			"busy_timeout": "10000",
			"journal_mode": "wal",
			"synchronous":  "full",
		},
		// The plugin never closes its connection. This does, after the server stops.
		MaxConnLifetime: time.Minute,
	}
}

func openDatabase(dir home.Dir, name string) (*sql.DB, error) {
	return sql.Open("sqlite", "file:"+sqlConfig(dir, name).DatabaseName+"?_pragma=busy_timeout(10000)")
}

// prepareDatabases creates whatever is missing of the schemas and the namespace.
func prepareDatabases(ctx context.Context, dir home.Dir) error {
	for _, name := range []string{executionsDB, visibilityDB} {
		if err := createSchema(ctx, dir, name); err != nil {
			return fmt.Errorf("%s: %w", databasePath(dir, name), err)
		}
	}
	namespace, err := sqlite.NewNamespaceConfig(clusterName, home.Namespace, false,
		map[string]enumspb.IndexedValueType{signals.StateAttribute: enumspb.INDEXED_VALUE_TYPE_KEYWORD})
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	return sqlite.CreateNamespaces(sqlConfig(dir, executionsDB), namespace)
}

// createSchema works in one transaction, so a kill leaves all or nothing.
func createSchema(ctx context.Context, dir home.Dir, name string) error {
	// SQLite would create the file readable by all.
	if _, err := os.Stat(databasePath(dir, name)); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(databasePath(dir, name), nil, 0o600); err != nil {
			return err
		}
	}
	db, err := openDatabase(dir, name)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // Rolls back on failure.

	var version int
	switch err := db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); {
	case err != nil:
		return err
	case version > schemaVersion:
		return fmt.Errorf("%w (schema %d, this one reads %d): upgrade, or set %s to another folder",
			ErrNewerSchema, version, schemaVersion, home.Variable)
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
