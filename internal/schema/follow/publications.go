package follow

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// Tampered is the error that someone has changed the publication, so that the stream may have a gap.
type Tampered string

func (t Tampered) Error() string { return string(t) }

// tampering says how someone has changed the publications since a position, or "".
func (s *survey) tampering(since pg.LSN) string {
	for _, was := range s.stored.sorted(table) {
		is := s.present[was.key()]
		if s.objects[was.OID] == nil || s.withdrawn[was.OID] || was.Dropped || is == nil || is.Membership == was.Membership {
			continue
		}
		// A table can enter or leave a publication by way of its parents, its schema or its persistence.
		if !slices.Equal(s.present.lineage(was.OID), s.stored.lineage(was.OID)) || s.relocated(was, is) || is.Unlogged {
			continue
		}
		if s.Definition.OwnsPublications && s.hasPublishedAncestor(is) {
			// The run has published a new root over it.
			continue
		}
		what := "was altered"
		if is.Membership == "" {
			what = "was dropped, or lost a table"
		}
		return fmt.Sprintf("publication %s %s, so changes to %s may have gone unsent since %s or later",
			pg.Display(s.Definition.Publications[0]), what, was.Name, since)
	}
	return ""
}

// AcceptPublications takes the publications as they are now, after they were changed, and first
// puts pgratchet's own back as they should be. No worker may be running, and every table has to be repaired afterwards.
func AcceptPublications(ctx context.Context, config Config, source, target *pgx.Conn) error {
	stored, err := loadShapes(ctx, target, config.Store)
	if err != nil {
		return err
	}
	names, tables := config.Definition.Publications, stored.sorted(table)
	s, err := newSurvey(ctx, config, source, target, stored, oidsOf(tables), false)
	if err != nil {
		return err
	}
	exists, err := catalog.PublicationExists(ctx, source, names[0])
	if err != nil || (exists && s.tampering(0) == "") {
		return err
	}
	if !config.Definition.OwnsPublications && !exists {
		return catalog.MissingPublication(names[0])
	}
	if config.Definition.OwnsPublications {
		if err := s.republish(ctx); err != nil {
			return err
		}
	}
	for _, was := range tables {
		if is := s.present[was.key()]; is != nil {
			was.Membership = is.Membership
		}
	}
	return pgx.BeginFunc(ctx, target, func(tx pgx.Tx) error { return saveShapes(ctx, tx, config.Store, tables, nil) })
}

func (s *survey) republish(ctx context.Context) error {
	var tables []*catalog.SentTable
	for oid, object := range s.objects {
		if found := s.SourceTables[oid]; found != nil && !s.withdrawn[oid] {
			tables = append(tables, &catalog.SentTable{Table: found, Keyless: object.InsertsOnly, RowFilter: s.Narrowings[oid].Condition})
		}
	}
	if err := catalog.Republish(ctx, s.source, s.Definition.Publications, tables, s.Observer); err != nil {
		return err
	}
	return s.readPresent(ctx)
}
