package follow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// look is one survey, and the work that it leads to.
type look struct {
	*survey
	follower *Follower
	registry *origin.Registry
	// version is the catalog's under the survey's snapshot, and from a source position from before that.
	version catalogVersion
	from    pg.LSN
	misfits map[uint32]origin.Misfit

	// postponed holds the relations that cannot be dumped or published just now, with the reason.
	postponed map[uint32]error
	// refusedByTarget holds the objects whose change has failed in this look.
	refusedByTarget map[key]bool
	// groupSize is how many new tables are adopted at once.
	groupSize int
	// asked is the SQL that the user must run, and waiting the objects that cannot be followed without it.
	asked   []string
	waiting map[key]bool
}

// restlessLooks is how often a look starts again for a table whose columns keep changing, before that is repaired instead.
const restlessLooks = 10

// takeLook surveys what has changed since the last look, and what that left open.
func (f *Follower) takeLook(ctx context.Context, misfits map[uint32]origin.Misfit) (*look, error) {
	for attempt := 1; ; attempt++ {
		l := &look{follower: f, registry: f.registry, misfits: misfits, postponed: map[uint32]error{}, refusedByTarget: map[key]bool{}, groupSize: largestGroup}
		var err error
		if l.from, err = pg.Flushed(ctx, f.source); err != nil {
			return nil, err
		}
		if err := underSnapshot(ctx, f.source, func() error { return l.read(ctx) }); err != nil {
			return nil, f.retryIfChanged(ctx, l.version, err)
		}
		if l.at, err = slot.SendQuietMarker(ctx, f.source); err != nil {
			return nil, err
		}
		// Rows from before at are taken to have no later columns than the survey shows.
		if l.restless, err = l.redefined(ctx, l.reshapedTables()); err != nil {
			return nil, err
		}
		if len(l.restless) == 0 || attempt == restlessLooks {
			return l, nil
		}
	}
}

func (l *look) read(ctx context.Context) (err error) {
	f := l.follower
	if l.version, err = readFingerprint(ctx, f.source, f.Definition.Publications); err != nil {
		return err
	}
	l.version.relations = f.seen.relations
	if l.version.fingerprint != f.seen.fingerprint {
		if l.version.relations, err = readVersions(ctx, f.source, nil); err != nil {
			return err
		}
	}
	changed := l.version.changedSince(f.seen)
	oids := slices.Clone(changed)
	// How a partition is published depends on its ancestors: on their parents and, in the user's publication, on more.
	partitions, err := partitionsOf(ctx, f.source, slices.DeleteFunc(changed, func(oid uint32) bool {
		return f.Definition.OwnsPublications && l.version.relations[oid].definition == f.seen.relations[oid].definition
	}))
	if err != nil {
		return err
	}
	oids = append(oids, partitions...)
	stored, enums := f.view.Load().shapes, l.version.enums != f.seen.enums
	for at, was := range stored {
		// One that no finished look has seen may be gone without a change in the versions.
		_, seen := f.seen.relations[at.oid]
		// What the target has kept may be in the way of something new, and is reported for as long as it is there.
		if !at.isType && (!seen || was.Dropped || len(was.Retired) > 0) {
			oids = append(oids, at.oid)
		}
	}
	for at := range f.open {
		oids, enums = append(oids, at.oid), enums || at.isType
	}
	oids = slices.AppendSeq(append(oids, f.refused...), maps.Keys(l.misfits))
	l.survey, err = newSurvey(ctx, f.Config, f.source, f.target, stored, oids, enums)
	if err == nil {
		l.setbacks = f.setbacks
	}
	return err
}

func (l *look) reshapedTables() (oids []uint32) {
	for _, was := range l.stored.sorted(table) {
		is := l.present[was.key()]
		if is != nil && !was.Dropped && !sendsAlike(was, is) {
			oids = append(oids, was.OID)
		}
	}
	return oids
}

// redefined returns those of the relations whose name, columns or parents have changed since the survey, or that are gone.
func (l *look) redefined(ctx context.Context, oids []uint32) (map[uint32]bool, error) {
	if len(oids) == 0 {
		return nil, nil
	}
	now, err := readVersions(ctx, l.source, oids)
	changed := slices.DeleteFunc(slices.Clone(oids), func(oid uint32) bool { return now[oid].definition == l.version.relations[oid].definition })
	return setOf(changed), err
}

// errOvertaken marks a failure that the next look may not meet, since the source's schema has moved on.
var errOvertaken = errors.New("the source's schema is changing")

// errRefused marks a change that the target does not take as it is. It is tried again, since someone may put that right.
var errRefused = errors.New("the target refuses it")

// retryIfChanged marks a failure as errOvertaken if anything has changed since the catalog had the version.
func (f *Follower) retryIfChanged(ctx context.Context, before catalogVersion, failure error) error {
	if problem.Transient(failure) {
		return failure
	}
	now, err := readFingerprint(ctx, f.source, f.Definition.Publications)
	switch {
	case err != nil:
		return problem.Retry(errors.Join(failure, err))
	case now.fingerprint != before.fingerprint:
		return fmt.Errorf("%w: %w", errOvertaken, failure)
	}
	return failure
}

// mayPass reports whether a later look can do without anyone's help what this one could not.
func mayPass(err error) bool {
	return pg.Yielded(err) || errors.Is(err, errOvertaken) || errors.Is(err, errRefused) || errors.Is(err, catalog.ErrVanished)
}
