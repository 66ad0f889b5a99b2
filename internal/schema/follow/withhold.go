package follow

import (
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// withholding remembers, for one view's shapes, each relation as its changes are to have it.
type withholding struct {
	rules      catalog.Rules
	generation uint64
	marked     map[*change.Relation]*change.Relation
}

// Withhold implements apply.Schema. The registry's turn guards it.
func (f *Follower) Withhold(changes []change.Change) []change.Change {
	if len(f.Definition.ExcludeColumns) == 0 {
		return changes
	}
	now, w := f.view.Load(), &f.withholding
	if w.marked == nil || w.generation != now.generation {
		w.generation, w.marked = now.generation, map[*change.Relation]*change.Relation{}
	}
	blanked := slices.Clone(changes)
	for i := range blanked {
		c := &blanked[i]
		if w.marked[c.Relation] == nil {
			w.marked[c.Relation] = now.mark(c, w.rules)
		}
		if marked := w.marked[c.Relation]; marked != c.Relation {
			c.Withhold(marked)
		}
	}
	return blanked
}

// mark returns a change's relation with the columns marked that stay behind, or may. Marking too many leads to a repair.
func (v *view) mark(c *change.Change, rules catalog.Rules) *change.Relation {
	relation, s := c.Relation, v.shapes.relation(c.Relation.OID)
	if s == nil {
		// It is not registered, so its changes go nowhere.
		return relation
	}
	var places []int
	switch streamed, err := v.numbers(s, c); {
	case streamed != nil:
		for place, number := range streamed {
			if s.withholds(number) {
				places = append(places, place)
			}
		}
	case err != nil:
		places = v.suspects(s, relation, rules, namesHold(s.sent(), relation))
	default:
		places = v.suspects(s, relation, rules, false)
	}
	if len(places) == 0 {
		return relation
	}
	return relation.Withholding(places)
}

// suspects goes by names, for columns whose numbers are not known. Unless the names are trusted, it suspects them all.
func (v *view) suspects(s *shape, relation *change.Relation, rules catalog.Rules, trusted bool) (places []int) {
	tables, known := []pg.Name{relation.Name}, s.sent()
	for _, oid := range v.shapes.lineage(s.OID) {
		if holder := v.shapes.relation(oid); holder != nil {
			tables = append(tables, holder.Name)
		}
	}
	for place, streamed := range relation.Columns {
		wasWithheld := slices.ContainsFunc(known, func(c column) bool { return c.Name == streamed.Name && c.isWithheld() })
		if !trusted || wasWithheld || rules.Withholds(tables, streamed.Name) {
			places = append(places, place)
		}
	}
	return places
}

// namesHold reports whether the withheld columns can be found by name. A column never moves to a later place, so a name that has is another's.
func namesHold(known []column, relation *change.Relation) bool {
	if !slices.ContainsFunc(known, column.isWithheld) {
		return true
	}
	for was, c := range known {
		is := slices.IndexFunc(relation.Columns, func(streamed change.Column) bool { return streamed.Name == c.Name })
		if is > was || (is < 0 && c.isWithheld()) {
			return false
		}
	}
	return true
}
