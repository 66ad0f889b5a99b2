package control

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	// holdLimit is the longest that apply stands still for one attempt.
	holdLimit = 5 * time.Second
	attempts  = 4
	poll      = 10 * time.Millisecond
)

// errMissed means that apply went on, or a resync began, before the target could be caught.
var errMissed = errors.New("the target moved on")

// Aligner aligns one subscription's databases.
type Aligner struct {
	Source, Target *pg.Endpoint
	Store          origin.Store
	Observer       *telemetry.Observer
	// Tables must be ready at that transaction. The state of other objects is no matter.
	Tables []pg.Name
}

// Read calls work with a snapshot of each side as of one transaction. Apply goes on meanwhile.
//
// When a session of the source waits for that snapshot to end, as CREATE INDEX CONCURRENTLY does,
// work's context is cancelled and the error is a [pg.GaveWay].
func (a Aligner) Read(ctx context.Context, work func(ctx context.Context, sourceSnapshot, targetSnapshot string) error) error {
	return a.align(ctx, false, func(ctx context.Context, point *slot.CopyPoint, target pgx.Tx, release func() error) error {
		var snapshot string
		if err := target.QueryRow(ctx, "SELECT pg_export_snapshot()").Scan(&snapshot); err != nil {
			return err
		}
		if err := release(); err != nil {
			return err
		}
		return work(ctx, point.Snapshot(), snapshot)
	})
}

// Write calls work with the source as of one transaction, and a target transaction right after that
// same one. Apply waits until it commits. It gives way as Read does, possibly just after the commit.
func (a Aligner) Write(ctx context.Context, work func(ctx context.Context, source *slot.CopyPoint, target *pgx.Conn) error) error {
	// A writer that freezes must not hold apply for ever.
	a.Target = a.Target.WithSetup(pg.AsReplica).WithSetup("SET idle_in_transaction_session_timeout = '30s'")
	return a.align(ctx, true, func(ctx context.Context, point *slot.CopyPoint, target pgx.Tx, _ func() error) error {
		return work(ctx, point, target.Conn())
	})
}

type alignedWork func(ctx context.Context, point *slot.CopyPoint, target pgx.Tx, release func() error) error

func (a Aligner) align(ctx context.Context, pin bool, work alignedWork) error {
	control, err := a.Target.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(control)
	h := &hold{Aligner: a, conn: control, holder: rand.Text()}
	for range attempts {
		err = h.attempt(ctx, pin, work)
		released := h.release()
		if !errors.Is(err, errMissed) {
			return errors.Join(err, released)
		}
		a.Observer.Log.Info("could not catch both sides at one transaction", "because", err)
	}
	return &problem.Problem{
		Object: "the two databases", Cause: "could not be caught at the same transaction", Err: err,
		Fix: "try again once `pgratchet status` shows every table ready, and the source has no long-running transaction that writes",
	}
}

// hold is one holder's request.
type hold struct {
	Aligner
	conn   *pgx.Conn
	holder string
}

func (h *hold) attempt(ctx context.Context, pin bool, work alignedWork) error {
	// A slot waits for every open writer. Wait for them first, while apply still runs.
	if err := h.waitOutWriters(ctx); err != nil {
		return err
	}
	if err := h.request(ctx, 0); err != nil {
		return err
	}
	point, err := slot.TakeCopyPoint(ctx, h.Source, h.Observer)
	if err != nil {
		return err
	}
	defer point.Close()
	lookout := pg.NewLookout(h.Source)
	defer lookout.Close()
	return lookout.GiveWay(ctx, point.Holder(), func(ctx context.Context) error { return h.workAt(ctx, point, pin, work) })
}

// workAt lets apply run to the point, and calls work if it catches the target there.
func (h *hold) workAt(ctx context.Context, point *slot.CopyPoint, pin bool, work alignedWork) error {
	if err := h.request(ctx, point.LSN); err != nil {
		return err
	}
	target, err := h.Target.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(target)
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead}
	if pin {
		options.IsoLevel = pgx.ReadCommitted
	}
	return pgx.BeginTxFunc(ctx, target, options, func(tx pgx.Tx) error {
		there, err := h.Store.Position().Is(ctx, tx, point.LSN, pin)
		if err != nil {
			return err
		}
		ready, err := h.tablesReady(ctx, tx)
		if err != nil {
			return err
		}
		if !there || !ready {
			return errMissed
		}
		return work(ctx, point, tx, h.release)
	})
}

func (h *hold) tablesReady(ctx context.Context, target pg.Querier) (bool, error) {
	objects, err := h.Store.Objects().All(ctx, target)
	if err != nil {
		return false, err
	}
	unready := map[pg.Name]bool{}
	for _, object := range objects {
		unready[object.Name] = unready[object.Name] || object.State != origin.Ready
	}
	return !slices.ContainsFunc(h.Tables, func(name pg.Name) bool { return unready[name] }), nil
}

func (h *hold) waitOutWriters(ctx context.Context) error {
	source, err := h.Source.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(source)
	standby, err := slot.InRecovery(ctx, source)
	if standby || err != nil {
		return err
	}
	return slot.WaitOut(ctx, source, h.Observer)
}

// request returns once apply stands still: at until or past it, or anywhere for zero.
func (h *hold) request(ctx context.Context, until pg.LSN) error {
	var renewed time.Time
	return await.Poll(ctx, poll, func() (bool, error) {
		if time.Since(renewed) > holdLimit/2 {
			// While apply is still working its way there, it is not being held.
			made, err := h.Store.Holds().Request(ctx, h.conn, h.holder, until, holdLimit)
			if !made {
				return false, err
			}
			renewed = time.Now()
			running, err := h.Store.Locks().Running(ctx, h.conn)
			if err != nil {
				return false, err
			}
			if !running {
				return false, &problem.Problem{Object: "the run", Cause: "has stopped", Fix: "see `pgratchet status`, and start `pgratchet run` again"}
			}
		}
		if until == 0 {
			granted, err := h.Store.Holds().Current(ctx, h.conn)
			return granted.Holder == h.holder && granted.Granted, err
		}
		sub, err := h.Store.Load(ctx, h.conn)
		return err == nil && sub.Position >= until, err
	})
}

// release works even after the caller's context has ended.
func (h *hold) release() error {
	ctx, cancel := context.WithTimeout(context.Background(), holdLimit)
	defer cancel()
	if h.conn.IsClosed() {
		return nil // The request lapses.
	}
	return h.Store.Holds().Release(ctx, h.conn, h.holder)
}
