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

func (s ObjectStore) objects(ctx context.Context, db pg.Querier, clauses string) ([]Object, error) {
	return pg.Collect(ctx, db, func(row pgx.CollectableRow) (o Object, err error) {
		return o, row.Scan(&o.Kind, &o.OID, &o.Name.Schema, &o.Name.Name, &o.State, &o.LSN1, &o.LSN2, &o.LSN3,
			&o.Written, &o.Resync, &o.RowsCopied, &o.Layout, &o.InsertsOnly, &o.Ahead, &o.Reconcile, &o.Snapshot, &o.Bytes, &o.BytesCopied)
	}, `SELECT kind, source_oid, schema_name, name, state, lsn1, lsn2, lsn3, written, resync, rows_copied, layout, inserts_only, ahead,
			reconcile, nullif(snapshot, ''), bytes, `+bytesCopiedSQL+`
		FROM pgratchet.object o WHERE subscription = $1 `+clauses, s.Name)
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

// BeginCopy stores a table's move to Copying, with its LSN2, Snapshot, Layout and Bytes. Unless resumed, its earlier ranges are forgotten.
func (s ObjectStore) BeginCopy(ctx context.Context, db pg.Querier, table *Object, resumed bool) error {
	_, err := db.Exec(ctx, `
		WITH forgotten AS (DELETE FROM pgratchet.copied_range WHERE subscription = $1 AND source_oid = $2 AND NOT $6)
		UPDATE pgratchet.object SET state = $3, lsn2 = $4, layout = $5, snapshot = $7, bytes = $8, written = true, reconcile = false,
			rows_copied = CASE WHEN $6 THEN rows_copied ELSE 0 END
		WHERE subscription = $1 AND source_oid = $2`, s.Name, table.OID, Copying, table.LSN2, table.Layout, resumed, table.Snapshot.String(), table.Bytes)
	return err
}

// Range is the blocks of a source table from First up to, but without, End.
type Range struct{ First, End int64 }

// RecordRange notes a copied range, in the transaction that holds its rows.
func (s ObjectStore) RecordRange(ctx context.Context, db pg.Querier, oid uint32, blocks Range, rows int64) error {
	_, err := db.Exec(ctx, `WITH noted AS (INSERT INTO pgratchet.copied_range VALUES ($1, $2, $3, $4))
		UPDATE pgratchet.object SET rows_copied = rows_copied + $5 WHERE subscription = $1 AND source_oid = $2`,
		s.Name, oid, blocks.First, blocks.End, rows)
	return err
}

// CopiedRanges returns a table's copied ranges in order.
func (s ObjectStore) CopiedRanges(ctx context.Context, db pg.Querier, oid uint32) ([]Range, error) {
	return pg.Collect(ctx, db, pgx.RowToStructByPos[Range], `SELECT first_block, end_block FROM pgratchet.copied_range
		WHERE subscription = $1 AND source_oid = $2 ORDER BY first_block`, s.Name, oid)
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

// RequestResync asks for objects to be copied again.
func (s ObjectStore) RequestResync(ctx context.Context, db pg.Querier, oids []uint32) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.object SET resync = true WHERE subscription = $1 AND source_oid = ANY ($2)`, s.Name, oids)
	return err
}

// BeginResyncs registers afresh, at the stream's position, each object that is to be copied again.
// No worker may be running.
func (s ObjectStore) BeginResyncs(ctx context.Context, db pg.Querier) error {
	tag, err := db.Exec(ctx, `WITH begun AS (
			UPDATE pgratchet.object SET resync = false, state = $2, lsn2 = NULL, lsn3 = NULL, rows_copied = 0, layout = '',
				written = written OR lsn2 IS NOT NULL,
				lsn1 = (SELECT lsn FROM pgratchet.position WHERE subscription = $1)
			WHERE subscription = $1 AND resync RETURNING source_oid
		), unspooled AS (
			DELETE FROM pgratchet.spool WHERE subscription = $1 AND source_oid IN (TABLE begun)
		)
		SELECT FROM begun`, s.Name, Registered)
	if err != nil || tag.RowsAffected() == 0 {
		return err
	}
	return Store(s).Transition(ctx, db, SyncBegan)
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

// Requests returns the phase, which a cutover may have ended, and whether an object is to be copied again.
func (s Store) Requests(ctx context.Context, db pg.Querier) (phase Phase, resync bool, err error) {
	err = db.QueryRow(ctx, `SELECT phase, EXISTS (SELECT FROM pgratchet.object WHERE subscription = $1 AND resync)
		FROM pgratchet.subscription WHERE name = $1`, s.Name).Scan(&phase, &resync)
	return phase, resync, err
}

// Rename records an object's new name on the target.
func (s ObjectStore) Rename(ctx context.Context, db pg.Querier, oid uint32, name pg.Name) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.object SET schema_name = $3, name = $4 WHERE subscription = $1 AND source_oid = $2",
		s.Name, oid, name.Schema, name.Name)
	return err
}

// RequestRepair asks for a table to be synced again by comparing and repairing it, so that it is never seen empty.
func (s ObjectStore) RequestRepair(ctx context.Context, db pg.Querier, oid uint32) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.object SET resync = true, reconcile = reconcile OR state NOT IN ($3, $4)
		WHERE subscription = $1 AND source_oid = $2`, s.Name, oid, Registered, Copying)
	return err
}

// Unregister ends an object's replication.
func (s ObjectStore) Unregister(ctx context.Context, tx pgx.Tx, oid uint32) error {
	var batch pgx.Batch
	for _, table := range []string{"schema_step", "spool", "copied_range", "object"} {
		batch.Queue("DELETE FROM pgratchet."+table+" WHERE subscription = $1 AND source_oid = $2", s.Name, oid)
	}
	return tx.SendBatch(ctx, &batch).Close()
}
