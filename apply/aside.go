package apply

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/origin"
)

// writeOrSetAside is write, except that a table whose changes cannot be written yet is sent back to the spool.
func (w *Worker) writeOrSetAside(ctx context.Context, changes []change.Change, routed routes) error {
	for {
		err := w.writer.undoable(ctx, func() error { return w.write(ctx, routed) })
		blamed, ok := errors.AsType[*misfit](err)
		if !ok || (!needsRepair(err) && !errors.Is(err, origin.ErrUnfollowed)) {
			return err
		}
		w.aside[blamed.table] = err
		routed = w.route(changes)
	}
}

// storeAside stores, in the batch's transaction, which tables it has sent back to the spool, and returns them.
func (w *Worker) storeAside(ctx context.Context) ([]origin.Object, error) {
	if len(w.aside) == 0 {
		return nil, nil
	}
	if err := w.writer.flush(); err != nil {
		return nil, err
	}
	conn, store, oids := w.writer.conn, w.config.Store, slices.Collect(maps.Keys(w.aside))
	if err := store.Objects().SetAside(ctx, conn, oids); err != nil {
		return nil, err
	}
	for oid, reason := range w.aside {
		if !needsRepair(reason) {
			w.config.Observer.Log.Info("keeping a table's changes for later", "table", w.writer.targetName(oid), "because", reason)
			continue
		}
		if err := w.writer.requestRepair(ctx, oid, reason); err != nil {
			return nil, err
		}
	}
	if err := store.Transition(ctx, conn, origin.SyncBegan); err != nil {
		return nil, err
	}
	return store.Objects().Some(ctx, conn, oids)
}

// requestRepair leaves the request for the monitor, as another command would.
func (w *writer) requestRepair(ctx context.Context, oid uint32, reason error) error {
	w.config.Observer.Log.Warn("syncing a table again", "table", w.targetName(oid), "because", reason)
	if err := w.config.Store.Objects().RequestRepair(ctx, w.conn, oid); err != nil {
		return err
	}
	return w.config.Store.Nudge(ctx, w.conn)
}
