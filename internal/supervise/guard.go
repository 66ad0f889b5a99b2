package supervise

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// Guard watches over the slot for one life of the workers.
type Guard struct {
	*control.Link
	// State is the caller's, who reads it again after Secure.
	State                  *control.State
	SourceConn, TargetConn *pgx.Conn
	Lease                  *Lease
	Vitals                 *Vitals
	// Rebuild allows a new slot and a comparison of every table.
	Rebuild bool
	// AcceptPublications takes the publications as they now are, before a rebuild.
	AcceptPublications func(context.Context) error

	// goal is what this connection must deliver to count as recovered, or zero if it is healthy.
	goal pg.LSN
}

// gapIn classifies one of the source's slots against what the target holds.
func (g *Guard) gapIn(ctx context.Context, name string, history slot.History) (*slot.Gap, error) {
	current, err := slot.Inspect(ctx, g.SourceConn, name)
	if err != nil {
		return nil, err
	}
	stored := slot.Stored{Timeline: g.State.Sub.Timeline, Position: g.State.Sub.Position, Furthest: g.State.Sub.Position}
	for _, table := range origin.OfKind(g.State.Objects, origin.Table) {
		stored.Furthest = max(stored.Furthest, table.LSN2)
	}
	return slot.Classify(stored, history, current), nil
}
