package follow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/converge"
	"github.com/pgratchet/pgratchet/origin"
)

// unmarked stands for the position of a survey that only looks, and so sends no marker.
const unmarked = pg.LSN(math.MaxUint64)

// Explain is an origin.Explainer. It surveys the one object and its kin over connections of its own,
// since the watch may be busy, or waiting for the very batch that asks.
func (f *Follower) Explain(ctx context.Context, misfit origin.Misfit) error {
	source, target, err := f.connect(ctx)
	if err != nil {
		return errors.Join(err, misfit.Err)
	}
	defer pg.Close(source)
	defer pg.Close(target)
	var explained bool
	err = underSnapshot(ctx, source, func() error {
		stored := f.view.Load().shapes
		// A default partition's bounds change with those of its siblings.
		s, err := newSurvey(ctx, f.Config, source, target, stored, stored.family(misfit.OID), true)
		if err != nil {
			return err
		}
		s.at = unmarked
		explained, err = s.explains(ctx, misfit)
		return err
	})
	switch {
	case err != nil && !pg.Yielded(err) && problem.Transient(err):
		return problem.Retry(errors.Join(err, misfit.Err))
	case err != nil && !pg.Yielded(err):
		return errors.Join(misfit.Err, err)
	case err == nil && !explained && !f.mayBeCured(misfit) && f.registry.Version() == misfit.Version:
		return misfit.Err
	}
	f.keepMisfit(misfit)
	f.Poke()
	return fmt.Errorf("%w: %w", origin.ErrUnfollowed, misfit.Err)
}

// explains reports whether the next look will change something that the misfit could be due to.
func (s *survey) explains(ctx context.Context, misfit origin.Misfit) (bool, error) {
	was := s.stored.relation(misfit.OID)
	if was == nil || s.withdrawn[misfit.OID] || s.tampering(0) != "" || s.awaitsPartitions(was) || slices.Contains(slices.Concat(s.newlyKeyed(), s.refiltered()), was.OID) {
		return was != nil, nil
	}
	cures, err := s.cures(ctx, misfit)
	actions := slices.Concat(cures, s.followNames(), s.followEnums(), s.followSequences(nil), s.followTables())
	return slices.ContainsFunc(actions, func(a action) bool {
		// A column that was changed and changed back takes no statement, but leads to a cure.
		changed := s.disturbs(a) || a.shape.Changed == s.at
		return changed && (a.shape.Kind != enum || was.hasUserType())
	}), err
}

func (f *Follower) keepMisfit(misfit origin.Misfit) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.misfits[misfit.OID] = misfit
}

func (f *Follower) takeMisfits() map[uint32]origin.Misfit {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	misfits := f.misfits
	f.misfits = map[uint32]origin.Misfit{}
	return misfits
}

// cureMisfits deals with those that nothing since has had a chance to cure. One that still fails is reported again.
func (l *look) cureMisfits(ctx context.Context) (bool, error) {
	var actions []action
	for oid, misfit := range l.misfits {
		if misfit.Version != l.registry.Version() || l.waiting[key{oid: oid}] {
			continue
		}
		cures, err := l.cures(ctx, misfit)
		if err != nil {
			return false, err
		}
		if len(cures) == 0 && l.follower.mayBeCured(misfit) {
			delete(l.misfits, oid)
			return true, l.loosen(ctx, misfit)
		}
		if slices.ContainsFunc(cures, l.asksUser) {
			l.follower.keepMisfit(misfit)
		}
		actions = append(actions, cures...)
	}
	return l.offer(ctx, actions)
}

