package tablesync

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/origin"
)

// Differences compares a target table with the source's under an exported snapshot, and returns
// the keys of the rows that differ. Unless complete, they cannot all be named by key.
type Differences func(ctx context.Context, table pg.Name, snapshot string) (keys [][]string, complete bool, err error)

// reconcile makes rows of unknown age right as of the round's snapshot, by replacing those that
// differ. They hold still meanwhile, since the table's changes go to the spool.
func (r *round) reconcile(ctx context.Context, j *job) error {
	// The comparison goes by name, so that must mean this table on both sides and under the snapshot.
	if j.Source.Name != j.Name {
		r.Schema.Poke()
		return origin.ErrUnfollowed
	}
	stored, err := r.reader.Inspect(ctx, j.Pair)
	if err != nil {
		return err
	}
	var holds bool
	err = r.writers.Use(ctx, func(conn *pgx.Conn) (err error) {
		holds, err = rowcopy.HoldsRows(ctx, conn, j.Target)
		return err
	})
	if err != nil {
		return err
	}
	if !holds {
		return r.copyWhole(ctx, j)
	}
	// No lock is held here: the comparison's own connections could queue behind whoever queues behind it.
	keys, complete, err := r.compare(ctx, j)
	if err != nil {
		return err
	}
	if !complete {
		return r.copyWhole(ctx, j)
	}
	if len(keys) > 0 {
		r.Observer.Log.Info("repairing rows", "table", j.Name, "rows", len(keys))
	}
	return r.write(ctx, j, func(target pgx.Tx) error {
		if err := r.replace(ctx, j, target, keys, ""); err != nil {
			return err
		}
		return r.markCopied(ctx, j, target, stored, int64(len(keys)))
	})
}

// compare runs alone once connections are scarce. Each comparison opens several, and many could each get only some.
func (r *round) compare(ctx context.Context, j *job) (keys [][]string, complete bool, err error) {
	weight := int64(1)
	if r.refused.Load() || r.readers.Shrunk() || r.writers.Shrunk() {
		weight = int64(r.TableJobs)
	}
	if err := r.comparisons.Acquire(ctx, weight); err != nil {
		return nil, false, err
	}
	defer r.comparisons.Release(weight)
	keys, complete, err = r.Differences(ctx, j.Name, r.point.Snapshot())
	if pg.OutOfConnections(err) {
		r.refused.Store(true)
	}
	return keys, complete, err
}
