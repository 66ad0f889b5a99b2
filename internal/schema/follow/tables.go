package follow

import (
	"maps"
	"reflect"
	"slices"

	"github.com/pgratchet/pgratchet/origin"
)

// followTables deals with every table that both sides already have.
func (s *survey) followTables() (actions []action) {
	for _, was := range s.stored.sorted(table) {
		is := s.present[was.key()]
		if is == nil || was.Dropped {
			continue
		}
		next := succeeding(was, is)
		next.Awaited = s.awaited(was.OID)
		next.Filled = was.Filled || (s.rootOf[was.OID] != 0 && s.attachedOnTarget(was.Name))
		if reflect.DeepEqual(next, was) {
			continue
		}
		a := action{shape: next, repair: s.whyRepair(was, is), independent: true}
		if !reflect.DeepEqual(was.Columns, is.Columns) || was.Links[was.OID] != is.Links[was.OID] {
			next.Changed = s.at
		}
		s.noteEpoch(&a, was)
		if target := s.TargetTables[was.Name]; target != nil {
			(&columnChanges{survey: s, action: &a, was: was, target: target}).follow()
			a.add(s.renameNotNulls(was, is, stageInherit)...)
			s.followFilter(&a, was, target)
		}
		s.followParents(&a, was)
		actions = append(actions, a)
	}
	return actions
}

// succeeding returns a table's present shape, with what must be remembered of the one before.
func succeeding(was, is *shape) *shape {
	next := *is
	next.history = was.history
	for _, old := range was.Columns {
		if old.isWithheld() && is.column(old.Number) == nil {
			next.WithheldDropped = append(slices.Clone(next.WithheldDropped), old.Number)
		}
	}
	next.Constraints = map[string]uint32{}
	maps.Copy(next.Constraints, was.Constraints)
	maps.Copy(next.Constraints, is.Constraints)
	if len(next.Constraints) == 0 {
		next.Constraints = nil
	}
	for name, oid := range was.Constraints {
		if next.Constraints[name] != oid && !slices.Contains(next.Replaced, name) {
			next.Replaced = append(slices.Clone(next.Replaced), name)
		}
	}
	return &next
}

// sendsAlike reports whether rows look the same in the stream under both shapes.
func sendsAlike(was, is *shape) bool {
	return slices.EqualFunc(was.sent(), is.sent(), func(x, y column) bool {
		return x.Number == y.Number && x.Name == y.Name && x.TypeOID == y.TypeOID && x.Modifier == y.Modifier
	})
}

// noteEpoch remembers a change in what is streamed, and forgets those that the stream has passed.
func (s *survey) noteEpoch(a *action, was *shape) {
	if sendsAlike(was, a.shape) {
		return
	}
	epochs := slices.Clone(was.Epochs)
	if object := s.objects[was.OID]; object == nil || object.State == origin.Ready {
		epochs = slices.DeleteFunc(epochs, func(e epoch) bool { return e.Until <= s.position })
	}
	epochs = append(epochs, epoch{Until: s.at, Before: numbers(was.sent()), After: numbers(a.shape.sent())})
	a.shape.Epochs, a.remaps = epochs, true
}

// rewritten reports whether any relfilenode that the table had has been replaced.
func rewritten(was, is *shape) bool {
	for oid, file := range was.Files {
		if now, present := is.Files[oid]; present && now != file {
			return true
		}
	}
	return false
}

// whyRepair says why the stream alone cannot make a changed table right, or "".
// TRUNCATE and VACUUM FULL replace the relfilenode too, but leave the columns as they are.
func (s *survey) whyRepair(was, is *shape) string {
	if s.objects[was.OID] == nil {
		return ""
	}
	altered := slices.ContainsFunc(is.Columns, func(c column) bool {
		before := was.column(c.Number)
		// A rewrite gives old rows their missing values for good, which is a new version of the column too.
		return before == nil || before.Version != c.Version
	})
	added := is.Highest > was.Highest
	dropped := len(is.Columns) < len(was.Columns)+int(is.Highest-was.Highest)
	switch {
	case s.restless[was.OID]:
		return "its columns kept changing while they were being read"
	case slices.ContainsFunc(is.Columns, func(c column) bool { return c.Number <= was.Highest && was.column(c.Number) == nil }):
		// Only the baseline of a way back leaves a column out.
		return "it has a column that only the new database had"
	case (altered || added) && rewritten(was, is):
		return "it was rewritten, which may have changed its values"
	case s.relocated(was, is):
		return "it was moved, and may have been out of the publication meanwhile"
	case s.mayHaveBeenUnlogged(was, is):
		return "it was rewritten, and may have been unlogged meanwhile"
	case s.mayHaveBeenAttached(was, is):
		return "it may have been a partition meanwhile, whose changes were sent as its root's"
	case added && dropped:
		return "columns were both added and dropped, in an order that the stream does not show"
	}
	for oid, link := range was.Links {
		// pgratchet's own publication holds a partition whether or not it is attached.
		if now, attached := is.Links[oid]; attached && now != link && (oid != is.OID || !s.Definition.OwnsPublications) {
			return "a partition was detached and attached again"
		}
	}
	if _, stores := is.Files[is.OID]; stores {
		return ""
	}
	// Through its root, nothing is streamed when a partition is truncated, attached or detached.
	for oid, file := range was.Files {
		if is.Files[oid] != file {
			return "a partition was truncated, rewritten, detached or dropped"
		}
	}
	for oid := range is.Files {
		if _, known := was.Files[oid]; !known && !slices.Contains(is.BornAttached, oid) {
			return "a partition may have come with rows, or lost some, that the stream does not show"
		}
	}
	return ""
}
