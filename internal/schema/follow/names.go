package follow

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema/converge"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
	"github.com/pgratchet/pgratchet/origin"
)

// The stages of the pass over names.
const (
	stageDetach = iota
	stageClear
	stageVacate
	stageRename
	stageMoveSequence
)

func (s *survey) onTarget(of kind, name pg.Name) bool {
	switch of {
	case table:
		return s.TargetTables[name] != nil
	case sequence:
		return s.TargetSequences[name] != nil
	default:
		return s.targetEnums[name] != nil
	}
}

// followNames deals with what was dropped or renamed, so that from then on names agree.
func (s *survey) followNames() (actions []action) {
	wanted, held, released := map[pg.Name]bool{}, map[pg.Name]bool{}, map[uint32]bool{}
	for _, is := range s.present {
		if was := s.stored[is.key()]; was == nil || !was.Dropped {
			wanted[is.Name] = true
		}
	}
	for _, was := range s.stored {
		held[was.Name] = held[was.Name] || !was.Dropped
	}
	for _, was := range s.stored.sorted("") {
		is := s.present[was.key()]
		switch {
		case was.Dropped && is != nil && s.isBack(was, is):
			actions = append(actions, s.revive(was))
		case !was.Dropped && is != nil && s.comesAnotherWay(is):
			actions = append(actions, s.release(was))
		case was.Dropped || is == nil || s.hasLeft(was, is):
			actions = append(actions, s.retire(was, wanted[was.Name] && is == nil, released)...)
		case is.Name != was.Name:
			a := s.rename(was, is.Name, held[is.Name], wanted[was.Name])
			a.shape.Namespace = is.Namespace
			actions = append(actions, a)
		case is.Namespace != was.Namespace:
			next := *was
			next.Namespace = is.Namespace
			actions = append(actions, action{shape: &next})
		}
	}
	return actions
}

// retire deals with an object that the source no longer has. A table goes on taking the
// changes from before; displaced says that another now needs its name.
func (s *survey) retire(was *shape, displaced bool, released map[uint32]bool) []action {
	next := *was
	a := action{shape: &next, remaps: true}
	object, target := s.objects[was.OID], s.TargetTables[was.Name]
	switch {
	case was.Kind == sequence:
		a.forget, a.unregister = true, true
		s.retireSequence(&a, displaced)
	case was.Kind == enum:
		a.forget, a.remaps = true, false
		if displaced && s.AlterTarget && s.onTarget(enum, was.Name) {
			// Columns may have it still. The converger drops it once none has.
			a.add(renameAside(&next, stageClear))
		}
	case target == nil:
		a.forget, a.unregister = true, true
	case displaced && s.AlterTarget && s.FollowDrops:
		a.forget, a.unregister = true, true
		a.add(s.releaseChildren(was, released)...)
		a.add(s.releaseSequences(target, "")...)
		a.add(s.releaseOwnPartitions(target)...)
		aside := *was
		a.dropTable(was.Name, statement{fallbacks: []string{moveAside(&aside)[0].sql}, stage: stageClear})
	case displaced && s.AlterTarget:
		a.add(s.releaseSequences(target, "")...)
		a.add(moveAside(&next)...)
	case displaced:
		// The user's table is given to the new one, which repairs its rows.
		a.forget, a.unregister, a.vacates = true, true, true
	case was.Dropped && object != nil && (object.Resync || object.State.Before(origin.Indexing)):
		// There is nothing left to copy it from.
		a.unregister = true
	case was.Dropped:
		return nil
	}
	if was.Kind == table && !was.Dropped {
		next.Dropped, next.Changed = true, s.at
		a.unregister = a.unregister || (object != nil && object.State.Before(origin.Indexing))
		a.add(s.leaveParents(was)...)
	}
	return []action{a}
}

