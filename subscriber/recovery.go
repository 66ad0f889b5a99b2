package subscriber

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/internal/stream"
	"github.com/pgratchet/pgratchet/origin"
)

// spareSlot names the slot that replaces a handed one, which is never dropped.
func (c *client) spareSlot() string { return c.Name + "_own" }

// gapIn classifies one of the source's slots against what the target holds.
func (s *session) gapIn(ctx context.Context, name string, history slot.History) (*slot.Gap, error) {
	current, err := slot.Inspect(ctx, s.sourceConn, name)
	if err != nil {
		return nil, err
	}
	stored := slot.Stored{Timeline: s.sub.Timeline, Position: s.sub.Position, Furthest: s.sub.Position}
	for _, table := range origin.OfKind(s.objects, origin.Table) {
		stored.Furthest = max(stored.Furthest, table.LSN2)
	}
	return slot.Classify(stored, history, current), nil
}

// secureSlot makes sure that there is a slot which serves the stream from the stored position,
// by whatever means the user has allowed.
func (s *session) secureSlot(ctx context.Context) error {
	history, err := slot.ReadHistory(ctx, s.source)
	if err != nil {
		return err
	}
	if s.sub.Broken != "" {
		return s.lost(ctx, history, errors.New(s.sub.Broken), true)
	}
	gap, err := s.gapIn(ctx, s.sub.Slot, history)
	if err != nil {
		return err
	}
	if gap == nil {
		if s.sub.Health == origin.Lost {
			s.sub.Health = origin.Recovering
			return s.setHealth(ctx, s.targetConn, origin.Recovering, "")
		}
		return nil
	}
	if windowGap, err := s.gapIn(ctx, s.sub.WindowSlot, history); err != nil {
		return err
	} else if windowGap == nil {
		return s.rewind(ctx, gap)
	}
	// On the same timeline, a source that has gone back will in time write past the target, and look sound.
	rewound := gap.Diverged && history.Timeline == s.sub.Timeline
	if standby, err := slot.InRecovery(ctx, s.sourceConn); err != nil {
		return err
	} else if standby && rewound {
		return problem.Retry(fmt.Errorf("the source is a standby that has not yet reached %s", gap.To))
	}
	return s.lost(ctx, history, gap, rewound)
}

// lost records a gap, and stops or recovers. For good means that no slot can close it.
func (s *session) lost(ctx context.Context, history slot.History, gap error, forGood bool) error {
	broken := ""
	if forGood || s.OnSlotLost == SlotLostRecover {
		// Once the slot is replaced, nothing else would show that it was.
		broken = gap.Error()
	}
	if err := s.setHealth(ctx, s.targetConn, origin.Lost, broken); err != nil {
		return err
	}
	if s.OnSlotLost == SlotLostStop {
		return classify(&Problem{
			Object: "slot " + s.sub.Slot, Cause: fmt.Sprintf("cannot go on from %s", s.sub.Position), Err: gap,
			Fix: "if --source is right, run with --on-slot-lost recover, which takes a new slot, compares every table and repairs what differs",
		}, ErrLost)
	}
	s.observer.Log.Warn("the stream has a gap; recovering with a new slot and a comparison of every table", "gap", gap)
	if err := s.follower.AcceptPublications(ctx); err != nil {
		return err
	}
	if err := slot.Drop(ctx, s.sourceConn, s.sub.WindowSlot); err != nil {
		return err
	}
	if err := s.ownSlot(ctx); err != nil {
		return err
	}
	point, err := s.createSlot(ctx, s.sourceConn, s.sub.Slot)
	if err != nil {
		return err
	}
	s.first = point
	if err := s.store.Rebuild(ctx, s.targetConn, point.LSN, history.Timeline); err != nil {
		return err
	}
	return s.reload(ctx)
}

// markBroken records a gap found in the running stream. The next session applies the policy.
func (s *session) markBroken(ctx context.Context, reason string) error {
	if err := s.lease.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return s.store.SetHealth(ctx, conn, origin.Lost, reason)
	}); err != nil {
		return err
	}
	// Not while the lease is in use: a slow handler would stop the heartbeat.
	s.noteHealth(origin.Lost)
	return origin.ErrResync
}

// rewind replaces the slot with a copy of the window slot, which still has what the target lacks.
func (s *session) rewind(ctx context.Context, gap *slot.Gap) error {
	s.observer.Log.Warn("catching up from the WAL window", "from", gap.From, "because", gap.Reason)
	if err := s.setHealth(ctx, s.targetConn, origin.Recovering, ""); err != nil {
		return err
	}
	if err := s.ownSlot(ctx); err != nil {
		return err
	}
	if err := slot.Drop(ctx, s.sourceConn, s.sub.Slot); err != nil {
		return err
	}
	if err := slot.Copy(ctx, s.sourceConn, s.sub.WindowSlot, s.sub.Slot); err != nil {
		return err
	}
	return s.reload(ctx)
}

// ownSlot moves from a handed slot to one that pgratchet may drop and create.
func (s *session) ownSlot(ctx context.Context) error {
	if s.sub.OwnsSlot {
		return nil
	}
	s.observer.Log.Warn("the slot that was handed over is no longer read; drop it if nothing else needs it", "slot", s.sub.Slot)
	s.sub.Slot, s.sub.OwnsSlot = s.spareSlot(), true
	return s.store.OwnSlot(ctx, s.targetConn, s.sub.Slot)
}

// openStream starts streaming, provided that nothing would be missed.
func (s *session) openStream(ctx context.Context) (*stream.Stream, error) {
	if err := s.prepareWindow(ctx); err != nil {
		return nil, err
	}
	if err := s.enableFailover(ctx); err != nil {
		return nil, err
	}
	history, err := slot.ReadHistory(ctx, s.source)
	if err != nil {
		return nil, err
	}
	changes, err := stream.Open(ctx, s.source, stream.Options{
		Slot: s.sub.Slot, Publications: s.sub.Publications, Start: s.sub.Position, QueueBytes: int(s.MaxMemory / queueShare),
		MessagePrefixes: s.MessagePrefixes,
		Timeline:        history.Timeline, NewTimeline: s.storeTimeline,
	})
	// Only now is the slot locked against anyone who might move it.
	switch gap, gapErr := s.gapIn(ctx, s.sub.Slot, history); {
	case gap != nil:
		err = problem.Retry(gap)
	case err == nil && gapErr == nil && history.Timeline != s.sub.Timeline:
		err = s.storeTimeline(ctx, history.Timeline)
	case err == nil:
		err = gapErr
	}
	if err != nil && changes != nil {
		changes.Close()
	}
	return changes, err
}

// storeTimeline borrows the lease's connection, since the monitor has the session's.
func (s *session) storeTimeline(ctx context.Context, timeline int32) error {
	return s.lease.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		if err := s.store.ForgetReadings(ctx, conn); err != nil {
			return err
		}
		return s.store.SetTimeline(ctx, conn, timeline)
	})
}

func (s *session) enableFailover(ctx context.Context) error {
	if !s.sub.OwnsSlot || pg.Major(s.sourceConn) < 17 {
		return nil
	}
	current, err := slot.Inspect(ctx, s.sourceConn, s.sub.Slot)
	if err != nil || current == nil || current.Failover {
		return err
	}
	if standby, err := slot.InRecovery(ctx, s.sourceConn); standby || err != nil {
		return err
	}
	return slot.EnableFailover(ctx, s.source, s.sub.Slot)
}