// cures deals with a change that the source's schema allowed at the time, and the target's does not.
func (s *survey) cures(ctx context.Context, misfit origin.Misfit) ([]action, error) {
	was := s.stored.relation(misfit.OID)
	if was == nil || was.Kind != table {
		return nil, nil
	}
	next := *was
	if was.Dropped && s.objects[was.OID] != nil {
		return []action{{shape: &next, unregister: true, warning: "a table that the source has dropped goes without its last changes: " + misfit.Err.Error()}}, nil
	}
	server, ok := errors.AsType[*pgconn.PgError](misfit.Err)
	if !ok {
		return nil, nil
	}
	if server.ConstraintName != "" && server.Code != pgerrcode.NotNullViolation && server.DataTypeName == "" {
		return s.dropConstraint(ctx, was, server)
	}
	if s.AlterTarget && lacksIdentity(server) {
		// A publication that was copied needs one, and the table's key is being replaced.
		a := action{shape: &next, interim: []schema.Key{was.ledgerKey()}}
		a.interim[0].Facet = schema.KindReplicaIdentity
		a.add(statement{sql: "ALTER TABLE " + was.Name.Quoted() + " REPLICA IDENTITY FULL"})
		return []action{a}, nil
	}
	if s.AlterTarget && lacksGeneratedColumns(server) && pg.Major(s.source) < 18 && pg.Major(s.target) >= 18 {
		return s.publishGenerated(ctx, &next)
	}
	// It was made while the table, or a type, had a shape that came and went unseen.
	unfit := pgerrcode.IsDataException(server.Code) || server.Code == pgerrcode.NotNullViolation || server.Code == pgerrcode.CheckViolation
	changedSince := slices.ContainsFunc(append(s.allStored.sorted(enum), was), func(changed *shape) bool {
		return changed.Changed != s.at && origin.Holds(changed.Changed, misfit.Commit)
	})
	if unfit && changedSince && misfit.Commit != 0 {
		return []action{{shape: &next, repair: "a change was made under a definition that has changed since"}}, nil
	}
	return nil, nil
}

// dropConstraint drops a violated constraint that came from the source, if the source has dropped it.
func (s *survey) dropConstraint(ctx context.Context, was *shape, violation *pgconn.PgError) ([]action, error) {
	name, is := violation.ConstraintName, s.present[was.key()]
	oid, fromSource := was.Constraints[name]
	if !fromSource && is != nil && is.Constraints[name] == 0 {
		// The converger may have seen one that came and went between two looks.
		records, err := s.Store.Ledger().Named(ctx, s.target, []string{was.Name.Name})
		if err != nil {
			return nil, err
		}
		fromSource = slices.ContainsFunc(records, func(r schema.Record) bool { return r.Key.PartName() == name && r.Standing == schema.Followed })
	}
	if !fromSource || (is != nil && slices.Contains(slices.Collect(maps.Values(is.Constraints)), oid) && !slices.Contains(was.Replaced, name)) {
		return nil, nil
	}
	// A partition's can only be dropped where it was declared.
	var sql string
	err := s.target.QueryRow(ctx, `WITH RECURSIVE up(oid, level) AS (
			SELECT oid, 0 FROM pg_class WHERE relname = $2 AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass($1))
			UNION ALL SELECT inhparent, level + 1 FROM pg_inherits JOIN up ON inhrelid = up.oid
		), top AS (SELECT oid FROM up ORDER BY level DESC LIMIT 1)
		SELECT format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I', conrelid::regclass, conname) FROM pg_constraint
		WHERE (contype IN ('p', 'u', 'x') AND conindid = (TABLE top)) OR (contype = 'c' AND conname = $2 AND coninhcount = 0
			AND (conrelid = to_regclass($1) OR conrelid IN (SELECT relid FROM pg_partition_ancestors(to_regclass($1)))))
		UNION ALL SELECT format('DROP INDEX IF EXISTS %s', oid::regclass) FROM top LIMIT 1`,
		pg.Name{Schema: violation.SchemaName, Name: violation.TableName}.Quoted(), name).Scan(&sql)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	next := *was
	next.Replaced = slices.DeleteFunc(slices.Clone(was.Replaced), func(replaced string) bool { return replaced == name })
	return []action{{shape: &next, statements: []statement{{sql: sql}}, obstacles: []converge.Obstacle{violated(violation)}}}, err
}
