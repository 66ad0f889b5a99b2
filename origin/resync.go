package origin

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// RequestResync asks for objects to be copied again.
func (s ObjectStore) RequestResync(ctx context.Context, db pg.Querier, oids []uint32) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.object SET resync = true WHERE subscription = $1 AND source_oid = ANY ($2)`, s.Name, oids)
	return err
}

// RequestRepair asks for a table to be synced again by comparing and repairing it, so that it is never seen empty.
func (s ObjectStore) RequestRepair(ctx context.Context, db pg.Querier, oid uint32) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.object SET resync = true, reconcile = reconcile OR state NOT IN ($3, $4)
		WHERE subscription = $1 AND source_oid = $2`, s.Name, oid, Registered, Copying)
	return err
}

// Requests returns the phase, which a cutover may have ended, and the objects that are to be synced again.
func (s Store) Requests(ctx context.Context, db pg.Querier) (phase Phase, resyncs []uint32, err error) {
	err = db.QueryRow(ctx, `SELECT phase, ARRAY(SELECT source_oid FROM pgratchet.object WHERE subscription = $1 AND resync)
		FROM pgratchet.subscription WHERE name = $1`, s.Name).Scan(&phase, &resyncs)
	return phase, resyncs, err
}

// BeginResyncs registers afresh, at the stream's position, those of the objects that are to be synced again.
// It is part of an [Edit].
func (s ObjectStore) BeginResyncs(ctx context.Context, tx pgx.Tx, oids []uint32) error {
	_, err := tx.Exec(ctx, `WITH begun AS (
			UPDATE pgratchet.object SET resync = false, state = $3, lsn2 = NULL, lsn3 = NULL, rows_copied = 0, layout = '',
				written = written OR lsn2 IS NOT NULL,
				lsn1 = (SELECT lsn FROM pgratchet.position WHERE subscription = $1)
			WHERE subscription = $1 AND source_oid = ANY ($2) AND resync RETURNING source_oid
		)
		DELETE FROM pgratchet.spool WHERE subscription = $1 AND source_oid IN (TABLE begun)`, s.Name, oids, Registered)
	return err
}

// BeginResyncs begins every resync that has been asked for.
func (r *Registry) BeginResyncs(ctx context.Context, conn *pgx.Conn) error {
	_, oids, err := r.store.Requests(ctx, conn)
	if err != nil || len(oids) == 0 {
		return err
	}
	return r.Edit(ctx, conn, Edit{Objects: oids, Work: func(tx pgx.Tx) error { return r.store.Objects().BeginResyncs(ctx, tx, oids) }})
}
