package supervise

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

func (g *Guard) setHealth(ctx context.Context, health origin.Health, broken string) error {
	err := g.Store.Health().Set(ctx, g.TargetConn, health, broken)
	if err == nil {
		g.Vitals.SetHealth(health)
	}
	return err
}

// MarkBroken records a gap found in the running stream. It returns an error that starts the workers
// again, and the next Secure applies the policy.
func (g *Guard) MarkBroken(ctx context.Context, gap error) error {
	if err := g.Lease.Use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return g.Store.Health().Set(ctx, conn, origin.Lost, gap.Error())
	}); err != nil {
		return err
	}
	// Not while the lease is in use: a slow handler would stop the heartbeat.
	g.Vitals.SetHealth(origin.Lost)
	return problem.Retry(gap)
}

// BeginProof fixes what the stream that has just been opened must deliver, unless all is well.
func (g *Guard) BeginProof(ctx context.Context) (err error) {
	if g.State.Sub.Health != origin.Healthy {
		g.goal, err = slot.SendMarker(ctx, g.SourceConn)
	}
	return err
}

// CheckProof declares the subscription healthy once the stream has delivered that.
func (g *Guard) CheckProof(ctx context.Context, applied pg.LSN) error {
	if g.goal == 0 {
		return nil
	}
	current, err := slot.Inspect(ctx, g.SourceConn, g.State.Sub.Slot)
	if err != nil || current == nil {
		return err
	}
	unready, _, err := g.Store.Objects().Outstanding(ctx, g.TargetConn)
	if err != nil || !origin.Recovered(g.goal, applied, current.Confirmed, unready) {
		return err
	}
	g.Observer.Log.Info("recovered: the subscription is healthy again", "lsn", g.goal)
	g.goal = 0
	return g.setHealth(ctx, origin.Healthy, "")
}