// retireSequence drops a sequence, unless a table that is kept may draw on it.
func (s *survey) retireSequence(a *action, displaced bool) {
	target := s.TargetSequences[a.shape.Name]
	if target == nil || !s.AlterTarget {
		return
	}
	ofKept := slices.ContainsFunc(s.allStored.sorted(table), func(was *shape) bool {
		holder := s.TargetTables[was.Name]
		return holder != nil && s.present[was.key()] == nil && slices.Contains(target.Tables, holder.OID)
	})
	name := a.shape.Name.Quoted()
	aside := *a.shape
	switch {
	case ofKept && !s.FollowDrops && displaced:
		a.add(renameAside(a.shape, stageVacate))
	case ofKept && !s.FollowDrops:
	case target.IdentityOf != 0:
		body := fmt.Sprintf(`DECLARE sql text; BEGIN FOR sql IN SELECT format('ALTER TABLE %%s ALTER COLUMN %%I DROP IDENTITY', attrelid::regclass, attname)
			FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid WHERE classid = 'pg_class'::regclass AND objid = %d AND deptype = 'i'
			LOOP EXECUTE sql; END LOOP; END`, target.OID)
		a.clear(converge.Drop, a.shape.Name, "")
		a.add(statement{sql: "DO " + pg.Literal(body), fallbacks: []string{renameAside(&aside, 0).sql}, stage: stageVacate})
	default:
		a.clear(converge.Drop, a.shape.Name, "")
		a.add(statement{sql: "DROP SEQUENCE IF EXISTS " + name, fallbacks: []string{renameAside(&aside, 0).sql}, stage: stageVacate})
	}
}

// renameAside frees the name of a sequence or an enum. A sequence may have gone with its table.
func renameAside(s *shape, stage int) statement {
	alter := "ALTER TYPE "
	if s.Kind == sequence {
		alter = "ALTER SEQUENCE IF EXISTS "
	}
	from := s.Name
	s.Name.Name = diff.AsideName(from.Name, s.OID)
	return statement{sql: alter + from.Quoted() + " RENAME TO " + pg.Ident(s.Name.Name), stage: stage}
}

// moveAside frees a name. A schema of its own takes a table's indexes and sequences along.
func moveAside(s *shape) []statement {
	aside := fmt.Sprintf("pgratchet_dropped_%d", s.OID)
	sql := fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s; ALTER %s %s SET SCHEMA %[1]s", pg.Ident(aside), s.Kind, s.Name.Quoted())
	s.Name.Schema, s.Namespace = aside, 0
	return []statement{{sql: sql, stage: stageClear}}
}

// passingName is what an object, column or label is called half-way through a swap.
func passingName[ID uint32 | int16](id ID) string { return fmt.Sprintf("pgratchet_renaming_%d", id) }

// rename goes by way of a passing name when the new one is still held by another object.
func (s *survey) rename(was *shape, to pg.Name, held, reused bool) action {
	next := *was
	next.Name = to
	a := action{shape: &next, remaps: true}
	done := !s.AlterTarget && s.onTarget(was.Kind, to)
	if done || !s.onTarget(was.Kind, was.Name) {
		if held || reused {
			// Both names exist before and after, so nothing shows whether the user has renamed it.
			a.repair = "it changed names with another table"
		}
		return a
	}
	from, alter, stage := was.Name, "ALTER "+string(was.Kind)+" ", stageRename
	moves := from.Schema != to.Schema
	// A table takes along the sequences that it owns. So these go last, if they are still where they were.
	mayBeTaken := moves && was.Kind == sequence
	if held || (moves && from.Name != to.Name) || (reused && (mayBeTaken || s.AlterTarget)) {
		passing := pg.Name{Schema: from.Schema, Name: passingName(was.OID)}
		a.add(statement{sql: alter + from.Quoted() + " RENAME TO " + pg.Ident(passing.Name), stage: stageVacate})
		from = passing
	}
	if mayBeTaken {
		alter, stage = alter+"IF EXISTS ", stageMoveSequence
	}
	if moves {
		a.add(statement{sql: fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s; %s%s SET SCHEMA %[1]s", pg.Ident(to.Schema), alter, from.Quoted()), stage: stage})
		from.Schema = to.Schema
	}
	if from.Name != to.Name {
		a.add(statement{sql: alter + from.Quoted() + " RENAME TO " + pg.Ident(to.Name), stage: stage})
	}
	a.add(s.renameNotNulls(was, &next, stageMoveSequence)...)
	if was.Kind == table && reused {
		a.add(s.freeIndexNames(was)...)
	}
	return a
}

// freeIndexNames follows the renaming of a table's constraints, which a new table of its old name is likely to reuse.
func (s *survey) freeIndexNames(was *shape) (statements []statement) {
	is := s.present[was.key()]
	for _, from := range slices.Sorted(maps.Keys(was.Constraints)) {
		for to, oid := range is.Constraints {
			if oid == was.Constraints[from] && to != from {
				sql := "ALTER INDEX IF EXISTS " + pg.Name{Schema: was.Name.Schema, Name: from}.Quoted() + " RENAME TO " + pg.Ident(to)
				statements = append(statements, statement{sql: sql, optional: true, stage: stageVacate})
			}
		}
	}
	return statements
}
