package origin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// All returns the subscription's objects, tables first, each kind by name.
func (s ObjectStore) All(ctx context.Context, db pg.Querier) ([]Object, error) {
	return s.objects(ctx, db, `ORDER BY kind DESC, schema_name COLLATE "C", name COLLATE "C"`)
}

// Some returns those of the objects that are registered.
func (s ObjectStore) Some(ctx context.Context, db pg.Querier, oids []uint32) ([]Object, error) {
	return s.objects(ctx, db, "AND source_oid = ANY ($2)", oids)
}

// Latest is Some after any commit that an interrupted sync has left under way.
func (s ObjectStore) Latest(ctx context.Context, db pg.Querier, oids []uint32) ([]Object, error) {
	return s.objects(ctx, db, "AND source_oid = ANY ($2) FOR SHARE OF o", oids)
}

func (s ObjectStore) objects(ctx context.Context, db pg.Querier, clauses string, oids ...[]uint32) ([]Object, error) {
	arguments := []any{s.Name}
	for _, list := range oids {
		arguments = append(arguments, list)
	}
	return pg.Collect(ctx, db, func(row pgx.CollectableRow) (o Object, err error) {
		return o, row.Scan(&o.Kind, &o.OID, &o.Name.Schema, &o.Name.Name, &o.State, &o.LSN1, &o.LSN2, &o.LSN3,
			&o.Written, &o.Resync, &o.RowsCopied, &o.Layout, &o.InsertsOnly, &o.Ahead, &o.Reconcile, &o.Snapshot, &o.Bytes, &o.BytesCopied)
	}, `SELECT kind, source_oid, schema_name, name, state, lsn1, lsn2, lsn3, written, resync, rows_copied, layout, inserts_only, ahead,
			reconcile, nullif(snapshot, ''), bytes, `+bytesCopiedSQL+`
		FROM pgratchet.object o WHERE subscription = $1 `+clauses, arguments...)
}

// Register adds objects whose changes are kept from lsn1 on. One with a State is already copied, as of lsn1.
func (s ObjectStore) Register(ctx context.Context, tx pgx.Tx, objects []Object, lsn1 pg.LSN) error {
	var batch pgx.Batch
	for _, o := range objects {
		batch.Queue(`INSERT INTO pgratchet.object (subscription, source_oid, kind, schema_name, name, state, lsn1, lsn2, inserts_only, reconcile, bytes)
			VALUES ($1, $2, $3, $4, $5, $6, $7, CASE WHEN $10 THEN $7::pg_lsn END, $8, $9, $11)`,
			s.Name, o.OID, o.Kind, o.Name.Schema, o.Name.Name, cmp.Or(o.State, Registered), lsn1, o.InsertsOnly, o.Reconcile, o.State != "", o.Bytes)
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// Advance moves a table from one state to the next. It fails if someone else has moved it.
func (s ObjectStore) Advance(ctx context.Context, db pg.Querier, table *Object, to State) error {
	tag, err := db.Exec(ctx, `
		WITH forgotten AS (DELETE FROM pgratchet.copied_range WHERE subscription = $1 AND source_oid = $2)
		UPDATE pgratchet.object SET state = $4, lsn3 = nullif($5, '0/0'::pg_lsn)
		WHERE subscription = $1 AND source_oid = $2 AND state = $3`, s.Name, table.OID, table.State, to, table.LSN3)
	if err != nil {
		return err
	}
	if tag.RowsAffected() != 1 {
		return fmt.Errorf("%s is no longer %s: %w", table.Name, table.State, ErrOvertaken)
	}
	table.State = to
	return nil
}

// SaveSequences stores the state, LSN2, LSN3 and Ahead of sequences.
func (s ObjectStore) SaveSequences(ctx context.Context, conn *pgx.Conn, sequences []Object) error {
	var batch pgx.Batch
	for _, o := range sequences {
		batch.Queue(`UPDATE pgratchet.object SET state = $3, lsn2 = $4, lsn3 = $5, ahead = $6
			WHERE subscription = $1 AND source_oid = $2`, s.Name, o.OID, o.State, o.LSN2, o.LSN3, o.Ahead)
	}
	return conn.SendBatch(ctx, &batch).Close()
}

// Outstanding counts the objects that are not ready, and those waiting to be copied again.
func (s ObjectStore) Outstanding(ctx context.Context, db pg.Querier) (unready, resyncs int, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FILTER (WHERE state <> $2), count(*) FILTER (WHERE resync)
		FROM pgratchet.object WHERE subscription = $1`, s.Name, Ready).Scan(&unready, &resyncs)
	return unready, resyncs, err
}

// TablesOfOthers maps each target table that another subscription writes to that subscription's name.
func (s ObjectStore) TablesOfOthers(ctx context.Context, db pg.Querier) (map[pg.Name]string, error) {
	taken := map[pg.Name]string{}
	if version, err := storedVersion(ctx, db); err != nil || version < 1 {
		return taken, err
	}
	var (
		table pg.Name
		owner string
	)
	rows, _ := db.Query(ctx, `SELECT schema_name, name, subscription FROM pgratchet.object
		WHERE subscription <> $1 AND kind = $2`, s.Name, Table)
	_, err := pgx.ForEachRow(rows, []any{&table.Schema, &table.Name, &owner}, func() error {
		taken[table] = owner
		return nil
	})
	return taken, err
}

// Rename records an object's new name on the target.
func (s ObjectStore) Rename(ctx context.Context, db pg.Querier, oid uint32, name pg.Name) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.object SET schema_name = $3, name = $4 WHERE subscription = $1 AND source_oid = $2",
		s.Name, oid, name.Schema, name.Name)
	return err
}

// Unregister ends an object's replication, and forgets the steps that name it.
func (s ObjectStore) Unregister(ctx context.Context, tx pgx.Tx, oid uint32) error {
	var batch pgx.Batch
	batch.Queue("DELETE FROM pgratchet.schema_step WHERE subscription = $1 AND (source_oid = $2 OR $2 = ANY (relations))", s.Name, oid)
	for _, table := range []string{"spool", "copied_range", "object"} {
		batch.Queue("DELETE FROM pgratchet."+table+" WHERE subscription = $1 AND source_oid = $2", s.Name, oid)
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// SetAside sends those of the tables that are ready back to the spool. Their rows stay as they are.
func (s ObjectStore) SetAside(ctx context.Context, db pg.Querier, oids []uint32) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.object SET state = $3, lsn3 = NULL
		WHERE subscription = $1 AND source_oid = ANY ($2) AND kind = $4 AND state = $5`, s.Name, oids, Replaying, Table, Ready)
	return err
}
