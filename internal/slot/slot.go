package slot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Plugin is the output plugin that pgratchet reads.
const Plugin = "pgoutput"

// Slot is a replication slot as the source shows it.
type Slot struct {
	Plugin       string
	ThisDatabase bool
	// ActivePID is zero when nobody is reading it.
	ActivePID          int32
	Restart, Confirmed pg.LSN
	// Invalidated is the server's reason for giving the slot up, or "".
	Invalidated string
	// SafeBytes is how much more WAL may be written before it is given up; nil if there is no limit.
	SafeBytes *int64
}

// Inspect returns the slot, or nil if there is none of that name.
func Inspect(ctx context.Context, source pg.Querier, name string) (*Slot, error) {
	var s Slot
	// Through JSON, since the columns differ between versions.
	err := source.QueryRow(ctx, `SELECT coalesce(plugin, ''), coalesce(database = current_database(), false), coalesce(active_pid, 0),
			restart_lsn, confirmed_flush_lsn,
			coalesce(to_jsonb(s) ->> 'invalidation_reason', CASE WHEN to_jsonb(s) ->> 'conflicting' = 'true' THEN 'rows_removed'
				WHEN wal_status = 'lost' THEN 'wal_removed' ELSE '' END), safe_wal_size
		FROM pg_replication_slots s WHERE slot_name = $1`, name,
	).Scan(&s.Plugin, &s.ThisDatabase, &s.ActivePID, &s.Restart, &s.Confirmed, &s.Invalidated, &s.SafeBytes)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return &s, err
}

// releaseTime is how long a reader that has just stopped may take to let go of its slot.
const releaseTime = 10 * time.Second

// Drop removes the slot if it exists in this database.
func Drop(ctx context.Context, source pg.Querier, name string) error {
	deadline := time.Now().Add(releaseTime)
	err := pg.Poll(ctx, 100*time.Millisecond, func() (bool, error) {
		_, err := source.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
			WHERE slot_name = $1 AND database = current_database()`, name)
		if problem.Code(err) == pgerrcode.ObjectInUse && time.Now().Before(deadline) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return fmt.Errorf("drop slot %s: %w", name, err)
	}
	return nil
}

// Blocker is a transaction that holds a transaction id, which a new slot must wait out.
type Blocker struct {
	// PID is zero for a prepared transaction, which has a GID instead.
	PID     int32
	GID     string
	Seconds float64
}

func (b Blocker) String() string {
	if b.PID == 0 {
		return "prepared transaction " + pg.Literal(b.GID)
	}
	return fmt.Sprintf("the open transaction of pid %d", b.PID)
}

// Fix returns the SQL that ends the transaction.
func (b Blocker) Fix() string {
	if b.PID == 0 {
		return "COMMIT PREPARED " + pg.Literal(b.GID) + " (or ROLLBACK PREPARED)"
	}
	return fmt.Sprintf("SELECT pg_terminate_backend(%d)", b.PID)
}

// Blockers returns such transactions from all over the source's server, oldest first.
// Seconds is negative where the role may not see when one began.
func Blockers(ctx context.Context, source pg.Querier) ([]Blocker, error) {
	return pg.Collect(ctx, source, pgx.RowToStructByPos[Blocker], `
		SELECT pid, gid, coalesce(extract(epoch FROM clock_timestamp() - began)::float8, -1) FROM (
			SELECT pid, '', xact_start, age(backend_xid) FROM pg_stat_activity WHERE backend_xid IS NOT NULL
			UNION ALL SELECT 0, gid, prepared, age(transaction) FROM pg_prepared_xacts
		) AS open(pid, gid, began, age) ORDER BY age DESC`)
}
