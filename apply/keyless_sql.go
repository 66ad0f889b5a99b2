package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// keylessSQL pairs each wanted row with a stored one of its own: the nth of either kind that has the same hash.
// Only rows that pass a sieve of the cheap columns are hashed whole, which may mean reading and printing large values.
// Whatever the statistics say, IS TRUE keeps the wanted hashes in a hash table, and a FULL JOIN is never a nested loop.
const keylessSQL = `(WITH wanted AS MATERIALIZED (SELECT *, %[1]s AS sieve, %[2]s AS hash FROM %[3]s),
		sifted AS (SELECT c.tableoid AS part, c.ctid AS tid, %[5]s AS hash FROM %[6]s WHERE (%[4]s IN (SELECT sieve FROM wanted)) IS TRUE OFFSET 0),
		stored AS (SELECT * FROM sifted WHERE (hash IN (SELECT hash FROM wanted)) IS TRUE LIMIT %[7]s)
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
	cheap := slices.DeleteFunc(slices.Clone(p.key), func(i int) bool { return !slices.Contains(fixedWidth, p.columns[i].BaseOID) })
	limit := "(SELECT pg_catalog.count(*) FROM wanted)"
	if shape.duplicated {
		limit = "ALL"
	}
	from := fmt.Sprintf(keylessSQL, p.hashSQL(cheap, wanted), p.hashSQL(p.key, wanted), b.from(),
		p.hashSQL(cheap, of("c")), p.hashSQL(p.key, of("c")), p.candidatesSQL(b, shape.indexed), limit)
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

// fixedWidth are cheap types whose values are equal only if they are identical.
var fixedWidth = []uint32{
	pgtype.BoolOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.UUIDOID, pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID,
}

// hashSQL hashes a value as it prints if its type takes others for equal, or may have no hash.
func (p *plan) hashSQL(columns []int, value func(column int) string) string {
	var fields, printed []string
	for _, i := range columns {
		switch oid := p.columns[i].BaseOID; {
		case oid == pgtype.TextOID || oid == pgtype.VarcharOID:
			fields = append(fields, value(i)+` COLLATE pg_catalog."C"`)
		case oid == pgtype.ByteaOID || slices.Contains(fixedWidth, oid):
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
