package converge

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
	"github.com/pgratchet/pgratchet/origin"
)

var errGaveWay = errors.New("the build gave way to a change of its table")

// build is one slow task. The builder does one at a time.
type build struct {
	*task
	followed pg.LSN
	// online is the way that locks nobody out, if there is one. family holds the tables that any other way locks.
	online *online
	family []uint32
	// tables holds the source's tables that it names.
	tables []uint32

	// The converger's mutex guards the rest.
	cancel      context.CancelCauseFunc
	interrupted bool
	ended       bool
	failure     error
}

// concerns reports whether an object belongs to what is being built on, and so shows a passing state. b may be nil.
func (b *build) concerns(key schema.Key) bool { return b != nil && b.Key.Top() == key.Top() }

// handOver gives a task to the builder, unless that is busy.
func (r *round) handOver(t *task) {
	r.wait(t.Difference)
	if r.inBuild != nil || r.early {
		return
	}
	b := &build{task: t, followed: r.outline.Followed, online: r.onlineWay(t)}
	for _, o := range r.subjects(t.Difference) {
		if o.Kind == schema.KindTable {
			b.tables = append(b.tables, o.Address.OID)
		}
	}
	for address, shape := range r.outline.Shapes {
		inFamily := slices.ContainsFunc(shape.Lineage, func(oid uint32) bool { return slices.Contains(b.tables, oid) })
		if inFamily && t.Key.Class == schema.KindTable {
			b.family = append(append(b.family, address.OID), shape.Lineage...)
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.building, r.inBuild = b, b
	r.builds <- b
}

// collectBuild takes in the end of a build, or notes that it goes on.
func (r *round) collectBuild(ctx context.Context) error {
	r.mutex.Lock()
	b := r.building
	if b != nil && b.ended {
		r.building = nil
	}
	r.inBuild = r.building
	r.mutex.Unlock()
	switch {
	case r.inBuild != nil:
		r.waiting[b.Key.Top()] = true
		return nil
	case b == nil:
	case b.failure == nil:
		r.attempts.succeeded(b.attempt)
	case errors.Is(b.failure, errGaveWay) || pg.Yielded(b.failure):
		r.swept = false
	default:
		r.swept = false
		r.attempts.failed(b.attempt, b.failure, b.followed)
	}
	return r.sweep(ctx)
}

// GiveWay ends a build on any of the source's tables, since a change to their shape would wait for it. It starts again later.
func (c *Converger) GiveWay(tables []uint32) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	b := c.building
	if b == nil || !slices.ContainsFunc(slices.Concat(b.tables, b.family), func(oid uint32) bool { return slices.Contains(tables, oid) }) {
		return
	}
	b.interrupted = true
	if b.cancel != nil {
		b.cancel(errGaveWay)
	}
}

func (c *Converger) runBuilder(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case b := <-c.builds:
			if err := c.runBuild(ctx, b); err != nil {
				return err
			}
		}
	}
}

// runBuild fails only for an outage.
func (c *Converger) runBuild(ctx context.Context, b *build) error {
	conn, err := c.connectTarget(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(conn)
	// Cancelling a context would break the connection, and in a commit leave the registry in doubt.
	interruption, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(interruption, func() { _ = conn.PgConn().CancelRequest(ctx) })()
	c.mutex.Lock()
	b.cancel = cancel
	failure := errGaveWay
	interrupted := b.interrupted
	c.mutex.Unlock()
	if !interrupted {
		done := c.Observer.WaitIfSlow("the target is building " + b.Key.String())
		failure = c.construct(ctx, conn, b)
		done()
	}
	if failure != nil && conn.IsClosed() {
		return problem.Retry(failure)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if failure != nil && b.interrupted {
		failure = errGaveWay
	}
	b.ended, b.failure = true, failure
	c.wake.Wake()
	return nil
}

func (c *Converger) construct(ctx context.Context, conn *pgx.Conn, b *build) (err error) {
	if b.online != nil {
		return c.constructOnline(ctx, conn, b)
	}
	for _, way := range b.ways {
		if err = c.constructLocked(ctx, conn, b, way); err == nil {
			c.logDone(b.Difference, way)
		}
		if err == nil || heldUp(ctx, err) {
			break
		}
	}
	return err
}

func (c *Converger) constructOnline(ctx context.Context, conn *pgx.Conn, b *build) error {
	// First, so that whatever a kill leaves is known to be ours.
	if err := c.Store.Ledger().Save(ctx, conn, b.online.interim, nil); err != nil {
		return err
	}
	for _, step := range b.online.steps {
		if err := c.runStep(ctx, conn, b, step); err != nil {
			return err
		}
	}
	c.Registry.Reshaped()
	c.logDone(b.Difference, b.ways[0])
	return c.Store.Ledger().Save(ctx, conn, b.ways[0].Save, nil)
}

func (c *Converger) runStep(ctx context.Context, conn *pgx.Conn, b *build, next step) error {
	edit := origin.Edit{Reshapes: true, Work: func(pgx.Tx) error { return pg.Script(ctx, conn, lockTimeoutSQL+next.sql) }}
	// A build is not thrown away for a reader's lock.
	return await.Poll(ctx, usualRest, func() (bool, error) {
		if c.isInterrupted(b) {
			return true, errGaveWay
		}
		if !next.locks {
			return true, pg.Script(ctx, conn, next.sql)
		}
		err := c.Registry.Edit(ctx, conn, edit)
		if pg.Yielded(err) {
			return false, nil
		}
		return true, err
	})
}

func (c *Converger) isInterrupted(b *build) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return b.interrupted
}

// constructLocked takes a way that holds its locks throughout. Apply goes on without the tables, where it can.
func (c *Converger) constructLocked(ctx context.Context, conn *pgx.Conn, b *build, way diff.Way) error {
	edit := origin.Edit{Reshapes: true, Work: func(tx pgx.Tx) error {
		if err := pg.Script(ctx, conn, lockTimeoutSQL); err != nil {
			return err
		}
		if len(b.family) > 0 || strings.HasPrefix(way.SQL[0], refreshPrefix) {
			return c.take(ctx, tx, b.Difference, way)
		}
		return c.withOwnPrivileges(ctx, tx, b.alone(), func() error { return c.take(ctx, tx, b.Difference, way) })
	}}
	switch {
	case b.Source != nil && b.Source.Kind == schema.KindForeignKey:
		// It holds only while both ends show the same transactions.
		return c.Registry.Edit(ctx, conn, edit)
	case len(b.family) > 0:
		edit.Objects = slices.Compact(slices.Sorted(slices.Values(b.family)))
		return c.Registry.EditAside(ctx, conn, edit)
	}
	defer c.Registry.Reshaped()
	return pgx.BeginFunc(ctx, conn, edit.Work)
}
