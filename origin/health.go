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

// StreamHealth is what is stored of the stream's health.
type StreamHealth struct {
	Health Health
	// Broken says why only a new slot and a comparison can make the target right again, or is "".
	Broken     string
	WindowSlot string
}

// Recovered reports whether a connection has proved itself: the goal that was fixed when it
// opened is durable on the target, the source shows it as confirmed, and every object is ready.
func Recovered(goal, durable, confirmed pg.LSN, unready int) bool {
	return goal != 0 && durable >= goal && confirmed >= goal && unready == 0
}

// Set records the health. Once given a reason why it is broken, a subscription keeps it until Rebuild.
func (s HealthStore) Set(ctx context.Context, db pg.Querier, health Health, broken string) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.health SET health = $2, broken = coalesce(nullif(broken, ''), $3) WHERE name = $1",
		s.Name, health, broken)
	return err
}

// OwnSlot records that the subscription's slot is, or is about to be, one of pgratchet's own.
func (s HealthStore) OwnSlot(ctx context.Context, db pg.Querier, name string) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET slot = $2, owns_slot = true WHERE name = $1", s.Name, name)
	return err
}

// SetWindowSlot records the slot that keeps applied WAL, or "" for none.
func (s HealthStore) SetWindowSlot(ctx context.Context, db pg.Querier, name string) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.health SET window_slot = $2 WHERE name = $1", s.Name, name)
	return err
}

// Rebuild starts the stream afresh at a new slot's position. Every copied table is to be reconciled,
// and every position from before is forgotten, since it may belong to another history.
func (s HealthStore) Rebuild(ctx context.Context, conn *pgx.Conn, position pg.LSN, timeline int32) error {
	var batch pgx.Batch
	batch.Queue("DELETE FROM pgratchet.spool WHERE subscription = $1", s.Name)
	batch.Queue(`UPDATE pgratchet.object SET reconcile = kind = $4 AND (reconcile OR state NOT IN ($2, $5)),
		state = $2, lsn1 = $3, lsn2 = NULL, lsn3 = NULL, layout = '' WHERE subscription = $1`, s.Name, Registered, position, Table, Copying)
	batch.Queue("UPDATE pgratchet.position SET lsn = $2, timeline = $3, last_change = NULL WHERE subscription = $1", s.Name, position, timeline)
	batch.Queue("UPDATE pgratchet.health SET health = $2, broken = '' WHERE name = $1", s.Name, Recovering)
	batch.Queue("UPDATE pgratchet.failure SET failed_lsn = NULL, skip_lsns = '{}' WHERE name = $1", s.Name)
	batch.Queue(forgetReadingsSQL, s.Name)
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		return Store(s).Transition(ctx, tx, SyncBegan)
	})
}
