package supervise

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/internal/stream"
)

// OpenStream starts streaming from the stored position, provided that nothing would be missed.
// It fills in the options that say where the stream stands.
func (g *Guard) OpenStream(ctx context.Context, options stream.Options) (*stream.Stream, error) {
	if err := g.enableFailover(ctx); err != nil {
		return nil, err
	}
	history, err := slot.ReadHistory(ctx, g.Source)
	if err != nil {
		return nil, err
	}
	sub := g.State.Sub
	options.Slot, options.Publications, options.Start = sub.Slot, sub.Publications, sub.Position
	options.Flushed, options.Timeline, options.NewTimeline = history.Flushed, history.Timeline, g.storeTimeline
	changes, err := stream.Open(ctx, g.Source, options)
	// Only now is the slot locked against anyone who might move it.
	switch gap, gapErr := g.gapIn(ctx, sub.Slot, history); {
	case gap != nil:
		err = problem.Retry(gap)
	case err == nil && gapErr == nil && history.Timeline != sub.Timeline:
		err = g.storeTimeline(ctx, history.Timeline)
	case err == nil:
		err = gapErr
	}
	if err != nil && changes != nil {
		changes.Close()
	}
	return changes, err
}

// storeTimeline borrows the lease's connection, since the monitor has TargetConn.
func (g *Guard) storeTimeline(ctx context.Context, timeline int32) error {
	return g.Lease.Use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		if err := g.Store.Reports().ForgetReadings(ctx, conn); err != nil {
			return err
		}
		return g.Store.Position().SetTimeline(ctx, conn, timeline)
	})
}

func (g *Guard) enableFailover(ctx context.Context) error {
	if !g.State.Sub.OwnsSlot || pg.Major(g.SourceConn) < 17 {
		return nil
	}
	current, err := slot.Inspect(ctx, g.SourceConn, g.State.Sub.Slot)
	if err != nil || current == nil || current.Failover {
		return err
	}
	if standby, err := slot.InRecovery(ctx, g.SourceConn); standby || err != nil {
		return err
	}
	return slot.EnableFailover(ctx, g.Source, g.State.Sub.Slot)
}
