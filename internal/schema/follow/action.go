package follow

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// statement is one change to the target's schema.
type statement struct {
	sql string
	// fallbacks are tried in turn if it fails.
	fallbacks []string
	// inherited is set when the statement on a parent table brings it about.
	inherited bool
	// An optional statement's failure is only logged, and a user who keeps the schema is not asked for it.
	optional bool
	// stage orders statements across actions: lower first.
	stage int
}

// action is what to do about one object.
type action struct {
	// shape is the object as it is to be stored, or forgotten.
	shape      *shape
	forget     bool
	statements []statement
	// repair is the reason why the table is to be compared and repaired, or "".
	repair string
	// unregister ends its replication.
	unregister bool
	// restart says that the workers must not run across it.
	restart bool
}

func (a *action) add(statements ...statement) {
	a.statements = append(a.statements, statements...)
}

// asksUser reports whether the action has to wait for a user who keeps the schema.
func (s *survey) asksUser(a action) bool {
	return !s.AlterTarget && slices.ContainsFunc(a.statements, func(st statement) bool { return !st.optional })
}

func ordered(actions []action) (statements []statement) {
	for _, a := range actions {
		statements = append(statements, a.statements...)
	}
	statements = slices.DeleteFunc(statements, func(st statement) bool { return st.inherited })
	slices.SortStableFunc(statements, func(a, b statement) int { return a.stage - b.stage })
	return statements
}

// perform changes the target and what is stored of it together.
func (s *survey) perform(ctx context.Context, actions []action) error {
	return pgx.BeginFunc(ctx, s.target, func(tx pgx.Tx) error {
		if s.AlterTarget {
			for _, st := range ordered(actions) {
				if err := s.execute(ctx, tx, st); err != nil {
					return err
				}
			}
		}
		if err := s.outdateSteps(ctx, tx, actions); err != nil {
			return err
		}
		var saved, forgotten []*shape
		for _, a := range actions {
			if a.forget {
				forgotten = append(forgotten, a.shape)
			} else {
				saved = append(saved, a.shape)
			}
			if err := s.updateObject(ctx, tx, a); err != nil {
				return err
			}
		}
		return saveShapes(ctx, tx, s.Store, saved, forgotten)
	})
}

func (s *survey) execute(ctx context.Context, tx pgx.Tx, st statement) error {
	defer s.Observer.WaitIfSlow("the target is running: " + st.sql)()
	var first error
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
		if first == nil {
			first = err
		}
	}
	if st.optional {
		s.Observer.Log.Warn("a change to the source's schema was not followed", "sql", st.sql, "error", first)
		return nil
	}
	return &problem.Problem{
		Object: "a change to the source's schema", Cause: fmt.Sprintf("cannot be followed with %s", st.sql), Err: first,
		Fix: "remove the cause on the target, or make the change there yourself, and run again",
	}
}

func (s *survey) updateObject(ctx context.Context, tx pgx.Tx, a action) error {
	object := s.objects[a.shape.OID]
	switch {
	case object == nil || a.shape.Kind == enum:
		return nil
	case a.unregister:
		return s.Store.Objects().Unregister(ctx, tx, object.OID)
	case a.repair != "" && object.Kind == origin.Table:
		s.Observer.Log.Info("syncing a table again", "table", a.shape.Name, "because", a.repair)
		if err := s.Store.Objects().RequestRepair(ctx, tx, object.OID); err != nil {
			return err
		}
	}
	if object.Name == a.shape.Name {
		return nil
	}
	return s.Store.Objects().Rename(ctx, tx, object.OID, a.shape.Name)
}
