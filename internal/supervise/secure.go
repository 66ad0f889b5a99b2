package supervise

import (
	"context"
	"errors"
	"fmt"

	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// Secure makes sure that there is a slot which serves the stream from the stored position,
// by whatever means the user has allowed. If it took a new one, it returns its snapshot.
func (g *Guard) Secure(ctx context.Context) (*slot.CopyPoint, error) {
	history, err := slot.ReadHistory(ctx, g.Source)
	if err != nil {
		return nil, err
	}
	if g.State.Sub.Broken != "" {
		return g.lost(ctx, history, errors.New(g.State.Sub.Broken), true)
	}
	gap, err := g.gapIn(ctx, g.State.Sub.Slot, history)
	if err != nil {
		return nil, err
	}
	if gap == nil {
		if g.State.Sub.Health == origin.Lost {
			return nil, g.setHealth(ctx, origin.Recovering, "")
		}
		return nil, nil
	}
	if windowGap, err := g.gapIn(ctx, g.State.Sub.WindowSlot, history); err != nil {
		return nil, err
	} else if windowGap == nil {
		return nil, g.rewind(ctx, gap)
	}
	// On the same timeline, a source that has gone back will in time write past the target, and look sound.
	rewound := gap.Diverged && history.Timeline == g.State.Sub.Timeline
	if standby, err := slot.InRecovery(ctx, g.SourceConn); err != nil {
		return nil, err
	} else if standby && rewound {
		return nil, problem.Retry(fmt.Errorf("the source is a standby that has not yet reached %s", gap.To))
	}
	return g.lost(ctx, history, gap, rewound)
}

// lost records a gap, and stops or recovers. For good means that no slot can close it.
func (g *Guard) lost(ctx context.Context, history slot.History, gap error, forGood bool) (*slot.CopyPoint, error) {
	broken := ""
	if forGood || g.Rebuild {
		// Once the slot is replaced, nothing else would show that it was.
		broken = gap.Error()
	}
	if err := g.setHealth(ctx, origin.Lost, broken); err != nil {
		return nil, err
	}
	if !g.Rebuild {
		return nil, problem.Tag(&problem.Problem{
			Object: "slot " + g.State.Sub.Slot, Cause: fmt.Sprintf("cannot go on from %s", g.State.Sub.Position), Err: gap,
			Fix: "if --source is right, run with --on-slot-lost recover, which takes a new slot, compares every table and repairs what differs",
		}, problem.ErrLost)
	}
	g.Observer.Log.Warn("the stream has a gap; recovering with a new slot and a comparison of every table", "gap", gap)
	if err := g.AcceptPublications(ctx); err != nil {
		return nil, err
	}
	if err := slot.Drop(ctx, g.SourceConn, g.State.Sub.WindowSlot); err != nil {
		return nil, err
	}
	if err := g.ownSlot(ctx); err != nil {
		return nil, err
	}
	point, err := g.CreateSlot(ctx, g.SourceConn, g.State.Sub.Slot)
	if err != nil {
		return nil, err
	}
	if err := g.Store.Health().Rebuild(ctx, g.TargetConn, point.LSN, history.Timeline); err != nil {
		point.Close()
		return nil, err
	}
	return point, nil
}

// rewind replaces the slot with a copy of the window slot, which still has what the target lacks.
func (g *Guard) rewind(ctx context.Context, gap *slot.Gap) error {
	g.Observer.Log.Warn("catching up from the WAL window", "from", gap.From, "because", gap.Reason)
	if err := g.setHealth(ctx, origin.Recovering, ""); err != nil {
		return err
	}
	if err := g.ownSlot(ctx); err != nil {
		return err
	}
	if err := slot.Drop(ctx, g.SourceConn, g.State.Sub.Slot); err != nil {
		return err
	}
	return slot.Copy(ctx, g.SourceConn, g.State.Sub.WindowSlot, g.State.Sub.Slot)
}

// ownSlot moves from a handed slot to one that pgratchet may drop and create.
func (g *Guard) ownSlot(ctx context.Context) error {
	if g.State.Sub.OwnsSlot {
		return nil
	}
	g.Observer.Log.Warn("the slot that was handed over is no longer read; drop it if nothing else needs it", "slot", g.State.Sub.Slot)
	g.State.Sub.Slot, g.State.Sub.OwnsSlot = g.SpareSlot(), true
	return g.Store.Health().OwnSlot(ctx, g.TargetConn, g.State.Sub.Slot)
}
