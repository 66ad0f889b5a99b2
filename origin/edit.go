package origin

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// Edit is a change to some objects: adding, reshaping, resyncing or removing them.
type Edit struct {
	// Objects are all those whose stored rows or target tables Work changes.
	Objects []uint32
	Work    func(pgx.Tx) error
	// Reshapes says that it changes the target's tables, or the way that rows map onto them.
	Reshapes bool
	// AddsSteps says that there are schema steps to run, even if no table needs a sync.
	AddsSteps bool
	// Committed, if set, is called before any worker sees the result.
	Committed func()
}

// Edit makes a change between two batches, in one transaction on conn. The objects' syncs start again afterwards.
func (r *Registry) Edit(ctx context.Context, conn *pgx.Conn, edit Edit) error {
	defer r.Reserve(edit.Objects)()
	work := edit.Work
	edit.Work = func(tx pgx.Tx) error {
		// Like a batch, an edit holds the position's row, so that a second writer cannot come between.
		there, err := r.store.Position().Is(ctx, tx, r.Position(), true)
		if err != nil {
			return err
		}
		if !there {
			return ErrOvertaken
		}
		return work(tx)
	}
	return r.Turn(ctx, func() error {
		return r.SequenceTurn(ctx, func() error { return r.commit(ctx, conn, edit) })
	})
}

// EditAside is Edit for slow work on tables. It sends them back to the spool first, so that apply goes on
// with the others meanwhile. Work must not unregister them.
func (r *Registry) EditAside(ctx context.Context, conn *pgx.Conn, edit Edit) error {
	defer r.Reserve(edit.Objects)()
	err := r.Edit(ctx, conn, Edit{Objects: edit.Objects, Work: func(tx pgx.Tx) error {
		return r.store.Objects().SetAside(ctx, tx, edit.Objects)
	}})
	if err != nil {
		return err
	}
	return r.commit(ctx, conn, edit)
}

func (r *Registry) commit(ctx context.Context, conn *pgx.Conn, edit Edit) error {
	tx, err := conn.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback(ctx)
	if err := edit.Work(tx); err != nil {
		return err
	}
	objects, err := r.store.Objects().Some(ctx, tx, edit.Objects)
	if err != nil {
		return err
	}
	if edit.AddsSteps || slices.ContainsFunc(objects, Object.Syncing) {
		if err := r.store.Transition(ctx, tx, SyncBegan); err != nil {
			return err
		}
	}
	if err := tx.Commit(ctx); err != nil {
		return r.inDoubt(err)
	}
	if edit.Committed != nil {
		edit.Committed()
	}
	if edit.Reshapes {
		r.Reshaped()
	}
	if edit.AddsSteps {
		r.setIncomplete(true)
	}
	r.install(edit.Objects, objects)
	r.Announce(edit.Objects...)
	return nil
}

// readyTimeout bounds the one statement that a revoked claim must not interrupt.
const readyTimeout = time.Minute

// MakeReady hands a table whose spool is empty to apply, and returns it as it is then stored. The caller has the turn.
func (r *Registry) MakeReady(ctx context.Context, conn *pgx.Conn, table Object) (Object, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readyTimeout)
	defer cancel()
	table.LSN3 = r.Position()
	if err := r.store.Objects().Advance(ctx, conn, &table, Ready); err != nil {
		return table, r.inDoubt(err)
	}
	r.install([]uint32{table.OID}, []Object{table})
	// The copy counted its rows on the target.
	rows, err := r.store.Objects().RowsCopied(ctx, conn, table.OID)
	table.RowsCopied, table.BytesCopied = rows, table.Bytes
	return table, err
}

// Complete stores that only the stream is left. The caller has the turn, and has found the registry Completable.
func (r *Registry) Complete(ctx context.Context, tx pgx.Tx) error {
	r.setIncomplete(false)
	return r.store.Transition(ctx, tx, SchemaComplete)
}

func (r *Registry) setIncomplete(incomplete bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.incomplete = incomplete
	r.wake()
}

// inDoubt stops every later turn: a batch routed by the wrong state could be spooled for a table that is ready.
func (r *Registry) inDoubt(err error) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.doubt = err
	return err
}
