package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/charset"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	// briefly is about how long a batch, and any statement in it, may hold apply up.
	briefly = 200 * time.Millisecond
	// perBatch keeps a batch within the target's lock table.
	perBatch = 100
)

var (
	// A statement that waits for a lock must time out as such, and not look slow.
	lockTimeoutSQL = fmt.Sprintf("SET LOCAL lock_timeout = %d;", briefly.Milliseconds()/2)
	timeoutsSQL    = lockTimeoutSQL + fmt.Sprintf("SET LOCAL statement_timeout = %d;", briefly.Milliseconds())

	errNewSettings = errors.New("the database's settings have changed, which takes new connections")
	errNothingDone = errors.New("the batch has changed nothing")
)

// task is a difference with the ways that may be tried now.
type task struct {
	*diff.Difference
	*attempt
	ways []diff.Way
	// partial says that other ways have yet to open, so that failure means nothing.
	partial bool
}

// work tries what may be tried of some differences, in their order.
func (r *round) work(ctx context.Context, differences []*diff.Difference) error {
	var tasks []*task
	for _, d := range differences {
		t := &task{Difference: d, attempt: r.attempts.byID[idOf(d)], ways: d.Ways}
		if !r.attempts.worthTrying(t.attempt, r.outline.Followed) {
			continue
		}
		if !r.hasPassed(d, t.attempt) {
			t.ways = slices.DeleteFunc(slices.Clone(d.Ways), func(w diff.Way) bool { return w.Late })
			t.partial = len(t.ways) < len(d.Ways)
		}
		switch {
		case !r.isOpen(d) || (t.partial && len(t.ways) == 0):
			r.wait(d)
		case len(t.ways) == 0:
			r.attempts.failed(t.attempt, errNoWay, r.outline.Followed)
		case (t.slow && !t.ways[0].Recasts) || strings.HasPrefix(t.ways[0].SQL[0], refreshPrefix):
			r.handOver(t)
		default:
			tasks = append(tasks, t)
		}
	}
	for len(tasks) > 0 {
		done, err := r.runBatch(ctx, tasks)
		if err != nil {
			return err
		}
		tasks = tasks[done:]
	}
	return nil
}

// alone holds for a task that needs a batch of its own kind.
func (t *task) alone() bool { return t.Key.Class == schema.KindDefaultGrant || t.ways[0].Recasts }

// runBatch runs the first few tasks between two batches of apply, and returns how many.
func (r *round) runBatch(ctx context.Context, tasks []*task) (done int, err error) {
	var repaired []uint32
	if tasks[0].ways[0].Recasts {
		if repaired, err = r.tablesHolding(ctx, tasks[0].Source); err != nil {
			return 0, err
		}
	}
	var closed map[*task]diff.Way
	err = r.Registry.Edit(ctx, r.target.conn, origin.Edit{Objects: repaired, Reshapes: true, Work: func(tx pgx.Tx) error {
		if err := pg.Script(ctx, r.target.conn, timeoutsSQL); err != nil {
			return err
		}
		run := func() (err error) {
			done, closed, err = r.runSome(ctx, tx, tasks)
			return err
		}
		if err := r.withOwnPrivileges(ctx, tx, tasks[0].alone(), run); err != nil {
			return err
		}
		if len(closed) == 0 {
			return errNothingDone
		}
		return r.repair(ctx, tx, repaired)
	}})
	switch {
	case errors.Is(err, errNothingDone):
		return done, nil
	case heldUp(ctx, err):
		for _, t := range tasks {
			r.wait(t.Difference)
		}
		return len(tasks), nil
	case err != nil:
		return 0, err
	}
	for _, t := range tasks[:done] {
		if way, succeeded := closed[t]; succeeded {
			r.attempts.succeeded(t.attempt)
			r.progress.dropped = r.progress.dropped || len(way.Drops) > 1
			r.logDone(t.Difference, way)
			if r.changesAnswers(t.Object()) {
				err = problem.Retry(errNewSettings)
			}
		}
	}
	return done, err
}

// changesAnswers holds for a setting under which the user's expressions run. Only a new connection gets it.
func (r *round) changesAnswers(o *schema.Object) bool {
	if o == nil || o.Setting == nil || o.Setting.Role != "" {
		return false
	}
	_, noticed := r.source.Database.Defaults[strings.ToLower(o.Setting.Name)]
	return noticed || strings.Contains(o.Setting.Name, ".")
}

// heldUp holds for a statement that met a lock or ran out of time.
func heldUp(ctx context.Context, err error) bool {
	return ctx.Err() == nil && (pg.Yielded(err) || problem.Code(err) == pgerrcode.QueryCanceled)
}

// withOwnPrivileges keeps the target's default privileges from what work makes, unless they are its very subject.
func (c *Converger) withOwnPrivileges(ctx context.Context, tx pgx.Tx, asTheyAre bool, work func() error) error {
	// Another subscription may be making the same objects.
	if err := origin.LockSchema(ctx, tx); err != nil {
		return err
	}
	if asTheyAre || c.Definition.NoACL {
		return work()
	}
	return dump.WithoutDefaultPrivileges(ctx, tx, work)
}

