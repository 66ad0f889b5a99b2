package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/origin"
)

// TakeOver replays a table's spool over conn while the stream goes on. Then, between two batches, it
// replays the rest and makes the table ready, so that no change falls between.
// It returns origin.ErrUnfollowed if the spool holds a change that has to wait.
func (w *Worker) TakeOver(ctx context.Context, conn *pgx.Conn, table origin.Object) error {
	if err := w.AwaitPosition(ctx, table.LSN2); err != nil {
		return err
	}
	// The copied rows have drawn on sequences too.
	if err := w.config.Sequences.Cover(ctx, table.LSN2-1, []uint32{table.OID}); err != nil {
		return err
	}
	replayer := w.newWriter(conn)
	defer replayer.close()
	last, err := w.replay(ctx, replayer, table, 0)
	if err != nil {
		return err
	}
	err = w.config.Registry.Turn(ctx, func() error {
		if _, err := w.replay(ctx, replayer, table, last); err != nil {
			return err
		}
		ready, err := w.config.Registry.MakeReady(ctx, conn, table)
		if err == nil {
			w.config.Listener.Ready(ready)
		}
		return err
	})
	if err != nil {
		return err
	}
	// The connection goes on to other tables, with other writers.
	return replayer.deallocate(ctx)
}

// replay applies the table's spool after the given entry until it runs low, and returns the last entry applied.
func (w *Worker) replay(ctx context.Context, replayer *writer, table origin.Object, after int64) (int64, error) {
	for {
		page, err := w.config.Store.Spool().Read(ctx, replayer.conn, table.OID, after)
		if err != nil || page.Last == 0 {
			return after, err
		}
		err = w.replayPage(ctx, replayer, table, after, page)
		if needsRepair(err) {
			err = cmp.Or(replayer.requestRepair(ctx, table.OID, err), fmt.Errorf("%w: %w", origin.ErrUnfollowed, err))
		}
		page.Release()
		if err != nil || !page.Full {
			return page.Last, err
		}
		after = page.Last
	}
}

func (w *Worker) replayPage(ctx context.Context, replayer *writer, table origin.Object, after int64, page origin.SpoolPage) error {
	changes := slices.DeleteFunc(page.Changes, func(c change.Change) bool { return table.Skips(c.Commit, c.XID) })
	if len(changes) > 0 {
		if err := w.config.Sequences.Cover(ctx, changes[len(changes)-1].Commit, []uint32{table.OID}); err != nil {
			return err
		}
	}
	return replayer.transaction(ctx, func() error {
		if err := replayer.flush(); err != nil {
			return err
		}
		if err := w.config.Store.Spool().Delete(ctx, replayer.conn, table.OID, after, page); err != nil {
			return err
		}
		replayer.tally.discarded = len(page.Changes) - len(changes)
		return replayer.write(ctx, changes)
	})
}
