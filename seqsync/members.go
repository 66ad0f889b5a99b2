package seqsync

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// members are the registered sequences.
type members struct {
	byOID map[uint32]*sequence
	// The lists are replaced, never changed, so that a poll can keep one from turn to turn.
	all, untied []*sequence
	byTable     map[uint32][]*sequence
	// fresh are those that were added since a poll last took them.
	fresh []*sequence
}

func (m *members) takeFresh() (fresh []*sequence) {
	fresh, m.fresh = m.fresh, nil
	return fresh
}

func (m *members) index() {
	m.all = slices.SortedFunc(maps.Values(m.byOID), func(a, b *sequence) int { return cmp.Compare(a.OID, b.OID) })
	m.untied, m.byTable = nil, map[uint32][]*sequence{}
	for _, member := range m.all {
		if len(member.tables) == 0 {
			m.untied = append(m.untied, member)
		}
		for _, table := range member.tables {
			m.byTable[table] = append(m.byTable[table], member)
		}
	}
}

// takeEdits reads again the sequences that were edited, and which ones an edited table draws on.
func (s *Syncer) takeEdits(ctx context.Context) error {
	edited := s.Registry.TakeEdited()
	if len(edited) == 0 {
		return nil
	}
	changed := false
	for _, oid := range edited {
		changed = s.takeEdit(oid) || changed
	}
	onSource, err := catalog.SequencesOf(ctx, s.source, edited)
	if err != nil {
		return err
	}
	for _, definition := range onSource {
		member := s.byOID[definition.OID]
		if member == nil {
			continue
		}
		slices.Sort(definition.Tables)
		changed = changed || !slices.Equal(member.tables, definition.Tables)
		if definition.Cycle && !member.cycles {
			// The last state read may have been a wrap, and was not followed then.
			member.followed = nil
		}
		member.tables, member.cycles = definition.Tables, definition.Cycle
	}
	if changed {
		s.index()
	}
	return nil
}

// takeEdit reports whether it added or removed a member.
func (s *Syncer) takeEdit(oid uint32) bool {
	object, registered := s.Registry.Object(oid)
	member := s.byOID[oid]
	switch {
	case !registered || object.Kind != origin.Sequence:
		delete(s.byOID, oid)
		return member != nil
	case member == nil || object.State != origin.Ready:
		s.byOID[oid] = &sequence{Object: object}
		s.fresh = append(s.fresh, s.byOID[oid])
		return true
	}
	member.Name, member.definition, member.onTarget = object.Name, nil, nil
	// What was behind the target's value may be ahead of it in a new direction.
	member.covered = 0
	return false
}

// describe reads the target's definitions that are not known. A sequence that is missing there is left without.
func (s *Syncer) describe(ctx context.Context, group []*sequence) error {
	var names []pg.Name
	for _, member := range group {
		if member.definition == nil {
			names = append(names, member.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	found, err := catalog.SequencesNamed(ctx, s.target, names)
	byName := catalog.SequencesByName(found)
	for _, member := range group {
		member.definition = cmp.Or(member.definition, byName[member.Name])
	}
	return err
}
