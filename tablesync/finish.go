package tablesync

import (
	"context"

	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/attribute"

	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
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
	return dump.BuildInParallel(ctx, steps, func(ctx context.Context, step origin.Step) error {
		return s.builders.Use(ctx, func(conn *pgx.Conn) error {
			return s.Observer.Span(ctx, "index", func(ctx context.Context) error {
				return s.steps.Commit(ctx, conn, []origin.Step{step})
			}, attribute.Stringer("table", t.Name))
		})
	})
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
		if err := rowcopy.Analyze(ctx, tx, t.Name, s.Observer.Log); err != nil {
			return err
		}
		return s.Store.Objects().Advance(ctx, tx, &t.Object, origin.Replaying)
	})
}
