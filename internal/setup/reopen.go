package setup

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// Reopen admits a run to a stored subscription.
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
	if err := s.storeCutoverPolicy(ctx, target); err != nil {
		return err
	}
	if s.reselects(sub) {
		if err := s.reselect(ctx, source, target, sub); err != nil {
			return err
		}
	}
	if s.Roles {
		if err := pgx.BeginFunc(ctx, target, func(tx pgx.Tx) error { return s.makeRoles(ctx, source, tx, sub.ExcludeObjects) }); err != nil {
			return err
		}
	}
	if s.CreateSchema {
		return nil
	}
	return s.steps().Discard(ctx, target)
}

func (s *Setup) storeCutoverPolicy(ctx context.Context, target pg.Querier) error {
	if s.ForbidCutover == nil {
		return nil
	}
	return s.Store.ForbidCutover(ctx, target, *s.ForbidCutover)
}
