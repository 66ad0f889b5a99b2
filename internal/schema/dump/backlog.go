package dump

import (
	"cmp"
	"maps"
	"slices"
)

// backlog is a queue of units to dump. Whatever changes or is contended goes to its end, so the calm ones are not held up.
type backlog struct {
	// turns gives units that were queued together the same number.
	turns    map[uint32]int
	lastTurn int
	// wary says that the last dump failed, so that the next takes only one turn's units.
	wary bool
}

func (b *backlog) has(unit uint32) bool { return b.turns[unit] != 0 }

func (b *backlog) remove(unit uint32) { delete(b.turns, unit) }

func (b *backlog) putLast(units []uint32) {
	b.lastTurn++
	for _, unit := range units {
		b.turns[unit] = b.lastTurn
	}
}

// next returns the relations to try next, of those for which ready holds.
func (b *backlog) next(ready func(uint32) bool) []uint32 {
	units := slices.DeleteFunc(slices.Collect(maps.Keys(b.turns)), func(unit uint32) bool { return unit == nonRelations || !ready(unit) })
	slices.SortFunc(units, func(x, y uint32) int { return cmp.Or(cmp.Compare(b.turns[x], b.turns[y]), cmp.Compare(x, y)) })
	if b.wary && len(units) > 0 {
		first := b.turns[units[0]]
		units = slices.DeleteFunc(units, func(unit uint32) bool { return b.turns[unit] != first })
	}
	return units
}
