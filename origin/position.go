package origin

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// ErrOvertaken means that another writer changed the state first. Starting again from
// what is stored cures it.
var ErrOvertaken = problem.Retry(errors.New("another writer has moved the subscription on"))

// StreamPosition is how far the stream has been applied.
type StreamPosition struct {
	// Position is zero until set-up has finished.
	Position   pg.LSN
	Timeline   int32
	CommitTime *time.Time
	// LastChange is the commit position of the last transaction that changed a replicated row.
	LastChange pg.LSN
}

// Start stores the first position.
func (s PositionStore) Start(ctx context.Context, db pg.Querier, position pg.LSN, timeline int32) error {
	_, err := db.Exec(ctx, "INSERT INTO pgratchet.position (subscription, lsn, timeline) VALUES ($1, $2, $3)", s.Name, position, timeline)
	return err
}

// SetTimeline records the source's timeline, once it is known to contain the position.
func (s PositionStore) SetTimeline(ctx context.Context, db pg.Querier, timeline int32) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.position SET timeline = $2 WHERE subscription = $1", s.Name, timeline)
	return err
}

// Move returns the statement that moves the position, for a pipeline. It affects one row,
// or none if the position is no longer from: then the transaction must not commit.
func (s PositionStore) Move(from, to pg.LSN, commitTime time.Time, lastChange pg.LSN) (sql string, arguments [][]byte) {
	var at []byte
	if !commitTime.IsZero() {
		at = commitTime.UTC().AppendFormat(nil, time.RFC3339Nano)
	}
	return `UPDATE pgratchet.position SET lsn = $3, commit_time = coalesce($4, commit_time), last_change = greatest(last_change, $5)
		WHERE subscription = $1 AND lsn = $2`,
		[][]byte{[]byte(s.Name), []byte(from.String()), []byte(to.String()), at, []byte(lastChange.String())}
}

// Is reports whether tx sees the target at exactly the position. With pin, apply cannot move on until tx ends.
func (s PositionStore) Is(ctx context.Context, tx pgx.Tx, position pg.LSN, pin bool) (is bool, err error) {
	sql := "SELECT lsn = $2 FROM pgratchet.position WHERE subscription = $1"
	if pin {
		sql += " FOR UPDATE"
	}
	err = tx.QueryRow(ctx, sql, s.Name, position).Scan(&is)
	return is, err
}
