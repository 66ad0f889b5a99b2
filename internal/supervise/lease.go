package supervise

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

const heartbeatInterval = time.Second

// Lease is the target connection that holds the run lock.
type Lease struct {
	link *control.Link
	seen func(*origin.Subscription)
	// stored is set once the subscription has a row to write to.
	stored atomic.Bool
	// checked is set from when a first set-up has passed its checks until its failure is recorded.
	checked atomic.Bool
	mutex   sync.Mutex
	conn    *pgx.Conn
}

// AcquireLease waits until no other run is alive, or returns origin.ErrCutOver. Then it brings the format
// of the state up to date. seen is given the subscription whenever the lease has read it.
func AcquireLease(ctx context.Context, to *control.Link, seen func(*origin.Subscription)) (_ *Lease, err error) {
	l := &Lease{link: to, seen: seen}
	if l.conn, err = l.link.Target.Connect(ctx); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.Release()
		}
	}()
	// A run that was just killed may hold the lock for a moment longer; that is not worth a word.
	announce := time.AfterFunc(time.Second, func() { l.link.Observer.Log.Info("another run of this name is alive; waiting to take over") })
	defer announce.Stop()
	if err := origin.StartLease(ctx, l.conn); err != nil {
		return nil, err
	}
	if err := await.Poll(ctx, 500*time.Millisecond, func() (bool, error) { return l.try(ctx) }); err != nil {
		return nil, err
	}
	announce.Stop()
	if !l.stored.Load() {
		return l, nil
	}
	// An earlier run's connections could hold the locks that a migration needs.
	if err := l.link.Store.Locks().EndWorkers(ctx, l.conn); err != nil {
		return nil, err
	}
	if err := origin.Upgrade(ctx, l.conn); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Lease) try(ctx context.Context) (bool, error) {
	sub, err := l.link.LoadIfAny(ctx, l.conn)
	if err != nil {
		return false, err
	}
	l.stored.Store(sub != nil)
	if sub != nil {
		l.seen(sub)
	}
	if sub != nil && sub.Phase == origin.PhaseCutOver {
		return false, origin.ErrCutOver
	}
	return l.link.Store.Locks().TryRun(ctx, l.conn)
}

// Release lets another run take over.
func (l *Lease) Release() { pg.Close(l.conn) }

// NoteStored says that the subscription now has a row for the heartbeats.
func (l *Lease) NoteStored() { l.stored.Store(true) }

// NoteChecked says that a first set-up has passed its checks, so that its failure may be stored without the subscription.
func (l *Lease) NoteChecked() { l.checked.Store(true) }

// WorkerSQL ties a connection to this lease: see [origin.LockStore.WorkerSQL].
func (l *Lease) WorkerSQL() string { return l.link.Store.Locks().WorkerSQL(l.conn) }

// Use runs a short piece of work on the connection. If it takes as long as the lease, the lease is lost.
func (l *Lease) Use(ctx context.Context, work func(context.Context, *pgx.Conn) error) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	ctx, cancel := context.WithTimeout(ctx, origin.Lease)
	defer cancel()
	if err := l.link.Target.Align(ctx, l.conn); err != nil {
		return err
	}
	return work(ctx, l.conn)
}

// Keep sends heartbeats until the lease is lost, and logs what the run is waiting for.
func (l *Lease) Keep(ctx context.Context, state *Vitals) error {
	for logged := ""; ; {
		waiting := l.link.Observer.Waiting()
		if waiting != logged && waiting != "" {
			l.link.Observer.Log.Info("waiting: " + waiting)
		}
		logged = waiting
		if err := l.Use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			if !l.stored.Load() {
				return conn.Ping(ctx)
			}
			now := state.Read()
			return l.link.Store.Reports().Heartbeat(ctx, conn, now.SourceLSN, now.LagAge, now.TimeLeft, pg.Storable(conn, waiting))
		}); err != nil {
			return err
		}
		if err := await.Pause(ctx, heartbeatInterval); err != nil {
			return err
		}
	}
}

// RecordError keeps an error for status and wait, as far as the target can still be reached. stopped says that it
// ends the run, and failed is the transaction to blame, or zero.
func (l *Lease) RecordError(ctx context.Context, cause error, stopped bool, failed pg.LSN) {
	checked := l.checked.Swap(false)
	_ = l.Use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		sub, err := l.link.LoadIfAny(ctx, conn)
		switch {
		case err != nil:
		case sub != nil:
			l.seen(sub)
		case !checked:
			// Until the checks have passed, this may be the wrong database to write to.
			return nil
		default:
			err = origin.Upgrade(ctx, conn)
		}
		if err != nil {
			return err
		}
		failure := origin.Failure{LastError: pg.Storable(conn, cause.Error()), Stopped: stopped, FailedLSN: failed}
		return l.link.Store.Reports().SetFailure(ctx, conn, failure)
	})
}
