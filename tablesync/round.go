package tablesync

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/inventory"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// largeBytes is the estimated size from which a table is worth looking at before it is copied.
const largeBytes = splitBlocks * 8192

// round is the copying done under one snapshot.
type round struct {
	*syncer
	point *slot.CopyPoint
	jobs  *errgroup.Group
	// begun makes sure that a round gets something done, however short the snapshot's life.
	begun atomic.Bool
}

// job is one table in a round.
type job struct {
	*rowcopy.Pair
	object *origin.Object
	// left counts the ranges not yet copied.
	left   atomic.Int64
	copied bool
	// unpatchable keeps the table under this snapshot, however old: under each new one it would start afresh, and never finish.
	unpatchable bool
}

// run copies tables, largest first, and returns those that need another round.
// What follows a table's copy outlives the round, and runs under outer.
func (r *round) run(outer context.Context, tables []*origin.Object) ([]*origin.Object, error) {
	jobs, err := r.describe(outer, tables)
	if err != nil {
		return nil, err
	}
	var ctx context.Context
	r.jobs, ctx = errgroup.WithContext(outer)
	// One more than may copy: the goroutine that hands out the work.
	r.jobs.SetLimit(r.TableJobs + 1)
	r.jobs.Go(func() error {
		for _, j := range jobs {
			if r.expired() || ctx.Err() != nil {
				break
			}
			if err := r.start(ctx, outer, j); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	if err := cmp.Or(r.jobs.Wait(), outer.Err()); err != nil {
		return nil, err
	}
	var left []*origin.Object
	for _, j := range jobs {
		if !j.copied {
			left = append(left, j.object)
		}
	}
	return left, nil
}

func (r *round) expired() bool { return r.begun.Load() && time.Since(r.point.Taken) > r.MaxSnapshotAge }

// start hands out a table's ranges. A small table, or one to reconcile, takes one transaction.
func (r *round) start(ctx, outer context.Context, j *job) error {
	if j.object.Reconcile || (j.object.State == origin.Registered && j.Source.Bytes < largeBytes) {
		r.begun.Store(true)
		r.jobs.Go(func() error { return r.beginAndCopy(ctx, outer, j) })
		return nil
	}
	var ranges []origin.Range
	err := r.onBothSides(ctx, j, func(source *pgx.Conn, target pgx.Tx, file sourceFile) (err error) {
		ranges, err = r.begin(ctx, j, source, target, file)
		return err
	})
	if err != nil {
		return unlessRewritten(err)
	}
	if j.left.Store(int64(len(ranges))); len(ranges) == 0 {
		return r.lastRangeDone(ctx, outer, j)
	}
	for _, blocks := range ranges {
		if (r.expired() && !j.unpatchable) || ctx.Err() != nil {
			break
		}
		r.begun.Store(true)
		r.jobs.Go(func() error {
			err := r.onBothSides(ctx, j, func(source *pgx.Conn, target pgx.Tx, _ sourceFile) error {
				return r.copyRange(ctx, j, source, target, blocks)
			})
			if err == nil && j.left.Add(-1) == 0 {
				return r.lastRangeDone(ctx, outer, j)
			}
			return unlessRewritten(err)
		})
	}
	return ctx.Err()
}

func (r *round) beginAndCopy(ctx, outer context.Context, j *job) error {
	err := r.onBothSides(ctx, j, func(source *pgx.Conn, target pgx.Tx, file sourceFile) error {
		fill := r.copyWhole
		if j.object.Reconcile {
			fill = r.reconcile
		}
		if err := fill(ctx, j, source, target, file); err != nil {
			return err
		}
		return r.Store.Advance(ctx, target, j.object, origin.Indexing)
	})
	if err == nil {
		r.done(outer, j)
	}
	return unlessRewritten(err)
}

func (r *round) lastRangeDone(ctx, outer context.Context, j *job) error {
	err := r.writers.use(ctx, func(conn *pgx.Conn) error { return r.Store.Advance(ctx, conn, j.object, origin.Indexing) })
	if err == nil {
		r.done(outer, j)
	}
	return err
}

func (r *round) done(ctx context.Context, j *job) {
	j.copied = true
	r.finishing.Go(func() error { return r.finish(ctx, j.object, j.Source.Bytes >= largeBytes) })
}

// unlessRewritten leaves a table that the snapshot can no longer read to the next round.
func unlessRewritten(err error) error {
	if errors.Is(err, errRewritten) {
		return nil
	}
	return err
}

// describe reads both sides' definitions of the tables.
func (r *round) describe(ctx context.Context, tables []*origin.Object) ([]*job, error) {
	oids, names := make([]uint32, len(tables)), make([]pg.Name, len(tables))
	for i, table := range tables {
		oids[i], names[i] = table.OID, table.Name
	}
	var (
		sources map[uint32]*inventory.Table
		targets []*catalog.Table
	)
	if err := r.readers.use(ctx, func(conn *pgx.Conn) (err error) {
		sources, err = inventory.Published(ctx, conn, r.Publications, oids)
		return err
	}); err != nil {
		return nil, err
	}
	if err := r.writers.use(ctx, func(conn *pgx.Conn) (err error) {
		targets, err = catalog.TablesNamed(ctx, conn, names)
		return err
	}); err != nil {
		return nil, err
	}
	byName := catalog.ByName(targets)
	jobs := make([]*job, len(tables))
	for i, table := range tables {
		source, target := sources[table.OID], byName[table.Name]
		if source == nil {
			return nil, &problem.Problem{
				Object: "table " + table.Name.String(), Cause: "was dropped on the source, or taken out of the publication, before it was copied",
				Fix: "run `pgratchet drop`, empty the target, and start again",
			}
		}
		if target == nil {
			return nil, catalog.MissingTable(table.Name)
		}
		pair, err := rowcopy.NewPair(source, target)
		if err != nil {
			return nil, err
		}
		jobs[i] = &job{Pair: pair, object: table, unpatchable: len(pair.Key) == 0 || !source.Everything}
	}
	// Those half done come first, since each round they wait adds to their patch.
	slices.SortStableFunc(jobs, func(a, b *job) int {
		return cmp.Or(cmp.Compare(b.object.LSN2, a.object.LSN2), cmp.Compare(b.Source.Bytes, a.Source.Bytes))
	})
	return jobs, nil
}
