package tablesync

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// largeBytes is the estimated size from which a table is worth looking at before it is copied.
const largeBytes = splitBlocks * origin.BlockSize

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
		return r.Store.Objects().Advance(ctx, target, j.object, origin.Indexing)
	})
	if err == nil {
		r.done(outer, j)
	}
	return unlessRewritten(err)
}

func (r *round) lastRangeDone(ctx, outer context.Context, j *job) error {
	err := r.writers.use(ctx, func(conn *pgx.Conn) error { return r.Store.Objects().Advance(ctx, conn, j.object, origin.Indexing) })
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
