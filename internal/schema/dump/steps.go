package dump

import (
	"context"
	"log/slog"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/origin"
)

// perTransaction keeps the locks of one transaction within a server's default lock table.
const perTransaction = 400

// locksPerStep is about what CREATE TABLE takes, with a TOAST table and some types and schemas.
const locksPerStep = 8

// StepsThatFit is perTransaction, or fewer for a server with a small lock table.
func StepsThatFit(ctx context.Context, target pg.Querier) (int, error) {
	locks, err := pg.ReadLockTable(ctx, target)
	return max(1, min(perTransaction, locks.Share()/locksPerStep)), err
}

// Steps runs the stored steps of one subscription.
type Steps struct {
	origin.StepStore
	Log *slog.Logger
}

// Discard forgets the steps that have yet to run, and reports each.
func (s Steps) Discard(ctx context.Context, db pg.Querier) error {
	titles, err := s.StepStore.Discard(ctx, db)
	for _, title := range titles {
		s.Log.Warn("not created on the target, since the schema is now left to you", "object", title)
	}
	return err
}

// Run runs steps inside tx, tells the ledger what they made, and deletes them.
func (s Steps) Run(ctx context.Context, tx pgx.Tx, steps []origin.Step) error {
	if len(steps) == 0 {
		return nil
	}
	store, runner := origin.Store(s.StepStore), Runner{Log: s.Log}
	if slices.ContainsFunc(steps, createsGrantable) {
		sub, err := store.Load(ctx, tx)
		if err != nil {
			return err
		}
		runner.NoACL = sub.NoACL
	}
	made, err := runner.Run(ctx, tx, steps)
	if err != nil {
		return err
	}
	if err := store.Ledger().Save(ctx, tx, lastOfEach(made), nil); err != nil {
		return err
	}
	return s.Delete(ctx, tx, steps)
}

// Commit runs steps in a transaction of their own.
func (s Steps) Commit(ctx context.Context, conn *pgx.Conn, steps []origin.Step) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return s.Run(ctx, tx, steps) })
}

// lastOfEach keeps one record of an object that two plans have made, as they can a comment.
func lastOfEach(records []schema.Record) (kept []schema.Record) {
	last := map[schema.Key]int{}
	for i, record := range records {
		last[record.Key] = i
	}
	for i, record := range records {
		if last[record.Key] == i {
			kept = append(kept, record)
		}
	}
	return kept
}
