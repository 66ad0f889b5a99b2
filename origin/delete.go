package origin

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// ownTablesSQL lists those of pgratchet's tables that the stored format has, each with the column that names a subscription.
const ownTablesSQL = `SELECT tablename, CASE WHEN tablename = 'subscription' OR tablename = ANY ($1) THEN 'name' ELSE 'subscription' END
	FROM pg_catalog.pg_tables WHERE schemaname = 'pgratchet' AND (tablename = ANY ($1) OR tablename IN (
		'subscription', 'position', 'object', 'copied_range', 'spool', 'schema_step', 'shape', 'ledger', 'vacated', 'withdrawal', 'message', 'hold', 'conflict', 'cargo'))`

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
		// Dropping is tried first, since a consumer of the target's changes would be sent each deleted row.
		if dropped, err := s.dropIfLast(ctx, tx, tables); dropped || err != nil {
			return err
		}
		var batch pgx.Batch
		for _, table := range tables {
			batch.Queue("DELETE FROM "+table.quoted()+" WHERE "+table.Key+" = $1", s.Name)
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
}

func (s Store) dropIfLast(ctx context.Context, tx pgx.Tx, tables []ownTable) (dropped bool, err error) {
	names, err := Names(ctx, tx)
	if err != nil || slices.ContainsFunc(names, func(name string) bool { return name != s.Name }) {
		return false, err
	}
	// No CASCADE: whatever a user put in the schema, or built on it, stays.
	err = pg.QuietScript(ctx, tx.Conn(), `DO $$ BEGIN
		DROP TABLE pgratchet.version, `+pg.List(tables, ownTable.quoted)+`;
		BEGIN
			DROP SCHEMA pgratchet;
		EXCEPTION WHEN dependent_objects_still_exist OR insufficient_privilege THEN NULL; END;
	EXCEPTION WHEN dependent_objects_still_exist THEN NULL; END $$`)
	if err != nil {
		return false, err
	}
	format, err := storedVersion(ctx, tx)
	return format < 1, err
}
