package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// passRows is how many rows must be wanted for one pass that hashes the whole table to beat a plain scan for each.
const passRows = 24

// keylessShape is all that the statement for a set of keyless rows depends on.
type keylessShape struct {
	op change.Op
	// changed are the columns to which some row gives another value.
	changed []int
	// indexed are those of an index that has every row, since none has a NULL there.
	indexed []int
}

// queueKeyless finds all the rows in one pass over the table, or through an index if one serves.
func (w *writer) queueKeyless(ctx context.Context, p *plan, rows []netRow) error {
	shape := w.keylessShapeOf(p, rows)
	renumbers := slices.ContainsFunc(shape.changed, func(i int) bool { return p.columns[i].IdentityAlways })
	if renumbers || (len(shape.indexed) == 0 && len(rows) < passRows) {
		return w.queueEach(ctx, p, rows)
	}
	return w.queueSet(ctx, p, fmt.Sprint(shape), rows, func(typed bool) *statement { return p.keylessStatement(shape, typed) })
}

func (w *writer) keylessShapeOf(p *plan, rows []netRow) keylessShape {
	changed, null := make([]bool, len(p.columns)), make([]bool, len(p.columns))
	for _, r := range rows {
		values := w.split(r)
		for i, value := range values.before {
			null[i] = null[i] || value.Kind == change.Null
			changed[i] = changed[i] || (values.op == change.Update && keyChanges(values.before, values.after, []int{i}))
		}
	}
	shape := keylessShape{op: rows[0].op(), changed: slices.DeleteFunc(slices.Clone(p.written), func(i int) bool { return !changed[i] })}
	var present []string
	for _, i := range p.key {
		if !null[i] {
			present = append(present, p.columns[i].Name)
		}
	}
	if index := p.table.IndexWithin(present); index != nil && !index.OwnOrder {
		shape.indexed = p.places(index.Columns)
	}
	return shape
}

// keylessSQL pairs each wanted row with a stored one of its own: the nth of either kind that has the same hash.
// Whatever the statistics say, IS TRUE keeps the wanted hashes in a hash table, and a FULL JOIN is never a nested loop.
const keylessSQL = `(WITH wanted AS MATERIALIZED (SELECT *, %[1]s AS hash FROM %[2]s),
		stored AS (SELECT * FROM (SELECT c.tableoid AS part, c.ctid AS tid, %[3]s AS hash FROM %[4]s OFFSET 0) AS hashed
			WHERE (hash IN (SELECT hash FROM wanted)) IS TRUE)
	SELECT * FROM (SELECT *, pg_catalog.row_number() OVER (PARTITION BY hash) AS nth FROM wanted) AS wanted
		FULL JOIN (SELECT *, pg_catalog.row_number() OVER (PARTITION BY hash) AS nth FROM stored) AS stored USING (hash, nth)
	OFFSET 0) AS u`

// keylessStatement takes only rows that are identical to those wanted. If that leaves one out, the batch is written again in order.
func (p *plan) keylessStatement(shape keylessShape, typed bool) *statement {
	b := &setBuilder{plan: p, typed: typed}
	wanted := func(i int) string { return b.element(true, i) + "::" + p.columns[i].StoredType }
	of := func(alias string) func(int) string { return func(i int) string { return p.columns[i].Of(alias) } }
	match := "t.ctid = u.tid AND t.tableoid = u.part AND " + identical(pg.List(p.key, of("t")), pg.List(p.key, wanted))
	var assignments []string
	for _, i := range shape.changed {
		assignments = append(assignments, assignment(p.columns[i], b.element(false, i)))
	}
	from := fmt.Sprintf(keylessSQL, p.hashSQL(wanted), b.from(), p.hashSQL(of("c")), p.candidatesSQL(b, shape.indexed))
	if shape.op == change.Delete {
		b.sql = fmt.Sprintf("DELETE FROM %s AS t USING %s WHERE %s", p.table.Only(), from, match)
	} else {
		b.sql = p.touchSQL(assignments, from, match)
	}
	return &b.statement
}

// candidatesSQL defines c as the rows that have a wanted value in the indexed columns, or without any as all rows.
func (p *plan) candidatesSQL(b *setBuilder, indexed []int) string {
	if len(indexed) == 0 {
		return p.table.Only() + " AS c"
	}
	var values, terms []string
	for n, i := range indexed {
		values = append(values, fmt.Sprintf("%s AS v%d", b.element(true, i), n))
		terms = append(terms, fmt.Sprintf("%s %s sought.v%d", p.columns[i].Of("c"), p.columns[i].Equals, n))
	}
	return fmt.Sprintf("(SELECT DISTINCT %s FROM wanted AS u) AS sought, LATERAL (SELECT tableoid, ctid, * FROM %s AS c WHERE %s OFFSET 0) AS c",
		strings.Join(values, ", "), p.table.Only(), strings.Join(terms, " AND "))
}

// hashedAsStored are types whose values are equal only if they are identical. Others are hashed as they print, which is slower.
var hashedAsStored = []uint32{
	pgtype.BoolOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.UUIDOID, pgtype.ByteaOID,
	pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID,
}

func (p *plan) hashSQL(value func(column int) string) string {
	var fields, printed []string
	for _, i := range p.key {
		switch oid := p.columns[i].BaseOID; {
		case oid == pgtype.TextOID || oid == pgtype.VarcharOID:
			fields = append(fields, value(i)+` COLLATE pg_catalog."C"`)
		case slices.Contains(hashedAsStored, oid):
			fields = append(fields, value(i))
		default:
			printed = append(printed, value(i))
		}
	}
	if len(printed) > 0 {
		fields = append(fields, "ROW("+strings.Join(printed, ", ")+`)::pg_catalog.text COLLATE pg_catalog."C"`)
	}
	return "pg_catalog.hash_record_extended(ROW(" + strings.Join(fields, ", ") + "), 0)"
}
