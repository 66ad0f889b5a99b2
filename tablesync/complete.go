package tablesync

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	// linksPerTurn and linkLockSQL bound how long apply is held for foreign keys and triggers.
	linksPerTurn = 50
	linkLockSQL  = "SET LOCAL lock_timeout = '250ms'"
)

// errInterrupted means that a table has needed a sync again, or the steps have changed.
var errInterrupted = errors.New("the schema cannot be completed yet")

// completeSchema runs the steps that need every table whenever all are ready, and then stores that only the stream is left.
func (s *Syncer) completeSchema(ctx context.Context) error {
	for wasCompletable := false; ; {
		changed, completable := s.Registry.Changed(), s.Registry.Completable()
		if completable && !wasCompletable {
			// What had to wait for the rows, such as attaching a partition, can now be done.
			s.Schema.Poke()
		}
		wasCompletable = completable
		if completable {
			err := s.builders.Use(ctx, func(conn *pgx.Conn) error { return s.complete(ctx, conn) })
			switch {
			case err == nil:
				s.Observer.Log.Info("every table is ready; streaming")
				s.closeIdle()
			case !errors.Is(err, errInterrupted) && !pg.Yielded(err):
				return err
			}
		}
		if err := await.Until(ctx, changed, longestPause); err != nil {
			return err
		}
	}
}

func (s *Syncer) closeIdle() {
	for _, pool := range s.pools() {
		pool.CloseIdle()
	}
}

func (s *Syncer) complete(ctx context.Context, conn *pgx.Conn) error {
	version := s.Registry.Version()
	steps, err := s.steps.Pending(ctx, conn, 0, origin.StageLinks, origin.StageScans)
	if err != nil {
		return err
	}
	// whileReady runs work between two batches. The target then shows whole transactions, so foreign keys hold.
	whileReady := func(work func(pgx.Tx) error) error {
		return s.Registry.Turn(ctx, func() error {
			outdated := s.Registry.Version() != version || (len(steps) > 0 && !s.Schema.StepsCurrent(0))
			if outdated || !s.Registry.Completable() {
				return errInterrupted
			}
			return pgx.BeginFunc(ctx, conn, work)
		})
	}
	scans := slices.DeleteFunc(slices.Clone(steps), func(step origin.Step) bool { return step.Stage != origin.StageScans })
	fit, err := dump.StepsThatFit(ctx, conn)
	if err != nil {
		return err
	}
	for links := range slices.Chunk(steps[:len(steps)-len(scans)], min(linksPerTurn, fit)) {
		err := whileReady(func(tx pgx.Tx) error {
			version = s.Registry.Reshaped()
			return s.link(ctx, tx, links)
		})
		if err != nil {
			return s.unlessChanged(ctx, err)
		}
	}
	for _, step := range scans {
		if err := whileReady(func(tx pgx.Tx) error { return s.Store.Transition(ctx, tx, origin.TablesReady) }); err != nil {
			return err
		}
		done := s.Observer.WaitIfSlow("the target is scanning for " + step.Title)
		err := s.steps.Commit(ctx, conn, []origin.Step{step})
		done()
		if err != nil {
			return s.unlessChanged(ctx, err)
		}
	}
	return whileReady(func(tx pgx.Tx) error {
		added, err := s.steps.Pending(ctx, tx, 0, origin.StageLinks, origin.StageScans)
		if err != nil {
			return err
		}
		if len(added) > 0 {
			return errInterrupted
		}
		return s.Registry.Complete(ctx, tx)
	})
}

func (s *Syncer) link(ctx context.Context, tx pgx.Tx, links []origin.Step) error {
	if err := s.Store.Transition(ctx, tx, origin.TablesReady); err != nil {
		return err
	}
	if err := pg.Script(ctx, tx.Conn(), linkLockSQL); err != nil {
		return err
	}
	err := s.steps.Run(ctx, tx, links)
	if pg.Yielded(err) {
		s.Observer.Log.Info("waiting: a lock on the target keeps foreign keys and triggers from being added")
	}
	return err
}

// unlessChanged lets a step's failure pass if a table or the schema changed under it.
func (s *Syncer) unlessChanged(ctx context.Context, failure error) error {
	if problem.Transient(failure) || ctx.Err() != nil || (s.Registry.Completable() && s.Schema.StepsCurrent(0)) {
		return failure
	}
	return fmt.Errorf("%w: %w", errInterrupted, failure)
}
