package rowcopy

import (
	"context"
	"errors"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// ErrStale means that a table was truncated, rewritten, altered, renamed or dropped after the snapshot was taken.
// Under that snapshot it could read as empty.
var ErrStale = errors.New("the table changed after the snapshot was taken")

// The catalog's rows are as the snapshot saw them, while the functions tell the present.
const unchangedSQL = `
WITH RECURSIVE family AS (
	SELECT oid, relkind, relfilenode FROM pg_class WHERE oid = $1::oid
	UNION ALL
	SELECT c.* FROM family f, LATERAL (SELECT inhrelid FROM pg_inherits WHERE inhparent = f.oid AND f.relkind = 'p' OFFSET 0) i,
		LATERAL (SELECT oid, relkind, relfilenode FROM pg_class WHERE oid = i.inhrelid OFFSET 0) c
)
SELECT coalesce(to_regclass($2) = $1 AND bool_and(relfilenode = coalesce(pg_relation_filenode(oid), 0))
	AND array_agg(oid ORDER BY oid) = ARRAY(SELECT $1 UNION SELECT relid::oid FROM pg_partition_tree($1) ORDER BY 1)
	AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
		AND has_column_privilege(attrelid, attnum, 'SELECT') IS NULL), false)
FROM family`

// RequireUnchanged returns ErrStale unless the table is still as the transaction's snapshot has it.
// Call it after reading the table: the lock that the read took keeps the answer true.
func RequireUnchanged(ctx context.Context, tx pg.Querier, table *catalog.Table) error {
	var unchanged bool
	if err := tx.QueryRow(ctx, unchangedSQL, table.OID, table.Name.Quoted()).Scan(&unchanged); err != nil {
		return err
	}
	if !unchanged {
		return ErrStale
	}
	return nil
}
