package cutover

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/cargo"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/fence"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/setup"
	"github.com/pgratchet/pgratchet/origin"
)

// Foresee returns what would stop a cutover of the subscription that was checked, or weaken its fence. It changes nothing.
func Foresee(ctx context.Context, l *control.Link, source, target *pgx.Conn, checked *setup.Findings) ([]*problem.Problem, error) {
	sub := checked.Subscription
	if sub == nil || sub.Cutover != nil || sub.Phase == origin.PhaseCutOver || sub.ForbidsCutover {
		return nil, nil
	}
	found, err := foreseeFence(ctx, source)
	if err != nil {
		return nil, err
	}
	load, err := cargo.Survey(ctx, cargo.Config{Link: l, SourceConn: source, TargetConn: target, Sub: sub, Inventory: checked.Inventory, Filter: sub.Filter()})
	if err != nil {
		return nil, err
	}
	refusals, err := load.Foresee(ctx)
	for _, refusal := range refusals {
		refusal.Cause += ", so `cutover` cannot carry it"
	}
	return slices.Concat(found, refusals), err
}

func foreseeFence(ctx context.Context, source *pgx.Conn) ([]*problem.Problem, error) {
	plan, err := fence.NewPlan(ctx, source)
	if err != nil {
		return nil, err
	}
	if len(plan.Blockers) > 0 {
		return plan.Blockers, nil
	}
	refusal, err := fence.Try(ctx, source)
	return slices.DeleteFunc([]*problem.Problem{refusal, plan.Soft}, func(found *problem.Problem) bool { return found == nil }), err
}
