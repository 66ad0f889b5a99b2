package dump

import (
	"maps"
	"slices"
)

// A unit is what is dumped again as a whole: a relation with its parts, known by its OID, or all that belongs to no relation.
const nonRelations uint32 = 0

func (s *survey) hasUnit(unit uint32) bool {
	r := s.relations[unit]
	return unit == nonRelations || (r != nil && r.users)
}

func (s *survey) units() []uint32 {
	units := append(slices.Sorted(maps.Keys(s.relations)), nonRelations)
	return slices.DeleteFunc(units, func(unit uint32) bool { return !s.hasUnit(unit) })
}

// sortOut gives each item of a dump to its unit, by the survey under whose snapshot it was made.
func (s *survey) sortOut(items []*item) map[uint32][]*item {
	var (
		units   = map[uint32][]*item{}
		ignored = map[*item]bool{}
		server  *item
	)
	for _, it := range items {
		it.unit = s.unitOf(it.Address)
	}
	for _, it := range items {
		if it.Address.Class == 0 {
			it.unit = s.unitOfSubject(it)
		}
		ignored[it] = !s.exists(it.Address) || (it.Address.Class == 0 && len(it.dependsOn) > 0 && ignored[it.dependsOn[0]])
		// The rest come from the graph, since pg_dump's differ with what else it dumps.
		it.dependsOn = slices.DeleteFunc(it.dependsOn, func(other *item) bool { return other.unit != it.unit })
		switch it.Kind {
		case "SERVER":
			server = it
		case "USER MAPPING":
			// It follows its server, and is given no dependency on it.
			it.dependsOn = []*item{server}
		}
		if !ignored[it] {
			units[it.unit] = append(units[it.unit], it)
		}
	}
	for unit, own := range units {
		units[unit] = s.withViewWhole(own)
	}
	return units
}

// unitOfSubject places an item that has no address. An attachment depends on both sides, and belongs to the partition.
func (s *survey) unitOfSubject(it *item) (unit uint32) {
	if len(it.dependsOn) == 0 {
		return nonRelations
	}
	if !isAttachment(it.Kind) {
		return it.dependsOn[0].unit
	}
	depth := 0
	for _, other := range it.dependsOn {
		r := s.relations[other.unit]
		if r != nil && len(r.ancestors) > depth {
			unit, depth = r.oid, len(r.ancestors)
		}
	}
	return unit
}

func isAttachment(kind string) bool { return kind == "TABLE ATTACH" || kind == "INDEX ATTACH" }
