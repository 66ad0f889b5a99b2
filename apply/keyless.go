package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/change"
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
	// duplicated has the search go on after it has as many rows as are wanted, since some of those may be to spare.
	duplicated bool
}

// shortOf is the error of a search in a table, by its OID on the target, that stopped early and lacks a row.
type shortOf uint32

func (shortOf) Error() string { return "a search for rows without a key stopped too early" }

// learnDuplicated reports whether a rejection is of such a search. From then on, those in its table go to the end.
func (w *writer) learnDuplicated(rejected *rejection) bool {
	table, short := errors.AsType[shortOf](rejected.err)
	if short {
		w.duplicated[uint32(table)] = true
	}
	return short
}

// queueKeyless finds all the rows in one pass over the table, or through an index if one serves.
func (w *writer) queueKeyless(ctx context.Context, p *plan, rows []netRow) error {
	shape := w.keylessShapeOf(p, rows)
	renumbers := slices.ContainsFunc(shape.changed, func(i int) bool { return p.columns[i].IdentityAlways })
	if renumbers || (len(shape.indexed) == 0 && len(rows) < passRows) {
		return w.queueEach(ctx, p, rows)
	}
	build := func(typed bool) *statement { return p.keylessStatement(shape, typed) }
	var otherwise error
	if !shape.duplicated {
		otherwise = &rejection{err: shortOf(p.table.OID)}
	}
	for piece := range inSets(rows, len(rows)) {
		if err := w.queueSet(ctx, p, fmt.Sprint(shape), piece, build, otherwise); err != nil {
			return err
		}
	}
	return nil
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
	shape := keylessShape{op: rows[0].op(), duplicated: w.duplicated[p.table.OID]}
	shape.changed = slices.DeleteFunc(slices.Clone(p.written), func(i int) bool { return !changed[i] })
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
