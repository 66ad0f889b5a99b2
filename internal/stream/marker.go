package stream

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

const markerPrefix = "pgratchet"

// Mark returns a flushed position past every transaction that the source has committed so far.
//
// The current WAL position would not do, since asynchronous commits lie beyond it. So a primary
// commits a message, which needs no privilege and touches no table. A standby cannot write;
// there, what it has replayed is what it has.
func Mark(ctx context.Context, source *pgx.Conn) (pg.LSN, error) {
	return mark(ctx, source, markerPrefix)
}

// MarkQuietly is Mark without asking the run to bring sequences and schema up to date.
func MarkQuietly(ctx context.Context, source *pgx.Conn) (pg.LSN, error) {
	return mark(ctx, source, markerPrefix+".quiet")
}

func mark(ctx context.Context, source *pgx.Conn, prefix string) (position pg.LSN, err error) {
	err = source.QueryRow(ctx, `SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
		ELSE pg_logical_emit_message(true, $1, '') END FROM set_config('synchronous_commit', 'local', true)`,
		prefix).Scan(&position)
	return position, err
}
