package origin

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// SetSchemaLSN records that the source's schema has been followed as it was at a position.
func (s Store) SetSchemaLSN(ctx context.Context, db pg.Querier, followed pg.LSN) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET schema_lsn = $2 WHERE name = $1", s.Name, followed)
	return err
}

// SetSchemaReport is SetSchemaLSN with what status shows of the schema.
func (s Store) SetSchemaReport(ctx context.Context, db pg.Querier, followed pg.LSN, unreplicated []*problem.Problem, kept []string, neededSQL string) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET schema_lsn = $2, unreplicated = $3, kept = $4, needed_sql = $5 WHERE name = $1",
		s.Name, followed, unreplicated, kept, neededSQL)
	return err
}

// Rename records an object's new name on the target.
func (s Store) Rename(ctx context.Context, db pg.Querier, oid uint32, name pg.Name) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.object SET schema_name = $3, name = $4 WHERE subscription = $1 AND source_oid = $2",
		s.Name, oid, name.Schema, name.Name)
	return err
}

// RequestRepair asks for a table to be synced again by comparing and repairing it, so that it is never seen empty.
func (s Store) RequestRepair(ctx context.Context, db pg.Querier, oid uint32) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.object SET resync = true, reconcile = reconcile OR state NOT IN ($3, $4)
		WHERE subscription = $1 AND source_oid = $2`, s.Name, oid, Registered, Copying)
	return err
}

// Unregister ends an object's replication.
func (s Store) Unregister(ctx context.Context, tx pgx.Tx, oid uint32) error {
	var batch pgx.Batch
	for _, table := range []string{"schema_step", "spool", "copied_range", "object"} {
		batch.Queue("DELETE FROM pgratchet."+table+" WHERE subscription = $1 AND source_oid = $2", s.Name, oid)
	}
	return tx.SendBatch(ctx, &batch).Close()
}
