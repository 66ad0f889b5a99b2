package origin

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// ownTablesSQL lists those of pgratchet's tables that the stored format has, each with the column that names a subscription.
const ownTablesSQL = `SELECT tablename, CASE WHEN tablename = 'subscription' OR tablename = ANY ($1) THEN 'name' ELSE 'subscription' END
	FROM pg_catalog.pg_tables WHERE schemaname = 'pgratchet' AND (tablename = ANY ($1) OR tablename IN (
		'subscription', 'position', 'object', 'copied_range', 'spool', 'schema_step', 'shape', 'ledger', 'vacated', 'withdrawal', 'message', 'hold', 'conflict'))`

type ownTable struct{ Name, Key string }

func (t ownTable) quoted() string { return "pgratchet." + pg.Ident(t.Name) }

// Delete removes the subscription's rows and, with the last subscription, the pgratchet schema. It works on any released format.
func (s Store) Delete(ctx context.Context, conn *pgx.Conn) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if err := LockSchema(ctx, tx); err != nil {
			return err
		}
		tables, err := pg.Collect(ctx, tx, pgx.RowToStructByPos[ownTable], ownTablesSQL, concerns)
		if err != nil {
			return err
		}
		var batch pgx.Batch
		for _, table := range tables {
			batch.Queue("DELETE FROM "+table.quoted()+" WHERE "+table.Key+" = $1", s.Name)
		}
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		others, err := Names(ctx, tx)
		if err != nil || len(others) > 0 {
			return err
		}
		// No CASCADE: whatever a user put in the schema, or built on it, stays.
		return pg.QuietScript(ctx, conn, `DO $$ BEGIN
			DROP TABLE pgratchet.version, `+pg.List(tables, ownTable.quoted)+`;
			BEGIN
				DROP SCHEMA pgratchet;
			EXCEPTION WHEN dependent_objects_still_exist OR insufficient_privilege THEN NULL; END;
		EXCEPTION WHEN dependent_objects_still_exist THEN NULL; END $$`)
	})
}
