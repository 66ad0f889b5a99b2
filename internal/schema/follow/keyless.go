package follow

import (
	"context"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
)

// takesKeyless reports whether a table without a replica identity goes into pgratchet's second publication.
// An older subscription may have none, and cannot be given one: the stream could not be decoded from before it.
func (c Config) takesKeyless() bool {
	return c.AllowKeyless && c.Definition.OwnsPublications && len(c.Definition.Publications) > 1
}

// newlyKeyed returns the insert-only tables that have been given a replica identity.
func (s *survey) newlyKeyed() (oids []uint32) {
	for _, found := range s.Tables {
		if object := s.objects[found.OID]; object != nil && object.InsertsOnly && !found.Keyless && !s.withdrawn[found.OID] {
			oids = append(oids, found.OID)
		}
	}
	return oids
}

// withdrawMispublished sends those, and tables with a new filter, the way of one that has lost its identity and has one again:
// it is published anew, and repaired.
func (l *look) withdrawMispublished(ctx context.Context) (bool, error) {
	oids := slices.Concat(l.newlyKeyed(), l.refiltered())
	for _, oid := range oids {
		if err := l.Store.Objects().Withdraw(ctx, l.target, oid); err != nil {
			return false, err
		}
	}
	return len(oids) > 0, nil
}

// publishOne puts a table into the one of pgratchet's publications that suits it, and takes it out of the other.
func (l *look) publishOne(ctx context.Context, found *catalog.SentTable) error {
	// Since the survey it may have lost its identity, and have been withdrawn for that.
	unidentified, err := findUnidentified(ctx, l.source, givenTableSQL, found.OID)
	if err != nil {
		return err
	}
	if len(unidentified) > 0 && !found.Keyless {
		return errOvertaken
	}
	names := slices.Clone(l.Definition.Publications)
	if found.Keyless {
		slices.Reverse(names)
	}
	others := names[1:]
	if l.withdrawn[found.OID] || found.RowFilter != "" {
		// It may still be listed, with another filter.
		others = names
	}
	for _, other := range others {
		if err := catalog.UnpublishTable(ctx, l.source, other, found.Table); err != nil {
			return err
		}
	}
	return catalog.PublishTable(ctx, l.source, names[0], found)
}
