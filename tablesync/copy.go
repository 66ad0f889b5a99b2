package tablesync

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/attribute"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/origin"
)

// errRewritten means that a table was rewritten, truncated or altered after the snapshot was
// taken. Under that snapshot it could read as empty.
var errRewritten = errors.New("the table changed after the snapshot was taken")

// sourceFile is where a source table's rows lie.
type sourceFile struct {
	// layout changes whenever rows may have moved, or changed, without being streamed.
	layout string
	// blocks is zero for a table that cannot be read by block.
	blocks int64
}

// onBothSides runs work with the source table locked under the snapshot, in a target transaction.
func (r *round) onBothSides(ctx context.Context, j *job, work func(source *pgx.Conn, target pgx.Tx, file sourceFile) error) error {
	// The rows have drawn on sequences, which must get there first.
	if err := r.Sequences.Cover(ctx, r.point.LSN-1, []uint32{j.object.OID}); err != nil {
		return err
	}
	err := r.readers.use(ctx, func(source *pgx.Conn) error {
		if err := r.point.Begin(ctx, source); err != nil {
			return err
		}
		file, err := r.lock(ctx, source, j)
		if err != nil {
			return err
		}
		if err := r.writers.use(ctx, func(target *pgx.Conn) error {
			return pgx.BeginFunc(ctx, target, func(tx pgx.Tx) error { return work(source, tx, file) })
		}); err != nil {
			return err
		}
		return pg.Script(ctx, source, "COMMIT")
	})
	if errors.Is(err, errRewritten) {
		r.Observer.Log.Info("table changed after the snapshot was taken; it will be copied under a new one", "table", j.object.Name)
		return err
	}
	return problem.Explain(err, "table "+j.object.Name.String(), "cannot be copied",
		"remove the cause and run again: finished tables and ranges are kept")
}

func (r *round) lock(ctx context.Context, source *pgx.Conn, j *job) (file sourceFile, err error) {
	defer r.Observer.WaitIfSlow(fmt.Sprintf("table %s is locked on the source", j.Source.Name))()
	err = pg.Script(ctx, source, "LOCK TABLE "+j.Source.Only()+" IN ACCESS SHARE MODE")
	if code := problem.Code(err); code == pgerrcode.UndefinedTable || code == pgerrcode.InvalidSchemaName {
		return file, errRewritten
	} else if err != nil {
		return file, err
	}
	// The catalog's rows are as the snapshot saw them, while the functions tell the present.
	var unchanged bool
	err = source.QueryRow(ctx, `SELECT
			coalesce(bool_and(c.relfilenode = coalesce(pg_relation_filenode(c.oid), 0)) AND to_regclass($2) = $1, false),
			coalesce(string_agg(c.relfilenode || '/' || c.relnatts, ' ' ORDER BY c.oid), ''),
			coalesce(max(pg_relation_size(c.oid)) FILTER (WHERE c.oid = $1 AND m.amname = 'heap'), 0) / current_setting('block_size')::int
		FROM pg_class c LEFT JOIN pg_am m ON m.oid = c.relam
		WHERE c.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid)) || $1::oid)`, j.Source.OID, j.Source.Name.Quoted(),
	).Scan(&unchanged, &file.layout, &file.blocks)
	if err == nil && !unchanged {
		err = errRewritten
	}
	if j.Target.ReactsToReplicas || len(j.Columns) == 0 {
		// Triggers in parallel transactions could deadlock, and a patch would fire them twice.
		file.blocks = 0
	}
	file.layout += " " + pg.Idents(j.Columns) + j.Where("")
	return file, err
}

// begin makes the target's table right for this round's snapshot, and returns the ranges left to copy.
func (r *round) begin(ctx context.Context, j *job, source *pgx.Conn, target pgx.Tx, file sourceFile) ([]origin.Range, error) {
	copied, err := r.resume(ctx, j, source, target, file)
	if err != nil {
		return nil, err
	}
	if len(copied) == 0 {
		if err := clearTable(ctx, target, j); err != nil {
			return nil, err
		}
	}
	return remaining(copied, file.blocks), r.markCopying(ctx, j, target, file, len(copied) > 0)
}

func (r *round) markCopying(ctx context.Context, j *job, target pgx.Tx, file sourceFile, resumed bool) error {
	table := j.object
	table.State, table.LSN2, table.Snapshot, table.Layout = origin.Copying, r.point.LSN, r.point.Inexact, file.layout
	table.Written, table.Reconcile = true, false
	table.Bytes = cmp.Or(file.blocks*origin.BlockSize, j.Source.Bytes)
	return r.Store.Objects().BeginCopy(ctx, target, table, resumed)
}

// clearTable removes rows that pgratchet wrote, and refuses anyone else's.
func clearTable(ctx context.Context, target pgx.Tx, j *job) error {
	holds, err := rowcopy.HoldsRows(ctx, target, j.Target)
	switch {
	case err != nil || !holds:
		return err
	case !j.object.Written && !j.object.Reconcile:
		return rowcopy.NotEmpty(j.Target)
	}
	return rowcopy.Empty(ctx, target.Conn(), []*catalog.Table{j.Target})
}

func (r *round) copyWhole(ctx context.Context, j *job, source *pgx.Conn, target pgx.Tx, file sourceFile) error {
	if _, err := r.begin(ctx, j, source, target, file); err != nil {
		return err
	}
	return r.copyRange(ctx, j, source, target, whole)
}

func (r *round) copyRange(ctx context.Context, j *job, source *pgx.Conn, target pgx.Tx, blocks origin.Range) error {
	return r.Observer.Span(ctx, "copy", func(ctx context.Context) error {
		rows, err := j.Copy(ctx, source, target.Conn(), within(blocks))
		if err != nil {
			return err
		}
		return r.Store.Objects().RecordRange(ctx, target, j.object.OID, blocks, rows)
	}, attribute.Stringer("table", j.object.Name), attribute.Int64("first_block", blocks.First))
}
