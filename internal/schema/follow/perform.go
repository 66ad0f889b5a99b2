package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// briefly is about how long an edit may hold apply up. One that needs longer is made beside it.
const briefly = 200 * time.Millisecond

var errSlow = errors.New("the change takes too long to make between two batches")

// perform changes the target and what is stored of it together.
func (l *look) perform(ctx context.Context, actions []action) error {
	done, err := l.clearWay(ctx, actions)
	defer done()
	if err != nil {
		return err
	}
	var saved, forgotten []*shape
	for _, a := range actions {
		if a.forget {
			forgotten = append(forgotten, a.shape)
		} else {
			saved = append(saved, a.shape)
		}
	}
	disturbing := slices.DeleteFunc(slices.Clone(actions), func(a action) bool { return !l.disturbs(a) })
	if len(disturbing) == 0 {
		return l.storeShapes(ctx, saved, forgotten)
	}
	// edit gives up after the limit, unless that is zero.
	edit := func(limit time.Duration) origin.Edit {
		return origin.Edit{Objects: relationsOf(disturbing), Reshapes: true, Committed: func() { l.follower.showShapes(saved, forgotten) },
			Work: func(tx pgx.Tx) error {
				if err := l.executeAll(ctx, tx, actions, limit); err != nil {
					return err
				}
				if err := l.updateObjects(ctx, tx, disturbing); err != nil {
					return err
				}
				return saveShapes(ctx, tx, l.Store, saved, forgotten)
			}}
	}
	if !canBeAside(disturbing) {
		return l.registry.Edit(ctx, l.target, withLockTimeout(ctx, edit(0)))
	}
	err = l.registry.Edit(ctx, l.target, edit(briefly))
	if !errors.Is(err, errSlow) && problem.Code(err) != pgerrcode.QueryCanceled {
		return err
	}
	l.Observer.Log.Info("the change takes a while, so the tables' changes are kept for later", "tables", len(disturbing))
	return l.registry.EditAside(ctx, l.target, edit(0))
}

// canBeAside reports whether the actions concern only tables that stay registered. A sequence cannot be set aside.
func canBeAside(actions []action) bool {
	return !slices.ContainsFunc(actions, func(a action) bool { return a.shape.Kind != table || a.unregister })
}

var lockTimeoutSQL = fmt.Sprintf("SET LOCAL lock_timeout = %d", briefly.Milliseconds())

// withLockTimeout has an edit fail, to be tried again, rather than keep apply waiting for a reader of the target.
func withLockTimeout(ctx context.Context, edit origin.Edit) origin.Edit {
	work := edit.Work
	edit.Work = func(tx pgx.Tx) error {
		if err := pg.Script(ctx, tx.Conn(), lockTimeoutSQL); err != nil {
			return err
		}
		return work(tx)
	}
	return edit
}

func relationsOf(actions []action) (oids []uint32) {
	for _, a := range actions {
		if a.shape.Kind != enum {
			oids = append(oids, a.shape.OID)
		}
	}
	return oids
}

// storeShapes stores changes that no worker needs to stop for.
func (l *look) storeShapes(ctx context.Context, saved, forgotten []*shape) error {
	err := pgx.BeginFunc(ctx, l.target, func(tx pgx.Tx) error { return saveShapes(ctx, tx, l.Store, saved, forgotten) })
	if err == nil {
		l.follower.showShapes(saved, forgotten)
	}
	return err
}

// showShapes tells the workers of shapes that have been stored.
func (f *Follower) showShapes(saved, forgotten []*shape) {
	var tables []uint32
	f.updateView(func(v *view) {
		v.shapes, v.generation = maps.Clone(v.shapes), v.generation+1
		for _, s := range saved {
			v.shapes[s.key()] = s
			v.linksWait = v.linksWait || s.holdsLinks()
			if s.Kind == table {
				tables = append(tables, s.OID)
			}
		}
		for _, s := range forgotten {
			delete(v.shapes, s.key())
		}
	})
	// A new default may draw on another sequence.
	f.registry.Announce(tables...)
}

