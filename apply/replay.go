package apply

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/origin"
)

// TakeOver replays a copied table's spool over conn while the stream goes on. Then, between
// two batches, it replays the rest and makes the table ready, so that no change falls between.
func (w *Worker) TakeOver(ctx context.Context, conn *pgx.Conn, table origin.Object) error {
	if err := w.AwaitPosition(ctx, table.LSN2); err != nil {
		return err
	}
	// The copied rows have drawn on sequences too.
	if err := w.sequences.Cover(ctx, table.LSN2-1, []uint32{table.OID}); err != nil {
		return err
	}
	replayer := newWriter(conn, &w.config, w.targetName)
	defer replayer.close()
	last, err := w.replay(ctx, replayer, &table, 0)
	if err != nil {
		return err
	}
	err = w.turn.Do(ctx, func() error {
		if _, err := w.replay(ctx, replayer, &table, last); err != nil {
			return err
		}
		table.LSN3 = w.Position()
		if err := w.config.Store.Objects().Advance(ctx, conn, &table, origin.Ready); err != nil {
			return err
		}
		w.tables[table.OID] = &table
		// The copy counted its rows on the target.
		table.RowsCopied, err = w.config.Store.Objects().RowsCopied(ctx, conn, table.OID)
		table.BytesCopied = table.Bytes
		w.config.Listener.Ready(table)
		return err
	})
	if err != nil {
		return err
	}
	// The connection goes on to other tables, with other writers.
	return replayer.deallocate(ctx)
}

// replay applies the table's spool after the given entry until it runs low, and returns the last entry applied.
func (w *Worker) replay(ctx context.Context, replayer *writer, table *origin.Object, after int64) (int64, error) {
	for {
		page, err := w.spool.Read(ctx, replayer.conn, table.OID, after)
		if err != nil || page.Last == 0 {
			return after, err
		}
		changes := slices.DeleteFunc(page.Changes, func(c change.Change) bool { return table.Skips(c.Commit, c.XID) })
		if len(changes) > 0 {
			if err := w.sequences.Cover(ctx, changes[len(changes)-1].Commit, []uint32{table.OID}); err != nil {
				return after, err
			}
		}
		err = replayer.transaction(ctx, func() error {
			if err := replayer.flush(); err != nil {
				return err
			}
			if err := w.spool.Delete(ctx, replayer.conn, table.OID, after, page.Last); err != nil {
				return err
			}
			replayer.tally.discarded = len(page.Changes) - len(changes)
			return replayer.write(ctx, changes)
		})
		if after = page.Last; err != nil || !page.Full {
			return after, err
		}
	}
}
