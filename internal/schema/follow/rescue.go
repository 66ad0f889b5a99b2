package follow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

const pausePoll = 300 * time.Millisecond

// Failure is what stopped the workers.
type Failure struct {
	Err error
	// Table and Commit are zero unless a streamed change is to blame.
	Table  uint32
	Commit pg.LSN
}

// Rescue reports whether a change to the source's schema explains a failure, so that the workers
// should start again. If the user keeps the schema, it first waits until they have made the change.
func (f *Follower) Rescue(ctx context.Context, failure Failure) (rescued bool, err error) {
	waiter := f.Observer.Waiter()
	defer waiter.Set("")
	for paused := errors.Is(failure.Err, ErrUnfollowed); ; paused = true {
		s, err := f.look(ctx)
		if err != nil {
			return false, err
		}
		w, err := s.next(ctx)
		if err != nil || w.do != nil {
			return true, err
		}
		if !w.pauses {
			cures, err := s.cures(ctx, failure)
			if err != nil {
				return false, err
			}
			if s.offer(&w, cures); w.do != nil {
				return true, w.do(ctx)
			}
		}
		if !w.pauses {
			return paused, nil
		}
		waiter.Set("the next change does not fit the target's schema")
		if err := errors.Join(s.report(ctx, w), await.Pause(ctx, pausePoll)); err != nil {
			return false, err
		}
	}
}

// cures deals with a change that the source's schema allowed at the time, and the target's does not.
func (s *survey) cures(ctx context.Context, failure Failure) ([]action, error) {
	server, ok := errors.AsType[*pgconn.PgError](failure.Err)
	was := s.stored.relation(failure.Table)
	if was != nil && was.Dropped && s.objects[was.OID] != nil {
		s.Observer.Log.Warn("a table that the source has dropped goes without its last changes", "table", was.Name, "because", failure.Err)
		return []action{{shape: was, unregister: true}}, nil
	}
	if !ok || was == nil {
		return nil, nil
	}
	if server.ConstraintName != "" && server.Code != pgerrcode.NotNullViolation {
		return s.dropConstraint(ctx, was, server)
	}
	// It was made while the table, or a type, had a shape that came and went unseen.
	misfit := pgerrcode.IsDataException(server.Code) || server.Code == pgerrcode.NotNullViolation || server.Code == pgerrcode.CheckViolation
	changedSince := slices.ContainsFunc(append(s.stored.sorted(enum), was), func(changed *shape) bool { return origin.Holds(changed.Changed, failure.Commit) })
	if misfit && changedSince {
		return []action{{shape: was, repair: "a change was made under a definition that has changed since"}}, nil
	}
	return nil, nil
}

// dropConstraint drops a violated constraint that came from the source, if the source has dropped it.
func (s *survey) dropConstraint(ctx context.Context, was *shape, violation *pgconn.PgError) ([]action, error) {
	name, is := violation.ConstraintName, s.present[was.key()]
	oid, fromSource := was.Constraints[name]
	if !fromSource || (is != nil && slices.Contains(slices.Collect(maps.Values(is.Constraints)), oid) && !slices.Contains(was.Replaced, name)) {
		return nil, nil
	}
	// A partition's can only be dropped where it was declared.
	var sql string
	err := s.target.QueryRow(ctx, `WITH RECURSIVE up(oid, level) AS (
			SELECT oid, 0 FROM pg_class WHERE relname = $2 AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass($1))
			UNION ALL SELECT inhparent, level + 1 FROM pg_inherits JOIN up ON inhrelid = up.oid
		), top AS (SELECT oid FROM up ORDER BY level DESC LIMIT 1)
		SELECT format('ALTER TABLE %s DROP CONSTRAINT %I CASCADE', conrelid::regclass, conname) FROM pg_constraint
		WHERE (contype IN ('p', 'u', 'x') AND conindid = (TABLE top)) OR (contype = 'c' AND conname = $2 AND coninhcount = 0
			AND (conrelid = to_regclass($1) OR conrelid IN (SELECT relid FROM pg_partition_ancestors(to_regclass($1)))))
		UNION ALL SELECT format('DROP INDEX %s CASCADE', oid::regclass) FROM top LIMIT 1`,
		pg.Name{Schema: violation.SchemaName, Name: violation.TableName}.Quoted(), name).Scan(&sql)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	next := *was
	next.Replaced = slices.DeleteFunc(slices.Clone(was.Replaced), func(replaced string) bool { return replaced == name })
	return []action{{shape: &next, statements: []statement{{sql: sql}}}}, err
}
