package tablesync

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/attribute"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/origin"
)

// write runs work in a target transaction. Unless that commits, the job's state is as it was.
func (r *round) write(ctx context.Context, j *job, work func(pgx.Tx) error) error {
	before := j.Object
	err := j.Writing(ctx, r.writers, work)
	if err != nil {
		j.Object = before
	}
	return err
}

// planRanges makes the target's table right for this round's snapshot, and finds the ranges left to copy.
func (r *round) planRanges(ctx context.Context, j *job) error {
	stored, err := r.reader.Inspect(ctx, j.Pair)
	if err != nil {
		return err
	}
	var copied []origin.Range
	err = r.write(ctx, j, func(target pgx.Tx) (err error) {
		if copied, err = r.resume(ctx, j, target, stored); err != nil {
			return err
		}
		if len(copied) == 0 {
			if err := clearTable(ctx, target, j); err != nil {
				return err
			}
		}
		return r.markCopying(ctx, j, target, stored, len(copied) > 0)
	})
	j.left, j.planned = rowcopy.Remaining(copied, stored.Blocks), err == nil
	return err
}

func (r *round) markCopying(ctx context.Context, j *job, target pgx.Tx, stored rowcopy.Storage, resumed bool) error {
	j.State, j.LSN2, j.Snapshot, j.Layout = origin.Copying, r.point.LSN, r.point.Inexact, stored.Layout
	j.Written, j.Reconcile = true, false
	j.Bytes = cmp.Or(stored.Blocks*origin.BlockSize, j.Source.Bytes)
	return r.Store.Objects().BeginCopy(ctx, target, &j.Object, resumed)
}

// markCopied stores a copy that took one transaction.
func (r *round) markCopied(ctx context.Context, j *job, target pgx.Tx, stored rowcopy.Storage, rows int64) error {
	if err := r.markCopying(ctx, j, target, stored, false); err != nil {
		return err
	}
	if err := r.Store.Objects().RecordRange(ctx, target, j.OID, rowcopy.Whole, rows); err != nil {
		return err
	}
	return r.Store.Objects().Advance(ctx, target, &j.Object, origin.Indexing)
}

// clearTable removes rows that pgratchet wrote, and refuses anyone else's.
func clearTable(ctx context.Context, target pgx.Tx, j *job) error {
	holds, err := rowcopy.HoldsRows(ctx, target.Conn(), j.Target)
	switch {
	case err != nil || !holds:
		return err
	case !j.Written && !j.Reconcile:
		return rowcopy.NotEmpty(j.Target)
	}
	return rowcopy.Empty(ctx, target.Conn(), []*catalog.Table{j.Target})
}

func (r *round) copyWhole(ctx context.Context, j *job) error {
	return r.write(ctx, j, func(target pgx.Tx) error {
		// Before the source is locked, since it may wait for the target's readers.
		if err := clearTable(ctx, target, j); err != nil {
			return err
		}
		rows, stored, err := r.copyRows(ctx, j, target, rowcopy.Whole)
		if err != nil {
			return err
		}
		return r.markCopied(ctx, j, target, stored, rows)
	})
}

func (r *round) copyRange(ctx context.Context, j *job, blocks origin.Range) error {
	return j.Writing(ctx, r.writers, func(target pgx.Tx) error {
		rows, _, err := r.copyRows(ctx, j, target, blocks)
		if err != nil {
			return err
		}
		return r.Store.Objects().RecordRange(ctx, target, j.OID, blocks, rows)
	})
}

func (r *round) copyRows(ctx context.Context, j *job, target pgx.Tx, blocks origin.Range) (rows int64, found rowcopy.Storage, err error) {
	err = r.Observer.Span(ctx, "copy", func(ctx context.Context) (err error) {
		rows, found, err = r.reader.CopyRange(ctx, j.Pair, target.Conn(), blocks)
		return err
	}, attribute.Stringer("table", j.Name), attribute.Int64("first_block", blocks.First))
	return rows, found, err
}
