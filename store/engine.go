package store

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/harness/harness/agent"
)

// engine is what differs between databases. Statements spell their differences
// as words in braces, which the engine replaces:
//
//	{lock}       holds the selected rows until the transaction ends
//	{exclusive}  a statement that waits for all other transactions that ran it
//	{now}        the database's clock, in Unix milliseconds
//	{bytes}      the type of a column of any bytes
//	{serial}     the type of a primary key that only rises
type engine interface {
	fmt.Stringer
	// read runs fn outside a transaction. It may run it again.
	read(ctx context.Context, fn func(conn) error) error
	// write runs fn in a transaction, which an error undoes. It may run it
	// again, and on another goroutine.
	write(ctx context.Context, d durability, fn func(conn) error) error
	// blank reports whether the database has yet to be set up.
	blank(c conn) (bool, error)
	// setUp runs fn in a transaction that may change the schema.
	setUp(ctx context.Context, fn func(conn) error) error
	// watch calls wake for each session that gets events, until ctx ends. It
	// calls it with no key whenever it may have missed some.
	watch(ctx context.Context, wake func(agent.Key))
	// shrink hands free space back to the file system.
	shrink(ctx context.Context) error
	// full reports whether err comes of a full disk.
	full(err error) bool
	close() error
}

// durability says whether a commit waits for the disk.
type durability bool

const (
	synced   durability = true
	unsynced durability = false
)

// conn runs statements. Text from outside is passed as []byte, because
// PostgreSQL's text takes neither NUL nor invalid UTF-8.
type conn interface {
	exec(statement string, args ...any) error
	query(statement string, args ...any) (*sql.Rows, error)
}

// errEnough ends [each] early, without an error.
var errEnough = errors.New("enough rows")

// each calls fn for every row of a query. fn must run no other statement.
func each(c conn, fn func(*sql.Rows) error, query string, args ...any) error {
	rows, err := c.query(query, args...)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		err = fn(rows)
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return errors.Join(err, rows.Err(), rows.Close())
}

// one scans a query's only row, and reports whether there was one.
func one(c conn, into []any, query string, args ...any) (found bool, err error) {
	err = each(c, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(into...)
	}, query, args...)
	return found, err
}

// column returns the values of a query with one column.
func column[T any](c conn, query string, args ...any) (values []T, err error) {
	err = each(c, func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		values = append(values, value)
		return err
	}, query, args...)
	return values, err
}

// encode is [json.Marshal] without the escapes for HTML, which would change the
// arguments that a model sent.
func encode[T any](value T) ([]byte, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return b.Bytes(), err
}

// A reader holds at most one page of rows, and no connection, while its caller
// works: so many rows, or the first that pass so many bytes.
const (
	pageRows  = 64
	pageBytes = 1 << 20
)

// numbered is a row of entries or of events.
type numbered struct {
	number int64
	data   []byte
}

// pager reads a query page by page. The query selects a number and data, and
// its last parameter is the limit. Unless that is cast, SQLite parses the query
// again each time.
type pager struct {
	db    *DB
	query string
	limit int
}

// next returns a page, and whether there may be another.
func (p *pager) next(ctx context.Context, args ...any) (page []numbered, more bool, err error) {
	size := 0
	err = p.db.read(ctx, func(c conn) error {
		page, size = nil, 0
		return each(c, func(rows *sql.Rows) error {
			var row numbered
			if err := rows.Scan(&row.number, &row.data); err != nil {
				return err
			}
			page = append(page, row)
			if size += len(row.data); size >= pageBytes {
				return errEnough
			}
			return nil
		}, p.query, append(args, p.limit)...)
	})
	if more = len(page) == p.limit || size >= pageBytes; more {
		// A server sends all that was asked for, so ask for few when they are large.
		p.limit = min(2*len(page), pageRows)
	}
	return page, more, err
}
