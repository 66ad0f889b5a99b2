package tablesync

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// linksPerHold bounds how long apply is held for foreign keys and triggers.
const linksPerHold = 50

// finish takes a copied table to ready. A large one has its indexes built in parallel.
func (s *syncer) finish(ctx context.Context, table *origin.Object, large bool) error {
	if large && table.State != origin.Replaying {
		if err := s.buildInParallel(ctx, table); err != nil {
			return err
		}
	}
	return s.builders.use(ctx, func(conn *pgx.Conn) error {
		if table.State != origin.Replaying {
			if err := s.buildRest(ctx, conn, table); err != nil {
				return err
			}
		}
		if err := s.Applier.TakeOver(ctx, conn, *table); err != nil {
			return err
		}
		s.Observer.Log.Debug("table is ready", "table", table.Name)
		return nil
	})
}

func (s *syncer) buildInParallel(ctx context.Context, table *origin.Object) error {
	var steps []origin.Step
	if err := s.builders.use(ctx, func(conn *pgx.Conn) (err error) {
		steps, err = s.steps.Pending(ctx, conn, table.OID, origin.StageConstraints, origin.StageIndexes)
		return err
	}); err != nil {
		return err
	}
	builds, ctx := errgroup.WithContext(ctx)
	build := func(step origin.Step) error {
		return s.builders.use(ctx, func(conn *pgx.Conn) error {
			return s.Observer.Span(ctx, "index", func(ctx context.Context) error {
				return s.steps.Commit(ctx, conn, []origin.Step{step})
			}, attribute.Stringer("table", table.Name))
		})
	}
	for _, step := range steps {
		if step.Stage == origin.StageIndexes {
			builds.Go(func() error { return build(step) })
		} else if err := build(step); err != nil {
			// Constraints come first, and one at a time: each locks the whole table.
			return err
		}
	}
	return builds.Wait()
}

func (s *syncer) buildRest(ctx context.Context, conn *pgx.Conn, table *origin.Object) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		steps, err := s.steps.Pending(ctx, tx, table.OID, origin.StageConstraints, origin.StageIndexes, origin.StageAttachments)
		if err != nil {
			return err
		}
		if err := s.steps.Run(ctx, tx, steps); err != nil {
			return err
		}
		if err := pg.Script(ctx, conn, "ANALYZE "+table.Name.Quoted()); err != nil {
			return err
		}
		return s.Store.Objects().Advance(ctx, tx, table, origin.Replaying)
	})
}

// completeSchema runs the steps that need every table. By now the target shows whole
// transactions, so foreign keys hold at any moment.
func (s *syncer) completeSchema(ctx context.Context, conn *pgx.Conn) error {
	links, err := s.steps.Pending(ctx, conn, 0, origin.StageLinks)
	if err != nil {
		return err
	}
	scans, err := s.steps.Pending(ctx, conn, 0, origin.StageScans)
	if err != nil || len(links)+len(scans) == 0 {
		return err
	}
	if err := s.Store.Transition(ctx, conn, origin.TablesReady); err != nil {
		return err
	}
	for some := range slices.Chunk(links, linksPerHold) {
		if err := s.Applier.Between(ctx, func() error { return s.steps.Commit(ctx, conn, some) }); err != nil {
			return err
		}
	}
	for _, step := range scans {
		done := s.Observer.WaitIfSlow("the target is scanning for " + step.Title)
		err := s.steps.Commit(ctx, conn, []origin.Step{step})
		if done(); err != nil {
			return err
		}
	}
	return nil
}
