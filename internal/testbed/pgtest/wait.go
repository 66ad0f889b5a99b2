package pgtest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	patience     = 60 * time.Second
	firstPause   = 20 * time.Millisecond
	longestPause = 200 * time.Millisecond
)

var errFalse = errors.New("it is false")

// Await polls a boolean query until it is true, and fails the test after a minute.
// An error means not yet: the table may be missing still, or the server restarting.
func (d *Database) Await(sql string, args ...any) {
	d.t.Helper()
	err := retry(func(ctx context.Context) error {
		return d.withConn(ctx, func(conn *pgx.Conn) error {
			var holds bool
			if err := conn.QueryRow(ctx, sql, args...).Scan(&holds); err != nil || holds {
				return err
			}
			return errFalse
		})
	})
	if err != nil {
		d.t.Fatalf("%s: not true after %s: %s\narguments: %v\nlast error: %v", d.Name, patience, sql, args, err)
	}
}

// Eventually polls cond on the calling goroutine until it is true, and fails the test after a minute.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	err := retry(func(context.Context) error {
		if !cond() {
			return errFalse
		}
		return nil
	})
	if err != nil {
		t.Fatalf("gave up after %s waiting for: %s", patience, what)
	}
}

// retry repeats attempt until it succeeds or patience runs out, and then returns
// the last error that is not merely the deadline cutting an attempt short.
func retry(attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var last error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(pause):
		}
	}
}