func (r *round) runSome(ctx context.Context, tx pgx.Tx, tasks []*task) (done int, closed map[*task]diff.Way, err error) {
	started, now, unready := time.Now(), r.Shapes.Outline(), r.Registry.Unready()
	closed = map[*task]diff.Way{}
	for i, t := range tasks {
		// An object is never committed without its owner and grants.
		isAccess := t.Source != nil && t.Source.Whole != nil && (t.Source.Kind == schema.KindOwner || t.Source.Kind == schema.KindGrant)
		follows := i > 0 && isAccess && t.Key.Top() == tasks[i-1].Key.Top()
		if i > 0 && !follows && (i >= perBatch || time.Since(started) > briefly || t.alone() || tasks[0].alone()) {
			return i, closed, nil
		}
		if !r.stillHolds(t.Difference, now, unready) || !r.isOpen(t.Difference) {
			r.wait(t.Difference)
			continue
		}
		way, failure := r.tryWays(ctx, tx, t)
		switch {
		case failure == nil:
			closed[t] = way
		case pg.Yielded(failure) && t.isUnaskedRetry():
			// Nobody may wait for it: the lock can be that of a cutover, which would then wait for itself.
			r.attempts.failed(t.attempt, failure, r.outline.Followed)
			t.giveUp()
			r.Observer.Log.Debug("put off a retry that met a lock", "object", t.Key)
		case heldUp(ctx, failure):
			if t.slow = !pg.Yielded(failure); !t.slow {
				r.locked = t.Key.String()
			}
			r.wait(t.Difference)
		case problem.Transient(failure) && r.target.conn.IsClosed():
			return i, closed, failure
		case t.partial:
			r.wait(t.Difference)
		default:
			r.attempts.failed(t.attempt, failure, r.outline.Followed)
		}
	}
	return len(tasks), closed, nil
}

// tryWays returns the way that worked, or else why the first did not.
func (r *round) tryWays(ctx context.Context, tx pgx.Tx, t *task) (diff.Way, error) {
	var first error
	for _, way := range t.ways {
		err := pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error { return r.take(ctx, tx, t.Difference, way) })
		if err == nil || heldUp(ctx, err) || r.target.conn.IsClosed() {
			return way, err
		}
		first = cmp.Or(first, err)
	}
	return diff.Way{}, first
}

// take runs a way's statements, and tells the ledger.
func (c *Converger) take(ctx context.Context, tx pgx.Tx, d *diff.Difference, way diff.Way) error {
	if err := pg.Script(ctx, tx.Conn(), strings.Join(way.SQL, "\n")); err != nil {
		return err
	}
	if err := dump.RequireAccess(ctx, tx, d.Object()); err != nil {
		return err
	}
	return c.Store.Ledger().Save(ctx, tx, way.Save, way.Forget)
}

func (c *Converger) logDone(d *diff.Difference, way diff.Way) {
	if o := d.Object(); o != nil && o.Secret() {
		c.Observer.Log.Info("following the source's schema", "object", d.Key)
		return
	}
	const longest = 300
	sql := strings.Join(strings.Fields(strings.Join(way.SQL, " ")), " ")
	c.Observer.Log.Info("following the source's schema", "sql", charset.Clip(sql, longest))
}

// holdersSQL finds the tables that have a type anywhere in their columns, and the roots through which they may be published.
const holdersSQL = `WITH RECURSIVE holder(class, oid) AS (
		SELECT 'pg_type'::regclass::oid, $1::oid
		UNION
		SELECT next.class, next.oid FROM holder h, LATERAL (
			SELECT classid, objid FROM pg_depend WHERE refclassid = h.class AND refobjid = h.oid AND classid IN ('pg_type'::regclass, 'pg_class'::regclass)
			UNION ALL SELECT 'pg_type'::regclass, reltype FROM pg_class WHERE h.class = 'pg_class'::regclass AND oid = h.oid AND reltype <> 0
		) AS next(class, oid)
	) SELECT oid FROM holder WHERE class = 'pg_class'::regclass`

// tablesHolding returns the replicated tables whose rows may hold a composite type, as the source has them or last had.
func (r *round) tablesHolding(ctx context.Context, composite *schema.Object) ([]uint32, error) {
	oids, err := pg.Collect(ctx, r.source.conn, pgx.RowTo[uint32], holdersSQL, composite.Address.OID)
	return slices.DeleteFunc(oids, func(oid uint32) bool {
		object, registered := r.Registry.Object(oid)
		return !registered || object.Kind != origin.Table
	}), err
}

func (r *round) repair(ctx context.Context, tx pgx.Tx, tables []uint32) error {
	if len(tables) == 0 {
		return nil
	}
	for _, oid := range tables {
		r.Observer.Log.Info("syncing a table again", "table", r.outline.Shapes[schema.Relation(oid)].Name, "because", "a composite type in it has changed")
		if err := r.Store.Objects().RequestRepair(ctx, tx, oid); err != nil {
			return err
		}
	}
	return r.Store.Objects().BeginResyncs(ctx, tx, tables)
}
