package embedded

import (
	"context"
	"database/sql/driver"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"modernc.org/sqlite"
)

// cachedStatements is well above the hundred or so that the server uses.
const cachedStatements = 512

// connector opens the server's connection to a SQLite file, given as a URI.
type connector string

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(string(c))
	if err != nil {
		return nil, err
	}
	statements, _ := simplelru.NewLRU(cachedStatements, func(_ string, s driver.Stmt) { _ = s.Close() }) // fails only for a size below 1
	return &connection{Conn: conn, statements: statements}, nil
}

// connection takes a third off the cost of a state transition:
//
//   - It parses each statement once. The server reads all rows of one before it
//     runs the next, so a statement is never in use twice.
//   - It ignores contexts. Statements are short, watching one costs each a
//     goroutine, and an interrupt would cost the connection.
//   - It syncs once a transition, not twice. See [connection.ExecContext].
type connection struct {
	driver.Conn
	statements *simplelru.LRU[string, driver.Stmt]
	// unsynced means that commits do not wait for the disk.
	unsynced, inTransaction bool
}

// appendEvents begins the statement with which the server adds to a history.
const appendEvents = "REPLACE INTO history_node "

// ExecContext does not wait for the disk when it appends events. They count only
// once the run's state points at them, and the commit that makes it so syncs
// the whole log, these events included.
func (c *connection) ExecContext(_ context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if err := c.setSync(!strings.HasPrefix(query, appendEvents)); err != nil {
		return nil, err
	}
	statement, err := c.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.(driver.StmtExecContext).ExecContext(context.Background(), args)
}

func (c *connection) QueryContext(_ context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	statement, err := c.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.(driver.StmtQueryContext).QueryContext(context.Background(), args)
}

func (c *connection) prepare(query string) (driver.Stmt, error) {
	if statement, ok := c.statements.Get(query); ok {
		return statement, nil
	}
	// SQLite would parse a statement again whenever a bare limit is bound.
	statement, err := c.Prepare(strings.Replace(query, "LIMIT ?", "LIMIT +?", 1))
	if err == nil {
		c.statements.Add(query, statement)
	}
	return statement, err
}

// setSync decides for the next commit, unless its transaction has begun.
func (c *connection) setSync(sync bool) error {
	if c.inTransaction || c.unsynced != sync {
		return nil
	}
	pragma := "PRAGMA synchronous = normal"
	if sync {
		pragma = "PRAGMA synchronous = full"
	}
	// This pragma acts when it is parsed, so it cannot be kept prepared.
	_, err := c.Conn.(driver.ExecerContext).ExecContext(context.Background(), pragma, nil)
	if err == nil {
		c.unsynced = !sync
	}
	return err
}

func (c *connection) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) {
	if err := c.setSync(true); err != nil {
		return nil, err
	}
	tx, err := c.Conn.(driver.ConnBeginTx).BeginTx(context.Background(), driver.TxOptions{})
	c.inTransaction = err == nil
	return transaction{tx, c}, err
}

// ResetSession is called before a connection is used again, and IsValid when
// it is handed back. Without them database/sql drops it whenever a context ends
// in a transaction.
func (c *connection) ResetSession(context.Context) error { return nil }
func (c *connection) IsValid() bool                      { return true }

func (c *connection) Close() error {
	c.statements.Purge()
	return c.Conn.Close()
}

type transaction struct {
	tx driver.Tx
	c  *connection
}

func (t transaction) Commit() error   { t.c.inTransaction = false; return t.tx.Commit() }
func (t transaction) Rollback() error { t.c.inTransaction = false; return t.tx.Rollback() }
