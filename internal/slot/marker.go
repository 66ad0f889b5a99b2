package slot

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// MarkerPrefix is that of a message which asks the run to bring sequences and schema up to date.
const MarkerPrefix = "pgratchet"

// SendMarker returns a flushed position past every transaction that the source has committed so far.
//
// The current WAL position would not do, since asynchronous commits lie beyond it. So a primary
// commits a message, which needs no privilege and touches no table. A standby cannot write;
// there, what it has replayed is what it has.
func SendMarker(ctx context.Context, source *pgx.Conn) (pg.LSN, error) {
	return sendMarker(ctx, source, MarkerPrefix)
}

// SendQuietMarker is Send without asking the run to bring sequences and schema up to date.
func SendQuietMarker(ctx context.Context, source *pgx.Conn) (pg.LSN, error) {
	return sendMarker(ctx, source, MarkerPrefix+".quiet")
}

func sendMarker(ctx context.Context, source *pgx.Conn, prefix string) (position pg.LSN, err error) {
	err = source.QueryRow(ctx, `SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
		ELSE pg_logical_emit_message(true, $1, '') END FROM set_config('synchronous_commit', 'local', true)`,
		prefix).Scan(&position)
	return position, err
}
