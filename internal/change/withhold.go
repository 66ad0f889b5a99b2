package change

import (
	"bytes"
	"slices"
)

// withheldFlag marks a column in a relation message, so that the spool keeps the mark. The source never sets it.
const withheldFlag = 0x80

// Withholding returns the relation with the columns at some places marked as withheld.
func (r *Relation) Withholding(places []int) *Relation {
	marked := *r
	marked.wire, marked.Columns = bytes.Clone(r.wire), slices.Clone(r.Columns)
	const afterName = 1 + 4 + 4
	at := 4 + len(r.Name.Schema) + 1 + len(r.Name.Name) + 1 + 1 + 2
	for place, column := range r.Columns {
		if slices.Contains(places, place) {
			marked.wire[at] |= withheldFlag
			marked.Columns[place].Withheld = true
		}
		at += 1 + len(column.Name) + afterName
	}
	return &marked
}

// Withhold gives the change a relation that [Relation.Withholding] made of its own, and NULL in the marked columns.
func (c *Change) Withhold(marked *Relation) {
	c.Relation, c.Old, c.New = marked, marked.blank(c.Old), marked.blank(c.New)
}

func (r *Relation) blank(tuple Tuple) Tuple {
	if tuple == nil {
		return nil
	}
	values := tuple.Values(make([]Value, 0, len(r.Columns)))
	for place, column := range r.Columns {
		if column.Withheld {
			values[place] = Value{Kind: Null}
		}
	}
	return NewTuple(values)
}
