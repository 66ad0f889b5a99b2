package origin

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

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
