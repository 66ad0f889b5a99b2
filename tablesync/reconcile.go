package tablesync

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
)

// Differences compares a target table with the source's under an exported snapshot, and returns
// the keys of the rows that differ. Unless complete, they cannot all be named by key.
type Differences func(ctx context.Context, table pg.Name, snapshot string) (keys [][]string, complete bool, err error)

// reconcile makes rows of unknown age right as of the round's snapshot, by replacing those that
// differ. They hold still meanwhile, since the table's changes go to the spool.
func (r *round) reconcile(ctx context.Context, j *job, source *pgx.Conn, target pgx.Tx, file sourceFile) error {
	holds, err := rowcopy.HoldsRows(ctx, target, j.Target)
	if err != nil {
		return err
	}
	var (
		keys     [][]string
		complete bool
	)
	if holds {
		if keys, complete, err = r.Differences(ctx, j.object.Name, r.point.Snapshot()); err != nil {
			return err
		}
	}
	if !complete {
		return r.copyWhole(ctx, j, source, target, file)
	}
	if len(keys) > 0 {
		r.Observer.Log.Info("repairing rows", "table", j.object.Name, "rows", len(keys))
	}
	if err := j.Replace(ctx, source, target.Conn(), keys, ""); err != nil {
		return err
	}
	if err := r.markCopying(ctx, j, target, file, false); err != nil {
		return err
	}
	return r.Store.Objects().RecordRange(ctx, target, j.object.OID, whole, int64(len(keys)))
}
