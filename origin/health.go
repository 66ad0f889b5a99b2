package origin

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Health says whether the stream can be trusted.
type Health string

// The kinds of health. Only proof leads from Recovering back to Healthy: see Recovered.
const (
	Healthy    Health = "healthy"
	Lost       Health = "lost"
	Recovering Health = "recovering"
)

// Recovered reports whether a connection has proved itself: the goal that was fixed when it
// opened is durable on the target, the source shows it as confirmed, and every object is ready.
func Recovered(goal, durable, confirmed pg.LSN, unready int) bool {
	return goal != 0 && durable >= goal && confirmed >= goal && unready == 0
}

// SetHealth records the health. Once given a reason why it is broken, a subscription keeps it until Rebuild.
func (s Store) SetHealth(ctx context.Context, db pg.Querier, health Health, broken string) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET health = $2, broken = coalesce(nullif(broken, ''), $3) WHERE name = $1",
		s.Name, health, broken)
	return err
}

// OwnSlot records that the subscription's slot is, or is about to be, one of pgratchet's own.
func (s Store) OwnSlot(ctx context.Context, db pg.Querier, name string) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET slot = $2, owns_slot = true WHERE name = $1", s.Name, name)
	return err
}

// SetWindowSlot records the slot that keeps applied WAL, or "" for none.
func (s Store) SetWindowSlot(ctx context.Context, db pg.Querier, name string) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET window_slot = $2 WHERE name = $1", s.Name, name)
	return err
}

// ForgetReadings drops the source positions that were read ahead of the stream. A new timeline may
// use them again, and they would then vouch for sequences and a schema that have not been read.
func (s Store) ForgetReadings(ctx context.Context, db pg.Querier) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET sequences_lsn = NULL, schema_lsn = NULL, source_lsn = NULL WHERE name = $1", s.Name)
	return err
}

// Rebuild starts the stream afresh at a new slot's position. Every copied table is to be reconciled,
// and every position from before is forgotten, since it may belong to another history.
func (s Store) Rebuild(ctx context.Context, conn *pgx.Conn, position pg.LSN, timeline int32) error {
	var batch pgx.Batch
	batch.Queue("DELETE FROM pgratchet.spool WHERE subscription = $1", s.Name)
	batch.Queue(`UPDATE pgratchet.object SET reconcile = kind = $4 AND (reconcile OR state NOT IN ($2, $5)),
		state = $2, lsn1 = $3, lsn2 = NULL, lsn3 = NULL, layout = '' WHERE subscription = $1`, s.Name, Registered, position, Table, Copying)
	batch.Queue("UPDATE pgratchet.position SET lsn = $2, timeline = $3, last_change = NULL WHERE subscription = $1", s.Name, position, timeline)
	batch.Queue(`UPDATE pgratchet.subscription SET phase = $2, health = $3, broken = '',
		sequences_lsn = NULL, schema_lsn = NULL, source_lsn = NULL, failed_lsn = NULL, skip_lsns = '{}' WHERE name = $1`, s.Name, PhaseCopying, Recovering)
	return conn.SendBatch(ctx, &batch).Close()
}
