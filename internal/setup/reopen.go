package setup

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// Reopen admits a run to a stored subscription, and brings the format of its state up to date.
func (s *Setup) Reopen(ctx context.Context, source, target *pgx.Conn, sub *origin.Subscription) error {
	switch {
	case sub.Phase == origin.PhaseCutOver:
		return origin.ErrCutOver
	case sub.Reserved:
		return problem.Retry(errors.New("this is the way back of a cutover that has not finished"))
	}
	if err := s.requireSameDefinition(sub); err != nil {
		return err
	}
	if err := s.RequireSameSource(ctx, source, sub); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, target, func(tx pgx.Tx) error {
		if err := origin.Migrate(ctx, tx); err != nil || s.CreateSchema {
			return err
		}
		return s.steps().Discard(ctx, tx)
	})
}
