package subscriber

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

const heartbeatInterval = time.Second

// lease is the target connection that holds the run lock. Through it the run tells status how it is.
type lease struct {
	*runner
	mutex sync.Mutex
	conn  *pgx.Conn
}

func (r *runner) acquireLease(ctx context.Context) (_ *lease, err error) {
	l := &lease{runner: r}
	if l.conn, err = r.target.Connect(ctx); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.release()
		}
	}()
	// A run that was just killed may hold the lock for a moment longer; that is not worth a word.
	announce := time.AfterFunc(time.Second, func() { r.observer.Log.Info("another run of this name is alive; waiting to take over") })
	defer announce.Stop()
	if err := origin.StartLease(ctx, l.conn); err != nil {
		return nil, err
	}
	if err := pg.Poll(ctx, 500*time.Millisecond, func() (bool, error) {
		sub, err := r.loadIfAny(ctx, l.conn)
		if err != nil {
			return false, err
		}
		if sub != nil {
			r.established.Store(true)
			r.noteProgress(sub)
		}
		if l.stored.Store(sub != nil); sub != nil && sub.Phase == origin.PhaseCutOver {
			return false, errCutOver
		}
		return r.store.TryLock(ctx, l.conn)
	}); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *lease) release() { pg.Close(l.conn) }

// use runs a short piece of work on the connection. If it takes as long as the lease, the lease is lost.
func (l *lease) use(ctx context.Context, work func(context.Context, *pgx.Conn) error) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	ctx, cancel := context.WithTimeout(ctx, origin.Lease)
	defer cancel()
	return work(ctx, l.conn)
}

// keep sends heartbeats until the lease is lost, and logs what the run is waiting for.
func (l *lease) keep(ctx context.Context) error {
	for logged := ""; ; {
		waiting := l.observer.Waiting()
		if waiting != logged && waiting != "" {
			l.observer.Log.Info("waiting: " + waiting)
		}
		logged = waiting
		if err := l.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			if !l.stored.Load() {
				return conn.Ping(ctx)
			}
			return l.store.Heartbeat(ctx, conn, LSN(l.sourceLSN.Load()), l.vitals.lagAge(), waiting)
		}); err != nil {
			return err
		}
		if err := pg.Pause(ctx, heartbeatInterval); err != nil {
			return err
		}
	}
}

// recordError keeps an error for status, as far as the target can still be reached.
func (l *lease) recordError(ctx context.Context, cause error) {
	var failed LSN
	if conflict, ok := errors.AsType[*ConflictError](cause); ok {
		failed = conflict.Commit
	}
	_ = l.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		sub, err := l.loadIfAny(ctx, conn)
		if sub == nil || err != nil {
			return err
		}
		l.noteProgress(sub)
		return l.store.SetError(ctx, conn, strings.ToValidUTF8(cause.Error(), "?"), failed)
	})
}
