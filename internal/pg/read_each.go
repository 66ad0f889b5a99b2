package pg

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/problem"
)

const (
	longestYield   = 500 * time.Millisecond
	queriesPerTrip = 200
)

// RetryYielded repeats work for as long as it has [Yielded]. Work must hold no lock once it has failed.
func RetryYielded(ctx context.Context, work func() error) error {
	var yielded error
	err := await.Poll(ctx, longestYield, func() (bool, error) {
		err := work()
		if Yielded(err) {
			yielded = err
			return false, nil
		}
		return true, err
	})
	if err != nil && yielded != nil && ctx.Err() != nil {
		return fmt.Errorf("%w while waiting for a lock: %s", ctx.Err(), yielded.Error())
	}
	return err
}

// ReadEach runs each query in a transaction of its own, many in one round trip, so that their locks never add up.
// take gets a query's index, and its rows as text or the server's error. A query that yields is
// repeated after the others, until it goes through. The statements in prelude begin each transaction.
func ReadEach(ctx context.Context, conn *pgx.Conn, prelude string, queries []string, take func(index int, rows [][][]byte, err error) error) error {
	pending := make([]int, len(queries))
	for i := range pending {
		pending[i] = i
	}
	return RetryYielded(ctx, func() (yielded error) {
		var locked []int
		for len(pending) > 0 {
			var script strings.Builder
			for _, index := range pending[:min(len(pending), queriesPerTrip)] {
				fmt.Fprintf(&script, "BEGIN; %s; %s; COMMIT;", prelude, queries[index])
			}
			results, failure := conn.PgConn().Exec(ctx, script.String()).ReadAll()
			for _, result := range committed(results) {
				if err := take(pending[0], result.Rows, nil); err != nil {
					return err
				}
				pending = pending[1:]
			}
			if failure == nil {
				continue
			}
			if problem.Code(failure) == "" || conn.IsClosed() {
				return failure
			}
			if err := Script(ctx, conn, "ROLLBACK"); err != nil {
				return err
			}
			if Yielded(failure) {
				locked, yielded = append(locked, pending[0]), failure
			} else if err := take(pending[0], nil, failure); err != nil {
				return err
			}
			pending = pending[1:]
		}
		pending = locked
		return yielded
	})
}

// committed returns the last result of each transaction that has committed.
func committed(results []*pgconn.Result) (last []*pgconn.Result) {
	for i, result := range results {
		if result.CommandTag.String() == "COMMIT" {
			last = append(last, results[i-1])
		}
	}
	return last
}
