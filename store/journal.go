package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/harness/harness/agent"
)

const whereCall = ` WHERE key = $1 AND entry = $2 AND position = $3`

func lookup(c conn, call agent.CallID) (agent.Attempt, error) {
	var (
		owner, outcome, text []byte
		age                  int64
	)
	_, err := one(c, []any{&owner, &age, &outcome, &text},
		`SELECT owner, coalesce({now} - beat, 0), outcome, text FROM journal`+whereCall, call.Key, call.Entry, call.Position)
	a := agent.Attempt{Owner: string(owner), Age: time.Duration(max(age, 0)) * time.Millisecond}
	if err == nil && outcome != nil {
		a.Outcome = &agent.Outcome{}
		err = json.Unmarshal(outcome, a.Outcome)
		a.Outcome.Text = string(text)
	}
	return a, err
}

// Lookup implements [agent.Journal].
func (db *DB) Lookup(ctx context.Context, call agent.CallID) (a agent.Attempt, err error) {
	err = db.read(ctx, func(c conn) (err error) {
		a, err = lookup(c, call)
		return err
	})
	return a, err
}

// Claim implements [agent.Journal].
func (db *DB) Claim(ctx context.Context, call agent.CallID, owner, previous string) (agent.Attempt, error) {
	return db.claim(ctx, synced, call, owner, previous)
}

// Renew implements [agent.Journal].
func (db *DB) Renew(ctx context.Context, call agent.CallID, owner string) (bool, error) {
	a, err := db.claim(ctx, unsynced, call, owner, owner)
	return err == nil && a.Outcome == nil && a.Owner == owner, err
}

func (db *DB) claim(ctx context.Context, d durability, call agent.CallID, owner, previous string) (a agent.Attempt, err error) {
	err = db.change(ctx, d, call.Key, func(c conn) (err error) {
		if a, err = lookup(c, call); err != nil || a.Outcome != nil || a.Owner != previous {
			return err
		}
		a = agent.Attempt{Owner: owner}
		return c.exec(`INSERT INTO journal (key, entry, position, owner, beat) VALUES ($1, $2, $3, $4, {now})
			ON CONFLICT (key, entry, position) DO UPDATE SET owner = excluded.owner, beat = excluded.beat`,
			call.Key, call.Entry, call.Position, []byte(owner))
	})
	if err != nil {
		return agent.Attempt{}, err
	}
	return a, nil
}

// Finish implements [agent.Journal].
func (db *DB) Finish(ctx context.Context, call agent.CallID, outcome agent.Outcome) (agent.Outcome, error) {
	rest := outcome
	rest.Text = ""
	data, err := encode(rest)
	if err != nil {
		return agent.Outcome{}, err
	}
	var before agent.Attempt
	err = db.change(ctx, synced, call.Key, func(c conn) (err error) {
		if before, err = lookup(c, call); err != nil || before.Outcome != nil {
			return err
		}
		return c.exec(`INSERT INTO journal (key, entry, position, outcome, text) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (key, entry, position) DO UPDATE SET outcome = excluded.outcome, text = excluded.text`,
			call.Key, call.Entry, call.Position, data, []byte(outcome.Text))
	})
	if err != nil {
		return agent.Outcome{}, err
	}
	if before.Outcome != nil {
		return *before.Outcome, nil
	}
	return outcome, nil
}
