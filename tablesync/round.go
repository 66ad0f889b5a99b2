package tablesync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// round is the copying done under one snapshot.
type round struct {
	*Syncer
	point  *slot.CopyPoint
	reader rowcopy.Reader
	// begun makes sure that a round gets something done, however short the snapshot's life.
	begun atomic.Bool
}

// job is one table in a round.
type job struct {
	*table
	*rowcopy.Pair
	// left holds the ranges that are yet to be copied, once planned says that they are known.
	left    []origin.Range
	planned bool
	// unpatchable keeps the table under this snapshot, however old: under each new one it would start afresh, and never finish.
	unpatchable bool
	// handedOn says that the round no longer has the claim.
	handedOn bool
}

// runRound copies tables under a copy point, and closes it. What follows a table's copy outlives the round.
func (s *Syncer) runRound(outer context.Context, point *slot.CopyPoint, tables []*table) error {
	defer point.Close()
	r := &round{Syncer: s, point: point}
	r.reader = rowcopy.Reader{Connections: s.readers, Lookout: s.lookout, Begin: r.begin}
	jobs, err := r.describe(outer, tables)
	if err != nil {
		return err
	}
	// CREATE INDEX CONCURRENTLY waits for every older snapshot.
	err = s.lookout.GiveWay(outer, point.Holder(), func(ctx context.Context) error { return r.copyTables(ctx, outer, jobs) })
	if pg.Yielded(err) {
		s.Observer.Log.Info("the copy goes on under a new snapshot: it " + err.Error())
		err = nil
	}
	for _, j := range jobs {
		if !j.handedOn {
			j.claim.Release()
		}
	}
	return err
}

func (r *round) begin(ctx context.Context, source *pgx.Conn) error {
	err := r.point.Begin(ctx, source)
	if problem.Code(err) != "" {
		// The server is there, so only the snapshot's holder has gone.
		return fmt.Errorf("%w: %w", errExpired, err)
	}
	return err
}

// copyTables hands out the jobs in order: a table's turn comes once the one before has all that it can use.
func (r *round) copyTables(ctx, outer context.Context, jobs []*job) error {
	var copies sync.WaitGroup
	defer copies.Wait()
	for _, j := range jobs {
		if r.expired() || ctx.Err() != nil {
			break
		}
		served := make(chan struct{})
		next := sync.OnceFunc(func() { close(served) })
		copies.Go(func() {
			defer next()
			err := j.claim.Do(ctx, func(ctx context.Context) error { return r.copyTable(ctx, j, next) })
			if ctx.Err() == nil {
				r.handOn(outer, j, err)
			}
		})
		<-served
	}
	return nil
}

func (r *round) handOn(ctx context.Context, j *job, failure error) {
	j.handedOn = true
	if failure == nil {
		r.startFinish(ctx, j.table, j.Source.Bytes >= rowcopy.LargeBytes)
		return
	}
	r.tasks.Go(func() error {
		return r.giveBack(ctx, j.table, explainCopy(j.table, rowcopy.Locate(ctx, r.Source, r.Target, failure)))
	})
}

func explainCopy(t *table, err error) error {
	if mayPass(err) {
		return err
	}
	return problem.Explain(err, "table "+t.Name.String(), "cannot be copied", "remove the cause and run again: finished tables and ranges are kept")
}

func (r *round) expired() bool { return r.begun.Load() && time.Since(r.point.Taken) > r.MaxSnapshotAge }

// copyTable takes a table to Indexing. While the application has it locked, it waits without a job, and keeps its ranges.
func (r *round) copyTable(ctx context.Context, j *job, next func()) error {
	for {
		err := r.attempt(ctx, j, next)
		next()
		if errors.Is(err, rowcopy.ErrStale) {
			r.Observer.Log.Info("table changed after the snapshot was taken", "table", j.Name)
			return r.startFromTruncate(ctx, j, err)
		}
		if !pg.Yielded(err) {
			return err
		}
		if err := r.pause(ctx, j.table, err); err != nil {
			return err
		}
		if r.expired() && !j.unpatchable {
			return errExpired
		}
	}
}

// attempt copies what is left of a table. A small one, or one to reconcile, takes one transaction.
func (r *round) attempt(ctx context.Context, j *job, next func()) error {
	if j.Reconcile || (j.State == origin.Registered && j.Source.Bytes < rowcopy.LargeBytes) {
		return r.asJob(ctx, j, func() error {
			r.begun.Store(true)
			next()
			if j.Reconcile {
				return r.reconcile(ctx, j)
			}
			return r.copyWhole(ctx, j)
		})
	}
	if !j.planned {
		if err := r.asJob(ctx, j, func() error { return r.planRanges(ctx, j) }); err != nil {
			return err
		}
	}
	if err := r.copyRanges(ctx, j, next); err != nil {
		return err
	}
	return r.state.Use(ctx, func(conn *pgx.Conn) error { return r.Store.Objects().Advance(ctx, conn, &j.Object, origin.Indexing) })
}

func (r *round) asJob(ctx context.Context, j *job, work func() error) error {
	if err := r.jobs.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.jobs.Release(1)
	// The rows have drawn on sequences, which must get there first.
	if err := r.Sequences.Cover(ctx, r.point.LSN-1, []uint32{j.OID}); err != nil {
		return err
	}
	return work()
}

// copyRanges copies the ranges that are left, side by side, until one fails. It leaves the rest in j.left.
func (r *round) copyRanges(ctx context.Context, j *job, next func()) error {
	group, groupCtx := errgroup.WithContext(ctx)
	var (
		yielded atomic.Pointer[error]
		copied  = make([]bool, len(j.left))
	)
	for i, blocks := range j.left {
		if r.jobs.Acquire(groupCtx, 1) != nil {
			break
		}
		if yielded.Load() != nil || (r.expired() && !j.unpatchable) {
			r.jobs.Release(1)
			break
		}
		r.begun.Store(true)
		group.Go(func() error {
			defer r.jobs.Release(1)
			err := r.copyRange(groupCtx, j, blocks)
			copied[i] = err == nil
			if !pg.Yielded(err) {
				return err
			}
			// The others are left to finish: cut off in its commit, a range might or might not be there.
			yielded.Store(&err)
			return nil
		})
	}
	next()
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	var left []origin.Range
	for i, blocks := range j.left {
		if !copied[i] {
			left = append(left, blocks)
		}
	}
	if len(left) < len(j.left) {
		r.resetPause(j.table)
	}
	j.left = left
	return j.whyUnfinished(yielded.Load())
}

func (j *job) whyUnfinished(yielded *error) error {
	switch {
	case len(j.left) == 0:
		return nil
	case yielded == nil:
		return errExpired
	}
	if _, gaveWay := errors.AsType[*pg.GaveWay](*yielded); gaveWay {
		// Shorter ranges fit between the application's locks.
		j.left = rowcopy.Halve(j.left)
	}
	return *yielded
}
