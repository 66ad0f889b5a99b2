package clone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// table is one whose rows are copied.
type table struct {
	*rowcopy.Pair
	// steps are its indexes and constraints, until they have been made.
	steps []origin.Step
	// mayHoldRows says that it has to be emptied before it is copied.
	mayHoldRows bool
	// readsOthers says that a check or a generated column may read other tables, and restless that it was stale under an earlier snapshot.
	readsOthers, restless bool
	// progress belongs to the tracker.
	progress origin.Object
}

func (t *table) isLarge() bool { return t.Source.Bytes >= rowcopy.LargeBytes }

// pairTables matches the source's tables with those that the target now has.
func (c *cloner) pairTables(ctx context.Context) error {
	found, err := catalog.Tables(ctx, c.target)
	if err != nil {
		return err
	}
	readers, err := catalog.FindReaders(ctx, c.target)
	if err != nil {
		return err
	}
	targets, steps, limit := catalog.ByName(found), c.stepsByTable(), rowcopy.NewLimit(c.CopyRate)
	for _, source := range c.plan.Inventory.Tables {
		if targets[source.Name] == nil {
			return catalog.MissingTable(source.Name)
		}
		pair, err := rowcopy.NewPair(source, targets[source.Name])
		if err != nil {
			return err
		}
		if pair.LocksTarget, err = rowcopy.HasUnvalidated(ctx, c.target, pair.Target); err != nil {
			return err
		}
		pair.Limit = limit
		c.tables = append(c.tables, &table{
			Pair: pair, steps: steps[source.OID], readsOthers: readers[source.Name],
			mayHoldRows: c.Reconcile && c.plan.Inventory.TargetTables[source.Name] != nil,
			progress:    origin.Object{Kind: origin.Table, Name: source.Name, State: origin.Registered, Bytes: source.Bytes},
		})
	}
	return nil
}

// round is the copying under one snapshot.
type round struct {
	*cloner
	reader  rowcopy.Reader
	writers *pg.Pool
	jobs    *semaphore.Weighted
	// copied is told of each table that has all its rows.
	copied func(*table)
}

// copyAll copies everything under a snapshot, and leaves each table's indexes to builds.
func (c *cloner) copyAll(ctx context.Context, snapshot *slot.CopyPoint, builds *errgroup.Group) error {
	r := &round{
		cloner: c, writers: pg.NewPool(c.writing, c.TableJobs), jobs: semaphore.NewWeighted(int64(c.TableJobs)),
		reader: rowcopy.Reader{Connections: pg.NewPool(c.Source.WithSetup(rowcopy.ReaderSettings), c.TableJobs), Lookout: pg.NewLookout(c.Source), Begin: snapshot.Begin},
		copied: func(t *table) { builds.Go(func() error { return c.build(ctx, t) }) },
	}
	defer r.writers.Close()
	defer r.reader.Connections.Close()
	defer r.reader.Lookout.Close()
	if err := c.copySequences(ctx); err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.copyInWaves(groupCtx) })
	// Under the outer context, since an interrupted query would cost the connections that the next snapshot needs.
	group.Go(func() error { return c.carry(ctx, snapshot) })
	return group.Wait()
}

// copyInWaves puts off the tables whose rows may depend on others', for as long as that lets some table through.
func (r *round) copyInWaves(ctx context.Context) error {
	// The small ones go first, so that few are left for a TRUNCATE to overtake.
	place := func(t *table) int64 {
		switch {
		case t.restless:
			return -1 << 62
		case t.isLarge():
			return 1<<62 - t.Source.Bytes
		}
		return 0
	}
	slices.SortStableFunc(r.tables, func(a, b *table) int { return cmp.Compare(place(a), place(b)) })
	if err := r.empty(ctx, r.tables); err != nil {
		return err
	}
	wave := slices.DeleteFunc(slices.Clone(r.tables), func(t *table) bool { return t.readsOthers })
	later := slices.DeleteFunc(slices.Clone(r.tables), func(t *table) bool { return !t.readsOthers })
	for len(wave)+len(later) > 0 {
		refused, refusal, err := r.copyTables(ctx, wave)
		if err != nil {
			return err
		}
		if len(refused) == len(wave) && len(later) == 0 {
			return refusal
		}
		if err := r.empty(ctx, refused); err != nil {
			return err
		}
		wave, later = slices.Concat(refused, later), nil
	}
	return nil
}

