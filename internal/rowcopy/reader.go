package rowcopy

import (
	"context"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// ReaderSettings are for a Reader's connections. A parallel scan of a range would only take workers from the source's own queries.
var ReaderSettings = "SET max_parallel_workers_per_gather = 0; " + pg.YieldingSQL

// WriterSettings are for connections that copy and build indexes. A crash of the target may undo their last commits.
const WriterSettings = `SET synchronous_commit = off;
	SELECT set_config('maintenance_work_mem', '256MB', false) WHERE pg_size_bytes(current_setting('maintenance_work_mem')) < 268435456`

// Reader reads the source's tables under one snapshot. It is safe for concurrent use.
type Reader struct {
	Connections *pg.Pool
	Lookout     *pg.Lookout
	// Begin opens a transaction under the snapshot.
	Begin func(context.Context, *pgx.Conn) error
}

// Storage is where a source table's rows lie.
type Storage struct {
	// Layout is its relfilenode, which changes whenever rows may have moved, or changed, without being streamed.
	Layout string
	// Blocks is zero for a table that cannot be copied by block.
	Blocks int64
}

// Read runs work with the source table locked. That is the only time that a copy holds a lock on the
// source, and it ends when the application queues behind it. work must not commit on the target.
func (r Reader) Read(ctx context.Context, p *Pair, work func(ctx context.Context, source *pgx.Conn) error) (stored Storage, err error) {
	err = r.Connections.Use(ctx, func(source *pgx.Conn) error {
		return r.Lookout.GiveWay(ctx, pg.HolderOf(source), func(ctx context.Context) (err error) {
			if err := r.Begin(ctx, source); err != nil {
				return err
			}
			if stored, err = lock(ctx, source, p.Source.Table); err != nil {
				return err
			}
			if err := work(ctx, source); err != nil {
				return err
			}
			return pg.Script(ctx, source, "COMMIT")
		})
	})
	if p.Target.ReactsToReplicas || p.LocksTarget || len(p.Columns) == 0 {
		// Triggers in parallel transactions could deadlock, and a patch would fire them twice.
		stored.Blocks = 0
	}
	return stored, err
}

// Inspect holds the lock only for as long as it takes to read the table's storage.
func (r Reader) Inspect(ctx context.Context, p *Pair) (Storage, error) {
	return r.Read(ctx, p, func(context.Context, *pgx.Conn) error { return nil })
}

// CopyRange copies some blocks into a transaction of [Pair.Writing].
func (r Reader) CopyRange(ctx context.Context, p *Pair, target *pgx.Conn, blocks origin.Range) (rows int64, stored Storage, err error) {
	if err := p.LockTarget(ctx, target); err != nil {
		return 0, stored, err
	}
	stored, err = r.Read(ctx, p, func(ctx context.Context, source *pgx.Conn) (err error) {
		rows, err = p.Copy(ctx, source, target, Within(blocks))
		return err
	})
	if pg.TooLarge(err) {
		err = &problem.Problem{
			Object: "table " + p.Target.Name.String(), Cause: "has a row that exceeds 1 GB as it is copied, as a bytea of 512 MB does in text", Err: err,
			Fix: "make the value smaller and run again, or leave the table out with --exclude",
		}
	}
	return rows, stored, err
}

// Writing runs work in a target transaction, which is alone if it may have to take constraints down.
func (p *Pair) Writing(ctx context.Context, writers *pg.Pool, work func(pgx.Tx) error) error {
	return writers.Use(ctx, func(conn *pgx.Conn) error {
		return pgx.BeginFunc(ctx, conn, func(target pgx.Tx) error {
			if p.LocksTarget {
				if err := takeTurn(ctx, conn); err != nil {
					return err
				}
			}
			return work(target)
		})
	})
}

// LockTarget comes before the source is locked, so that the source's lock is not held while this one is waited for.
func (p *Pair) LockTarget(ctx context.Context, target *pgx.Conn) error {
	return pg.Script(ctx, target, "LOCK TABLE "+p.Target.Only()+" IN ROW EXCLUSIVE MODE")
}

const storageSQL = `SELECT c.relfilenode::text,
		CASE WHEN m.amname = 'heap' THEN pg_relation_size(c.oid) / current_setting('block_size')::int ELSE 0 END
	FROM pg_class c LEFT JOIN pg_am m ON m.oid = c.relam AND c.relkind = 'r' WHERE c.oid = $1`

// lock returns ErrStale for a table that the snapshot can no longer read.
func lock(ctx context.Context, source *pgx.Conn, table *catalog.Table) (stored Storage, err error) {
	sql := "LOCK TABLE " + table.Only() + " IN ACCESS SHARE MODE"
	if table.Partitioned {
		// Waiting for one partition would hold the others.
		sql += " NOWAIT"
	}
	// Lock before reading relfilenode, or a rewrite could slip in between.
	err = pg.Script(ctx, source, sql)
	if code := problem.Code(err); code == pgerrcode.UndefinedTable || code == pgerrcode.InvalidSchemaName {
		return stored, fmt.Errorf("%w: %w", ErrStale, err)
	}
	if err != nil {
		return stored, err
	}
	if err := RequireUnchanged(ctx, source, table); err != nil {
		return stored, err
	}
	err = source.QueryRow(ctx, storageSQL, table.OID).Scan(&stored.Layout, &stored.Blocks)
	return stored, err
}
