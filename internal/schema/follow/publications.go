package follow

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Tampered is the error that someone has changed the publication, so that the stream may have a gap.
type Tampered string

func (t Tampered) Error() string { return string(t) }

// tampering says how someone has changed the publications, or "".
func (s *survey) tampering() string {
	for _, was := range s.stored.sorted(table) {
		is := s.present[was.key()]
		// A partition can enter or leave the user's publication by way of its parent.
		if s.objects[was.OID] == nil || was.Dropped || is == nil || is.Membership == was.Membership || !slices.Equal(is.Parents, was.Parents) {
			continue
		}
		what := "was altered"
		if is.Membership == "" {
			what = "was dropped, or lost a table"
		}
		return fmt.Sprintf("publication %s %s, so changes to %s may have gone unsent since %s or later",
			pg.Display(s.sub.Publications[0]), what, was.Name, s.sub.Schema)
	}
	return ""
}

// AcceptPublications takes the publications as they are now, after they were changed, and first
// puts pgratchet's own back as they should be. Every table has to be repaired afterwards.
func (f *Follower) AcceptPublications(ctx context.Context) error {
	s, err := f.look(ctx)
	if err != nil {
		return err
	}
	exists, err := catalog.PublicationExists(ctx, f.source, s.sub.Publications[0])
	if err != nil || (exists && s.tampering() == "") {
		return err
	}
	if !s.sub.OwnsPublications && !exists {
		return catalog.MissingPublication(s.sub.Publications[0])
	}
	if s.sub.OwnsPublications {
		var tables []*catalog.SentTable
		for oid, object := range s.objects {
			if found := s.SourceTables[oid]; found != nil {
				tables = append(tables, &catalog.SentTable{Table: found, Keyless: object.InsertsOnly})
			}
		}
		if err := catalog.Republish(ctx, f.source, s.sub.Publications, tables, f.Observer); err != nil {
			return err
		}
		if s, err = f.look(ctx); err != nil {
			return err
		}
	}
	var actions []action
	for _, was := range s.stored.sorted(table) {
		if is := s.present[was.key()]; is != nil {
			was.Membership = is.Membership
			actions = append(actions, action{shape: was})
		}
	}
	return s.perform(ctx, actions)
}

// publish takes one table's lock at a time, so that it cannot deadlock with a deployment.
func (s *survey) publish(ctx context.Context, tables []*catalog.Table) error {
	defer s.Observer.WaitIfSlow("publishing new tables, which waits for VACUUM and DDL on them")()
	for _, found := range tables {
		if err := pg.Script(ctx, s.source, "ALTER PUBLICATION "+pg.Ident(s.sub.Publications[0])+" ADD TABLE "+found.Only()); err != nil {
			return problem.Explain(err, "new table "+found.Name.String(), "cannot be published", "the source's role must own it and the publication")
		}
	}
	return nil
}
