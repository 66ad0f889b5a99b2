package stream

import (
	"context"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Take returns the queue's next batch.
//
// A standby that is promoted, or follows a new primary, streams on without a word. A position from
// after that, stored with the old timeline, would look like history that the source has lost.
func (s *Stream) Take(ctx context.Context) (change.Batch, error) {
	batch, err := s.Queue.Take(ctx)
	if err != nil || s.standby == nil {
		return batch, err
	}
	now, err := pglogrepl.IdentifySystem(ctx, s.standby)
	if err != nil {
		return batch, problem.Retry(fmt.Errorf("read the source's timeline: %w", err))
	}
	if now.Timeline == s.options.Timeline {
		return batch, nil
	}
	s.options.Timeline = now.Timeline
	return batch, s.options.NewTimeline(ctx, now.Timeline)
}

// connectBeside opens a replication connection to the very server that the walsender is on.
func connectBeside(ctx context.Context, source *pg.Endpoint, senderPID uint32) (*pgconn.PgConn, error) {
	conn, err := source.ConnectReplication(ctx, nil)
	if err != nil {
		return nil, err
	}
	results, err := conn.Exec(ctx, fmt.Sprintf("SELECT FROM pg_replication_slots WHERE active_pid = %d", senderPID)).ReadAll()
	if err == nil && results[0].CommandTag.RowsAffected() == 0 {
		err = problem.Retry(pg.ErrOtherServer)
	}
	if err != nil {
		pg.Close(conn)
		return nil, err
	}
	return conn, nil
}
