package origin

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Delete removes the subscription's rows and, with the last subscription, the pgratchet schema.
func (s Store) Delete(ctx context.Context, conn *pgx.Conn) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if err := LockSchema(ctx, tx); err != nil {
			return err
		}
		var batch pgx.Batch
		for _, table := range []string{"message", "shape", "hold", "conflict", "schema_step", "spool", "copied_range", "object", "position"} {
			batch.Queue("DELETE FROM pgratchet."+table+" WHERE subscription = $1", s.Name)
		}
		batch.Queue("DELETE FROM pgratchet.subscription WHERE name = $1", s.Name)
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		if others, err := Names(ctx, tx); err != nil || len(others) > 0 {
			return err
		}
		// No CASCADE: whatever a user put in the schema, or built on it, stays.
		_, err := tx.Exec(ctx, `DO $$ BEGIN
			DROP TABLE pgratchet.shape, pgratchet.hold, pgratchet.conflict, pgratchet.schema_step, pgratchet.spool, pgratchet.copied_range,
				pgratchet.message, pgratchet.object, pgratchet.position, pgratchet.subscription, pgratchet.version;
			BEGIN
				DROP SCHEMA pgratchet;
			EXCEPTION WHEN dependent_objects_still_exist OR insufficient_privilege THEN NULL; END;
		EXCEPTION WHEN dependent_objects_still_exist THEN NULL; END $$`)
		return err
	})
}
