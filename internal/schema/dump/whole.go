package dump

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/telemetry"
)

// slowestRetry is the longest pause between two attempts at a dump. Each may hold the application up for half as long.
const slowestRetry = time.Second

// wholeDump dumps everything in a scope, however long that takes.
type wholeDump struct {
	*dumper
	scope  *Scope
	waiter *telemetry.Waiter
}

// run tries a single dump first, which has one snapshot and reads the catalogs once.
func (w *wholeDump) run(ctx context.Context) (s *merged, err error) {
	defer w.waiter.Set("")
	s, err = w.atOnce(ctx)
	if s != nil || ctx.Err() != nil {
		return s, err
	}
	// Only the pieces can tell a dropped table from a lasting failure, which they meet again.
	w.postpone(err)
	contended, _ := errors.AsType[*pg.GaveWay](err)
	err = w.persist(ctx, func() (err error) {
		s, err = w.inPieces(ctx, contended)
		return err
	})
	return s, err
}

// postpone reports whether err calls for another attempt, and if so tells the user why.
func (w *wholeDump) postpone(err error) bool {
	if pg.Yielded(err) {
		w.waiter.Set("pg_dump will try again: " + err.Error())
	}
	return pg.Yielded(err)
}

func (w *wholeDump) persist(ctx context.Context, attempt func() error) error {
	return await.Poll(ctx, slowestRetry, func() (bool, error) {
		err := attempt()
		if w.postpone(err) {
			return false, nil
		}
		return true, err
	})
}

func (w *wholeDump) list(ctx context.Context) (kept, leftOut []*relation, err error) {
	relations, err := readRelations(ctx, w.conn, catalog.UserRelationSQL)
	for _, r := range relations {
		if w.scope.leftOut[r.oid] {
			leftOut = append(leftOut, r)
		} else {
			kept = append(kept, r)
		}
	}
	return kept, leftOut, err
}

// atOnce returns nil if the relations are too many for the lock table or the command line.
func (w *wholeDump) atOnce(ctx context.Context) (*merged, error) {
	kept, leftOut, err := w.list(ctx)
	if err != nil {
		return nil, err
	}
	locked := slices.DeleteFunc(kept, (*relation).isSequence)
	if len(locked) > w.lockShare || len(leftOut) > mostNames {
		return nil, nil
	}
	entries, err := w.allBut(ctx, leftOut)
	if err != nil {
		return nil, err
	}
	return merge(ctx, w.conn, [][]entry{entries})
}

// inPieces dumps the relations some at a time, and then all else. contended, if not nil, is what ended the single dump.
func (w *wholeDump) inPieces(ctx context.Context, contended *pg.GaveWay) (*merged, error) {
	kept, _, err := w.list(ctx)
	if err != nil {
		return nil, err
	}
	var pieces [][]*relation
	for _, piece := range w.pieces(kept) {
		smaller, err := w.setApart(ctx, piece, contended)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, smaller...)
	}
	dumps := [][]entry{nil}
	err = await.Poll(ctx, slowestRetry, func() (bool, error) {
		done, left, err := w.round(ctx, pieces)
		dumps, pieces = append(dumps, done...), left
		return len(left) == 0, err
	})
	if err != nil {
		return nil, err
	}
	// Last, so that it has every type and function that the relations had when they were dumped.
	err = w.persist(ctx, func() (err error) {
		dumps[0], err = w.nonRelations(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	s, err := merge(ctx, w.conn, dumps)
	if err != nil {
		return nil, err
	}
	return s, w.requireConsistent(s)
}

// round makes one attempt at each piece, and returns the dumps and the pieces that are left to do.
func (w *wholeDump) round(ctx context.Context, pieces [][]*relation) (dumps [][]entry, left [][]*relation, err error) {
	for _, piece := range pieces {
		entries, failure := w.relations(ctx, piece)
		if failure == nil {
			dumps = append(dumps, entries)
			continue
		}
		if !w.postpone(failure) {
			return nil, nil, failure
		}
		smaller, err := w.divide(ctx, piece, failure)
		if err != nil {
			return nil, nil, err
		}
		left = append(left, smaller...)
	}
	return dumps, left, nil
}

// divide returns the pieces to try in the place of one that failed.
func (w *wholeDump) divide(ctx context.Context, piece []*relation, failure error) ([][]*relation, error) {
	piece, err := relationsWithOIDs(ctx, w.conn, oidsOf(piece))
	if err != nil || len(piece) == 0 {
		return nil, err
	}
	gaveWay, _ := errors.AsType[*pg.GaveWay](failure)
	smaller, err := w.setApart(ctx, piece, gaveWay)
	// A smaller dump holds its locks for less time, but would wait for another's lock just as long.
	if err != nil || len(smaller) > 1 || (gaveWay != nil && gaveWay.Held) {
		return smaller, err
	}
	return slices.Collect(slices.Chunk(piece, (len(piece)+1)/2)), nil
}

// lockersSQL finds the relations whose dump locks $1: itself, its children, and those with a rule or a policy that reads it.
const lockersSQL = `SELECT $1::oid
	UNION ALL SELECT inhrelid FROM pg_inherits WHERE inhparent = $1
	UNION ALL SELECT coalesce(r.ev_class, p.polrelid) FROM pg_depend d
	LEFT JOIN pg_rewrite r ON r.tableoid = d.classid AND r.oid = d.objid LEFT JOIN pg_policy p ON p.tableoid = d.classid AND p.oid = d.objid
	WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = $1 AND coalesce(r.oid, p.oid) IS NOT NULL`

// setApart gives the contended relation a piece of its own, whose dump is over before the application has waited long.
func (w *wholeDump) setApart(ctx context.Context, piece []*relation, gaveWay *pg.GaveWay) ([][]*relation, error) {
	if gaveWay == nil {
		return [][]*relation{piece}, nil
	}
	oids, err := pg.Collect(ctx, w.conn, pgx.RowTo[uint32], lockersSQL, gaveWay.Relation)
	if err != nil {
		return nil, err
	}
	lockers := setOf(oids)
	var apart, rest []*relation
	for _, r := range piece {
		if lockers[r.oid] {
			apart = append(apart, r)
		} else {
			rest = append(rest, r)
		}
	}
	if len(apart) == 0 || len(rest) == 0 {
		return [][]*relation{piece}, nil
	}
	return [][]*relation{rest, apart}, nil
}

// requireConsistent fails if dumps from different moments do not fit together.
func (w *wholeDump) requireConsistent(s *merged) error {
	needsNewer := func(e *entry) bool {
		return !w.scope.Omitted[e.address()] && slices.ContainsFunc(s.needed(e), func(address Address) bool {
			r := s.relationAt(address)
			return r != nil && r.users && !s.has(address) && !w.scope.leftOut[r.oid]
		})
	}
	// A function of a table that is newer than the list of relations is as new as that table.
	s.remove(func(e *entry) bool { return e.piece == 0 && needsNewer(e) })
	if slices.ContainsFunc(s.entries, needsNewer) || w.renamed(slices.Collect(maps.Values(s.relations))) {
		return problem.Retry(pg.ErrSchemaChanged)
	}
	return nil
}
