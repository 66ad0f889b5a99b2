package follow

import (
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
)

// stageAttach comes after every table's columns have been tightened.
const stageAttach = 1

// tighten does what had to wait until the stream was past a change, and the table's family had its rows.
func (s *survey) tighten(unready []uint32) (actions []action) {
	busy := map[uint32]bool{}
	for oid, object := range s.objects {
		if object.Resync {
			unready = append(unready, oid)
		}
	}
	for _, oid := range slices.Concat(unready, oidsOf(s.unseen())) {
		for _, kin := range append(s.allStored.lineage(oid), s.present.lineage(oid)...) {
			busy[kin] = true
		}
	}
	for _, was := range s.stored.sorted(table) {
		if !was.owes() || s.position < was.Changed || slices.ContainsFunc(s.stored.lineage(was.OID), func(oid uint32) bool { return busy[oid] }) {
			continue
		}
		// Attaching checks the parent's foreign keys, whose other ends may be anywhere.
		if was.OwedAttach && (len(unready) > 0 || s.rootOf[was.OID] != 0) {
			continue
		}
		next := *was
		next.OwedAttach = false
		a := action{shape: &next, tightens: true, independent: true}
		target := s.TargetTables[was.Name]
		switch {
		case was.Dropped:
			s.finishDrop(&a, target)
		case target != nil:
			a.add(s.attach(was, target)...)
			for i := range a.statements {
				// It may first need a check or a NOT NULL, after which the converger attaches it.
				a.statements[i].optional = s.AlterTarget
			}
		}
		actions = append(actions, a)
	}
	// Drops go by themselves: they must be made between two batches, while the rest may scan a table.
	drops := slices.DeleteFunc(slices.Clone(actions), func(a action) bool { return !a.unregister })
	if len(drops) > 0 {
		return drops
	}
	return actions
}

// finishDrop ends the replication of a table whose last changes have arrived.
func (s *survey) finishDrop(a *action, target *catalog.Table) {
	a.shape.Gone, a.unregister = true, true
	switch {
	case s.present[a.shape.key()] != nil:
		// It has only left the publication.
	case s.FollowDrops && s.AlterTarget:
		a.forget = true
		if target != nil {
			a.add(s.releaseSequences(target, "")...)
			a.add(s.releaseOwnPartitions(target)...)
		}
		// It stays if one of the target's own objects stands on it.
		a.dropTable(a.shape.Name, statement{optional: true})
	case target != nil:
		a.add(dropForeignKeys(target.OID))
	}
}

func (s *survey) attach(partition *shape, target *catalog.Table) []statement {
	if !partition.OwedAttach || len(target.Ancestors) > 0 {
		return nil
	}
	parent := s.stored.relation(partition.Parents[0])
	if parent == nil {
		return nil
	}
	sql := "ALTER TABLE " + parent.Name.Quoted() + " ATTACH PARTITION " + partition.Name.Quoted() + " " + partition.Bound
	return []statement{{sql: sql, fallbacks: []string{s.beforeAttach(partition) + sql}, stage: stageAttach}}
}

// dropForeignKeys keeps a table that is only kept from refusing writes elsewhere after a cutover.
func dropForeignKeys(kept uint32) statement {
	return statement{optional: true, sql: eachSQL(fmt.Sprintf(`SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname)
		FROM pg_constraint WHERE %d IN (conrelid, confrelid) AND contype = 'f' AND conparentid = 0`, kept))}
}
