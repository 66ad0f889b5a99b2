package tablesync

import (
	"context"

	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// startFinish has a copied table taken to ready.
func (s *Syncer) startFinish(ctx context.Context, t *table, large bool) {
	s.tasks.Go(func() error {
		err := t.claim.Do(ctx, func(ctx context.Context) error { return s.finish(ctx, t, large) })
		if err != nil {
			return s.giveBack(ctx, t, err)
		}
		s.Observer.Log.Debug("table is ready", "table", t.Name)
		s.resetPause(t)
		t.claim.Release()
		return nil
	})
}

// finish builds a table's indexes, in parallel if it is large, and hands it to apply.
func (s *Syncer) finish(ctx context.Context, t *table, large bool) error {
	indexing := t.State == origin.Indexing
	if indexing && !s.Schema.StepsCurrent(t.OID) {
		return origin.ErrUnfollowed
	}
	if indexing && large {
		if err := s.buildInParallel(ctx, t); err != nil {
			return err
		}
	}
	return s.builders.Use(ctx, func(conn *pgx.Conn) error {
		if indexing {
			if err := s.buildRest(ctx, conn, t); err != nil {
				return err
			}
		}
		return s.Applier.TakeOver(ctx, conn, t.Object)
	})
}

func (s *Syncer) buildInParallel(ctx context.Context, t *table) error {
	var steps []origin.Step
	err := s.state.Use(ctx, func(conn *pgx.Conn) (err error) {
		steps, err = s.steps.Pending(ctx, conn, t.OID, origin.StageConstraints, origin.StageIndexes)
		return err
	})
	if err != nil {
		return err
	}
	builds, ctx := errgroup.WithContext(ctx)
	build := func(step origin.Step) error {
		return s.builders.Use(ctx, func(conn *pgx.Conn) error {
			return s.Observer.Span(ctx, "index", func(ctx context.Context) error {
				return s.steps.Commit(ctx, conn, []origin.Step{step})
			}, attribute.Stringer("table", t.Name))
		})
	}
	for _, step := range steps {
		if step.Stage == origin.StageIndexes {
			builds.Go(func() error { return build(step) })
			continue
		}
		// Constraints come first, and one at a time: each locks the whole table.
		if err := build(step); err != nil {
			return err
		}
	}
	return builds.Wait()
}

func (s *Syncer) buildRest(ctx context.Context, conn *pgx.Conn, t *table) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		steps, err := s.steps.Pending(ctx, tx, t.OID, origin.StageConstraints, origin.StageIndexes, origin.StageAttachments)
		if err != nil {
			return err
		}
		if err := s.steps.Run(ctx, tx, steps); err != nil {
			return err
		}
		if err := s.analyze(ctx, tx, t); err != nil {
			return err
		}
		return s.Store.Objects().Advance(ctx, tx, &t.Object, origin.Replaying)
	})
}

// analyze runs the user's index and statistics expressions, which may fail on rows that the source holds all the same.
func (s *Syncer) analyze(ctx context.Context, tx pgx.Tx, t *table) error {
	err := pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error { return pg.Script(ctx, tx.Conn(), "ANALYZE "+t.Name.Quoted()) })
	if err == nil || problem.Transient(err) || ctx.Err() != nil {
		return err
	}
	s.Observer.Log.Warn("a table has no planner statistics on the target", "table", t.Name, "error", err)
	return nil
}
