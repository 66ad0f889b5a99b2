package dump

import (
	"maps"
	"slices"
)

// findCompanions looks for the dependency loops that pg_dump breaks by cutting a statement in two. It only sees one that runs
// through relations that it dumps. To need a key or an index is such a loop, since those come after every table and view.
func (s *survey) findCompanions() {
	isRelation := func(address Address) bool { return s.relationAt(address) != nil }
	isLate := func(address Address) bool { return !isRelation(address) && s.unitOf(address) != nonRelations }
	needs := map[Address][]Address{}
	for address := range s.needs {
		if s.outermost(address, isRelation) != address || isLate(address) {
			continue
		}
		for _, needed := range s.needsWithParts(address, isRelation) {
			needed = s.outermost(needed, isRelation)
			if needed != address {
				needs[address] = append(needs[address], needed)
			}
		}
	}
	s.companions = map[uint32][]uint32{}
	for address := range needs {
		reached := slices.Collect(maps.Keys(reach([]Address{address}, func(a Address) []Address { return needs[a] })))
		if !slices.Contains(reached, address) && !slices.ContainsFunc(reached, isLate) {
			continue
		}
		unit := s.unitOf(address)
		for _, other := range reached {
			s.companions[unit] = append(s.companions[unit], s.unitOf(other))
		}
	}
	for unit, others := range s.companions {
		slices.Sort(others)
		s.companions[unit] = slices.DeleteFunc(slices.Compact(others), func(other uint32) bool { return other == nonRelations })
	}
}

// group returns a unit and those that must be in the same dump, of the ones for which allowed holds.
func (s *survey) group(unit uint32, allowed func(uint32) bool) []uint32 {
	group := []uint32{unit}
	for i := 0; i < len(group); i++ {
		others := s.companions[group[i]]
		if r := s.relations[group[i]]; r != nil {
			others = slices.Concat(others, r.sequences, []uint32{r.owner})
		}
		for _, other := range others {
			if other != nonRelations && s.hasUnit(other) && allowed(other) && !slices.Contains(group, other) {
				group = append(group, other)
			}
		}
	}
	return group
}
