package rowdiff

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// ErrStale means that a table was truncated, rewritten or altered after the snapshot was taken.
// Under that snapshot it could read as empty.
var ErrStale = errors.New("the table changed after the snapshot was taken")

// ErrUnfit means that the source holds a value that the target's column cannot store.
var ErrUnfit = errors.New("holds a value that the target's column cannot store")

// table is one side of a comparison.
type table struct {
	*catalog.Table
	side     pg.Side
	snapshot string
	filter   string
	// values are SQL for the compared columns as the target stores them, and keys for those of the key.
	values, keys []string
	// blocks is the length of the longest file, or zero if the table cannot be read by block.
	blocks int64
}

// BeginSQL starts a transaction under an exported snapshot.
func BeginSQL(snapshot string) string {
	return "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT " + pg.Literal(snapshot)
}

// from returns the clauses that read the rows that count and meet the condition.
func (t *table) from(condition string) string {
	conditions := slices.DeleteFunc([]string{t.filter, condition}, func(c string) bool { return c == "" })
	if len(conditions) == 0 {
		return " FROM " + t.Only()
	}
	return " FROM " + t.Only() + " WHERE (" + strings.Join(conditions, ") AND (") + ")"
}

// read runs a query under the snapshot and passes on each row's text, which is valid until the next.
func (t *table) read(ctx context.Context, conn *pgx.Conn, sql string, each func(row [][]byte) error) error {
	return t.readAs(ctx, conn, pgx.TextFormatCode, sql, each)
}

func (t *table) readAs(ctx context.Context, conn *pgx.Conn, format int16, sql string, each func(row [][]byte) error) error {
	if err := pg.Script(ctx, conn, BeginSQL(t.snapshot)); err != nil {
		return fmt.Errorf("use the %s's snapshot: %w", t.side, err)
	}
	rows := conn.PgConn().ExecParams(ctx, sql, nil, nil, nil, []int16{format})
	for rows.NextRow() {
		if err := each(rows.Values()); err != nil {
			return err
		}
	}
	if _, err := rows.Close(); err != nil {
		return t.explain(ctx, conn, err)
	}
	// The query's lock is still held, so what is unchanged now was unchanged while it ran.
	if err := t.checkUnchanged(ctx, conn); err != nil {
		return err
	}
	return pg.Script(ctx, conn, "COMMIT")
}

func (t *table) explain(ctx context.Context, conn *pgx.Conn, err error) error {
	code := problem.Code(err)
	if code == pgerrcode.UndefinedTable || code == pgerrcode.UndefinedColumn {
		return ErrStale
	}
	if code != "" && pg.Script(ctx, conn, "ROLLBACK; "+BeginSQL(t.snapshot)) == nil && errors.Is(t.checkUnchanged(ctx, conn), ErrStale) {
		return ErrStale
	}
	object, cause := "table "+t.Name.String(), "cannot be read on the "+string(t.side)
	switch {
	case t.side == pg.Source && pgerrcode.IsDataException(code) && code != pgerrcode.UntranslatableCharacter:
		return fmt.Errorf("%w: %w", ErrUnfit, err)
	case t.HidesRows:
		return problem.Explain(err, object, cause, "row-level security hides rows from this role: compare as a role with BYPASSRLS")
	case code == pgerrcode.InsufficientPrivilege:
		return problem.Explain(err, object, cause, "grant this role SELECT on the table and USAGE on its schema, or leave the table out")
	}
	return problem.Explain(err, object, cause, "remove the cause, or leave the table out")
}

// The catalog's rows are as the snapshot saw them, while the functions tell the present.
const unchangedSQL = `
WITH RECURSIVE family(oid) AS (
	SELECT $1::oid
	UNION ALL
	SELECT i.inhrelid FROM family f JOIN pg_inherits i ON i.inhparent = f.oid JOIN pg_class c ON c.oid = i.inhrelid AND c.relispartition
)
SELECT coalesce(to_regclass($2) = $1 AND bool_and(c.relfilenode = coalesce(pg_relation_filenode(c.oid), 0))
	AND array_agg(c.oid ORDER BY c.oid) = ARRAY(SELECT $1 UNION SELECT relid::oid FROM pg_partition_tree($1) ORDER BY 1)
	AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
		AND has_column_privilege(attrelid, attnum, 'SELECT') IS NULL), false)
FROM family JOIN pg_class c USING (oid)`

func (t *table) checkUnchanged(ctx context.Context, conn *pgx.Conn) error {
	var unchanged bool
	if err := conn.QueryRow(ctx, unchangedSQL, t.OID, t.Name.Quoted()).Scan(&unchanged); err != nil {
		return err
	}
	if !unchanged {
		return ErrStale
	}
	return nil
}

// measure sets blocks, and returns the number of blocks in all of the table's files.
func (t *table) measure(ctx context.Context, conn *pgx.Conn) (total int64, err error) {
	err = conn.QueryRow(ctx, `SELECT coalesce(sum(blocks), 0)::bigint, coalesce(CASE WHEN bool_and(heap) THEN max(blocks) END, 0)
		FROM (SELECT pg_relation_size(c.oid) / current_setting('block_size')::int, m.amname IS NOT DISTINCT FROM 'heap'
			FROM pg_class c LEFT JOIN pg_am m ON m.oid = c.relam
			WHERE c.relkind <> 'p' AND c.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid)) || $1::oid)
		) AS files(blocks, heap)`, t.OID).Scan(&total, &t.blocks)
	return total, err
}

// piece returns the condition for one of count ranges of blocks. The last has no end.
func (t *table) piece(index, count int64) string {
	step := (t.blocks + count - 1) / count
	switch {
	case index == count-1 && index*step == 0:
		return ""
	case index == count-1:
		return fmt.Sprintf("ctid >= '(%d,0)'", index*step)
	case step == 0:
		return "false"
	}
	return fmt.Sprintf("ctid >= '(%d,0)' AND ctid < '(%d,0)'", index*step, (index+1)*step)
}
