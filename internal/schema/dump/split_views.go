package dump

import (
	"slices"
	"strings"
)

// splitPrefix starts the second half of a view that pg_dump has made as a dummy first.
const splitPrefix = "CREATE OR REPLACE VIEW "

// withViewWhole puts a unit's view together again, unless it has to be made in two steps. pg_dump splits
// views that merely rely on a key, and which of them it picks differs between two databases that are the same.
func (s *survey) withViewWhole(items []*item) []*item {
	rule := slices.IndexFunc(items, func(it *item) bool { return it.Kind == "RULE" && strings.HasPrefix(it.SQL, splitPrefix) })
	view := slices.IndexFunc(items, func(it *item) bool { return it.Kind == "VIEW" })
	if rule < 0 || view < 0 || s.needsDummy(items[view].Address, items[rule].Address) {
		return items
	}
	items[view].SQL = "CREATE VIEW " + strings.TrimPrefix(items[rule].SQL, splitPrefix)
	return slices.Delete(items, rule, rule+1)
}

// needsDummy reports whether a view is needed by its own query, or by a table, which cannot wait for a key.
func (s *survey) needsDummy(view, rule Address) bool {
	users := func(address Address) []Address {
		next := slices.DeleteFunc(slices.Clone(s.neededBy[address]), func(other Address) bool { return address == view && other == rule })
		if whole, isPart := s.whole[address]; isPart && s.home[address] == whole {
			next = append(next, whole)
		}
		return next
	}
	for address := range reach([]Address{view}, users) {
		if r := s.relationAt(address); address == rule || (r != nil && r.isTable()) {
			return true
		}
	}
	return false
}
