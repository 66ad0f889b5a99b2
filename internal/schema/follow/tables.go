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
		next := *is
		next.history = was.history
		next.Constraints = map[string]uint32{}
		maps.Copy(next.Constraints, was.Constraints)
		if maps.Copy(next.Constraints, is.Constraints); len(next.Constraints) == 0 {
			next.Constraints = nil
		}
		for name, oid := range was.Constraints {
			if next.Constraints[name] != oid && !slices.Contains(next.Replaced, name) {
				next.Replaced = append(slices.Clone(next.Replaced), name)
			}
		}
		next.Views = slices.Clone(was.Views)
		for _, view := range is.Views {
			if !slices.Contains(next.Views, view) {
				next.Views = append(next.Views, view)
			}
		}
		if reflect.DeepEqual(&next, was) {
			continue
		}
		a := action{shape: &next, repair: s.whyRepair(was, is)}
		if !reflect.DeepEqual(was.Columns, is.Columns) || was.Links[was.OID] != is.Links[was.OID] {
			next.Changed = s.at
		}
		s.noteEpoch(&a, was)
		if target := s.TargetTables[was.Name]; target != nil {
			(&columnChanges{survey: s, action: &a, was: was, target: target}).follow()
		}
		s.followParents(&a, was)
		a.restart = a.restart || a.repair != "" || len(a.statements) > 0
		actions = append(actions, a)
	}
	return actions
}

// noteEpoch remembers a change in what is streamed, and forgets those that the stream has passed.
func (s *survey) noteEpoch(a *action, was *shape) {
	before, after := was.sent(), a.shape.sent()
	if slices.EqualFunc(before, after, func(x, y column) bool { return x.Number == y.Number && x.Name == y.Name && x.Type == y.Type }) {
		return
	}
	epochs := slices.Clone(was.Epochs)
	if object := s.objects[was.OID]; object == nil || object.State == origin.Ready {
		epochs = slices.DeleteFunc(epochs, func(e epoch) bool { return e.Until <= s.sub.Position })
	}
	epochs = append(epochs, epoch{Until: s.at, Before: numbers(before), After: numbers(after)})
	a.shape.Epochs, a.restart = epochs, true
}

// rewritten reports whether any file that the table had has been replaced.
func rewritten(was, is *shape) bool {
	for oid, file := range was.Files {
		if now, present := is.Files[oid]; present && now != file {
			return true
		}
	}
	return false
}

// whyRepair says why the stream alone cannot make a changed table right, or "".
// TRUNCATE and VACUUM FULL replace the file too, but leave the columns as they are.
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
	case (altered || added) && rewritten(was, is):
		return "it was rewritten, which may have changed its values"
	case added && dropped:
		return "columns were both added and dropped, in an order that the stream does not show"
	}
	for oid, link := range was.Links {
		// pgratchet's own publication holds a partition whether or not it is attached.
		if now, attached := is.Links[oid]; attached && now != link && (oid != is.OID || !s.sub.OwnsPublications) {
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
