package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// contestedSQL lists the columns that decide a row's place in an index, for its table and for each one above it.
// A generated column stands for all.
const contestedSQL = `
SELECT above.oid, a.attname::text
FROM pg_catalog.pg_index i
CROSS JOIN LATERAL (SELECT i.indrelid UNION SELECT relid::oid FROM pg_catalog.pg_partition_ancestors(i.indrelid)) AS above(oid)
JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum > 0 AND NOT a.attisdropped
WHERE i.indexrelid = pg_catalog.to_regclass($1) AND EXISTS (
	SELECT FROM (SELECT pg_catalog.unnest((i.indkey::int2[])[0:i.indnkeyatts - 1])
		UNION SELECT refobjsubid FROM pg_catalog.pg_depend
		WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = i.indexrelid AND refobjid = i.indrelid) AS used(number)
	JOIN pg_catalog.pg_attribute u ON u.attrelid = i.indrelid AND u.attnum = used.number
	WHERE u.attnum = a.attnum OR u.attgenerated <> '')`

// contestedColumn is one whose values rows have been seen to hand on to each other.
type contestedColumn struct {
	Table uint32
	Name  string
}

// learnContested notes the columns of the unique or exclusion constraint that a set has tripped over,
// and reports whether any is new. From then on, updates of them keep their order.
func (w *writer) learnContested(ctx context.Context, rejected *rejection) (learnt bool, err error) {
	server, ok := errors.AsType[*pgconn.PgError](rejected.err)
	if !ok || (server.Code != pgerrcode.UniqueViolation && server.Code != pgerrcode.ExclusionViolation) || server.ConstraintName == "" {
		return false, nil
	}
	index := pg.Name{Schema: server.SchemaName, Name: server.ConstraintName}
	columns, err := pg.Collect(ctx, w.conn, pgx.RowToStructByPos[contestedColumn], contestedSQL, index.Quoted())
	for _, column := range columns {
		if !slices.Contains(w.contested[column.Table], column.Name) {
			w.contested[column.Table], learnt = append(w.contested[column.Table], column.Name), true
		}
	}
	if learnt {
		w.config.Observer.Log.Debug("keeping the order of updates that an index depends on", "index", index)
	}
	return learnt, err
}

// contestedIn leaves out the key, whose changes keep their order anyway.
func (w *writer) contestedIn(p *plan) []int {
	return slices.DeleteFunc(p.places(w.contested[p.table.OID]), func(i int) bool {
		return i < 0 || (!p.wholeRow && slices.Contains(p.key, i))
	})
}
