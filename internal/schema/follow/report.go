package follow

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// report stores what status shows. Once nothing is outstanding, the schema counts as followed.
func (s *survey) report(ctx context.Context, w work) error {
	for _, refusal := range s.refused {
		if !slices.ContainsFunc(s.sub.Unreplicated, func(known *problem.Problem) bool { return *known == *refusal }) {
			s.Observer.Log.Warn(refusal.Object+" "+refusal.Cause, "fix", refusal.Fix)
		}
	}
	notes, asked := s.kept(), strings.Join(w.asked, "\n")
	for _, note := range notes {
		if !slices.Contains(s.sub.Kept, note) {
			s.Observer.Log.Warn(note)
		}
	}
	if asked != "" && asked != s.sub.NeededSQL {
		s.Observer.Log.Warn("the source's schema has changed; run this on the target, and replication goes on by itself:\n" + asked)
	}
	followed := s.at
	if !s.complete(w) {
		followed = s.sub.Schema
	} else if len(s.refused) == 0 {
		// A refusal can end with a GRANT, which no fingerprint shows.
		s.settled = s.fingerprint
	}
	return s.Store.Reports().SetSchemaReport(ctx, s.target, origin.SchemaReport{Schema: followed, Unreplicated: s.refused, Kept: notes, NeededSQL: asked})
}

func (s *survey) complete(w work) bool {
	return w.do == nil && len(w.asked) == 0 && !slices.ContainsFunc(s.stored.sorted(table), func(was *shape) bool { return was.unsettled() })
}

// kept describes what the source has dropped and the target still has.
func (s *survey) kept() []string {
	notes := []string{}
	for _, was := range s.stored.sorted(table) {
		target := s.TargetTables[was.Name]
		switch {
		case target == nil:
		case was.Dropped && s.present[was.key()] != nil:
			notes = append(notes, "table "+was.Name.String()+" has left the publication, and is no longer replicated")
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
