package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// setBuilder builds a statement that takes one array for each column it uses, as encoder.arrays makes them.
// The arrays are the columns of a relation u.
type setBuilder struct {
	statement
	plan   *plan
	typed  bool
	arrays []string
}

// element returns SQL for a column's value in u, as it was before the change or as it is after.
func (b *setBuilder) element(before bool, column int) string {
	place := slices.Index(b.parameters, parameter{before, column})
	if place < 0 {
		place = len(b.arrays)
		array := b.bind(before, column, b.plan.elementType(column, b.typed).name+"[]")
		b.arrays = append(b.arrays, fmt.Sprintf("pg_catalog.unnest(%s) AS c%d", array, place))
	}
	return fmt.Sprintf("u.c%d::%s", place, b.plan.columns[column].BaseType)
}

// from defines u. It must be called after every element.
func (b *setBuilder) from() string { return "(SELECT " + strings.Join(b.arrays, ", ") + ") AS u" }

// setStatement builds the statement for rows that are all like the sample.
func (p *plan) setStatement(sample row, typed bool) *statement {
	b := &setBuilder{plan: p, typed: typed}
	if sample.op == change.Insert {
		values := pg.List(p.written, func(i int) string { return b.element(false, i) })
		b.sql = p.insertSQL("SELECT " + values + " FROM " + b.from())
		return &b.statement
	}
	var match, assignments []string
	for _, i := range p.key {
		// Unlike plain equality, ANY can only be planned as one index lookup per row, whatever
		// the statistics said of the table when the statement was prepared.
		match = append(match, fmt.Sprintf("%s %s ANY (ARRAY[%s])", p.columns[i].Of("t"), p.columns[i].Equals, b.element(true, i)))
	}
	if sample.op == change.Delete {
		b.sql = fmt.Sprintf("DELETE FROM %s AS t USING %s WHERE %s", p.table.Only(), b.from(), strings.Join(match, " AND "))
		return &b.statement
	}
	for i, column := range p.columns {
		switch p.treatment(sample, i) {
		case assign:
			assignments = append(assignments, assignment(column, b.element(false, i)))
		case renumber:
			// UPDATE cannot assign a GENERATED ALWAYS identity. If it changed, the row is not found, and the batch is written again in order.
			match = append(match, fmt.Sprintf("(%s %s %s) IS TRUE", column.Of("t"), column.Equals, b.element(false, i)))
		case leave:
		}
	}
	b.sql = p.touchSQL(assignments, b.from(), strings.Join(match, " AND "))
	return &b.statement
}

// renumbersKey reports whether an update changes a GENERATED ALWAYS identity in the key, which no set can do.
func (p *plan) renumbersKey(r row) bool {
	return slices.ContainsFunc(p.key, func(i int) bool { return p.treatment(r, i) == renumber })
}
