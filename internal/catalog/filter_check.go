package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/advice"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Objection is why a table cannot be narrowed as the filter says. Its zero value is none.
type Objection struct{ Cause, Fix string }

// ObjectToCopy judges a table's narrowing for a copy that is made once. It takes no lock.
func (i *Inventory) ObjectToCopy(ctx context.Context, source *pgx.Conn, table *SentTable) (Objection, error) {
	for _, leaf := range i.leavesOf(table.Table) {
		own := i.Narrowings[leaf.OID]
		if own.Condition != table.Narrowing.Condition || len(own.Columns) != len(table.Narrowing.Columns) {
			return Objection{"its partitions come as one, so " + leaf.Name.String() + " cannot have a filter of its own", "name the whole table in the filter"}, nil
		}
	}
	routing, err := routingColumns(ctx, source, table)
	if err != nil {
		return Objection{}, err
	}
	if withheld := table.withheldAmong(routing); withheld != "" {
		return Objection{"its rows are partitioned by " + withheld + ", which --exclude-column leaves out", keepColumn}, nil
	}
	if objection, err := i.objectToNulls(ctx, source, table); objection.Cause != "" || err != nil {
		return objection, err
	}
	refusal, err := table.TryCondition(ctx, source, table.Narrowing.Condition)
	if refusal == nil {
		return Objection{}, err
	}
	return Objection{"the source refuses its condition: " + refusal.Error(), ConditionFix}, nil
}

// objectToNulls finds a column that stays behind, and whose domain refuses the NULL that it would hold.
// A domain's rules cannot be left out for one column.
func (i *Inventory) objectToNulls(ctx context.Context, source *pgx.Conn, table *SentTable) (Objection, error) {
	for _, column := range table.Columns {
		filled := column
		if target := i.TargetTables[table.Name]; target != nil && target.Column(column.Name) != nil {
			filled = *target.Column(column.Name)
		}
		if !table.Narrowing.Withholds(column.Name) || !column.Domain || !filled.Domain || filled.HasDefault {
			continue
		}
		refusal, err := try(ctx, source, func() error {
			return pg.Script(ctx, source, fmt.Sprintf("SELECT NULL::%s FROM pg_catalog.pg_type WHERE oid = %d AND typdefaultbin IS NULL", column.Type, column.TypeOID))
		})
		if err != nil {
			return Objection{}, err
		}
		if pgerrcode.IsIntegrityConstraintViolation(problem.Code(refusal)) {
			return Objection{
				"column " + pg.Display(column.Name) + " would be NULL, which its domain " + column.Type + " does not allow",
				keepColumn + "; or make the table on the target first, and give that column a default",
			}, nil
		}
	}
	return Objection{}, nil
}

// ConditionFix is the fix for a condition that a server refuses.
const ConditionFix = "correct --where; name its columns without their table, and your own functions and types with their schema"

const keepColumn = "narrow the pattern, so that it does not match that column"

// ObjectToStream is ObjectToCopy for a table whose changes are streamed too.
func (i *Inventory) ObjectToStream(ctx context.Context, source *pgx.Conn, table *SentTable) (Objection, error) {
	if objection, err := i.ObjectToCopy(ctx, source, table); objection.Cause != "" || err != nil || table.Keyless {
		return objection, err
	}
	for _, leaf := range append(i.leavesOf(table.Table), table.Table) {
		if leaf.FullIdentity || leaf.Partitioned {
			continue
		}
		full := advice.On(pg.Source, "ALTER TABLE "+leaf.Name.Quoted()+" REPLICA IDENTITY FULL")
		if withheld := table.withheldAmong(leaf.Key); withheld != "" {
			return Objection{"updates and deletes find its rows by " + withheld + ", which --exclude-column leaves out", keepColumn + "; or " + full}, nil
		}
		key := Table{Name: leaf.Name, Columns: slices.DeleteFunc(slices.Clone(leaf.Columns), func(c Column) bool { return !slices.Contains(leaf.Key, c.Name) })}
		refusal, err := key.TryCondition(ctx, source, table.Narrowing.Condition)
		if err != nil {
			return Objection{}, err
		}
		if refusal != nil {
			return Objection{ //nolint:nilerr // The refusal is the objection.
				"its condition uses more than its replica identity, so publishing it would make the application's UPDATE and DELETE fail",
				"filter by " + pg.List(leaf.Key, pg.Display) + " alone; or " + full,
			}, nil
		}
	}
	return Objection{}, nil
}

func (i *Inventory) leavesOf(table *Table) (leaves []*Table) {
	if !table.Partitioned {
		return nil
	}
	for _, other := range i.SourceTables {
		if !other.Partitioned && slices.Contains(other.Ancestors, table.OID) {
			leaves = append(leaves, other)
		}
	}
	slices.SortFunc(leaves, func(a, b *Table) int { return a.Name.Compare(b.Name) })
	return leaves
}

func (t *SentTable) withheldAmong(columns []string) string {
	return pg.List(slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return !t.Narrowing.Withholds(name) }), pg.Display)
}

// routingColumns returns the columns that decide which partition a row is in. The server makes each an internal part of its table.
func routingColumns(ctx context.Context, source pg.Querier, table *SentTable) ([]string, error) {
	if len(table.Narrowing.Columns) == 0 || (!table.Partitioned && len(table.Ancestors) == 0) {
		return nil, nil
	}
	return pg.Collect(ctx, source, pgx.RowTo[string], `SELECT DISTINCT attname::text FROM pg_depend JOIN pg_attribute ON attrelid = objid AND attnum = objsubid
		WHERE classid = 'pg_class'::regclass AND objid = ANY ($1) AND refobjid = objid AND deptype = 'i'`, append([]uint32{table.OID}, table.Ancestors...))
}

// TryCondition has the server read a condition on stand-ins for the table's columns, which takes no lock.
func (t *Table) TryCondition(ctx context.Context, conn *pgx.Conn, condition string) (refusal, err error) {
	if condition == "" {
		return nil, nil
	}
	standIns := pg.List(t.Columns, func(c Column) string { return "NULL::" + c.BaseType + " AS " + pg.Ident(c.Name) })
	sql := "SELECT FROM (SELECT " + standIns + ") AS " + pg.Ident(t.Name.Name) + " WHERE " + condition
	return try(ctx, conn, func() error {
		_, err := conn.PgConn().Prepare(ctx, "", sql, nil)
		return err
	})
}

// try returns the server's refusal of some work, which is undone and leaves an open transaction usable.
func try(ctx context.Context, conn *pgx.Conn, work func() error) (refusal, err error) {
	begin, end := "BEGIN", "ROLLBACK"
	if conn.PgConn().TxStatus() != 'I' {
		begin, end = "SAVEPOINT trial", "ROLLBACK TO trial; RELEASE trial"
	}
	if err := pg.Script(ctx, conn, begin); err != nil {
		return nil, err
	}
	failure := work()
	if err := pg.Script(ctx, conn, end); err != nil || problem.Transient(failure) {
		return nil, cmp.Or(failure, err)
	}
	return failure, nil
}
