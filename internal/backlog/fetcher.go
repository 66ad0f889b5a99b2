package backlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

var errOtherServer = errors.New("two connections to the source reached different servers")

// Options say what to fetch.
type Options struct {
	Slot string
	// PluginOptions are pgoutput's, as pairs of name and value.
	PluginOptions [][2]string
	// Least is the smallest backlog, in bytes of WAL, that is worth a chunk.
	Least int64
}

// Fetcher plans chunks. Its connection also vouches that all others reach the same server.
type Fetcher struct {
	Options
	source *pg.Endpoint
	conn   *pgx.Conn
}

// Open connects to the source. The caller must Close the fetcher.
func Open(ctx context.Context, source *pg.Endpoint, options Options) (*Fetcher, error) {
	conn, err := source.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &Fetcher{Options: options, source: source, conn: conn}, nil
}

// Close closes the fetcher's connection.
func (f *Fetcher) Close() { pg.Close(f.conn) }

func (f *Fetcher) survey(ctx context.Context) (survey, error) {
	rows, _ := f.conn.Query(ctx, `SELECT `+pg.FlushedSQL+`, restart_lsn, confirmed_flush_lsn, coalesce(active_pid, 0),
			current_setting('server_version_num')::int, current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots),
			pg_is_in_recovery(), coalesce(current_setting('synchronized_standby_slots', true), '') <> '', pg_postmaster_start_time()
		FROM pg_replication_slots WHERE slot_name = $1`, f.Slot)
	found, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[survey])
	if err != nil {
		return found, fmt.Errorf("look at slot %s: %w", f.Slot, err)
	}
	return found, nil
}

// Check returns nil if chunks are the faster way on from the position, and otherwise why not.
func (f *Fetcher) Check(ctx context.Context, from pg.LSN) error {
	now, err := f.survey(ctx)
	if err != nil {
		return err
	}
	// Changing over means that the next walsender reads about as much WAL again as this one would have to.
	return now.allows(from, max(f.Least, from.BytesAfter(now.Restart)))
}

// RequireSender fails unless the walsender is on this server, holds the slot, and missed nothing from the position on.
func (f *Fetcher) RequireSender(ctx context.Context, pid uint32, from pg.LSN) error {
	now, err := f.survey(ctx)
	switch {
	case err != nil:
		return err
	case now.ActivePID != pid:
		return errOtherServer
	case now.Confirmed > from:
		return fmt.Errorf("slot %s was moved from %s to %s by someone else", f.Slot, from, now.Confirmed)
	}
	return nil
}

// Advance moves the slot to a position that is durable on the target.
func (f *Fetcher) Advance(ctx context.Context, durable pg.LSN) error {
	return f.advance(ctx, f.conn, durable)
}

// advance leaves the slot alone while anyone else is reading or moving it.
func (o Options) advance(ctx context.Context, conn *pgx.Conn, position pg.LSN) error {
	_, err := conn.Exec(ctx, `SELECT pg_replication_slot_advance(slot_name, $2) FROM pg_replication_slots
		WHERE slot_name = $1 AND confirmed_flush_lsn < $2 AND NOT active`, o.Slot, position)
	return err
}
