package follow

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/sqltext"
	"github.com/pgratchet/pgratchet/origin"
)

// finish notes what the look has left open, and tells the workers and status.
func (l *look) finish(ctx context.Context) error {
	f := l.follower
	l.refuseIdentities()
	open := l.leftOpen()
	for at := range open {
		since, wasOpen := f.open[at]
		if !wasOpen {
			since = cmp.Or(f.view.Load().followed, f.reported.Schema)
		}
		open[at] = since
	}
	f.seen, f.open, f.refused = l.version, open, slices.Sorted(maps.Keys(l.refused))

	waiting := map[uint32]bool{}
	for at := range l.waiting {
		waiting[at.oid] = true
	}
	linksWait := false
	for _, was := range l.stored {
		// A table that has been created and not registered has no rows yet.
		linksWait = linksWait || was.holdsLinks() || (l.newTables[was.OID] != nil && !l.withdrawn[was.OID])
		if was.owes() && was.Changed > l.position {
			f.hurry(was.Changed)
		}
	}
	f.updateView(func(v *view) { v.linksWait = linksWait })
	if err := f.advanceView(l.from, l.completeButIdentities(), waiting); err != nil {
		return err
	}
	return l.report(ctx)
}

// leftOpen returns the objects that a later look must come back to, changed or not.
func (l *look) leftOpen() map[key]pg.LSN {
	open := map[key]pg.LSN{}
	for at := range l.waiting {
		open[at] = 0
	}
	for _, is := range l.unseen() {
		if l.refused[is.OID] == nil {
			open[is.key()] = 0
		}
	}
	for at, was := range l.stored {
		if was.owes() || was.StepsOutdated {
			open[at] = 0
		}
	}
	return open
}

// complete returns the position as of which the schema counts as followed: where the oldest open object was.
func (l *look) complete() pg.LSN { return l.oldestOf(l.follower.open) }

// completeButIdentities is what the converger is told. It must not wait for the sequences that wait for it.
func (l *look) completeButIdentities() pg.LSN {
	open := maps.Clone(l.follower.open)
	for _, found := range l.newSequences {
		if l.awaitsIdentity(found) {
			delete(open, key{oid: found.OID})
		}
	}
	return l.oldestOf(open)
}

func (l *look) oldestOf(open map[key]pg.LSN) pg.LSN {
	position := l.from
	for _, since := range open {
		position = min(position, since)
	}
	return position
}

// report stores what status shows.
func (l *look) report(ctx context.Context) error {
	f := l.follower
	report := origin.SchemaReport{Schema: l.complete(), Kept: l.kept(), NeededSQL: sqltext.Printable(strings.Join(l.asked, "\n"))}
	for _, oid := range f.refused {
		refusal := l.refused[oid]
		report.Unreplicated = append(report.Unreplicated, refusal)
		if l.withdrawn[oid] {
			report.Withdrawn = append(report.Withdrawn, refusal)
		}
	}
	f.logNews(report)
	f.reported = report
	return l.Store.Reports().SetSchemaReport(ctx, l.target, report)
}

func (f *Follower) logNews(report origin.SchemaReport) {
	known := setOf(f.reported.Kept)
	for _, refusal := range f.reported.Unreplicated {
		known[refusal.Error()] = true
	}
	for _, refusal := range report.Unreplicated {
		if !known[refusal.Error()] {
			f.Observer.Log.Warn(refusal.Object+" "+refusal.Cause, "fix", refusal.Fix)
		}
	}
	for _, note := range report.Kept {
		if !known[note] {
			f.Observer.Log.Warn(note)
		}
	}
	if report.NeededSQL != "" && report.NeededSQL != f.reported.NeededSQL {
		f.Observer.Log.Warn("the source's schema has changed; run this on the target, and replication goes on by itself:\n" + report.NeededSQL)
	}
}

// kept describes what the source has dropped and the target still has.
func (s *survey) kept() []string {
	notes := []string{}
	for _, was := range s.stored.sorted(table) {
		target := s.TargetTables[was.Name]
		switch {
		case target == nil || was.Deselected:
		case was.Dropped && s.present[was.key()] != nil:
			notes = append(notes, "table "+was.Name.String()+" has left the publication, and is no longer replicated")
		case was.Dropped && s.FollowDrops && s.AlterTarget:
			// It is dropped once its last changes have arrived.
		case was.Dropped:
			notes = append(notes, "table "+was.Name.String()+" was dropped on the source, and is kept on the target")
		default:
			for _, number := range slices.Sorted(maps.Keys(was.Retired)) {
				if name := was.Retired[number]; target.Column(name) != nil {
					notes = append(notes, "column "+pg.Display(name)+" of "+was.Name.String()+" was dropped on the source, and is kept on the target")
				}
			}
		}
	}
	return notes
}