func (s *survey) executeAll(ctx context.Context, tx pgx.Tx, actions []action, limit time.Duration) error {
	statements := ordered(actions)
	if !s.AlterTarget || len(statements) == 0 {
		return nil
	}
	if err := pg.Script(ctx, s.target, fmt.Sprintf("SET LOCAL statement_timeout = %d", limit.Milliseconds())); err != nil {
		return err
	}
	started := time.Now()
	for _, st := range statements {
		if limit > 0 && time.Since(started) > limit {
			return errSlow
		}
		if err := s.execute(ctx, tx, st); err != nil {
			return err
		}
	}
	return pg.Script(ctx, s.target, "SET LOCAL statement_timeout = 0")
}

func (s *survey) execute(ctx context.Context, tx pgx.Tx, st statement) error {
	defer s.Observer.WaitIfSlow("the target is running: " + st.sql)()
	var first, last error
	for _, sql := range append([]string{st.sql}, st.fallbacks...) {
		err := pgx.BeginFunc(ctx, tx, func(pgx.Tx) error { return pg.Script(ctx, s.target, sql) })
		if err == nil && first == nil {
			s.Observer.Log.Info("following the source's schema", "sql", st.sql)
		} else if err == nil {
			s.Observer.Log.Info("following the source's schema, after clearing the way", "sql", st.sql, "obstacle", first)
			s.Observer.Log.Debug("cleared the way", "sql", sql)
		}
		if err == nil || problem.Transient(err) {
			return err
		}
		first, last = cmp.Or(first, err), err
	}
	if len(st.fallbacks) > 0 {
		first = fmt.Errorf("%w; and after clearing the way: %w", first, last)
	}
	if st.optional {
		s.Observer.Log.Warn("a change to the source's schema was not followed", "sql", st.sql, "error", first)
		return nil
	}
	return &problem.Problem{
		Object: "a change to the source's schema", Cause: fmt.Sprintf("cannot be followed with %s", st.sql), Err: first,
		Fix: "remove the cause on the target, or make the change there yourself; replication then goes on by itself",
	}
}

func (s *survey) updateObjects(ctx context.Context, tx pgx.Tx, actions []action) error {
	if err := s.outdateSteps(ctx, tx, actions); err != nil {
		return err
	}
	if err := s.updateLedger(ctx, tx, actions); err != nil {
		return err
	}
	for _, a := range actions {
		if err := s.updateObject(ctx, tx, a); err != nil {
			return err
		}
	}
	return s.Store.Objects().BeginResyncs(ctx, tx, relationsOf(actions))
}

func (s *survey) updateObject(ctx context.Context, tx pgx.Tx, a action) error {
	objects := s.Store.Objects()
	if a.warning != "" {
		s.Observer.Log.Warn(a.warning, "table", a.shape.Name)
	}
	if a.vacates {
		if err := objects.Vacate(ctx, tx, a.shape.Name); err != nil {
			return err
		}
	}
	switch {
	case a.shape.Kind == enum:
		return nil
	case a.unregister && s.withdrawn[a.shape.OID]:
		// Until the look has reported it, whoever waits must not take its absence for readiness.
		return errors.Join(s.Store.Reports().SetSchemaLSN(ctx, tx, 0), objects.Unregister(ctx, tx, a.shape.OID))
	case a.unregister:
		return objects.Unregister(ctx, tx, a.shape.OID)
	case a.repair != "" && a.shape.Kind == table:
		s.Observer.Log.Info("syncing a table again", "table", a.shape.Name, "because", a.repair)
		if err := objects.RequestRepair(ctx, tx, a.shape.OID); err != nil {
			return err
		}
	}
	return objects.Rename(ctx, tx, a.shape.OID, a.shape.Name)
}
