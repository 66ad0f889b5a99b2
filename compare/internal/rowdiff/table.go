package rowdiff

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
)

// ErrUnfit means that the source holds a value that the target's column cannot store.
var ErrUnfit = errors.New("holds a value that the target's column cannot store")

// ErrForeignText means that the target holds a character that the source cannot have.
var ErrForeignText = errors.New("holds text on the target that the source's encoding lacks")

// table is one side of a comparison.
type table struct {
	*catalog.Table
	side     pg.Side
	snapshot string
	filter   string
	// values are SQL for the compared columns as the target stores them, and keys for those of the key.
	values, keys []string
	// valueWays and keyWays say how each of those is hashed.
	valueWays, keyWays []hashing
	// blocks is the length of the longest partition, or zero if the table cannot be read by block.
	blocks int64
}

// BeginSQL starts a transaction under an exported snapshot.
func BeginSQL(snapshot string) string {
	return "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT " + pg.Literal(snapshot)
}

// from returns the clauses that read the rows that count and meet the condition.
func (t *table) from(condition string) string {
	return " FROM " + t.Only() + pg.Where(t.filter, condition, t.Pinning())
}

// read runs a query under the snapshot and passes on each row's text, which is valid until the next.
func (t *table) read(ctx context.Context, conn *pgx.Conn, sql string, each func(row [][]byte) error) error {
	if err := pg.Script(ctx, conn, BeginSQL(t.snapshot)); err != nil {
		return fmt.Errorf("use the %s's snapshot: %w", t.side, err)
	}
	if err := t.Reading(ctx, conn, func() error { return query(ctx, conn, sql, each) }); err != nil {
		return t.explain(ctx, conn, err)
	}
	if err := rowcopy.RequireUnchanged(ctx, conn, t.Table); err != nil {
		return err
	}
	// The query of a cursor WITH HOLD runs, and so may fail, at the commit.
	if err := pg.Script(ctx, conn, "COMMIT"); err != nil {
		return t.explain(ctx, conn, err)
	}
	return nil
}

func query(ctx context.Context, conn *pgx.Conn, sql string, each func(row [][]byte) error) error {
	rows := conn.PgConn().ExecParams(ctx, sql, nil, nil, nil, nil)
	for rows.NextRow() {
		if err := each(rows.Values()); err != nil {
			return err
		}
	}
	_, err := rows.Close()
	return err
}

// explain tells a query that failed because its table has changed from one that the user must see to.
func (t *table) explain(ctx context.Context, conn *pgx.Conn, err error) error {
	code := problem.Code(err)
	switch {
	case code == "" || pg.Yielded(err):
		return err
	case code == pgerrcode.UndefinedTable || code == pgerrcode.UndefinedColumn:
		return rowcopy.ErrStale
	}
	check := pg.Script(ctx, conn, "ROLLBACK; "+BeginSQL(t.snapshot))
	if check == nil {
		check = rowcopy.RequireUnchanged(ctx, conn, t.Table)
	}
	if errors.Is(check, rowcopy.ErrStale) || pg.Yielded(check) {
		return check
	}
	object, cause := "table "+t.Name.String(), "cannot be read on the "+string(t.side)
	switch {
	case t.side == pg.Source && pgerrcode.IsDataException(code) && code != pgerrcode.UntranslatableCharacter:
		return fmt.Errorf("%w: %w", ErrUnfit, err)
	case t.side == pg.Target && code == pgerrcode.UntranslatableCharacter:
		return fmt.Errorf("%w: %w", ErrForeignText, err)
	case t.HidesRows:
		return problem.Explain(err, object, cause, "row-level security hides rows from this role: compare as a role with BYPASSRLS")
	case code == pgerrcode.InsufficientPrivilege:
		return problem.Explain(err, object, cause, "grant this role SELECT on the table and USAGE on its schema, or leave the table out")
	}
	return problem.Explain(err, object, cause, "remove the cause, or leave the table out")
}

// measure sets blocks, and returns the number of blocks in all of the table's partitions.
func (t *table) measure(ctx context.Context, conn *pgx.Conn) (total int64, err error) {
	err = conn.QueryRow(ctx, `SELECT coalesce(sum(blocks), 0)::bigint, coalesce(CASE WHEN bool_and(heap) THEN max(blocks) END, 0)
		FROM (SELECT pg_relation_size(c.oid) / current_setting('block_size')::int, m.amname IS NOT DISTINCT FROM 'heap'
			FROM pg_class c LEFT JOIN pg_am m ON m.oid = c.relam
			WHERE c.relkind <> 'p' AND c.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid)) || $1::oid)
		) AS files(blocks, heap)`, t.OID).Scan(&total, &t.blocks)
	return total, err
}

// blockRange is the blocks from first up to end. An open one also takes in any that lie beyond.
type blockRange struct {
	first, end int64
	open       bool
}

// piece returns one of count ranges that cover the table.
func (t *table) piece(index, count int64) blockRange {
	step := (t.blocks + count - 1) / count
	return blockRange{first: index * step, end: (index + 1) * step, open: index == count-1}
}

func (r blockRange) condition() string {
	switch {
	case r.open && r.first == 0:
		return ""
	case r.open:
		return fmt.Sprintf("ctid >= '(%d,0)'", r.first)
	case r.first == r.end:
		return "false"
	}
	return fmt.Sprintf("ctid >= '(%d,0)' AND ctid < '(%d,0)'", r.first, r.end)
}

// halves returns the range in two parts, or whole if it is too short for that.
func (r blockRange) halves() []blockRange {
	middle := (r.first + r.end) / 2
	if middle == r.first {
		return []blockRange{r}
	}
	return []blockRange{{first: r.first, end: middle}, {first: middle, end: r.end, open: r.open}}
}