func (r *round) empty(ctx context.Context, tables []*table) error {
	for _, t := range tables {
		if !t.mayHoldRows {
			continue
		}
		err := t.Writing(ctx, r.writers, func(tx pgx.Tx) error { return rowcopy.Empty(ctx, tx.Conn(), []*catalog.Table{t.Target}) })
		if err != nil {
			return problem.Explain(err, "table "+t.Target.Name.String(), "cannot be emptied on the target", "remove the cause there")
		}
		r.tracker.update(t, func(o *origin.Object) { o.State, o.RowsCopied, o.BytesCopied = origin.Registered, 0, 0 })
	}
	return nil
}

// copyTables returns those whose rows a check or a trigger has refused, and one of the reasons.
func (r *round) copyTables(ctx context.Context, tables []*table) (refused []*table, refusal, err error) {
	var mutex sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.TableJobs)
	for _, t := range tables {
		group.Go(func() error {
			failure := r.copyTable(ctx, t)
			if !rowcopy.RefusedByUsersCode(failure) {
				return failure
			}
			mutex.Lock()
			defer mutex.Unlock()
			refused, refusal = append(refused, t), failure
			return nil
		})
	}
	err = group.Wait()
	return refused, refusal, err
}

func (r *round) copyTable(ctx context.Context, t *table) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	t.mayHoldRows = true
	r.tracker.advance(t, origin.Copying)
	switch err := r.copyRanges(ctx, t); {
	case errors.Is(err, rowcopy.ErrStale):
		t.restless = true
		return fmt.Errorf("%s: %w", t.Source.Name, rowcopy.ErrStale)
	case err != nil:
		return problem.Explain(rowcopy.Locate(ctx, r.Source, r.Target, err), "table "+t.Source.Name.String(), "cannot be copied", "remove the cause, or leave the table out")
	}
	r.tracker.update(t, func(o *origin.Object) { o.State, o.BytesCopied = origin.Indexing, o.Bytes })
	r.copied(t)
	return nil
}

func (r *round) copyRanges(ctx context.Context, t *table) error {
	var stored rowcopy.Storage
	if t.isLarge() {
		err := r.patiently(ctx, t, func() (err error) {
			stored, err = r.reader.Inspect(ctx, t.Pair)
			return err
		})
		if err != nil {
			return err
		}
	}
	ranges := rowcopy.Remaining(nil, stored.Blocks)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.TableJobs)
	for _, blocks := range ranges {
		group.Go(func() error {
			err := r.copyRange(ctx, t, blocks)
			r.tracker.update(t, func(o *origin.Object) { o.BytesCopied += o.Bytes / int64(len(ranges)) })
			return err
		})
	}
	return group.Wait()
}

// copyRange halves a range that had to give way, so that it comes to fit between the application's locks.
func (r *round) copyRange(ctx context.Context, t *table, blocks origin.Range) error {
	left := []origin.Range{blocks}
	return r.patiently(ctx, t, func() error {
		for ; len(left) > 0; left = left[1:] {
			var rows int64
			err := t.Writing(ctx, r.writers, func(tx pgx.Tx) (err error) {
				rows, _, err = r.reader.CopyRange(ctx, t.Pair, tx.Conn(), left[0])
				return err
			})
			if _, gaveWay := errors.AsType[*pg.GaveWay](err); gaveWay {
				left = rowcopy.Halve(left)
			}
			if err != nil {
				return err
			}
			r.tracker.update(t, func(o *origin.Object) { o.RowsCopied += rows })
		}
		return nil
	})
}

// patiently repeats work for as long as the application has the table locked. It waits without a job.
func (r *round) patiently(ctx context.Context, t *table, work func() error) error {
	waiter := r.Observer.Waiter()
	defer waiter.Set("")
	return pg.RetryYielded(ctx, func() error {
		if err := r.jobs.Acquire(ctx, 1); err != nil {
			return err
		}
		defer r.jobs.Release(1)
		err := work()
		if pg.Yielded(err) {
			waiter.Set("table " + t.Source.Name.String() + " is locked on the source")
		}
		return err
	})
}
