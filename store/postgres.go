package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/text"
)

const (
	postgresPool   = 16
	connectTimeout = 5 * time.Second
	// patience is how long a call waits for a server that went away.
	patience = 15 * time.Second
	maxPause = 250 * time.Millisecond
	// abandoned is how long a frozen process may hold a session's lock.
	abandoned = "5s"
)

var postgresWords = strings.NewReplacer(
	"{lock}", "FOR UPDATE",
	"{exclusive}", "SELECT pg_advisory_xact_lock(hashtext('harness'))",
	"{now}", "(extract(epoch FROM clock_timestamp()) * 1000)::bigint",
	"{bytes}", "BYTEA",
	"{serial}", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
	"{announce events}", `
		CREATE FUNCTION announce_events() RETURNS trigger LANGUAGE plpgsql
			AS 'BEGIN PERFORM pg_notify(''harness_events'', NEW.key); RETURN NULL; END';
		CREATE TRIGGER announce AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION announce_events();`,
)

// postgres is the engine for a server.
type postgres struct {
	where     string
	config    *pgx.ConnConfig
	ownSchema bool
	db        *sql.DB
	// reached is set once the server has answered. Until then a fault is more
	// likely a wrong URL than a restart, and is reported at once.
	reached atomic.Bool
}

func openPostgres(target string) (*postgres, error) {
	// An @ past the host means that a password's /, ? or # ended the host early,
	// and that the rest of it would be shown as a database's name.
	u, err := url.Parse(target)
	if err != nil || strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@") {
		return nil, errors.New("the store's URL is not postgres://user:password@host/database: percent-encode any of @ / ? # % in its parts")
	}
	p := &postgres{where: "postgres://" + u.Host + u.EscapedPath()}
	if p.config, err = pgx.ParseConfig(target); err != nil {
		if e, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			e.ConnString = p.where
		}
		return nil, fmt.Errorf("the store's URL: %w", err)
	}
	if p.config.ConnectTimeout == 0 {
		p.config.ConnectTimeout = connectTimeout
	}
	params := p.config.RuntimeParams
	if p.ownSchema = params["search_path"] == ""; p.ownSchema {
		params["search_path"] = "harness"
	}
	if params["idle_in_transaction_session_timeout"] == "" {
		params["idle_in_transaction_session_timeout"] = abandoned
	}
	p.db = stdlib.OpenDB(*p.config)
	p.db.SetMaxOpenConns(postgresPool)
	p.db.SetMaxIdleConns(postgresPool)
	p.db.SetConnMaxIdleTime(time.Minute)
	return p, nil
}

func (p *postgres) String() string { return p.where }

func (p *postgres) read(ctx context.Context, fn func(conn) error) error {
	return p.retry(ctx, func() (bool, error) {
		err := fn(postgresConn{ctx, p.db})
		return passing(err), err
	})
}

func (p *postgres) write(ctx context.Context, d durability, fn func(conn) error) error {
	return p.retry(ctx, func() (bool, error) {
		tx, err := p.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
		if err != nil {
			return passing(err), err
		}
		c := postgresConn{ctx, tx}
		if d == unsynced {
			err = c.exec(`SET LOCAL synchronous_commit = off`)
		}
		if err == nil {
			err = fn(c)
		}
		if err != nil {
			_ = tx.Rollback() // fails only with the connection, which undoes it too
			return passing(err), err
		}
		// A commit that got no answer may have happened, so it is not repeated.
		err = tx.Commit()
		return postgresCode(err) == idleTooLong, err
	})
}

// retry repeats an attempt for as long as it asks, within patience.
func (p *postgres) retry(ctx context.Context, attempt func() (again bool, err error)) error {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, maxPause) {
		again, err := attempt()
		if err == nil {
			p.reached.Store(true)
			return nil
		}
		if again && p.reached.Load() && time.Now().Before(deadline) && sleep(ctx, pause) {
			continue
		}
		if e, ok := errors.AsType[*pgconn.ConnectError](err); ok {
			// Its own text has a line for each address that was tried.
			err = fmt.Errorf("cannot connect; check the URL and that the server runs: %s", text.Line(e.Unwrap().Error(), 300))
		}
		if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
			err = fmt.Errorf("%w: %w", ctx.Err(), err)
		}
		return err
	}
}

// PostgreSQL's codes, and the classes of them, that we tell apart.
const (
	connectionFault = "08"
	shuttingDown    = "57P" // or starting up
	deadlock        = "40P01"
	idleTooLong     = "25P03"
	tooManyClients  = "53300"
	diskFull        = "53100"
)

func postgresCode(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// passing reports whether err is a fault that trying again can mend.
func passing(err error) bool {
	if code := postgresCode(err); code != "" {
		return strings.HasPrefix(code, connectionFault) || strings.HasPrefix(code, shuttingDown) ||
			code == deadlock || code == idleTooLong || code == tooManyClients
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) ||
		errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed) || pgconn.SafeToRetry(err)
}

func (p *postgres) blank(c conn) (blank bool, err error) {
	_, err = one(c, []any{&blank}, `SELECT count(*) = 0 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'format'`)
	return blank, err
}

func (p *postgres) setUp(ctx context.Context, fn func(conn) error) error {
	// The schema is committed on its own: a connection that has looked for it in
	// vain notices another's only when it starts a transaction.
	if p.ownSchema {
		err := p.write(ctx, synced, func(c conn) error { return c.exec(`{exclusive}; CREATE SCHEMA IF NOT EXISTS harness`) })
		if err != nil {
			return err
		}
	}
	return p.write(ctx, synced, func(c conn) error {
		if err := c.exec(`{exclusive}`); err != nil {
			return err
		}
		return fn(c)
	})
}

// watch listens on a connection of its own, and replaces it when it breaks.
func (p *postgres) watch(ctx context.Context, wake func(agent.Key)) {
	for {
		p.listen(ctx, wake)
		if !sleep(ctx, maxPause) {
			return
		}
		wake("") // so that followers poll while there is no listener
	}
}

func (p *postgres) listen(ctx context.Context, wake func(agent.Key)) {
	c, err := pgx.ConnectConfig(ctx, p.config)
	if err != nil {
		return
	}
	defer func() { _ = c.Close(ctx) }()
	if _, err := c.Exec(ctx, `LISTEN harness_events`); err != nil {
		return
	}
	wake("")
	for {
		n, err := c.WaitForNotification(ctx)
		if err != nil {
			return
		}
		wake(agent.Key(n.Payload))
	}
}

// shrink leaves it to autovacuum, which makes the space free for new rows.
func (p *postgres) shrink(context.Context) error { return nil }

func (p *postgres) full(err error) bool { return postgresCode(err) == diskFull }

func (p *postgres) close() error { return p.db.Close() }

// postgresConn is the pool or a transaction. pgx prepares and caches statements.
type postgresConn struct {
	ctx context.Context
	on  interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
}

func (c postgresConn) exec(statement string, args ...any) error {
	_, err := c.on.ExecContext(c.ctx, postgresWords.Replace(statement), args...)
	return err
}

func (c postgresConn) query(statement string, args ...any) (*sql.Rows, error) {
	return c.on.QueryContext(c.ctx, postgresWords.Replace(statement), args...)
}
